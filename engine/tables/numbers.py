"""A column's cells as numbers, and the decimal mark that it is written with."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.typing import NDArray

from engine.tables.cells import Mark, has_two_readings, is_missing, number_in, readings, shown_mark, to_number

Texts = np.ndarray  # Of `TEXT`, which holds a short cell in 16 bytes.
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

TEXT = np.dtypes.StringDType()

_AT_ONCE = 20_000  # Few enough that a thread which reads a table lets the window's thread run.
_EVIDENCE = 200  # Cells with a dot or a comma, of each part of a column.
_WHOLE = re.compile(r" *(?!9+ *$)[0-9]{1,9} *")  # Nines may be a code for a missing value.
_SIMPLE = re.compile(r"[0-9]{1,20}(?:\.[0-9]{0,19})?")


@dataclass(frozen=True)
class Notation:
    """What a column's own cells say of its decimal mark."""

    shown: frozenset[Mark]  # By cells that can be read in only one way.
    unclear: frozenset[str]  # The marks of cells such as 1.063, which can be read in two.
    counts: bool  # Those stand beside hundreds, as in 850 and 1.063.


def notation_of(cells: Texts) -> Notation:
    shown, unclear = set[Mark](), set[str]()
    for start in range(0, len(cells), _AT_ONCE):
        part = cells[start : start + _AT_ONCE]
        marked = part[has_mark(part)]
        for text in map(number_in, set(marked[:: len(marked) // _EVIDENCE + 1].tolist())):
            if mark := shown_mark(text):
                shown.add(mark)
            elif has_two_readings(text):
                unclear.add("." if "." in text else ",")
        if shown:
            break
    return Notation(frozenset(shown), frozenset(unclear), bool(unclear) and not shown and _are_counts(cells))


def _are_counts(cells: Texts) -> bool:
    some = [number_in(text) for text in cells[:: len(cells) // _EVIDENCE // 10 + 1].tolist()]
    whole = [readings(text)["."] for text in some if _WHOLE.fullmatch(text)]
    marked = [abs(to_number(text, None)) for text in some if has_two_readings(text)]
    return bool(whole and marked) and max(100, 5 * median(marked)) <= median(whole) < 1000


def decimal_mark(own: Notation, others: frozenset[Mark], separator: str) -> tuple[Mark, bool]:
    """The column's mark, and whether the file settles it. `others` are those that the whole table shows."""
    if own.shown:
        return next(iter(own.shown)) if len(own.shown) == 1 else None, len(own.shown) == 1
    if len(others) == 1:
        (mark,) = others
        return mark, not (own.counts and mark in own.unclear)
    if own.unclear == {"."}:
        # A program that parts cells with commas does not part thousands with dots.
        return "," if own.counts and separator != "," else ".", separator == "," and not own.counts
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    return "," if own.unclear and separator == ";" and not own.counts else ".", False


def has_mark(cells: Texts) -> Flags:
    return (np.strings.find(cells, ".") >= 0) | (np.strings.find(cells, ",") >= 0)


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
    return float(text) if mark != "," and _SIMPLE.fullmatch(text) else to_number(text, mark)


def _all_plain(cells: Texts, mark: Mark) -> Floats | None:
    """Convert cells that are all plain numbers, fifty times as fast; else None.

    `float` also takes 1_000 and inf, which are not measurements.
    """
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
