"""The transfer file: a project's rules, parameters, models and own classes, for another workstation.

It is a zip archive. Only members with the names below are ever read, and no name in the file becomes a path.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

import engine
from engine.errors import EvidiaError
from engine.files import replacing
from engine.folders import data_folder
from engine.jobs import Job
from engine.learning.backbone_files import folder_name
from engine.learning.card import first_problem
from engine.learning.model_folder import CARD, WEIGHTS, ModelFolder
from engine.project.entries import Kind
from engine.project.project import Project
from engine.reasoning.knowledge import Knowledge, knowledge_from
from engine.reasoning.tuning import checked, differences
from engine.review.rules.edits import plan
from engine.scratch import scratch_folder
from engine.words import counted, listed
from engine.workflows.admin.stripping import model_files
from engine.workflows.core.own_classes import OwnClasses, joined, keep_classes, own_classes
from engine.workflows.core.service import model_under, reasoner_of, reasoners, service_of
from engine.workflows.core.versions import DEFAULT_KIND, Setup, Version, naming_engine, version
from engine.workflows.evolution.changes import Revision, change
from ontology.reader import parse_document
from ontology.safe_xml import MAX_BYTES

FORMAT = 2  # Format 1 held rules for cells only.
SUFFIX = ".evidia-transfer"

_MANIFEST, _KNOWLEDGE = "transfer.json", "knowledge.owl"
_MOST_BYTES = {_MANIFEST: 1_000_000, _KNOWLEDGE: MAX_BYTES, CARD: 32_000_000, WEIGHTS: 1_000_000_000}
_MOST_IN_ALL = 3_200_000_000
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


class _Rules(BaseModel):
    """One engine's knowledge base and set values."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    knowledge: str = Field(min_length=1, max_length=300)
    off: tuple[str, ...]
    parameters: dict[str, float]


class _Classes(BaseModel):
    """One engine's `OwnClasses`, without their dates and what is left out, which concern the verdicts."""

    model_config = ConfigDict(frozen=True)

    added: tuple[str, ...]
    split: tuple[str, ...]


class _Manifest(_Rules):
    """Its own rules are those of `DEFAULT_KIND`. An engine that it does not name gets its defaults."""

    format: int
    evidia_version: str
    models: tuple[Kind, ...] = Field(max_length=len(Kind))
    patient_data: bool
    others: dict[Kind, _Rules] = {}
    classes: dict[Kind, _Classes] = {}


@dataclass(frozen=True)
class _Parts:
    """All that a transfer file sets up."""

    knowledge: dict[Kind, Knowledge]
    tunings: dict[Kind, dict[str, float]]
    models: dict[Kind, ModelFolder]
    classes: dict[Kind, OwnClasses]  # The project's, with the file's added to them.
    sent_classes: dict[Kind, tuple[str, ...]]
    patient_data: bool


@dataclass(frozen=True)
class Contents:
    """What a transfer file holds, and what importing it would change."""

    rules: dict[Kind, tuple[str, dict[str, float]]]  # A knowledge base's name, and the set values.
    models: dict[Kind, str]  # Their names.
    classes: dict[Kind, tuple[str, ...]]  # The laboratory's own.
    patient_data: bool
    changes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def sentence(self) -> str:
        parts = []
        for kind, (name, values) in self.rules.items():
            parts.append(naming_engine(kind, f"the knowledge base {name}"))
            parts += [naming_engine(kind, counted(len(values), "set parameter"))] if values else []
        parts += [f"the {kind} model “{name}”" for kind, name in self.models.items()]
        parts += [f"own classes for {kind} ({listed(own)})" for kind, own in self.classes.items()]
        held = "the models' training records" if self.patient_data else "no patient data"
        return f"It holds {', '.join(parts)}, and {held}."


def pack(job: Job, project: Project, target: Path, with_patient_data: bool = False) -> Contents:
    setup = version(project).setup
    knowledge = {kind: reasoner.knowledge.load(project, setup) for kind, reasoner in reasoners().items()}
    rules = {
        kind: _Rules(knowledge=each.name, off=each.off, parameters=setup.tuning_of(kind))
        for kind, each in knowledge.items()
    }
    own = {kind: own_classes(project, kind) for kind in Kind}
    manifest = _Manifest(
        **dict(rules[DEFAULT_KIND]),
        format=FORMAT,
        evidia_version=engine.__version__,
        models=tuple(sorted(setup.models)),
        patient_data=with_patient_data and bool(setup.models),
        others={kind: each for kind, each in rules.items() if kind is not DEFAULT_KIND},
        classes={kind: _Classes(added=(*c.added,), split=c.split) for kind, c in own.items() if c.added},
    )
    with replacing(target) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))
        for kind, each in knowledge.items():
            archive.writestr(_knowledge_member(kind), each.content)
        for kind in job.each("Packing the models", manifest.models):
            model = model_under(project, kind, setup)
            for name, content in model_files(service_of(kind), model, with_patient_data).items():
                archive.writestr(f"{kind}/{name}", content, compresslevel=1)
    names = {kind: active.name for kind, active in setup.models.items()}
    warnings = [
        naming_engine(kind, said) for kind, each in knowledge.items() for said in _own_individuals(each)
    ]
    if not with_patient_data:
        warnings += filter(None, (service_of(kind).stripping_warning for kind in names))
    held = {kind: (each.knowledge, each.parameters) for kind, each in rules.items()}
    classes = {kind: each.added for kind, each in manifest.classes.items()}
    return Contents(held, names, classes, manifest.patient_data, warnings=tuple(warnings))


def inspect(job: Job, project: Project, file: Path) -> Contents:
    """Say what importing a file would change. It is checked as fully as it would be then."""
    with _opened(job, project, file) as parts:
        return _contents(project, parts)


def unpack(
    job: Job, project: Project, file: Path, reason: str = "", author: str = ""
) -> tuple[Contents, Version]:
    """Make one new version, in which the project is set up as the sender's was.

    The sender's own classes join the project's. No version holds classes, so a revert leaves them.
    """
    with _opened(job, project, file) as parts:
        contents = _contents(project, parts)
        made = change(
            project,
            revisions={kind: Revision(each, parts.tunings[kind]) for kind, each in parts.knowledge.items()},
            models={kind: parts.models.get(kind) for kind in Kind},
            words=f"Import {file.name}",
            reason=reason,
            author=author,
        )
        for kind, own in parts.classes.items():
            keep_classes(project, kind, own, f"Import the classes of {file.name}")
    return contents, made


def _contents(project: Project, parts: _Parts) -> Contents:
    setup, rules, changes, warnings = version(project).setup, {}, list[str](), list[str]()
    for kind, knowledge in parts.knowledge.items():
        reasoner, schema = reasoner_of(kind), knowledge.base.schema
        measured = reasoner.measured(knowledge, parts.models.get(kind) or model_under(project, kind, Setup()))
        tuning = checked(schema, parts.tunings[kind])
        planned = plan(reasoner.knowledge.load(project, setup), knowledge, "")
        values = (f"Set {each}." for each in differences(schema, measured, setup.tuning_of(kind), tuning))
        changes += (naming_engine(kind, each) for each in (*planned.changes, *values))
        warnings += (naming_engine(kind, each) for each in planned.warnings)
        rules[kind] = knowledge.name, tuning
    for kind in Kind:
        old, new = setup.models.get(kind), parts.models.get(kind)
        if (old and old.id) != (new and new.id):
            was, now = (f"“{each.name}”" if each else kind.default_model for each in (old, new))
            changes.append(f"For {kind}, {now} takes the place of {was}.")
        if new and (backbone := service_of(kind).missing_backbone(new)):
            warnings.append(
                f"The {kind} model needs the backbone {backbone}, which this machine lacks. Fetch it, or "
                f"copy its folder to {data_folder() / 'backbones' / folder_name(backbone)}."
            )
    for kind, own in parts.classes.items():
        had = own_classes(project, kind)
        changes += (f"For {kind}, add the class “{each}”." for each in own.added if each not in had.added)
        changes += (f"For {kind}, split “{each}”." for each in own.split if each not in had.split)
    names = {kind: model.name for kind, model in parts.models.items()}
    return Contents(rules, names, parts.sent_classes, parts.patient_data, tuple(changes), tuple(warnings))


@contextmanager
def _opened(job: Job, project: Project, file: Path) -> Iterator[_Parts]:
    if file.stat().st_size > _MOST_IN_ALL:
        raise EvidiaError(f"{file}: it is over the limit of {_MOST_IN_ALL / 1e9:g} GB for a transfer file.")
    with scratch_folder() as scratch:
        try:
            manifest, contents = _extract(job, file, scratch)
            models = {kind: _model(kind, Path(scratch, kind)) for kind in manifest.models}
            knowledge = {kind: each.knowledge.read("default") for kind, each in reasoners().items()}
            tunings: dict[Kind, dict[str, float]] = {kind: {} for kind in knowledge}
            for kind, rules in (manifest.others | {DEFAULT_KIND: manifest}).items():
                domain, name = reasoner_of(kind).knowledge.domain, " ".join(rules.knowledge.split())
                knowledge[kind] = knowledge_from(domain, name, contents[kind], rules.off)
                tunings[kind] = rules.parameters
            classes = {
                kind: joined(own_classes(project, kind), each.added, each.split)
                for kind, each in manifest.classes.items()
            }
            sent = {kind: each.added for kind, each in manifest.classes.items()}
            yield _Parts(knowledge, tunings, models, classes, sent, manifest.patient_data)
        except EvidiaError as error:
            cause = str(error).replace(str(Path(scratch, "_"))[:-1], "")
            raise EvidiaError(f"{file}: {cause}") from None


def _extract(job: Job, file: Path, folder: Path) -> tuple[_Manifest, dict[Kind, bytes]]:
    """Write the models into `folder`, and return the manifest and the knowledge bases' files."""
    with file.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                if _MANIFEST not in archive.namelist():
                    raise EvidiaError("it is a zip archive, but not a transfer file.")
                manifest = _manifest(_member(archive, _MANIFEST))
                for kind in job.each("Reading the models", manifest.models):
                    (folder / kind).mkdir(exist_ok=True)
                    for name in (CARD, WEIGHTS):
                        (folder / kind / name).write_bytes(_member(archive, f"{kind}/{name}"))
                kinds = {DEFAULT_KIND, *manifest.others}
                return manifest, {kind: _member(archive, _knowledge_member(kind)) for kind in kinds}
        except _UNREADABLE:
            raise EvidiaError("it is damaged, or is not a transfer file. Copy it again.") from None


def _knowledge_member(kind: Kind) -> str:
    return _KNOWLEDGE if kind is DEFAULT_KIND else f"{kind}/{_KNOWLEDGE}"


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise EvidiaError(f"it is incomplete: {name} is missing.")
    info, most = archive.getinfo(name), _MOST_BYTES[name.rpartition("/")[2]]
    if info.file_size > most:
        raise EvidiaError(f"its {name} is over the limit of {most // 1_000_000:,} MB.")
    # Only these two methods stop at the stated size.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.header_offset < 0:
        raise zipfile.BadZipFile
    with archive.open(info) as member:
        return member.read(info.file_size + 1)


def _manifest(text: bytes) -> _Manifest:
    stated = json.loads(text)
    if (
        isinstance(stated, dict)
        and isinstance(number := stated.get("format"), int)
        and not 1 <= number <= FORMAT
    ):
        raise EvidiaError(f"it is in format {number}, and this Evidia reads up to {FORMAT}. Update Evidia.")
    try:
        return _Manifest.model_validate(stated)
    except ValidationError as error:
        raise EvidiaError(f"its {_MANIFEST} is damaged ({first_problem(error)}).") from None


def _model(kind: Kind, folder: Path) -> ModelFolder:
    model = service_of(kind).open_model(folder)
    service_of(kind).check_model(model)
    return model


def _own_individuals(knowledge: Knowledge) -> tuple[str, ...]:
    """Warn of named individuals: cases may have been typed into it, and only its author can tell."""
    findings = {value.iri for feature in knowledge.base.schema.features for value in feature.values}
    axioms = parse_document(knowledge.content).axioms
    named = {
        a.parts[-1] for a in axioms if a.kind in ("NamedIndividual", "ClassAssertion") and a.parts
    } - findings
    if not named:
        return ()
    return (
        f"The whole knowledge base is included. Check that none of its {len(named):,} individuals "
        "is a patient.",
    )
