"""Finding images by the names that people give them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from engine.errors import EvidiaError
from engine.imaging.address import file_of, resolved
from engine.project.entries import ImageEntry


class ImageNames:
    """An index of images by name, path and stem."""

    def __init__(self, entries: Sequence[ImageEntry], folder: Path) -> None:
        self._entries, self._folder = entries, folder
        self._known: dict[tuple[str, object], list[ImageEntry]] = defaultdict(list)
        for each in entries:
            keys: set[tuple[str, object]] = {("exact", each.name), ("path", each.path)}
            whole = file_of(each.path)  # A file with several scenes then gets a choice of them.
            keys.add(("path", whole))
            for file in (Path(each.name), each.path, whole):
                keys |= {("name", file.name.casefold()), ("stem", file.stem.casefold())}
            for key in keys:
                self._known[key].append(each)

    def matches(self, name: str) -> list[ImageEntry]:
        """The images with this exact name, else this path, else this file name or stem in any case."""
        wanted = name.casefold()
        keys = ("exact", name), ("path", resolved(Path(name))), ("name", wanted), ("stem", wanted)
        return next((self._known[key] for key in keys if key in self._known), [])

    def find(self, name: str) -> ImageEntry:
        matches = self.matches(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise EvidiaError(f"{name} could be {_listed(matches)}. Give the whole name.")
        similar = [each for each in self._entries if name.casefold() in each.name.casefold()]
        hint = f"It has {_listed(similar or self._entries)}." if self._entries else "It has no images yet."
        raise EvidiaError(f"{self._folder} has no image called {name}. {hint}")


def _listed(entries: Sequence[ImageEntry]) -> str:
    more = f" and {len(entries) - 5} more" if len(entries) > 5 else ""
    return ", ".join(entry.name for entry in entries[:5]) + more
