"""The knowledge base that a project's verdicts follow. The project keeps the file's own bytes."""

import base64
import hashlib
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from engine.cells.library import choose_model
from engine.cells.verdicts import Judge
from engine.errors import EvidiaError
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.service import active_model
from ontology.knowledge import KnowledgeBase, load_content, locate
from ontology.safe_xml import read_content

_KEY = "knowledge"
_FORMAT = 1


@dataclass(frozen=True)
class Knowledge:
    name: str
    base: KnowledgeBase
    content: bytes
    off: tuple[str, ...]  # Rules that the project has switched off, besides those that the file has.

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content + repr(self.off).encode()).hexdigest()


def project_knowledge(project: Project) -> Knowledge:
    """Evidia's default until another is chosen."""
    kept = project.choices.get(None, _KEY, None)
    if kept is None:
        return _loaded("default", read_content(locate("default")), ())
    try:
        if kept["format"] != _FORMAT:
            raise ValueError
        content = zlib.decompress(base64.b64decode(kept["file"]))
        return _loaded(kept["name"], content, tuple(kept["off"]))
    except (KeyError, TypeError, ValueError, zlib.error):
        raise EvidiaError(
            f"{project.name}: its knowledge base is damaged or needs a newer Evidia. Choose one again."
        ) from None


def choose_knowledge(project: Project, source: str | Path, off: Collection[str] = ()) -> Knowledge:
    """Keep a copy, provided that it may diagnose and fits the project's model."""
    chosen = _loaded(Path(source).name, read_content(locate(source)), tuple(sorted(set(off))))
    card = choose_model(active_model(project, Kind.CELLS)).model.card
    try:
        Judge.of(chosen.base, card)
    except EvidiaError as error:
        raise EvidiaError(f"{source}: {error}") from None
    file = base64.b64encode(zlib.compress(chosen.content)).decode()
    kept = {"format": _FORMAT, "name": chosen.name, "file": file, "off": list(chosen.off)}
    without = f", without {', '.join(chosen.off)}" if off else ""
    project.choices.put(None, {_KEY: kept}, f"Use the knowledge base {chosen.name}{without}")
    return chosen


@lru_cache(maxsize=4)
def _loaded(name: str, content: bytes, off: tuple[str, ...]) -> Knowledge:
    return Knowledge(name, load_content(content, name, off), content, off)
