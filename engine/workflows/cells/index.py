"""All that review needs of an image's cells, as arrays. It is cached, as decoding a slide takes seconds."""

import json
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from engine.cells.bethesda import term_named
from engine.cells.perceived import CUT_DOUBTS, MEASURES
from engine.cells.verdicts import Verdict
from engine.files import replacing
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.project.verdict import ModelAnswer
from engine.reasoning.domain import OR
from engine.workflows.cells.reading import Cell, Reading
from engine.workflows.core.review import Signals
from ontology.schema import Outcome

_FORMAT = 2  # Raise it when the index or the signals change.
_TINY = 0.01  # In any measurement's unit.
_NUMBERS = "probabilities", "arc", "arr"


def confirming(outcome: Outcome) -> str:
    """The label that says no more than a class does."""
    return OR.join(term_named(each) or each for each in outcome.covers) or outcome.name


def said_of(reading: Reading, cell: Cell, version: int) -> ModelAnswer:
    """What the model said of a cell, to be stored with an expert's verdict."""
    verdict, schema = cell.verdict, reading.judge.knowledge.schema
    case = verdict.reasoning and verdict.reasoning.case
    pairs = zip(schema.features, case.names, strict=False) if case else ()
    seen = {each.name: value for each, value in pairs if case and each.name not in case.unassessed}
    return ModelAnswer(
        verdict.label,
        verdict.status.value,
        dict(verdict.cell.probabilities),
        reading.plan.model,
        reading.model.id,
        version,
        confirming(schema.outcomes[verdict.rank]) if verdict.label else None,
        verdict.rc,
        verdict.arc,
        verdict.rr,
        verdict.arr,
        seen,
        verdict.is_sure,
    )


def cell_signals(verdicts: Sequence[Verdict]) -> Signals:
    """What the queue ranks judged cells by. A disagreement is one between the network and the rules."""
    probabilities = np.array([[*each.cell.probabilities.values()] for each in verdicts])
    measured = [[each.cell.measurements.get(name, np.nan) for name in MEASURES] for each in verdicts]
    return Signals(
        entr(probabilities).sum(axis=1) / np.log(probabilities.shape[1]),
        np.array([each.rr not in (None, each.rc) for each in verdicts]),
        np.log(np.maximum(measured, _TINY), dtype=np.float32),
        probabilities.astype(np.float32),
    )


@dataclass(frozen=True)
class CellIndex:
    """An image's cells, the worst first, with those that people pointed at. It holds no expert's label."""

    about: dict[str, Any]  # What is said of all the cells, and each answer that occurs among them.
    arrays: dict[str, NDArray]

    @classmethod
    def of(cls, reading: Reading, entry: ImageEntry) -> Self:
        cells = sorted([*reading.found, *reading.pointed.values()], key=lambda cell: cell.order)
        judged = [cell.verdict for cell in cells if cell.verdict.label]
        classes = [*judged[0].cell.probabilities] if judged else []
        answers, codes = _answers(reading, cells)
        verdicts, size = [cell.verdict for cell in cells], (entry.info.width, entry.info.height)
        numbers = [[each.arc, each.arr, *map(each.cell.probabilities.get, classes)] for each in verdicts]
        arrays = {
            "places": np.array([cell.at for cell in cells]).reshape(-1, 2),
            "pointed": np.array([reading.pointed.get(cell.at) is cell for cell in cells], bool),
            "judged": np.array([cell.verdict.label is not None for cell in cells], bool),
            "cut": _are_cut(cells, size) & (not reading.plan.single),
            "answer": np.array(codes, np.int32),
            "numbers": np.array(numbers, float),
        }
        if judged:
            signals = vars(cell_signals(judged))
            arrays |= {f"signal {name}": value for name, value in signals.items() if value is not None}
        about = {"mpp": reading.mpp, "model_id": reading.model.id, "out_of_date": reading.out_of_date}
        return cls(about | {"classes": classes, "answers": answers}, arrays)

    def signals(self) -> dict[str, NDArray]:
        """The `Signals` of the judged cells, by name."""
        named = (name for name in self.arrays if name.startswith("signal "))
        return {name.removeprefix("signal "): self.arrays[name] for name in named}

    def answer(self, cell: int, **now: Any) -> tuple[ModelAnswer, tuple[str, ...]]:
        """What the model says of a cell, with the fields given in `now`, and its doubts."""
        words, notes = json.loads(self.about["answers"][self.arrays["answer"][cell]])
        arc, arr, *shares = (None if np.isnan(each) else float(each) for each in self.arrays["numbers"][cell])
        chances = {name: p for name, p in zip(self.about["classes"], shares, strict=True) if p is not None}
        return ModelAnswer(**words | now, probabilities=chances, arc=arc, arr=arr), tuple(notes)


def cached_index(project: Project, entry: ImageEntry, basis: str, read: Callable[[], Reading]) -> CellIndex:
    """The index of the reading that `basis` stands for."""
    file = project.cache_folder / f"cells-{entry.id}.npz"
    key = sha256(f"{_FORMAT} {basis}".encode()).hexdigest()
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(file) as kept:
        return CellIndex(json.loads(kept[key].tobytes()), {name: kept[name] for name in kept if name != key})
    index = CellIndex.of(read(), entry)
    if not project.read_only:
        about = np.frombuffer(json.dumps(index.about).encode(), np.uint8)
        with suppress(OSError), replacing(file) as draft:  # Without it, the next round only starts later.
            np.savez(draft, allow_pickle=False, **index.arrays, **{key: about})
    return index


def _answers(reading: Reading, cells: Sequence[Cell]) -> tuple[list[str], list[int]]:
    """Each answer that occurs, as JSON without its numbers, and each cell's place among them."""
    answers, places, codes = list[str](), dict[Hashable, int](), list[int]()
    for cell in cells:
        verdict = cell.verdict
        # All that `said_of` reads of a verdict. Like cells share one case, which is slow to hash.
        case = id(verdict.reasoning and verdict.reasoning.case)
        key = verdict.label, verdict.status, verdict.rc, verdict.rr, verdict.is_sure, verdict.notes, case
        if key not in places:
            places[key], said = len(answers), vars(said_of(reading, cell, 0))
            answers.append(json.dumps([{n: said[n] for n in said if n not in _NUMBERS}, verdict.notes]))
        codes.append(places[key])
    return answers, codes


def _are_cut(cells: Sequence[Cell], size: tuple[int, int]) -> NDArray[np.bool_]:
    """Whether the edge of the image, or of an eyepiece's field, cuts each cell."""
    cut = np.array([any(map(CUT_DOUBTS.__contains__, cell.verdict.cell.doubts)) for cell in cells], bool)
    rings = [cell.cytoplasm if len(cell.cytoplasm) else cell.nucleus for cell in cells]
    if rings:
        points, owners = np.concatenate(rings), np.repeat(np.arange(len(rings)), [*map(len, rings)])
        cut[owners[np.flatnonzero((points < 0) | (points > size)) // 2]] = True
    return cut
