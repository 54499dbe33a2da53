"""What the window remembers from one start to the next, outside any project."""

import json
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings

from engine.folders import data_folder

_RECENT = 8


class Preferences:
    def __init__(self) -> None:
        self._settings = QSettings(str(data_folder() / "window.ini"), QSettings.Format.IniFormat)

    def get(self, key: str, default: Any) -> Any:
        """The stored value, or `default` if it is missing, damaged or of another type."""
        try:
            value = json.loads(str(self._settings.value(key)))
        except ValueError:
            return default
        return value if isinstance(value, type(default)) else default

    def put(self, key: str, value: Any) -> None:
        self._settings.setValue(key, json.dumps(value))

    def recent_projects(self) -> list[Path]:
        return [Path(folder) for folder in self.get("recent", [])]

    def remember_project(self, folder: Path) -> None:
        others = [str(known) for known in self.recent_projects() if known != folder]
        self.put("recent", [str(folder), *others][:_RECENT])

    def flush(self) -> None:
        self._settings.sync()
