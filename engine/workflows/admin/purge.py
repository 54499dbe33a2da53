"""Purging a case, or files, from a project, its backups and every cache.

The project's own database comes last. So a purge that fails or is killed can simply be repeated.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from engine.errors import EvidiaError
from engine.files import is_link, replacing
from engine.folders import cache_folder, data_folder, log_file
from engine.identifiers import id_key
from engine.jobs import Job
from engine.learning.card import HASH_LENGTH
from engine.learning.model_folder import CARD, open_model, trained_models_folder
from engine.project.entries import Case, Kind
from engine.project.erasing import Subject
from engine.project.layout import BACKUPS, CANDIDATES, MODELS, REPORTS, inside
from engine.project.project import Project, is_project
from engine.reports.case_document import Content
from engine.scratch import clear_leftovers
from engine.words import counted, listed
from engine.workflows.core.purging import Traces
from engine.workflows.core.service import service_of
from engine.workflows.report.jobs import SUFFIXES, file_stems

_LAST_FOLDER = re.compile(rb"^[^=\n]*folder=.*\n?", re.MULTILINE)


@dataclass(frozen=True)
class Purge:
    """The plan of a purge: what goes and what stays."""

    subject: Subject
    accession: str | None
    files: tuple[str, ...]
    goes: tuple[str, ...]  # Sentences.
    stays: tuple[str, ...]


def plan(project: Project, accession: str | None, names: Sequence[str] = ()) -> Purge:
    """What purging a case, the files called `names`, or both, would do. Removed ones count too."""
    subject, files = project.eraser.case(accession) if accession else Subject(), project.eraser.files()
    named = frozenset().union(*(_called(project, name) for name in names))
    subject = _sparing_shared(project, subject, named)
    counts, traces = project.eraser.counts(subject), _traces(project, subject)
    elsewhere = [sentence for each in traces for sentence in each.going()]
    if not (subject.case_ids or counts["typed patient"] or elsewhere) and (accession or not names):
        raise EvidiaError(f"{project.folder} has no case {accession}.")
    called = tuple(files[key] for key in sorted(subject.images))
    signed = counts.pop("signature")
    held = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    backups = len(_backups(project.folder))
    goes = (
        accession and f"The case {accession}, with its details, drafts and reports.",
        signed and f"Its SIGNED report{' and addenda' if signed > 1 else ''}.",
        called and f"{counted(len(called), 'file')} in the list: {listed(called)}.",
        f"{held}, and all their history." if held else "All the history of this.",
        *elsewhere,
        backups
        and f"The same in {counted(backups, 'backup')} inside the project, and their copies of these files.",
        any(inside(project.folder, MODELS).glob(f"{CANDIDATES}/*")) and "Retrained models not yet promoted.",
        "The log and all caches on this computer, so the next training takes longer.",
    )
    stays = (
        called and "The image and table files themselves. Evidia never alters them.",
        *_other_cases(project, accession),
        *(sentence for each in traces for sentence in each.staying_in_files()),
        *_signed_elsewhere(project, subject),
        *(sentence for each in traces for sentence in each.staying_in_reports()),
        *_in_own_projects(project, subject),
        *(sentence for each in traces for sentence in each.staying_in_models()),
        _models(project, subject),
        "Copies elsewhere: exports, saved reports, transfer files, and backups outside the project.",
    )
    return Purge(subject, accession, called, *(tuple(map(str, filter(None, s))) for s in (goes, stays)))


def purge(job: Job, project: Project, planned: Purge) -> Purge:
    """Carry out a plan, and return it with whatever else was found to stay."""
    if project.read_only:
        raise EvidiaError(f"{project.name} is open for reading only.")
    clear_leftovers()
    if busy := project.clear_leftovers(every_draft=True):
        raise EvidiaError(
            f"{busy[0]}: a backup or a copy is being made there, and would keep what is purged. "
            "Wait for it, or delete that folder, and repeat."
        )
    subject = planned.subject
    job.begin("Reading the tables")
    found = _traces(project, subject)
    cases, files = frozenset(case.id for case in project.cases.all()), frozenset(project.eraser.files())
    _purge_backups(
        job, project, planned, Subject(cases - subject.case_ids, images=files - subject.images), found
    )
    job.begin("Emptying caches")
    _empty(cache_folder())
    for log in log_file().parent.glob(f"{log_file().name}*"):
        log.write_bytes(b"")  # Not deleted, as running processes go on writing to it.
    _forget_folders()
    job.begin("Rewriting the project")
    _purge_one(project, subject, found)
    if places := project.eraser.mentions(subject.accessions | subject.patients):
        words = f"Its number or patient is still named in other text that people wrote: {', '.join(places)}."
        return replace(planned, stays=(words, *planned.stays))
    return planned


def _called(project: Project, name: str) -> set[tuple[int, str]]:
    listed_ids = {entry.id for entry in project.images.all()}
    exact = {key for key, each in project.eraser.files().items() if each == name}
    if exact and not any(image_id in listed_ids for image_id, _ in exact):
        return exact  # They were removed from the list.
    entry = project.images.find(name)
    return {(entry.id, entry.fingerprint)}


def _sparing_shared(project: Project, subject: Subject, named: frozenset[tuple[int, str]]) -> Subject:
    """The subject without files that serve other patients too, unless they are `named`."""
    shared = {each for kind in Kind for each in service_of(kind).traces.shared_files(project, subject)}
    return replace(subject, images=named | {key for key in subject.images if key[0] not in shared})


def _backups(project_folder: Path) -> list[Path]:
    folders = sorted(inside(project_folder, BACKUPS).glob("[!.]*"))
    return [folder for folder in folders if is_project(inside(folder.parent, folder.name))]


def _purge_backups(
    job: Job, project: Project, planned: Purge, kept: Subject, found: Sequence[Traces]
) -> None:
    """Purge every backup. A `kept` file misfiled there, or a `kept` case with the old number, stays."""
    for folder in job.each("Purging backups", _backups(project.folder)):
        try:
            held = set(_backups(folder))
            with Project.open(folder) as backup:
                for made in set(_backups(folder)) - held:  # Opening one of an older format backs it up.
                    shutil.rmtree(made)
                _purge_backups(job.silent(), backup, planned, kept, found)
                # A backup may be older than the case's number, or have been worked in since.
                parts = [backup.eraser.case(name) for name in planned.subject.accessions]
                parts = [part for part in parts if not part.case_ids & kept.case_ids]
                images = planned.subject.images.intersection(backup.eraser.files())
                subject = Subject(
                    frozenset().union(*(part.case_ids for part in parts)),
                    planned.subject.accessions.union(*(part.accessions for part in parts)),
                    planned.subject.patients,
                    images.union(*(part.images for part in parts)) - kept.images,
                )
                backup.clear_leftovers(every_draft=True)
                backup.erase_copies(subject.image_ids, found[0].project)
                _purge_one(backup, subject, [type(each)(backup, subject, each) for each in found])
        except EvidiaError as error:
            raise EvidiaError(
                f"{error} The purge stopped at that backup. Mend or delete it, and repeat."
            ) from None


def _traces(project: Project, subject: Subject) -> list[Traces]:
    return [service_of(kind).traces(project, subject) for kind in Kind]


def _purge_one(project: Project, subject: Subject, traces: Sequence[Traces]) -> None:
    _empty(project.cache_folder)
    _empty(inside(inside(project.folder, MODELS), CANDIDATES))
    for each in traces:
        each.erase_from_files()
    showing = {case_id for each in traces for case_id in each.cases_showing()}
    for file in _reports(project, subject, showing):
        file.unlink(missing_ok=True)
    what = (["a case"] if subject.case_ids else []) + (
        [counted(len(subject.images), "file")] if subject.images else []
    )
    description = f"Purge {' and '.join(what) or 'a patient'}"
    project.eraser.erase(subject, description, [one for each in traces for one in each.erasures()])
    project.eraser.finish()


def _reports(project: Project, subject: Subject, showing: set[int | None]) -> Iterator[Path]:
    """The saved reports of the case, of cases that show a purged file or row, and of unfiled files."""
    shown = showing | {entry.case_id for entry in project.images.all() if entry.id in subject.image_ids}
    names = subject.accessions | {case.accession for case in project.cases.all() if case.id in shown}
    stems = {stem.casefold() for name in names for stem in file_stems([Case(0, name)]).values()} | {"no-case"}
    for file in inside(project.folder, REPORTS).glob("*"):
        if file.suffix in SUFFIXES and file.stem.partition("~")[0].casefold() in stems:
            yield file


def _empty(folder: Path) -> None:
    for path in folder.glob("*"):
        shutil.rmtree(path) if path.is_dir() and not is_link(path) else path.unlink()


def _forget_folders() -> None:
    """Clear the window's last-opened folders, which are often named after a patient."""
    settings = data_folder() / "window.ini"
    if settings.is_file():
        with replacing(settings) as draft:
            draft.write_bytes(_LAST_FOLDER.sub(b"", settings.read_bytes()))


def _other_cases(project: Project, accession: str | None) -> Iterator[str]:
    case = project.cases.find(accession) if accession else None
    patient = id_key(case.patient) if case else ""
    same = [c.accession for c in project.cases.all() if id_key(c.patient) == patient and c != case]
    if patient and same:
        yield f"The patient's other cases: {listed(same)}."


def _signed_elsewhere(project: Project, subject: Subject) -> Iterator[str]:
    keys = set(map(str, subject.image_ids))
    for case_id in project.signatures.counts().keys() - subject.case_ids if keys else ():
        with suppress(EvidiaError):  # A damaged report must not stand in the way.
            if any(keys & Content.from_bytes(s.content).bases.keys() for s in project.signatures.of(case_id)):
                accession = project.cases.get(case_id).accession
                yield f"The signed report of case {accession}, which shows a purged file."


def _in_own_projects(project: Project, subject: Subject) -> Iterator[str]:
    """A sentence for each project in the data folder, such as unfiled work, that has the same files."""
    fingerprints = {fingerprint for _, fingerprint in subject.images}
    for folder in sorted(filter(is_project, data_folder().glob("*"))):
        with suppress(EvidiaError), Project.open(folder, read_only=True) as other:
            if other.folder != project.folder and any(
                each in fingerprints for _, each in other.eraser.files()
            ):
                yield f"The same files in the project {other.folder}. Purge them there too."


def _models(project: Project, subject: Subject) -> str:
    """A sentence on what trained models keep, naming those whose cards list a purged image."""
    hashes = {fingerprint[:HASH_LENGTH] for _, fingerprint in subject.images}
    learned = set()
    for home in (inside(project.folder, MODELS), trained_models_folder()):
        for card in home.glob(f"*/{CARD}"):
            with suppress(EvidiaError):
                if hashes.intersection((model := open_model(card.parent)).card.training_hashes):
                    learned.add(model.name)
    which = f" ({listed(sorted(learned))} did)" if learned else ""
    return f"What trained models have learned from it{which}, and models that were saved elsewhere."
