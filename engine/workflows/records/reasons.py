"""The reasons for every row of a table, which take a thousand times as long as its verdict.

So this is the part of a table's work that workers share. They are sent the rows' values, and no id or name.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from engine.jobs import Job
from engine.learning.model_folder import Choice, ModelFolder, open_model
from engine.learning.splits import Floats
from engine.records.explanation import Explanation, explain_row
from engine.records.judging import UNUSABLE
from engine.records.model import RecordsModel, load_model
from engine.terminal import in_lines
from engine.words import listed
from engine.workflows.core.service import Line
from engine.workflows.core.worker_pool import IN_PROCESS, Steps, WorkerPool
from engine.workflows.records.analysis import Analysis


@dataclass(frozen=True, eq=False)
class _Rows:
    choice: Choice[ModelFolder]
    values: list[Floats | None]  # None for a row that has no verdict.
    path: None = None


def explained_lines(job: Job, found: Analysis, pool: WorkerPool = IN_PROCESS) -> Iterator[Line]:
    """The table's lines, each verdict with its reasons."""
    # Not the id that a purged model keeps, as a worker knows a model by its files.
    choice, lines, size = Choice(open_model(found.model.folder.path)), found.lines(), STEPS.per_task

    def request_for(start: int) -> _Rows:
        rows = slice(start, start + size)
        pairs = zip(found.values(rows), found.judged.statuses[rows], strict=True)
        return _Rows(choice, [None if status == UNUSABLE else values for values, status in pairs])

    job.begin("Explaining rows", len(found.table))
    requests = map(request_for, range(0, len(found.table), size))
    for request, analysis in pool.turns(STEPS, requests, lambda request: request):
        count, *explanations = analysis(job.silent(), request)
        for line, why in zip(islice(lines, count), explanations, strict=True):
            yield _with_reasons(found.model, line, why) if why else line
        job.step(count)


def _with_reasons(model: RecordsModel, line: Line, why: Explanation) -> Line:
    effects = {model.features[one].name: float(why.contributions[one]) for one in why.strongest}
    towards = model.classes[why.towards]
    similar = [{"id": one.name, "label": one.label, "distance": one.distance} for one in why.similar]
    reasons = {"towards": towards, "start": why.start, "contributions": effects, "similar": similar}
    shares = listed([f"{name} {effect:+.2f}" for name, effect in effects.items()])
    return Line({**line.row, "reasons": reasons}, in_lines([line.text, f"Log-odds of {towards}: {shares}."]))


def _survey(_job: Job, _source: None, request: _Rows) -> tuple[int, list[Floats | None]]:
    return len(request.values), request.values


@lru_cache(maxsize=1)
def _load(path: Path, _model_id: str) -> RecordsModel:
    return load_model(open_model(path))


def _work(
    job: Job, model: RecordsModel, _source: None, _request: _Rows, rows: Sequence[Floats | None]
) -> Iterator[Explanation | None]:
    for values in job.each("Explaining rows", rows):
        yield None if values is None else explain_row(model, values)


STEPS = Steps(_survey, _load, _work, per_task=200)
