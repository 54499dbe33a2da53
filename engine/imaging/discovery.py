"""Which files are images, and which files make up one image."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from engine.errors import EvidiaError
from engine.files import is_link
from engine.imaging.address import file_of
from engine.imaging.formats import IMAGE_SUFFIXES, UNREAD_SUFFIXES, Format, format_of, start_of
from engine.imaging.header import decoding

# The series UID (0020,000E) that follows the study UID (0020,000D); one that stands alone refers to
# another series. Asking OpenSlide instead would read every file in the folder, once for each file.
_SERIES_UID = re.compile(rb"\x20\0\x0d\0.{4}[\d.]+\0?\x20\0\x0e\0.{4}([\d.]+)", re.DOTALL)
_DICOM_HEADER_BYTES = 2**16
# What operating systems leave in folders.
_SYSTEM_FILES = re.compile(r"\._.*|\.DS_Store|\.directory|Thumbs\.db|desktop\.ini", re.IGNORECASE)
# What Windows and file servers keep hidden on a drive, with the files that were deleted from it.
_SYSTEM_FOLDERS = re.compile(r"\$RECYCLE\.BIN|RECYCLER|[#@]recycle|System Volume Information", re.IGNORECASE)
_MOST_NAMED = 10


def find_files(paths: Iterable[Path]) -> list[Path]:
    """The image files that `paths` stand for, each once. Folders are searched to any depth.

    A file, a folder without images, and an image that cannot be read are passed on: opening each says what
    is wrong with it.
    """
    found: list[Path] = []
    for path in paths:
        images = [file for file, is_image in _files_under(path) if is_image]
        found += sorted(images, key=_natural_order) or [path]
    return list(dict.fromkeys(found))


def left_out(paths: Iterable[Path]) -> list[str]:
    """For each folder among `paths`, a sentence that names what `find_files` does not take from it."""
    sentences = []
    for path in dict.fromkeys(paths):
        others = sorted((file for file, is_image in _files_under(path) if not is_image), key=_natural_order)
        for cause, files in _by_cause(others).items():
            names = ", ".join(str(file.relative_to(path)) for file in files[:_MOST_NAMED])
            more = f" and {len(files) - _MOST_NAMED:,} more" if len(files) > _MOST_NAMED else ""
            sentences.append(f"{path}: left out as {cause}: {names}{more}.")
    return sentences


def is_hidden(name: str) -> bool:
    return name.startswith(".") or bool(_SYSTEM_FOLDERS.fullmatch(name))


def files_of(path: Path) -> list[Path]:
    """Every file that holds a part of the image at `path`."""
    return [*slide_files(path), *_channel_files(file_of(path))]


def slide_files(path: Path) -> list[Path]:
    """The files by which an image is recognised: its own, and the rest of an MRXS or DICOM slide."""
    path = file_of(path)
    suffix = path.suffix.lower()
    if suffix == ".mrxs":
        data = path.with_suffix("").glob("*")
        return [path, *(file for file in data if _is_visible(file.name, (".dat", ".ini")))]
    if suffix == ".dcm" and (series := _dicom_series(path)):
        siblings = (file for file in path.parent.iterdir() if _is_visible(file.name, (".dcm",)))
        return [path, *(file for file in siblings if file != path and _dicom_series(file) == series)]
    return [path]


def companions_of(path: Path) -> list[Path]:
    """The `slide_files` other than `path`. It remembers a folder's DICOM series, so it can be asked often."""
    if path.suffix.lower() != ".dcm":
        return slide_files(path)[1:]
    names = tuple(sorted(os.listdir(path.parent)))  # noqa: PTH208 (Names are many times as quick as paths.)
    series = _dicom_series(path)
    return [file for file in _series_among(path.parent, names).get(series, ()) if series and file != path]


def _channel_files(path: Path) -> list[Path]:
    if ".ome." not in path.name.lower() or _format(path) is not Format.TIFF:
        return []
    from engine.imaging.tiff.images import channel_files

    try:
        with decoding(path):
            return channel_files(path)
    except EvidiaError:
        return []  # It is reported when it is opened.


@lru_cache(16)
def _series_among(folder: Path, names: tuple[str, ...]) -> dict[bytes | None, list[Path]]:
    series: dict[bytes | None, list[Path]] = {}
    for file in (folder / name for name in names if _is_visible(name, (".dcm",))):
        series.setdefault(_dicom_series(file), []).append(file)
    return series


def _files_under(root: Path) -> Iterator[tuple[Path, bool]]:
    """Each file, and each folder that is not entered, with whether it is to be opened as an image."""
    if not os.path.isdir(root) or root.suffix.lower() == ".zarr":  # noqa: PTH112 (It never raises.)
        return
    closed: list[OSError] = []
    for folder, subfolders, names in os.walk(root, onerror=closed.append):
        files = sorted((Path(folder, name) for name in names), key=_natural_order)
        seen: set[bytes | Path] = set()
        for file in (file for file in files if not _SYSTEM_FILES.fullmatch(file.name)):
            named = _is_visible(file.name, IMAGE_SUFFIXES + UNREAD_SUFFIXES)
            kind = None if named or file.name.startswith(".") or file.name == "DICOMDIR" else _format(file)
            is_dicom = kind is Format.DICOM or file.suffix.lower() == ".dcm"
            identity = (is_dicom and _dicom_series(file)) or file
            if not named and kind is None:
                yield file, False
            elif identity not in seen:
                seen.update((identity, *_channel_files(file)))
                yield file, True
        slide_data = {file.stem for file in files if file.suffix.lower() == ".mrxs"}
        slide_data |= {f"_{file.stem}_" for file in files if file.suffix.lower() == ".vsi"}
        inner = [Path(folder, name) for name in subfolders if name not in slide_data]
        subfolders.clear()
        for each in inner:
            if is_hidden(each.name) or is_link(each):
                yield each, False
            elif each.suffix.lower() == ".zarr":
                yield each, True
            else:
                subfolders.append(each.name)
    yield from ((Path(error.filename), True) for error in closed)


def _by_cause(others: Iterable[Path]) -> dict[str, list[Path]]:
    causes: dict[str, list[Path]] = {}
    for path in others:
        cause = "hidden" if is_hidden(path.name) else "links to folders" if path.is_dir() else "not images"
        causes.setdefault(cause, []).append(path)
    return causes


def _format(path: Path) -> Format | None:
    try:
        return format_of(start_of(path)) if path.is_file() else None  # A pipe would never answer.
    except OSError:
        return None


def _is_visible(name: str, suffixes: tuple[str, ...]) -> bool:
    return not name.startswith(".") and name.lower().endswith(suffixes)


def _dicom_series(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            match = _SERIES_UID.search(file.read(_DICOM_HEADER_BYTES))
    except OSError:
        return None  # It stays an image of its own, and is reported when it is opened.
    return match[1] if match else None


def _natural_order(path: Path) -> tuple[list[list[int | str]], Path]:
    """A sort key by which slide2 comes before Slide10."""
    runs = (re.split(r"(\d+)", part.casefold()) for part in path.parts)
    return [[int(run) if i % 2 else run for i, run in enumerate(part)] for part in runs], path
