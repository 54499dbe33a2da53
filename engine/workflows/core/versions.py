"""A project's timeline: numbered versions of its parameters, knowledge bases, models and fields of view.

Versions are only ever added, and the last one is in force. Version 1 is what a project starts with. It is
stored with the first change, together with each engine's default knowledge base as it then was.
"""

import base64
import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from engine.errors import EvidiaError
from engine.files import inflated
from engine.learning.model_folder import STARTERS, open_model
from engine.project.entries import Kind, Run
from engine.project.project import Project
from ontology.safe_xml import MAX_BYTES

DEFAULT_KIND = Kind.CELLS
"""The engine whose rules are meant where a command, a stored version or a transfer file names none."""

_LATEST, _VERSION, _FILE, _FIRST_RULES = "latest version", "version ", "knowledge file ", "first knowledge "


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


T = TypeVar("T", bound=_Stored)


class Rules(_Stored):
    """How a version refers to a knowledge base."""

    name: str
    file: str  # The SHA-256 of the file, whose bytes the project keeps once.
    off: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, content: bytes, off: tuple[str, ...] = ()) -> Self:
        return cls(name=name, file=hashlib.sha256(content).hexdigest(), off=off)

    @property
    def words(self) -> str:
        return f"{self.name}, without {', '.join(self.off)}" if self.off else self.name


class Active(_Stored):
    """A model that a version has chosen in place of the starters."""

    id: str
    name: str


class Setup(_Stored):
    """All that a version fixes, and a revert brings back."""

    knowledge: dict[Kind, Rules] = {}  # An engine that is not here follows the rules that it started with.
    tunings: dict[Kind, dict[str, float]] = {}  # See `engine.reasoning.tuning`. An empty one is left out.
    models: dict[Kind, Active] = {}  # The starter models serve for a kind that is not here.
    fields: dict[str, float] = {}  # By a tissue model's id, a field of view in µm in place of its own.

    @model_validator(mode="before")
    @classmethod
    def _from_single_engine(cls, stored: Any) -> Any:
        """Read a setup that was stored when only one engine had rules."""
        if not (isinstance(stored, dict) and "rules" in stored):
            return stored
        tunings = {DEFAULT_KIND: stored["tuning"]} if stored.get("tuning") else {}
        return stored | {"knowledge": {DEFAULT_KIND: stored["rules"]}, "tunings": tunings}

    def tuning_of(self, kind: Kind) -> dict[str, float]:
        return self.tunings.get(kind, {})

    def analyses_like(self, other: "Setup", kind: Kind) -> bool:
        """Whether an engine has the same model under both, at the same field of view."""
        same_fields = kind is not Kind.TISSUE or self.fields == other.fields
        return same_fields and self.models.get(kind) == other.models.get(kind)

    def made(self, kind: Kind, run: Run) -> bool:
        """Whether the run is by this setup's model, at its field of view."""
        serving = {self.models[kind].id} if kind in self.models else _starters(kind)
        return run.model_id in serving and self.has_field_of(run)

    def has_field_of(self, run: Run) -> bool:
        """Whether the run is at this field of view. An image with no pixel size is always one field."""
        return not run.plan.get("mpp") or run.plan.get("field") == self.fields.get(run.model_id)


class Effect(_Stored):
    """Figures before and after a change, on the same items."""

    on: str  # Such as “46 reviewed cells”.
    accuracy: tuple[float, float]
    figure: str = "accuracy"  # Or “balanced accuracy”, say.
    missed: tuple[int, int] | None = None  # Abnormal ones called normal, and not flagged.
    called_normal: tuple[int, int] | None = None  # Flagged or not. Earlier releases did not store it.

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
        if self.called_normal:
            parts.append(f"abnormal called normal, flagged or not, {move(self.called_normal, ',')}")
        if self.missed:
            parts.append(f"abnormal missed {move(self.missed, ',')}")
        return f"On {self.on}: {'; '.join(parts)}."


class Version(_Stored):
    """One step of the timeline: who changed what and why, and the setup that it gave."""

    format: Literal[1, 2] = 2
    number: int
    at: datetime | None  # None for version 1.
    author: str
    change: str
    reason: str = ""
    setup: Setup
    effect: Effect | None = None  # None where nothing had been reviewed.


def version(project: Project, number: int | None = None) -> Version:
    """Read a version by its number, or the one in force."""
    latest = project.choices.get(None, _LATEST)
    if latest is None and number in (None, 1):
        return _first(project)
    kept = project.choices.get(None, f"{_VERSION}{latest if number is None else number}")
    if kept is None and number is not None:
        known = f"versions 1 to {latest}" if latest else "only version 1"
        raise EvidiaError(f"{project.name}: there is no version {number}. It has {known}.")
    return _read(project, kept)


def history(project: Project) -> list[Version]:
    """Read every version, the oldest first."""
    return [_read(project, kept) for kept in project.choices.all(None, _VERSION).values()] or [
        _first(project)
    ]


def append(
    project: Project, new: Version, files: Iterable[bytes], defaults: Mapping[Kind, tuple[Rules, bytes]]
) -> None:
    """Store a version and its knowledge bases' `files`, in one transaction.

    The engines' `defaults` are stored once, so that no later release changes what an earlier version means.
    """
    values: dict[str, Any] = {_LATEST: new.number}
    for each in [_first(project), new] if new.number == 2 else [new]:
        values[f"{_VERSION}{each.number}"] = each.model_dump(mode="json")
    contents = list(files)
    for kind, (rules, content) in defaults.items():
        if first_rules(project, kind) is None:
            values[_FIRST_RULES + kind] = rules.model_dump(mode="json")
            contents.append(content)
    for content in contents:
        key = _FILE + hashlib.sha256(content).hexdigest()
        if project.choices.get(None, key) is None:
            values[key] = base64.b64encode(zlib.compress(content)).decode()
    project.choices.put(None, values, f"Version {new.number}: {new.change}")


def first_rules(project: Project, kind: Kind) -> Rules | None:
    """The knowledge base that an engine started with in this project. None until a version is stored."""
    kept = project.choices.get(None, _FIRST_RULES + kind)
    return None if kept is None else _validated(project, Rules, kept)


def rules_content(project: Project, rules: Rules) -> bytes:
    try:
        return inflated(base64.b64decode(project.choices.get(None, _FILE + rules.file)), MAX_BYTES + 1)
    except (TypeError, ValueError, zlib.error):
        raise EvidiaError(f"{project.name}: its knowledge base is damaged. Choose one again.") from None


def runs_at(project: Project, then: Version, kind: Kind, runs: Sequence[Run]) -> list[Run]:
    """Choose the runs of an image that count under a version: its model's, else those that there were."""
    if own := [run for run in runs if then.setup.made(kind, run)]:
        return own
    later = project.choices.get(None, f"{_VERSION}{then.number + 1}")
    ended = later and _read(project, later).at
    return [run for run in runs if not ended or run.started <= ended]


def naming_engine(kind: Kind, words: str) -> str:
    """Name the engine after words on its rules or parameters, unless it is the one that goes unnamed."""
    if kind is DEFAULT_KIND:
        return words
    return f"{words[:-1]} ({kind})." if words.endswith(".") else f"{words} ({kind})"


def _validated(project: Project, form: type[T], kept: object) -> T:
    try:
        return form.model_validate(kept)
    except ValidationError:
        raise EvidiaError(f"{project.name}: its timeline is damaged or needs a newer Evidia.") from None


def _read(project: Project, kept: object) -> Version:
    read = _validated(project, Version, kept)
    if "fields" in read.setup.model_fields_set:
        return read
    setup = read.setup.model_copy(update={"fields": _first(project).setup.fields})
    return read.model_copy(update={"setup": setup})


def _first(project: Project) -> Version:
    """Version 1. Fields of view that were set in project format 1 count as there from the start."""
    setup = Setup(fields=project.state.get("first fields", {}))
    change = "Start with the default parameters, the default knowledge base and the starter models"
    return Version(number=1, at=None, author="Evidia", change=change, setup=setup)


@cache
def _starters(kind: Kind) -> frozenset[str]:
    return frozenset(open_model(path).id for path in STARTERS.glob(f"{kind}-*"))
