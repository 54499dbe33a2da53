"""Projects in a folder that other computers reach too: on a network share, or under a file synchroniser.

SQLite's write-ahead log needs memory that all its users share, and a share may not pass locks on. So such a
project uses a rollback journal, and its writer claims it by creating a file, which every file server
does for one computer only.
"""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from engine.project.layout import CLAIM, inside

_NETWORK_TYPES = (
    *("nfs", "cifs", "smb", "afpfs", "webdav", "davfs", "afs", "coda", "ncpfs", "ftp"),
    *("ceph", "glusterfs", "lustre", "gpfs", "beegfs", "panfs", "wekafs", "gfs2", "ocfs2", "pvfs2"),
    *("9p", "drvfs", "virtiofs", "vboxsf", "vmhgfs", "prl_fs"),  # The host's folders, in a virtual machine.
    *("fuse", "macfuse", "osxfuse"),  # Among them sshfs, rclone and a desktop's "connect to server".
)
_LOCAL_TYPES = ("fuseblk", "fuse.fuse-overlayfs")
_SYNCHRONISER_MARKS = (".dropbox.cache", ".stfolder", ".nextcloudsync.log", ".owncloudsync.log")
_SYNCHRONISED_ON_MACOS = ("/Library/CloudStorage/", "/Library/Mobile Documents/")
_ONEDRIVE_VARIABLES = ("OneDrive", "OneDriveCommercial", "OneDriveConsumer")
_DRIVE_REMOTE = 4


class Claimed(Exception):
    """Another computer has claimed the project. The argument is its name."""


def is_shared(folder: Path) -> bool:
    """Whether a resolved folder is on a network share or under a file synchroniser."""
    if sys.platform == "win32":
        import ctypes

        remote = is_remote_drive(folder.drive, ctypes.windll.kernel32.GetDriveTypeW)
    else:
        remote = _is_remote_mount(folder)
    return remote or _is_synchronised(folder)


def is_remote_drive(drive: str, type_of: Callable[[str], int]) -> bool:
    """Whether a Windows drive is a share, by its own name or mapped to a letter."""
    letter = drive.removeprefix("\\\\?\\")
    return not letter.endswith(":") or type_of(f"{letter}\\") == _DRIVE_REMOTE


def _is_remote_mount(folder: Path) -> bool:
    mounts = [each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)]
    # Of two mounts at one place, the later one hides the other.
    innermost = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    kind = innermost.fstype.lower() if innermost else ""
    return kind.startswith(_NETWORK_TYPES) and kind not in _LOCAL_TYPES


def _is_synchronised(folder: Path) -> bool:
    roots = [*filter(None, map(os.environ.get, _ONEDRIVE_VARIABLES))]
    marks = (parent / mark for parent in (folder, *folder.parents) for mark in _SYNCHRONISER_MARKS)
    in_cloud = any(name in folder.as_posix() for name in _SYNCHRONISED_ON_MACOS)
    return in_cloud or any(map(folder.is_relative_to, roots)) or any(map(os.path.exists, marks))


def other_writer(folder: Path) -> str | None:
    """The name of the computer that has claimed the project, unless that is this one."""
    try:
        with inside(folder, CLAIM).open(encoding="utf-8", errors="replace") as file:
            name = file.readline(255).strip()
    except FileNotFoundError:
        return None
    return None if name == socket.gethostname() else name or "of unknown name"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Claim a shared project for the block.

    The caller holds the operating system's lock, so an earlier claim of this computer's is a dead process's.
    """
    claim = inside(folder, CLAIM)
    try:
        file = claim.open("x", encoding="utf-8")
    except FileExistsError:
        if other := other_writer(folder):
            raise Claimed(other) from None
        file = claim.open("r+", encoding="utf-8")
    try:
        with file:
            file.write(f"{socket.gethostname()}\n")
        yield
    finally:
        with suppress(OSError):
            claim.unlink()
