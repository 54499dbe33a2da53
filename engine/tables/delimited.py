"""From a text file to its lines, and from lines to rows of cells."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from charset_normalizer import from_path

from engine.errors import EvidiaError

Row = list[str]

LONGEST_LINE = 2**20
SAMPLE = 200  # Rows from which a file's layout is worked out.

# A table has too few letters to tell more encodings apart: with each further one, these are misread more.
_GUESSED = {"cp1252": "Western European", "gb18030": "Chinese"}
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", *_GUESSED]
_MOST_CHAOS = 0.2  # The library's own limit for what is text.
_SEPARATORS = "\t;|,"  # A comma comes last, as it may be the decimal mark.
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_STATED_SEPARATOR = re.compile(r'"?sep=([^\r\n])"?\s*', re.IGNORECASE)

csv.field_size_limit(LONGEST_LINE)


@dataclass(frozen=True)
class Text:
    lines: Iterator[str]
    count: int  # Of lines.
    notes: tuple[str, ...]


def read_text(path: Path) -> Text:
    matches = from_path(path, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    # The best match, but valid UTF-8 first: `best` takes a short table with ≤ or ↑ for another encoding.
    match = max(matches, key=lambda one: one.encoding not in _GUESSED, default=None)
    if match is None or (match.encoding in _GUESSED and match.chaos > _MOST_CHAOS):
        raise EvidiaError(f"{path}: this is not text that can be read. Save it as “CSV UTF-8” or xlsx.")
    text, notes = str(match), []
    if language := _GUESSED.get(match.encoding):
        notes.append(f"It was read as {language} text. If letters look wrong, save it as “CSV UTF-8”.")
    return Text(_lines(path, text), max(text.count("\n"), text.count("\r")), tuple(notes))


def _lines(path: Path, text: str) -> Iterator[str]:
    for number, found in enumerate(_LINE.finditer(text), 1):
        if found.end() - found.start() > LONGEST_LINE:
            raise EvidiaError(
                f"{path}, line {number}: it is too long. A line may have {LONGEST_LINE:,} characters."
            )
        yield found[0].replace("\0", "")  # Fixed-width exports pad with NUL.


def split_rows(path: Path, lines: Iterator[str]) -> tuple[str, Iterator[tuple[int, Row]]]:
    """Find the separator, and give it with each row and the line on which the row starts."""
    first = list(islice(lines, SAMPLE))
    if first and (stated := _STATED_SEPARATOR.fullmatch(first[0])):
        return stated[1], _cut(path, chain(["\n"], first[1:], lines), stated[1])

    widths = {one: [_count_cells(line, one) for line in first] for one in _SEPARATORS}
    usual = {one: Counter(n for n in widths[one] if n > 1).most_common(1) or [(1, 0)] for one in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda one: usual[one][0][1])
    ((width, count),) = usual[separator]
    if not count:
        separator = " " if path.suffix.lower() in (".data", ".txt") else ","
        return separator, _cut(path, (line.strip() for line in chain(first, lines)), separator)
    start = widths[separator].index(width)
    if "".join(first[:start]).count('"') % 2 and not first[start].count('"') % 2:
        first[:start] = [line.replace('"', "”") for line in first[:start]]  # A title has a lone quote.
    return separator, _cut(path, chain(first, lines), separator)


def _count_cells(line: str, separator: str) -> int:
    return len(next(csv.reader([line[:100_000].strip("\r\n")], delimiter=separator), []))


def _cut(path: Path, lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    # Without `strict`, a quote that is never closed would swallow the rest of the file.
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error:
        raise EvidiaError(f"{path}, line {start}: a quotation mark is misplaced or not closed.") from None
