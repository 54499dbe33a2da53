"""Where Evidia writes, outside projects. `EVIDIA_HOME` puts all of it in one folder."""

import logging
import os
import stat
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from platformdirs import PlatformDirs

from engine.logs import OWN_PACKAGES, PrivateFormatter

_USER = PlatformDirs("Evidia", appauthor=False)


def _folder(name: str, usual: Path) -> Path:
    home = os.environ.get("EVIDIA_HOME")
    return Path(home, name) if home else usual


def data_folder() -> Path:
    """The folder for settings, trained models, backbones and the project for unfiled work."""
    return _folder("data", _USER.user_data_path)


def cache_folder() -> Path:
    """The folder for what can be computed again."""
    return _folder("cache", _USER.user_cache_path)


def log_file() -> Path:
    return _folder("logs", _USER.user_log_path) / "evidia.log"


def private_mode(parent: Path) -> int:
    """The mode for a new folder of patient data: its owner's alone, unless `parent` is a group's.

    On Windows it takes its parent's permissions, which a user's own folders already keep private.
    """
    if sys.platform == "win32":
        return 0o777
    mode = next(each for each in (parent, *parent.absolute().parents) if each.exists()).stat().st_mode
    shared = mode & stat.S_ISGID or (mode & stat.S_IWGRP and not mode & stat.S_IWOTH)
    return 0o770 if shared else 0o700


def make_private() -> None:
    """Close the data, cache and log folders to other users, also where an earlier release made them."""
    if sys.platform == "win32":
        return
    for folder in (data_folder(), cache_folder(), log_file().parent):
        with suppress(OSError):
            folder.mkdir(private_mode(folder.parent), parents=True, exist_ok=True)
            if (mode := stat.S_IMODE(folder.stat().st_mode)) & stat.S_IRWXO:
                folder.chmod(mode & (private_mode(folder.parent) | stat.S_ISGID))


class _SharedLog(RotatingFileHandler):
    """A log file that is open only while a line is written, since Windows cannot rotate an open one."""

    def __init__(self) -> None:
        super().__init__(log_file(), maxBytes=2_000_000, backupCount=2, encoding="utf-8")
        self._close_stream()

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        self._close_stream()

    def _close_stream(self) -> None:
        if stream := self.setStream(None):  # type: ignore[arg-type]
            stream.close()


def start_log() -> None:
    """Send this process's log and warnings to the log file, and nowhere else."""
    handler: logging.Handler
    try:
        log_file().parent.mkdir(parents=True, exist_ok=True)
        handler = _SharedLog()
    except OSError:
        handler = logging.NullHandler()  # A read-only home must not stop a diagnosis.
    handler.setFormatter(PrivateFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for ours in OWN_PACKAGES:
        logging.getLogger(ours).setLevel(logging.INFO)
