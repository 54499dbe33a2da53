"""Noticing that an image's file changes while it is being read."""

from pathlib import Path

from engine.errors import EvidiaError
from engine.imaging.discovery import files_of


class FileStamps:
    """The sizes, times and identities of an image's files, from before they were opened."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._files = files_of(path)
        except (OSError, EvidiaError):  # Opening it gives the cause.
            self._files = [path]
        self._stamps = self._read()

    def check(self) -> None:
        """Raise if a file has changed. Call it after reading pixels, and before using what they gave."""
        if self._read() != self._stamps:
            raise EvidiaError(
                f"{self._path}: the file changed while it was analysed, so the analysis stopped."
            )

    def _read(self) -> list[tuple[int, ...] | None]:
        return [_stamp(file) for file in self._files]


def _stamp(file: Path) -> tuple[int, ...] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    # A copy can keep the size and the time of modification, but not the time of change.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
