"""The terms in which experts label cells, and the classes that they stand for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ontology.schema import Outcome

NOT_EPITHELIAL = "Not epithelial"

OR = "/"
"""Joins the terms that a cell may be, as when an expert confirms a class that covers several."""

TERMS = {
    "NILM": "negative for intraepithelial lesion or malignancy",
    "ASC-US": "atypical squamous cells of undetermined significance",
    "LSIL": "low-grade squamous intraepithelial lesion",
    "ASC-H": "atypical squamous cells, cannot exclude HSIL",
    "HSIL": "high-grade squamous intraepithelial lesion",
    "SCC": "squamous cell carcinoma",
    "AGC": "atypical glandular cells",
    "AIS": "endocervical adenocarcinoma in situ",
    "Adenocarcinoma": "adenocarcinoma",
    NOT_EPITHELIAL: "a leucocyte, debris or an artefact",
}


def _key(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()


_BY_KEY = {_key(term): term for term in TERMS}


def term_named(text: str | None) -> str | None:
    """The term that a class's name spells, as in “ascus” or “Asc-US”."""
    return _BY_KEY.get(_key(text or ""))


def rank_of(term: str, outcomes: Sequence[Outcome]) -> int | None:
    """The place of the class that covers a label. None if none does, as for the glandular terms.

    A label is a term, several joined by `OR`, or the name of a class that lists no terms.
    """
    keys = set(map(_key, term.split(OR)))
    fits = (keys <= set(map(_key, each.covers)) if each.covers else term == each.name for each in outcomes)
    return next((at for at, fit in enumerate(fits) if fit), None)


def label_meaning(label: str) -> str:
    """Such as “LSIL: low-grade squamous intraepithelial lesion”."""
    if label in TERMS:
        return f"{label}: {TERMS[label]}"
    return f"{' or '.join(label.split(OR))}, not further specified"


def meaning(outcome: Outcome) -> str:
    """What a class stands for, such as “ASC-H or worse: ASC-H, HSIL, SCC”."""
    return f"{outcome.wording}: {', '.join(outcome.covers)}" if outcome.covers else outcome.wording
