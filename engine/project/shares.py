"""Which other computers a project may look for its files on.

Windows logs in to a computer merely to look at a path on it. So a project cannot lead there by itself: the
user must have opened it from that computer, or have added or relinked a file there before.
"""

import re
from contextlib import suppress
from pathlib import Path

from engine.files import is_on_network
from engine.folders import data_folder

_HOST = re.compile(r"[\\/]{2}(?:\?[\\/]UNC[\\/])?([^\\/?.\n][^\\/\n]*)[\\/]", re.IGNORECASE)
_LONG_LOCAL = re.compile(r"\\\\\?\\[A-Za-z]:\\")


def may_look_at(path: str, project_folder: Path) -> bool:
    if not is_on_network(path) or _LONG_LOCAL.match(path):
        return True
    host = _host(path)
    return host is not None and (host == _host(str(project_folder)) or host in _allowed())


def allow(chosen: str) -> None:
    """Note the computer of a file that the user has chosen."""
    if (host := _host(chosen)) and host not in _allowed():
        with suppress(OSError):
            _file().parent.mkdir(parents=True, exist_ok=True)
            with _file().open("a", encoding="utf-8") as file:
                file.write(f"{host}\n")


def _host(path: str) -> str | None:
    found = _HOST.match(path)
    return found[1].casefold() if found else None


def _allowed() -> list[str]:
    try:
        return _file().read_text(encoding="utf-8", errors="replace").casefold().splitlines()
    except OSError:
        return []


def _file() -> Path:
    return data_folder() / "file-servers.txt"
