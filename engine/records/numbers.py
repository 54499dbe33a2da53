"""Numbers as people type them, with a decimal point or comma, and their ways to say "not measured"."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from engine.learning.splits import Floats

Texts = np.ndarray  # Of `TEXT`, which holds a short cell in 16 bytes.
Flags = NDArray[np.bool_]
Mark = Literal[".", ","] | None  # The table's decimal mark; None if it shows neither, or both.

TEXT = np.dtypes.StringDType()

_MISSING = {"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "-", "--", "–", "—", ".", "missing"}
_DIGITS = r"[+-]?(?:\d+{0}?\d*|{0}\d+)(?:[eE][+-]?\d+)?"
_PLAIN = {".": re.compile(_DIGITS.format(r"\.")), ",": re.compile(_DIGITS.format(","))}
_GROUPS = r"[+-]?[1-9]\d{{0,2}}(?:[{1} '’\u00a0\u202f]\d{{3}})+(?:{0}\d*)?"
_GROUPED = {".": re.compile(_GROUPS.format(r"\.", ",")), ",": re.compile(_GROUPS.format(",", "."))}
_AS_ASCII = str.maketrans("−－．，０１２３４５６７８９", "--.,0123456789")
_LONGEST = 40
_AT_ONCE = 20_000  # Few enough that a thread which reads a table lets the window's thread run.


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _MISSING


def readings(text: str) -> dict[str, float]:
    """What `text` is worth under each decimal mark that fits it: 1,234 has two readings."""
    text, found = text.strip().translate(_AS_ASCII), {}
    for mark in ".," if len(text) <= _LONGEST else "":
        if _PLAIN[mark].fullmatch(text):
            found[mark] = float(text.replace(",", "."))
        elif _GROUPED[mark].fullmatch(text):
            found[mark] = float(re.sub(rf"[^\d{mark}+-]", "", text).replace(",", "."))
    return {mark: value for mark, value in found.items() if math.isfinite(value)}


def to_number(text: str, mark: Mark) -> float:
    """NaN unless `text` is one number. With no mark to go by, 1.234 is a decimal and 1,234 is not read."""
    found = readings(text)
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    return found[mark or "."] if found and (mark or "." in text) else math.nan


def find_mark(cells: Iterable[str]) -> Mark:
    """The decimal mark, from the cells that can be read in only one way."""
    marks = {next(iter(found)) for cell in set(cells) if len(found := readings(cell)) == 1}
    return "." if marks == {"."} else "," if marks == {","} else None


def to_numbers(cells: Texts, mark: Mark) -> tuple[Floats, Flags]:
    """Each cell's number or NaN, and which cells hold other text than a number or a sign of none."""
    numbers, worded = np.empty(len(cells)), np.zeros(len(cells), bool)
    for start in range(0, len(cells), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        if (quick := _all_plain(cells[part], mark)) is not None:
            numbers[part] = quick
            continue
        texts = cells[part].tolist()
        known = {text: _one(text, mark) for text in set(texts)}
        numbers[part] = [known[text] for text in texts]
        odd = {text for text, value in known.items() if math.isnan(value) and not is_missing(text)}
        if odd:
            worded[part] = [text in odd for text in texts]
    return numbers, worded


def each_text(cells: Texts) -> Iterator[str]:
    """`tolist` in pieces, as one call over a long column would hold up the window's thread."""
    for start in range(0, len(cells), _AT_ONCE):
        yield from cells[start : start + _AT_ONCE].tolist()


def show_number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _one(text: str, mark: Mark) -> float:
    if mark != "," and len(text) <= _LONGEST and "e" not in text.lower() and _PLAIN["."].fullmatch(text):
        return float(text)
    return to_number(text, mark)


def _all_plain(cells: Texts, mark: Mark) -> Floats | None:
    """The usual case, fifty times as fast. `float` also takes 1_000 and inf, which are not measurements."""
    texts = cells.tolist()
    joined = "\n".join(texts)
    if "_" in joined or "n" in joined or "N" in joined or (mark == "," and "." in joined):
        return None
    if mark == "," and len(texts := joined.replace(",", ".").split("\n")) != len(cells):
        return None
    try:
        numbers = np.array([float(text) if text else math.nan for text in texts])
    except ValueError:
        return None
    return None if np.isinf(numbers).any() else numbers
