"""Where Evidia writes, outside projects. `EVIDIA_HOME` puts all of it in one folder."""

import logging
import os
from logging.handlers import RotatingFileHandler
from pathlib import Path

from platformdirs import PlatformDirs

from engine.logs import OURS, Discreet

_USER = PlatformDirs("Evidia", appauthor=False)


def _folder(name: str, usual: Path) -> Path:
    home = os.environ.get("EVIDIA_HOME")
    return Path(home, name) if home else usual


def data_folder() -> Path:
    """Settings, trained models, backbones and the project for unfiled work."""
    return _folder("data", _USER.user_data_path)


def cache_folder() -> Path:
    """What can be computed again."""
    return _folder("cache", _USER.user_cache_path)


def log_file() -> Path:
    return _folder("logs", _USER.user_log_path) / "evidia.log"


class _SharedLog(RotatingFileHandler):
    """Open only while a line is written: several processes share it, and Windows renames no open file."""

    def __init__(self) -> None:
        super().__init__(log_file(), maxBytes=2_000_000, backupCount=2, encoding="utf-8")
        self._let_go()

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        self._let_go()

    def _let_go(self) -> None:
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
    handler.setFormatter(Discreet())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for ours in OURS:
        logging.getLogger(ours).setLevel(logging.INFO)
