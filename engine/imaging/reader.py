"""Opening any image. The file's content, not its extension, decides how it is read.

A path may be the address of a scene or an associated image: see `engine.imaging.address`. Without one, it
stands for the first scene. The decoders are imported when first needed: the window opens without them.
"""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from engine.errors import EvidiaError
from engine.imaging.address import address, split_address
from engine.imaging.discovery import find_files
from engine.imaging.formats import format_of, start_of, why_unread
from engine.imaging.header import Contents, Scene, check_size, decoding
from engine.imaging.pyramids import Photograph, Slide
from engine.imaging.source import ImageInfo, ImageSource

READER_VERSION = 2
"""Raised whenever some file's pixels come out differently. The first releases' reader was 1."""

AS_OPENSLIDE = "openslide"
"""The address of a file's pixels as OpenSlide lays them out, where earlier annotations may lie."""


def open_image(path: Path) -> ImageSource:
    """Open an image. If it cannot be read, an `EvidiaError` names the file and the cause."""
    scene = _scene(path)
    with decoding(path):
        return (Slide if scene.info.is_slide else Photograph)(path, scene.info, scene.open())


def read_info(path: Path) -> ImageInfo:
    """What `open_image(path).info` would be. The image is not decoded, so damage in it goes unseen."""
    return _scene(path).info


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Every scene of the files that `paths` stand for, each once. `left_out` names the rest of a folder."""
    return list(dict.fromkeys(scene for file in find_files(paths) for scene in scenes_of(file)))


def scenes_of(path: Path) -> list[Path]:
    """The address of each scene, if the file has several. Anything else is passed on as it is."""
    from engine.imaging.decoders import count_scenes

    try:
        count = count_scenes(path, format_of(_first_bytes(path)))
    except EvidiaError:
        return [path]  # Opening it says what is wrong.
    return [address(path, number) for number in range(1, count + 1)] if count > 1 else [path]


def _scene(path: Path) -> Scene:
    file, part = split_address(path)
    contents = _contents(file, part == AS_OPENSLIDE)
    count, names = len(contents.scenes), tuple(contents.associated)
    if part in names:
        number, scene = 0, contents.associated[part]
    elif part in ("", AS_OPENSLIDE, *map(str, range(1, count + 1))):
        number = int(part) if part.isdigit() else 1
        scene = contents.scenes[number - 1]
    else:
        held = ", ".join(f"#{each}" for each in ("1" if count == 1 else f"1 to #{count}", *names))
        raise EvidiaError(f"{path}: the file holds no such image. It has {held}.")
    check_size(path, scene.info)
    return replace(scene, info=replace(scene.info, scene=number, scenes=count, associated=names))


def _contents(path: Path, as_openslide: bool = False) -> Contents:
    from engine.imaging.decoders import read_contents

    return read_contents(path, format_of(_first_bytes(path)), as_openslide)


def _first_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            if advice := why_unread(path, None):
                raise EvidiaError(advice)
            os.scandir(path).close()  # It may not be allowed.
            is_empty = find_files([path]) == [path]
            cause = "the folder holds no images" if is_empty else "this is a folder, not an image"
            raise EvidiaError(f"{path}: {cause}.")
        if path.exists() and not path.is_file():  # A pipe or a device would be waited for without end.
            raise EvidiaError(f"{path}: this is not a file.")
        start = start_of(path)
    except FileNotFoundError as error:
        raise EvidiaError(f"{path}: the file does not exist.") from error
    except OSError as error:
        raise EvidiaError(f"{path}: the file cannot be read ({error.strerror}).") from error
    if not start:
        raise EvidiaError(f"{path}: the file is empty.")
    return start
