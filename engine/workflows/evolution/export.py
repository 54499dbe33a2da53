"""Writing a project's knowledge base as an OWL file, for Protégé."""

from pathlib import Path

from engine.errors import EvidiaError
from engine.files import replacing
from engine.project.entries import Kind
from engine.project.project import Project
from engine.review.rules.edits import whole
from engine.workflows.core.service import reasoner_of
from engine.workflows.core.versions import DEFAULT_KIND, history


def check_target(target: Path) -> None:
    if target.exists() and target.suffix.lower() not in (".owl", ".owx", ".rdf", ".xml"):
        raise EvidiaError(f"{target}: it exists and is not an OWL file. Choose another name.")


def export(project: Project, target: Path, kind: Kind = DEFAULT_KIND) -> None:
    check_target(target)
    with replacing(target) as draft:
        draft.write_bytes(whole(reasoner_of(kind).knowledge.load(project)))


def is_unchanged_export(project: Project, kind: Kind, file: Path) -> bool:
    """Whether the file is the knowledge base of one of the project's versions."""
    store = reasoner_of(kind).knowledge
    setups = {store.rules(project, each.setup): each.setup for each in history(project)}.values()
    contents = (whole(store.load(project, setup)) for setup in setups)
    return any(len(each) == file.stat().st_size and each == file.read_bytes() for each in contents)
