"""Scratch folders and half-written files, and clearing up those that a killed process left.

Each scratch folder lies in a holder, beside a lock that ends with its process however that ends.
"""

import os
import re
import shutil
import socket
import sys
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from engine.folders import log_file, private_mode

DRAFT = re.compile(r"\.[0-9a-f]{32}(\.[^.]*)?")  # The name of a file or folder that is not finished.

_HOLDER = re.compile(r"\.?evidia-(?P<computer>[0-9a-f]{8})-[0-9a-f]{16}")
_WORK, _LOCK, _NOTE = "work", "lock", "draft"
_MINUTE, _DAY = 60, 86_400

# The first two releases printed a report in such a folder, and held no lock.
_OLD_REPORT = re.compile(r"evidia-[a-z0-9_]{8}")
_OLD_REPORT_FILE = re.compile(r"case\.json|case\.typ|\d+\.jpg")


@contextmanager
def scratch_folder(parent: Path | None = None, mode: int = 0o777) -> Iterator[Path]:
    """An empty folder that lasts for the block: hidden in `parent`, or else in the temporary folder."""
    name = f"evidia-{_computer()}-{uuid.uuid4().hex[:16]}"
    holder = parent / f".{name}" if parent else Path(tempfile.gettempdir(), name)
    holder.mkdir(private_mode(parent) if parent else 0o700, parents=True)
    try:
        with filelock.FileLock(holder / _LOCK, thread_local=False):
            (holder / _WORK).mkdir(mode)
            yield holder / _WORK
    finally:
        shutil.rmtree(holder, ignore_errors=True)


@contextmanager
def noted(draft: Path) -> Iterator[None]:
    """Register `draft` for the block, so that the next start removes it if this process is killed."""
    with ExitStack() as stack:
        with suppress(OSError):  # A read-only home must not stop an export.
            folder = stack.enter_context(scratch_folder(_notes()))
            (folder / _NOTE).write_bytes(os.fsencode(draft.absolute()))
        yield


def clear_leftovers() -> None:
    """Remove what this user's killed processes left. With nothing to remove, it only lists two folders."""
    for holder in _own_entries(_notes()):
        with suppress(OSError):
            if _is_abandoned(holder):
                with suppress(FileNotFoundError):
                    draft = Path(os.fsdecode((holder / _WORK / _NOTE).read_bytes()))
                    if DRAFT.fullmatch(draft.name) or _HOLDER.fullmatch(draft.name):
                        _remove(draft)
                _remove(holder)
    with suppress(OSError):
        for path in _own_entries(Path(tempfile.gettempdir())):
            with suppress(OSError):
                if _is_abandoned(path) or _is_old_report(path):
                    _remove(path)


def clear_folder(folder: Path, every_draft: bool = False) -> list[Path]:
    """Remove the leftovers in a folder of Evidia's own, whoever left them. Returns the scratch that stays.

    A draft holds no lock of its own, so it counts as left after ten minutes, or at once with `every_draft`.
    """
    staying = []
    for path in folder.glob(".*"):
        is_draft = bool(DRAFT.fullmatch(path.name))
        if path.is_symlink() or not (is_draft or _HOLDER.fullmatch(path.name)):
            continue
        try:
            if (every_draft or _age(path) > 10 * _MINUTE) if is_draft else _is_abandoned(path):
                _remove(path)
            elif (path / _WORK).exists():
                staying.append(path)
        except FileNotFoundError:
            continue
        except OSError:
            staying.append(path)
    return staying


def _own_entries(folder: Path) -> list[Path]:
    found = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(("evidia-", ".evidia-")) and entry.is_dir(follow_symlinks=False):
                with suppress(OSError):
                    if sys.platform == "win32" or entry.stat().st_uid == os.getuid():
                        found.append(Path(entry.path))
    return found


def _is_abandoned(holder: Path) -> bool:
    if not (name := _HOLDER.fullmatch(holder.name)) or (holder / _LOCK).is_symlink():
        return False
    if name["computer"] != _computer() and _age(holder) < _DAY:  # A share may not pass its lock on.
        return False
    if not (holder / _WORK).exists() and _age(holder) < _MINUTE:  # Its process is about to take the lock.
        return False
    try:
        with filelock.FileLock(holder / _LOCK, timeout=0):
            return True
    except filelock.Timeout:
        return False


def _is_old_report(folder: Path) -> bool:
    if not _OLD_REPORT.fullmatch(folder.name) or _age(folder) < _MINUTE:
        return False
    names = [file.name for file in folder.iterdir()]
    return "case.json" in names and all(map(_OLD_REPORT_FILE.fullmatch, names))


def _remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _computer() -> str:
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"


def _notes() -> Path:
    return log_file().with_name("drafts")
