"""Judging the cells of files, without a project.

Both jobs emit a `Line` for each result, and a sentence for what is said of a whole image. A file that fails
gets the status `error`, and the rest go on.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TextIO

from engine.box import Box
from engine.cells.library import choose_model
from engine.cells.perceived import Point
from engine.cells.verdicts import Judge
from engine.errors import EvidiaError
from engine.files import replacing
from engine.imaging.address import address, resolved
from engine.imaging.reader import find_images, read_info
from engine.imaging.scale import checked_mpp
from engine.imaging.tiling import area_of
from engine.jobs import Job
from engine.learning.manifest import read_columns
from engine.workflows.cells.analysis import STEPS, PartDone, Plan, Request
from engine.workflows.cells.lines import RESULTS, Detail, cell_line, failure, lines_of, no_cell_line
from engine.workflows.cells.reading import read
from engine.workflows.cells.results import save_picture
from engine.workflows.cells.sheet import Sheet, sheet_of
from engine.workflows.core import own_results
from engine.workflows.core.own_results import picture_name
from engine.workflows.core.service import Line
from engine.workflows.core.worker_pool import IN_PROCESS, Analysis, WorkerPool
from ontology.knowledge import load

_Group = tuple[Path, float | None]  # An image, and the pixel size that its points were given with.


@dataclass(frozen=True)
class Options:
    model: str | Path | None = None
    knowledge: str | Path = "default"
    mpp: float | None = None  # Overrides the files' and the table's.
    detail: Detail = field(default_factory=Detail)
    out: Path | None = None
    replace: bool = False  # Whatever lies where the results go.


@dataclass(frozen=True)
class Spot:
    path: Path
    at: Point
    mpp: float | None


def predict(
    job: Job,
    paths: Sequence[Path],
    options: Options,
    single: bool = False,
    region: Box | None = None,
    pool: WorkerPool = IN_PROCESS,
) -> None:
    batch, files = _Batch(job, options), find_images(paths)
    shape = region and area_of(region)

    def request_for(path: Path) -> Request:
        return replace(batch.request(path), region=shape, single=single)

    def work(job: Job, path: Path, analysis: Analysis) -> Sheet | Line:
        return batch.sheet(job, request_for(path), analysis)

    stage = None if len(files) == 1 else "Analysing images"
    sheets = pool.batch(job, STEPS, files, foresee=request_for, work=work, failed=failure, stage=stage)
    with batch.writing(files):
        for path, sheet in sheets:
            if isinstance(sheet, Line):
                batch.emit(sheet)
                continue
            for line in lines_of(path, sheet, replace(options.detail, unearned=False)):
                batch.emit(line)
            if sheet.cells and not single:
                job.emit(f"{path}: {sheet.summary.text()}")


def predict_points(
    job: Job, table: Path, images: Sequence[Path], options: Options, pool: WorkerPool = IN_PROCESS
) -> None:
    """One line for each row of the table, in its order."""
    spots, batch = read_points(table, images), _Batch(job, options)
    groups: dict[_Group, list[int]] = {}
    for number, spot in enumerate(spots):
        groups.setdefault((spot.path, options.mpp or spot.mpp), []).append(number)

    def request_for(group: _Group) -> Request | None:
        path, mpp = group
        info, points = read_info(path), (spots[number].at for number in groups[group])
        inside = dict.fromkeys((x, y) for x, y in points if 0 <= x < info.width and 0 <= y < info.height)
        return replace(batch.request(path), mpp=mpp, points=tuple(inside)) if inside else None

    def work(job: Job, group: _Group, analysis: Analysis) -> list[Line]:
        points = [spots[number].at for number in groups[group]]
        return _at_points(job, batch, group[0], points, request_for(group), analysis)

    def failed(group: _Group, cause: str) -> list[Line]:
        """The cause is said once."""
        first, *rest = (failure(group[0], cause, spots[number].at) for number in groups[group])
        return [first, *(Line(each.row, f"{group[0]}: no verdict [error]") for each in rest)]

    ready: dict[int, Line] = {}
    emitted, stage = 0, "Analysing images"
    done = pool.batch(job, STEPS, [*groups], foresee=request_for, work=work, failed=failed, stage=stage)
    with batch.writing([path for path, _ in groups]):
        for group, lines in done:
            ready.update(zip(groups[group], lines, strict=True))
            while emitted in ready:
                batch.emit(ready.pop(emitted))
                emitted += 1


def read_points(table: Path, images: Sequence[Path] = ()) -> list[Spot]:
    """The rows of a table of points, whose paths are relative to it.

    With `images`, only their rows count, and a table about one image needs no path column.
    """
    wanted = {resolved(image) for image in find_images(images)}
    spots = []
    for cells in read_columns(table, ("x", "y") if len(wanted) == 1 else ("path", "x", "y")):
        path = cells.path if "path" in cells.given else find_images(images)[0]
        x, y, mpp = (cells.number(name) for name in ("x", "y", "mpp"))
        assert x is not None and y is not None
        try:
            spot = Spot(path, (x, y), None if mpp is None else checked_mpp(mpp))
        except EvidiaError as error:
            raise EvidiaError(f"{table}, line {cells.line}: {error}") from None
        spots.append(spot)
    named = {path: resolved(path) for path in {spot.path for spot in spots}}
    listed = {path for path, own in named.items() if not wanted or {own, address(own, 1)} & wanted}
    if not listed:
        raise EvidiaError(f"{table}: none of its rows is about {images[0]}.")
    return [spot for spot in spots if spot.path in listed]


class _Batch:
    """What the files of one command share. A bad model or knowledge base is refused before any is read."""

    def __init__(self, job: Job, options: Options) -> None:
        self._job, self.options = job, options
        self._mpp = None if options.mpp is None else checked_mpp(options.mpp)
        self._knowledge = load(options.knowledge)
        self._choices = {each: choose_model(options.model, synthetic=each) for each in (False, True)}
        self._judges = {c.model.id: Judge.of(self._knowledge, c.model.card) for c in self._choices.values()}
        self._results: TextIO | None = None
        self._pictures: set[str] = set()
        self._said: set[str] = set()
        for omission in self._knowledge.omissions:
            job.emit(f"{options.knowledge}: {omission}")

    def request(self, path: Path) -> Request:
        return Request(path, self._choices[read_info(path).synthetic], self._mpp)

    def sheet(self, job: Job, request: Request, analysis: Analysis) -> Sheet:
        parts, model = analysis(job, request), request.choice.model
        plan = next(parts)
        assert isinstance(plan, Plan)
        perceptions = (part.perception for part in parts if isinstance(part, PartDone) and part.perception)
        sheet = sheet_of(read(model, self._judges[model.id], plan, [perceptions]))
        in_its_line = sheet.reading.refused and not request.points
        for note in filter(None, () if in_its_line else (*sheet.reading.notes, sheet.reading.unearned)):
            # What holds for every file, or for a folder of single cells, is said once.
            if note not in self._said or not (request.single or note in (plan.note, sheet.reading.unearned)):
                self._said.add(note)
                self._job.emit(f"{request.path}: {note}")
        if self.options.out:
            save_picture(self.options.out / picture_name(request.path, self._pictures), request.path, sheet)
        return sheet

    def emit(self, line: Line) -> None:
        if self._results:
            self._results.write(json.dumps(line.row) + "\n")
        self._job.emit(line)

    @contextmanager
    def writing(self, files: Sequence[Path]) -> Iterator[None]:
        """Lines go to the file as they come: a batch of slides has more cells than memory would hold."""
        if self.options.out is None:
            yield
            return
        taken: set[str] = set()
        pictures = [self.options.out / picture_name(path, taken) for path in files]
        with (
            own_results.predictions([self.options.out / RESULTS], pictures, self.options.replace),
            replacing(self.options.out / RESULTS) as draft,
            draft.open("w", encoding="utf-8") as self._results,
        ):
            yield


def _at_points(
    job: Job, batch: _Batch, path: Path, points: Sequence[Point], request: Request | None, analysis: Analysis
) -> list[Line]:
    """`request` is for those of the points that lie on the image."""
    info, lines = read_info(path), {}
    if request:
        sheet = batch.sheet(job, request, analysis)
        if sheet.reading.refused:
            lines = {at: no_cell_line(path, sheet, at) for at in request.points}
        else:
            lines = {
                at: cell_line(path, sheet.reading, cell, batch.options.detail.explain)
                for at, cell in zip(request.points, sheet.reading.found, strict=True)
            }
    outside = f"lies outside the image, which is {info.width}×{info.height} pixels."
    return [
        lines.get((x, y)) or failure(path, f"the point ({x:g}, {y:g}) {outside}", (x, y)) for x, y in points
    ]
