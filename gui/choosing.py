"""Asking for files and folders. Every dialog starts where the last of its kind ended."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings, QStandardPaths
from PySide6.QtWidgets import QFileDialog, QWidget

from gui.preferences import Preferences
from gui.widgets.messages import confirm

Kinds = Mapping[str, Sequence[str]]
"""What each kind of file is called, and its suffixes, the usual one first."""

PICTURES: Kinds = {"PNG picture": (".png",), "JPEG picture": (".jpg", ".jpeg")}
SPREADSHEETS: Kinds = {"Excel": (".xlsx",), "CSV": (".csv",)}
ONTOLOGIES: Kinds = {"Ontologies": (".owl", ".rdf", ".owx", ".xml")}

# Kept apart, as slides often lie on a share that cannot be written to.
_READING, _WRITING = "folder", "saving folder"


def ask_files(parent: QWidget, title: str, kinds: Kinds) -> list[Path]:
    names = _ask(QFileDialog.getOpenFileNames, parent, title, str(_start(_READING)), _readable(kinds))[0]
    return [_remembered(_READING, name) for name in names[:1]] + [Path(name) for name in names[1:]]


def ask_file(parent: QWidget, title: str, kinds: Kinds) -> Path | None:
    name = _ask(QFileDialog.getOpenFileName, parent, title, str(_start(_READING)), _readable(kinds))[0]
    return _remembered(_READING, name) if name else None


def ask_folder(parent: QWidget, title: str) -> Path | None:
    name = _ask(QFileDialog.getExistingDirectory, parent, title, str(_start(_READING)))
    return _remembered(_READING, name) if name else None


def ask_new_folder(parent: QWidget, title: str, suggested: str) -> Path | None:
    name = _ask(QFileDialog.getSaveFileName, parent, title, str(_start(_WRITING) / suggested))[0]
    return _remembered(_WRITING, name) if name else None


def ask_target(parent: QWidget, title: str, stem: str, kinds: Kinds, beside: str = "") -> Path | None:
    """Ask for a file to write, with a suffix of `kinds`. No file is replaced unless the user agrees.

    `beside` is the suffix of a second file of that name that is written with it.
    """
    filters = {_filter(text, suffixes): suffixes[0] for text, suffixes in kinds.items()}
    usual = next(iter(filters.values()))
    # With several kinds, a suggested suffix would override the one that the user then picks.
    suggested = _start(_WRITING) / (stem + usual if len(kinds) == 1 else stem)
    name, picked = _ask(QFileDialog.getSaveFileName, parent, title, str(suggested), ";;".join(filters))
    if not name:
        return None
    target = typed = _remembered(_WRITING, name)
    if not any(target.suffix.lower() in suffixes for suffixes in kinds.values()):
        target = target.with_name(target.name + filters.get(picked, usual))
    # The dialog asked only about the name as it was typed.
    for file in (target, target.with_suffix(beside)) if beside else (target,):
        unasked = file != typed and file.exists()
        if unasked and not confirm(parent, title, f"{file.name} already exists.", "Replace"):
            return None
    return target


def _ask(dialog: Callable[..., Any], *arguments: object) -> Any:
    """Qt notes the folder, which may name a patient. On Windows that is in the registry, beyond a purge."""
    answer = dialog(*arguments)
    settings = QSettings(QSettings.Scope.UserScope, "QtProject")
    for key in ("FileDialog/lastVisited", "FileDialog/history"):
        settings.remove(key)
    return answer


def _start(key: str) -> Path:
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    folders = (Path(each) for each in (Preferences().get(key, ""), documents) if each)
    return next(filter(Path.is_dir, folders), Path.home())


def _remembered(key: str, name: str) -> Path:
    Preferences().put(key, str(Path(name).parent))
    return Path(name)


def _readable(kinds: Kinds) -> str:
    """Filters that also match capital suffixes, which cameras write and Linux would hide."""
    cased = (_filter(text, [*suffixes, *map(str.upper, suffixes)]) for text, suffixes in kinds.items())
    return ";;".join([*cased, "All files (*)"])


def _filter(text: str, suffixes: Sequence[str]) -> str:
    return f"{text} ({' '.join(f'*{suffix}' for suffix in suffixes)})"
