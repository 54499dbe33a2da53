"""Making the native libraries of a Linux bundle smaller, without changing what is loaded from them."""

import hashlib
import os
import re
import struct
import subprocess
from pathlib import Path

from scripts.bundling import Entry

_LOAD, _DYNAMIC = 1, 2
_WORTH_IT = 200_000  # Bytes.
# Libraries in these places are there only because another file links to them.
_LINKED = re.compile(r"(?!libpython)([^/]+\.libs/|PySide6/Qt/lib/)?lib[^/]+$")


def slimmed(binaries: list[Entry], work: Path) -> list[Entry]:
    """Without symbol tables, and with twins as links."""
    firsts: dict[tuple[str, bytes], str] = {}
    entries = []
    for name, source, kind in binaries:
        if kind != "SYMLINK" and Path(source).stat().st_size > _WORTH_IT:
            with Path(source).open("rb") as file:
                content = Path(name).name, hashlib.file_digest(file, "sha256").digest()
            first = firsts.setdefault(content, name)
            if first == name:
                source = str(stripped(Path(source), work / name))
            else:
                source, kind = os.path.relpath(first, Path(name).parent), "SYMLINK"
        entries.append((name, source, kind))
    return entries


def linked_to(binaries: list[Entry]) -> list[Entry]:
    """Without the libraries that only a file left out had linked to."""
    waiting = [entry for entry in binaries if not _LINKED.match(entry[0])]
    kept = set(waiting)
    while waiting:
        sources = [source for _, source, kind in waiting if kind != "SYMLINK"]
        headers = subprocess.run(["objdump", "-p", *sources], capture_output=True, text=True).stdout
        needed = set(re.findall(r"^ +NEEDED +(\S+)$", headers, re.MULTILINE))
        waiting = [entry for entry in binaries if Path(entry[0]).name in needed and entry not in kept]
        kept.update(waiting)
    return [entry for entry in binaries if entry in kept]


def stripped(library: Path, copy: Path) -> Path:
    """`copy`, without symbols; or `library` itself, if `strip` damages it, as it does some patched ones."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(["strip", "--strip-unneeded", "-o", copy, library], capture_output=True)
    return copy if done.returncode == 0 and loaded_form(copy) == loaded_form(library) else library


def loaded_form(library: Path) -> list[tuple[int, ...]]:
    """Where the loader puts each segment of a 64-bit ELF file, and whether it can."""
    with library.open("rb") as file:
        table, size, count = struct.unpack("<32xQ14xHH", file.read(58))
        file.seek(table)
        segments = [struct.unpack("<IIQQQQQQ", file.read(size)) for _ in range(count)]
    return [
        (kind, flags, address, stored, held, (address - offset) % max(alignment, 1))
        for kind, flags, offset, address, _, stored, held, alignment in segments
        if kind in (_LOAD, _DYNAMIC)
    ]


def without_broken_links(entries: list[Entry]) -> list[Entry]:
    names = {name for name, _, _ in entries}
    return [
        (name, source, kind)
        for name, source, kind in entries
        if kind != "SYMLINK" or os.path.normpath(Path(name).parent / source) in names
    ]
