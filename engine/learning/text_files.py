"""The encoding of a table that a spreadsheet saved as text."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from engine.errors import EvidiaError

WESTERN = "cp1252"
RESAVE = "Save it as “CSV UTF-8”."

_BLOCK = 2**20
# Western words have an accent here and there. Chinese, Cyrillic or Greek ones are made of such bytes alone.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{4}")


def find_encoding(path: Path) -> str:
    """UTF-8, or what Excel on Windows writes: UTF-16 for "Unicode Text", and `WESTERN` for plain "CSV"."""
    with path.open("rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return "utf-16"
    with suppress(UnicodeDecodeError):
        for _ in _blocks(path, "utf-8"):
            pass
        return "utf-8-sig"
    with suppress(UnicodeDecodeError):
        if not any(_NOT_WESTERN.search(block) for block in _blocks(path, WESTERN)):
            return WESTERN
    raise EvidiaError(f"{path}: its text is not UTF-8, UTF-16 or Western European. {RESAVE}")


def _blocks(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, newline="") as file:
        yield from iter(lambda: file.read(_BLOCK), "")
