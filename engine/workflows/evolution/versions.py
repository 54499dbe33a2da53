"""A project's timeline: numbered versions of its parameters, knowledge base and active models.

Versions are only ever added, and the last one is in force. Version 1 is what a project starts with. It is
stored with the first change, together with the default knowledge base as it then was.
"""

import base64
import hashlib
import zlib
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from engine.errors import EvidiaError
from engine.files import inflated
from engine.learning.model_folder import STARTERS, open_model
from engine.project.entries import Kind, Run
from engine.project.project import Project
from ontology.safe_xml import MAX_BYTES, read_content

_LATEST, _VERSION, _FILE = "latest version", "version ", "knowledge file "


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Rules(_Stored):
    name: str
    file: str  # The SHA-256 of the file, whose bytes the project keeps once.
    off: tuple[str, ...] = ()


class Active(_Stored):
    id: str
    name: str


class Setup(_Stored):
    """All that can be changed, and brought back."""

    rules: Rules
    models: dict[Kind, Active] = {}  # The starter models serve for a kind that is not here.
    tuning: dict[str, float] = {}  # See `engine.review.tuning`.

    @property
    def judging(self) -> str:
        """A digest of all that turns a cell model's outputs into verdicts."""
        basis = self.rules.file, self.rules.off, sorted(self.tuning.items())
        return hashlib.sha256(repr(basis).encode()).hexdigest()

    def made(self, kind: Kind, run: Run) -> bool:
        """Whether the run is by this setup's model."""
        return (
            run.model_id == self.models[kind].id if kind in self.models else run.model_id in _starters(kind)
        )


class Effect(_Stored):
    """Figures before and after a change, on the same items."""

    on: str  # Such as “46 reviewed cells”.
    accuracy: tuple[float, float]
    figure: str = "accuracy"  # Or “balanced accuracy”, say.
    missed: tuple[int, int] | None = None  # Abnormal ones passed as normal.

    @property
    def reversed(self) -> "Effect":
        pairs = {name: value[::-1] for name, value in self if isinstance(value, tuple)}
        return self.model_copy(update=pairs)

    @property
    def text(self) -> str:
        def move(pair: tuple[float, float], style: str) -> str:
            was, now = (format(each, style) for each in pair)
            return f"{was}, unchanged" if was == now else f"{was} → {now}"

        parts = [f"{self.figure} {move(self.accuracy, '.1%')}"]
        parts += [f"abnormal missed {move(self.missed, ',')}"] if self.missed else []
        return f"On {self.on}: {'; '.join(parts)}."


class Version(_Stored):
    format: Literal[1] = 1
    number: int
    at: datetime | None  # None for version 1.
    author: str
    change: str
    reason: str = ""
    setup: Setup
    effect: Effect | None = None  # None where nothing had been reviewed.


def version(project: Project, number: int | None = None) -> Version:
    """With no number, the one in force."""
    latest = project.choices.get(None, _LATEST)
    if latest is None and number in (None, 1):
        return _first()
    kept = project.choices.get(None, f"{_VERSION}{latest if number is None else number}")
    if kept is None and number is not None:
        known = f"versions 1 to {latest}" if latest else "only version 1"
        raise EvidiaError(f"{project.name}: there is no version {number}. It has {known}.")
    return _read(project, kept)


def history(project: Project) -> list[Version]:
    """Oldest first."""
    return [_read(project, kept) for kept in project.choices.all(None, _VERSION).values()] or [_first()]


def append(project: Project, new: Version, content: bytes) -> None:
    """Store a version, with the bytes of its knowledge base, in one transaction."""
    values: dict[str, Any] = {_LATEST: new.number}
    stored = [(_first(), _default())] if new.number == 2 else []
    for each, file in [*stored, (new, content)]:
        values[f"{_VERSION}{each.number}"] = each.model_dump(mode="json")
        if project.choices.get(None, _FILE + each.setup.rules.file) is None:
            values[_FILE + each.setup.rules.file] = base64.b64encode(zlib.compress(file)).decode()
    project.choices.put(None, values, f"Version {new.number}: {new.change}")


def rules_content(project: Project, rules: Rules) -> bytes:
    if rules.file == _first().setup.rules.file:
        return _default()
    try:
        return inflated(base64.b64decode(project.choices.get(None, _FILE + rules.file)), MAX_BYTES + 1)
    except (TypeError, ValueError, zlib.error):
        raise EvidiaError(f"{project.name}: its knowledge base is damaged. Choose one again.") from None


def runs_at(project: Project, then: Version, kind: Kind, runs: Sequence[Run]) -> list[Run]:
    """Of an image's runs, those that speak under a version: its model's, else those that there were."""
    if own := [run for run in runs if then.setup.made(kind, run)]:
        return own
    later = project.choices.get(None, f"{_VERSION}{then.number + 1}")
    ended = later and _read(project, later).at
    return [run for run in runs if not ended or run.started <= ended]


def _read(project: Project, kept: object) -> Version:
    try:
        return Version.model_validate(kept)
    except ValidationError:
        raise EvidiaError(f"{project.name}: its timeline is damaged or needs a newer Evidia.") from None


@cache
def _default() -> bytes:
    from ontology.knowledge import locate  # With the whole rule engine, which the window opens without.

    return read_content(locate("default"))


@cache
def _first() -> Version:
    setup = Setup(rules=Rules(name="default", file=hashlib.sha256(_default()).hexdigest()))
    change = "Start with the default parameters, the default knowledge base and the starter models"
    return Version(number=1, at=None, author="Evidia", change=change, setup=setup)


@cache
def _starters(kind: Kind) -> frozenset[str]:
    return frozenset(open_model(path).id for path in STARTERS.glob(f"{kind}-*"))
