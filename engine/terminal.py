"""Text for a terminal: what users wrote must not command it, turn a line around, or start a new one."""

import codecs
import io
import re
from collections.abc import Iterable

# C0 and C1 controls, line separators, directional overrides and isolates, and undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# Evidia's own signs that a code page may lack, and what stands for each there.
_PLAIN_SIGNS = {
    **{"▸": ">", "→": "->", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "–": "-", "×": "x", "±": "+/-"},
    **{"µ": "u", "²": "^2", "α": "alpha", "β": "beta", "λ": "lambda", "τ": "tau"},
    **dict(zip("▁▂▃▄▅▆▇█", "_.:-=+*#", strict=True)),
    **dict(zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True)),
}


class Lines(str):
    """Text whose line breaks are Evidia's own, and that is safe to print. Made by `in_lines`."""


def printable(text: str) -> str:
    """One line, with each control character spelled out as in Python. `Lines` stay as they are."""
    if isinstance(text, Lines):
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def in_lines(lines: Iterable[str], indent: str = "    ") -> Lines:
    """The only way to print several lines as one result. `indent` goes before each but the first."""
    return Lines(f"\n{indent}".join(map(printable, lines)))


def spell_out_missing(stream: object) -> None:
    """Let a stream print any text. Windows redirects output in a code page, which lacks most letters."""
    if isinstance(stream, io.TextIOWrapper) and codecs.lookup(stream.encoding).name != "utf-8":
        codecs.register_error("evidia-spell-out", _spelled_out)
        stream.reconfigure(errors="evidia-spell-out")


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    """Letters become escapes, not question marks, so that two files' names stay apart."""
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_PLAIN_SIGNS.get(sign) or ascii(sign)[1:-1] for sign in missing), error.end
