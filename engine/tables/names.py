"""Telling when two spellings name one column: `radius_mean`, `Mean radius` and `meanRadius`."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from itertools import permutations

_WORD = re.compile(r"[^\W\d_]+|\d+|\+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNIT = re.compile(r"\s*[(\[][^()\[\]]{1,12}[)\]]\s*$")
_SAME = {"se": "error", "sem": "error", "stderr": "error", "avg": "mean", "average": "mean"}
_GENERIC = re.compile(r"(?:v|x|f|a|c|col|column|var|variable|feature|attr|attribute|att|unnamed)?[\W_]*\d+")
_AGE = {"age", "alter", "edad", "eta", "idade", "leeftijd", "alder", "wiek", "возраст", "年龄", "年齢"}


def words(name: str) -> tuple[str, ...]:
    """A name's words, without case, accents or punctuation."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    found = _WORD.findall(_CAMEL.sub(" ", plain).casefold().replace("standard error", "error"))
    return tuple(_SAME.get(word, word) for word in found if word != "of")


def is_generic(name: str) -> bool:
    """Whether it is only a position, such as V7."""
    return bool(_GENERIC.fullmatch(name.strip().casefold()))


def is_age(name: str) -> bool:
    return not _AGE.isdisjoint(words(name))


def _orders(name: str) -> set[Hashable]:
    """Its words run together, in every order that could mean the same."""
    parts = words(name)
    # CD4/CD8 is not CD8/CD4, nor CA 15-3 CA 3-15.
    if "/" in _UNIT.sub("", name) or "ratio" in parts or sum(part.isdigit() for part in parts) > 1:
        return {" ".join(parts)}
    if len(parts) > 4:
        return {"".join(parts), tuple(sorted(parts))}
    return {"".join(order) for order in permutations(parts) if order}


def pair_names(wanted: Sequence[str], given: Sequence[str]) -> dict[str, str]:
    """The given name for each wanted one that has exactly one. The closest spellings are paired first."""
    pairs: dict[str, str] = {}

    def pair(keys_wanted: Callable[[str], set[Hashable]], keys_given: Callable[[str], set[Hashable]]) -> None:
        taken, index = set(pairs.values()), dict[Hashable, set[str]]()
        for name in given:
            for key in () if name in taken else keys_given(name):
                index.setdefault(key, set()).add(name)
        suitors: dict[str, list[str]] = {}
        for name in wanted:
            fits = (
                set() if name in pairs else {one for key in keys_wanted(name) for one in index.get(key, ())}
            )
            if len(fits) == 1:
                suitors.setdefault(fits.pop(), []).append(name)
        pairs.update({names[0]: one for one, names in suitors.items() if len(names) == 1})

    def without_unit(name: str) -> set[Hashable]:
        return _orders(_UNIT.sub("", name))

    pair(lambda name: {name}, lambda name: {name})
    pair(lambda name: {name.strip().casefold()}, lambda name: {name.strip().casefold()})
    pair(_orders, _orders)
    # A unit on one side only: two different units are two different columns.
    pair(_orders, without_unit)
    pair(without_unit, _orders)
    return pairs


def find_name(name: str, given: Sequence[str]) -> str | None:
    return pair_names([name], given).get(name)
