"""A project's images as a list that can be searched, filtered and sorted."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engine.errors import EvidiaError, explain
from engine.jobs import Job
from engine.project.entries import Case, FileState, ImageEntry, Kind
from engine.project.places import files_to_add
from engine.project.project import Project
from engine.workflows.core.service import Headline, service_of
from engine.workflows.core.versions import Setup, version

# Most in need of attention first.
STATUSES = ("missing", "replaced", "unfinished", "review", "not analysed", "unusable", "ok")


@dataclass(frozen=True)
class Listing:
    """One row of the list: a file, its case, and what its engine found."""

    entry: ImageEntry
    case: Case | None
    file: FileState
    finding: Headline | None
    superseded: bool = False  # It is by another model, or at another field of view, than the project's.
    others: Mapping[Kind, "Listing"] = field(default_factory=dict)  # By the other engines that take the file.
    engine: Kind | None = None  # Whose finding it is.

    def for_engine(self, kind: Kind) -> "Listing":
        """With what that engine found."""
        return self.others.get(kind, self)

    @property
    def status(self) -> str:
        if self.file is not FileState.PRESENT:
            return self.file.value
        if self.finding is None:
            return "not analysed"
        return self.finding.status.value if self.finding.complete else "unfinished"

    @property
    def suspicion(self) -> float:
        return self.finding.suspicion if self.finding else -1.0


def _natural(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,18})", name.casefold()))]


ORDERS: dict[str, Callable[[Listing], Any]] = {
    "Order added": lambda one: one.entry.id,
    "Name": lambda one: _natural(one.entry.name),
    "Case": lambda one: (one.case is None, _natural(one.case.accession if one.case else "")),
    "Most suspicious": lambda one: -one.suspicion,
    "Status": lambda one: (STATUSES.index(one.status), -one.suspicion),
    "Label": lambda one: (one.entry.label is None, (one.entry.label or "").casefold()),
}


@dataclass(frozen=True)
class Query:
    """The list's filters and order. None, or no words, matches everything."""

    words: str = ""
    case: int | None = None  # 0 for the images that have no case.
    status: str | None = None
    label: str | None = None  # "" for the images that have none.
    finding: str | None = None
    order: str = "Order added"

    def select(self, listings: Iterable[Listing]) -> list[Listing]:
        return sorted(filter(self.matches, listings), key=ORDERS[self.order])

    def matches(self, one: Listing) -> bool:
        found, case = one.finding.label if one.finding else None, one.case
        if not (
            self.case in (None, one.entry.case_id or 0)
            and self.status in (None, one.status)
            and self.label in (None, one.entry.label or "")
            and self.finding in (None, found)
        ):
            return False
        if not self.words:
            return True
        details = (case.accession, case.patient, case.site, case.side, case.collected) if case else ()
        text = " ".join(str(part) for part in (one.entry.name, one.entry.label, found, *details) if part)
        return all(word in text.casefold() for word in self.words.casefold().split())


def read_catalogue(project: Project) -> list[Listing]:
    cases = {case.id: case for case in project.cases.all()}
    setup = version(project).setup
    return [_listing(project, entry, cases.get(entry.case_id or 0), setup) for entry in project.images.all()]


def read_listing(project: Project, image_id: int) -> Listing:
    entry = project.images.get(image_id)
    case = project.cases.get(entry.case_id) if entry.case_id else None
    return _listing(project, entry, case, version(project).setup)


def _listing(project: Project, entry: ImageEntry, case: Case | None, setup: Setup) -> Listing:
    def by_engine(kind: Kind) -> Listing:
        newest = project.runs.latest(entry.id, kind)
        finding = service_of(kind).headline(project, entry, state) if newest or kind is entry.kind else None
        has_model = kind in setup.models or not kind.is_taught
        superseded = bool(newest and has_model and not setup.made(kind, newest))
        return Listing(entry, case, state, finding, superseded, engine=kind)

    state = project.images.state(entry)
    others = {kind: by_engine(kind) for kind in Kind if kind is not entry.kind and kind.takes(entry.kind)}
    return replace(by_engine(entry.kind), others=others)


def add_files(
    job: Job, project: Project, paths: Sequence[Path], case_id: int | None, kind: Kind
) -> list[str]:
    """Add files, emitting a `Listing` for each. Returns a sentence for each that was refused."""
    job.begin("Looking for files")
    refused = []
    for path, own in job.each("Adding files", files_to_add(paths, kind)):
        try:
            entry = project.images.add(path, own)
            if case_id and entry.case_id is None:  # One that is filed already stays where it is.
                project.images.move([entry.id], case_id)
            job.emit(read_listing(project, entry.id))
        except EvidiaError as error:
            refused.append(explain(error))
    return refused


def relink(job: Job, project: Project, place: Path) -> list[ImageEntry]:
    return project.images.relink(job, place)


def back_up(job: Job, project: Project, target: Path | None) -> Path:
    job.begin("Copying and verifying")
    return project.backup(target, job)


def check(job: Job, project: Project) -> list[str]:
    job.begin("Reading every file")
    return project.check()
