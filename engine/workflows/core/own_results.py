"""Naming and guarding the results that go into a folder, and reports.

Each guard also knows the files of a release that stored no digests, by their form and time of writing.
"""

import json
import re
import zlib
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC
from functools import cache
from pathlib import Path

from engine.outputs import guarded
from engine.project.entries import Case
from engine.project.project import Project

_COMPARED_WITHIN_S = 30
_REPORTED_WITHIN_S = 2
_LONGEST_LINE = 2**24
_IN_EVERY_REPORT = (b"/Creator(Typst ", b"/Title(Evidence)", b"/Title(Versions)")


def predictions(
    results: Sequence[Path], others: Iterable[Path], replace: bool, later_s: float = 0
) -> AbstractContextManager[None]:
    """Guard `results`, files of JSON lines, and `others`, written before them or up to `later_s` after."""

    @cache
    def written() -> dict[Path, float]:
        return {file: file.stat().st_mtime for file in results if _is_result_lines(file)}

    def recognised(file: Path) -> bool:
        if file in results:
            return file in written()
        finished = max(written().values(), default=0)
        return file.stat().st_mtime <= finished + later_s and (file.suffix != ".png" or _is_figure(file))

    return guarded([*results, *others], replace, f"predictions {results[0].name}", recognised=recognised)


def comparison(folder: Path, figures: Iterable[str], replace: bool) -> AbstractContextManager[None]:
    """Guard a comparison's tables and its `figures`, which are names of PNG files."""
    numbers, tables = folder / "results.json", folder / "results.md"

    def recognised(file: Path) -> bool:
        with suppress(OSError, ValueError, RecursionError, TypeError):
            if {"settings", "notes"} <= set(json.loads(numbers.read_bytes())):
                together = _apart(numbers, tables) < 1 and _apart(numbers, file) < _COMPARED_WITHIN_S
                return together and (file.suffix != ".png" or _is_figure(file))
        return False

    targets = [numbers, tables, *(folder / name for name in figures)]
    return guarded(targets, replace, "comparison", recognised=recognised)


def report(
    targets: Sequence[Path], replace: bool, project: Project, case: Case | None, signing: bool = False
) -> AbstractContextManager[None]:
    """Guard a report. A draft gives way to the same case and project; a signed one only to its addenda."""
    signatures = project.signatures.of(case.id) if case else []
    # The project's own reports move with it.
    is_inside = targets[0].resolve().is_relative_to(project.folder.resolve())
    draft = f"report {case.accession.casefold() if case else ''} of {'' if is_inside else project.folder}"
    *earlier, subject = draft, *(f"signed report {each.digest}" for each in signatures)

    def recognised(file: Path) -> bool:
        pdf = file if file.suffix.lower() == ".pdf" else file.with_suffix(".pdf")
        if not (_is_typeset_report(pdf) and _apart(pdf, file) < _REPORTED_WITHIN_S):
            return False
        content = pdf.read_bytes()
        # A signed report bears the time of its last signature.
        times = (f"(D:{each.when.astimezone(UTC):%Y%m%d%H%M%S}Z)".encode() for each in signatures)
        return _is_titled(content, case) and (_is_draft(content) or any(time in content for time in times))

    def alike(file: Path) -> bool:
        """A signed report comes out the same. A signature must not be given before the file is known."""
        return bool(signatures) and not signing

    return guarded(targets, replace, subject, earlier=earlier, recognised=recognised, alike=alike)


def _is_result_lines(file: Path) -> bool:
    with suppress(OSError, ValueError, RecursionError, TypeError), file.open(encoding="ascii") as opened:
        for line in iter(lambda: opened.readline(_LONGEST_LINE), ""):
            row = json.loads(line)
            if not {"path", "status", "notes"} <= set(row) or json.dumps(row) + "\n" != line:
                return False
        return True
    return False


def _is_figure(file: Path) -> bool:
    """Whether matplotlib wrote the PNG file. An image editor would put its own name there, or none."""
    with file.open("rb") as opened:
        return b"tEXtSoftware\0Matplotlib" in opened.read(256)


def _is_typeset_report(file: Path) -> bool:
    """Whether a PDF is an unchanged report. A viewer that saves one adds an ending, or a producer."""
    content = file.read_bytes() if file.is_file() else b""
    untouched = content.count(b"%%EOF") == 1 and content.endswith(b"%%EOF") and b"/Producer" not in content
    return untouched and all(mark in content for mark in _IN_EVERY_REPORT)


def _is_draft(pdf: bytes) -> bool:
    """Whether a PDF is a draft: only its pages have a background, the word across them."""
    for stream in re.finditer(rb"stream\n(?=x)", pdf):
        start = pdf[stream.end() : stream.end() + 4096]
        with suppress(zlib.error):
            if b"/Type/Background" in zlib.decompressobj().decompress(start, 256):
                return True
    return False


def _is_titled(pdf: bytes, case: Case | None) -> bool:
    """Whether a PDF has the case's title, which it may spell in brackets or in hexadecimal."""
    title = f"Case {case.accession}" if case else "Files with no case"
    narrow, wide = (title.encode(code).hex().upper() for code in ("utf-8", "utf-16-be"))
    return any(f"/Title{each}".encode() in pdf for each in (f"({title})", f"<{narrow}>", f"<FEFF{wide}>"))


def _apart(one: Path, other: Path) -> float:
    return abs(one.stat().st_mtime - other.stat().st_mtime)


def picture_name(path: Path, taken: set[str]) -> str:
    """A name that is not among the `taken`, in any letter case. It is added to them."""
    name, count = f"{path.stem}-overlay.png", 1
    while name.casefold() in taken:
        count += 1
        name = f"{path.stem}-{count}-overlay.png"
    taken.add(name.casefold())
    return name
