"""One real result repeated all over an image, so that all but the model can be measured at any size."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

from engine.box import Box
from engine.jobs import Job
from engine.project.entries import Kind

_first: dict[Kind, Any] = {}  # Of each process, a worker's too.


@contextmanager
def repeating(kind: Kind) -> Iterator[None]:
    """In the block, the engine analyses one piece, and gives every other piece a moved copy of its result."""
    steps = importlib.import_module(f"engine.workflows.{kind}.analysis").STEPS
    _first.pop(kind, None)
    with patch.dict(vars(steps), work=partial(_repeated, kind, steps.work)):
        yield


def _repeated(
    kind: Kind, work: Callable[..., Any], job: Job, model: Any, source: Any, request: Any, pieces: Sequence
) -> Iterator[Any]:
    if kind not in _first:
        (_first[kind],) = work(job, model, source, request, pieces[:1])
    for index, place, *_ in pieces:
        yield _MOVES[kind](_first[kind], index, place)


def _tissue(done: Any, index: int, tile: Any) -> Any:
    # A copy, or pickle would send the evidence only once.
    explanation = bytes(bytearray(done.explanation or b""))
    return replace(done, row=replace(done.row, index=index, box=tile.box), explanation=explanation)


def _nuclei(done: Any, index: int, box: Box) -> Any:
    result = deepcopy(done.result)
    nuclei = result.nuclei
    nuclei["x"] += box.x - result.box.x
    nuclei["y"] += box.y - result.box.y
    inside = (nuclei["x"] < box.right) & (nuclei["y"] < box.bottom)
    return replace(done, index=index, result=replace(result, box=box, nuclei=nuclei[inside]))


def _cells(done: Any, index: int, box: Box) -> Any:
    across, down = box.x - done.box.x, box.y - done.box.y

    def moved(cell: Any) -> Any:
        rings = {
            name: tuple((x + across, y + down) for x, y in getattr(cell, name))
            for name in ("nucleus", "cytoplasm")
        }
        return replace(cell, x=cell.x + across, y=cell.y + down, **rings)

    cells = tuple(cell for cell in map(moved, done.perception.cells) if box.contains(cell.x, cell.y))
    return replace(done, index=index, box=box, perception=replace(done.perception, cells=cells))


def _regions(done: Any, index: int, box: Box) -> Any:
    return replace(done, index=index, found=replace(done.found, box=box, codes=done.found.codes.copy()))


_MOVES: dict[Kind, Callable[[Any, int, Any], Any]] = {
    Kind.TISSUE: _tissue,
    Kind.NUCLEI: _nuclei,
    Kind.CELLS: _cells,
    Kind.REGIONS: _regions,
}
