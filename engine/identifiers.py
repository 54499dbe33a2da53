"""Telling when two spellings are one patient's id or one case's number."""

import re
import unicodedata

_PLACEHOLDERS = {
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "none",
    "missing",
    "unknown",
    "anonymous",
}
_TIDIED = str.maketrans(dict.fromkeys("‐‑‒–—−", "-") | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(.*)""")
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d{0,2}(?:\.\d{3}){2,})(?:[.,]0{1,2})?")
# 842.000 may be a thousand times 842, so it is left as it is.
_WHOLE = re.compile(r"(\d+)[.,]0{1,2}|(\d{4,})[.,]0+")
_SCIENTIFIC = re.compile(r"([1-9])[.,](\d+)e\+?(\d{1,2})")
# Between two digits or two letters, a space may be all that tells two ids apart.
_IDLE_SPACE = re.compile(r"(?<=\W) | (?=\W)|(?<=\d) (?=\D)|(?<=\D) (?=\d)")
_NEAR = re.compile(r"[\W_]+|(?<!\d)0+")


def id_key(text: str | None) -> str:
    """A key for an id that ignores letter case, spacing and how a spreadsheet wrote a whole number.

    Leading zeros, punctuation and accents count. It is empty for text that names nobody, such as "n/a".
    """
    key = (text or "").strip().casefold()
    if not (key.isascii() and key.isalnum()):
        key = " ".join(unicodedata.normalize("NFKC", key).casefold().translate(_TIDIED).split())
        if quoted := _KEPT_AS_TEXT.fullmatch(key):
            key = (quoted[1] or quoted[2] or "").strip()
        key = _digits(key) or _IDLE_SPACE.sub("", key)
    return key if key not in _PLACEHOLDERS and any(map(str.isalnum, key)) else ""


def near_key(text: str | None) -> str:
    """A looser key that also ignores leading zeros and punctuation. A person must judge its matches."""
    return _NEAR.sub("", id_key(text))


def _digits(text: str) -> str | None:
    if grouped := _GROUPED.fullmatch(text):
        return re.sub(r"\D", "", grouped[1])
    if whole := _WHOLE.fullmatch(text):
        return whole[1] or whole[2]
    if scientific := _SCIENTIFIC.fullmatch(text):
        first, rest, power = scientific[1], scientific[2], int(scientific[3])
        # 8.42517E+11 has lost its last digits, and could be any of a million patients.
        if len(rest) >= power and not rest[power:].strip("0"):
            return first + rest[:power]
    return None
