"""Writing files so that a crash leaves the old one or the new one, and reading untrusted ones."""

import os
import shutil
import stat
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from engine.scratch import noted

_IN_USE = (5, 32)  # What Windows answers when Excel or a PDF viewer holds the file.
_WAITS_S = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)
_JUNCTION = 0xA0000003  # Its reparse tag, which `stat` names only on Windows.

last_checks: dict[Path, Callable[[Path], None]] = {}
"""By absolute target: what `replacing` calls with the finished draft. It raises to keep the old file."""


class Stamp(NamedTuple):
    """A file's size and time. While they are unchanged, its content is taken to be.

    Projects store digests of its `repr`, so neither its name nor its fields may change.
    """

    size: int
    modified_ns: int


def file_stamp(path: Path) -> Stamp | None:
    """None unless `path` is a regular file within reach."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return Stamp(status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write; it becomes `target` only if the block ends well. The suffix is kept."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        with noted(draft):
            yield draft
            if check := last_checks.get(target.absolute()):
                check(draft)
            with suppress(OSError):  # A file that its owner closed to others stays closed.
                shutil.copymode(target, draft)
            put_in_place(draft, target)
    except OSError as error:
        if error.filename in (None, os.fspath(draft)):
            error.filename = os.fspath(target)
        if getattr(error, "winerror", None) in _IN_USE:
            error.strerror = "it is open in another program, or may not be changed"
        raise
    finally:
        with suppress(OSError):
            draft.chmod(0o600)  # It may have its target's mode, and Windows deletes no read-only file.
        draft.unlink(missing_ok=True)


def put_in_place(draft: Path, target: Path) -> None:
    """Rename a file or folder. Windows refuses while anyone, as a virus scanner does, has either open."""
    for wait in (*_WAITS_S, None):
        try:
            draft.replace(target)
            return
        except PermissionError as error:
            if wait is None or getattr(error, "winerror", None) not in _IN_USE:
                raise
            time.sleep(wait)


def is_link(path: Path) -> bool:
    """Whether `path` is a symbolic link, or a junction, which is Windows' usual link to a folder."""
    try:
        status = path.lstat()
    except (OSError, ValueError):
        return False
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def is_on_network(path: str) -> bool:
    """Whether Windows would log in to another computer merely to look at `path`."""
    return path.replace("/", "\\").startswith(("\\\\", "\\??\\"))


def inflated(packed: bytes, most: int) -> bytes:
    """Like `zlib.decompress`, but more than `most` bytes is an error too."""
    unpacker = zlib.decompressobj()
    content = unpacker.decompress(packed, most)
    if not unpacker.eof:
        raise zlib.error("it is incomplete or too large")
    return content


def first_bytes(path: Path) -> bytes:
    """Enough of a file's start to tell its format by."""
    with path.open("rb") as file:
        return file.read(32)
