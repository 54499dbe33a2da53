"""Naming one image of a file that holds several: `slide.ome.tif#2` is a scene, `slide.svs#label` its label.

An address is a `Path`, so it travels wherever a file's path does. Ask `file_of` before touching the disk.
"""

import os
import re
from pathlib import Path

_ADDRESS = re.compile(r"(.*[^.].*)#([a-z0-9-]{1,40})", re.DOTALL)


def split_address(path: Path) -> tuple[Path, str]:
    """The file, and what follows `#`. A file that really has such a name is taken for itself."""
    match = _ADDRESS.fullmatch(path.name)
    return (path.with_name(match[1]), match[2]) if match and not os.path.lexists(path) else (path, "")


def file_of(path: Path) -> Path:
    return split_address(path)[0]


def address(file: Path, part: str | int) -> Path:
    return file.with_name(f"{file.name}#{part}") if part else file


def resolved(path: Path) -> Path:
    """`Path.resolve`, for an address."""
    file, part = split_address(path)
    return address(file.resolve(), part)


def stem_of(name: str) -> str:
    """A stem for what is made from an image: `slide.tif#2` gives `slide-2`."""
    match = _ADDRESS.fullmatch(name)
    return f"{Path(match[1]).stem}-{match[2]}" if match else Path(name).stem
