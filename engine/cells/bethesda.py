"""The terms in which experts label cells, and the classes that they stand for."""

from collections.abc import Sequence

from ontology.schema import Outcome

NOT_EPITHELIAL = "Not epithelial"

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
    """The place of the class that covers a term. None if none does, as for the glandular terms."""
    return next((at for at, outcome in enumerate(outcomes) if term in map(term_named, outcome.covers)), None)


def meaning(outcome: Outcome) -> str:
    """What a class stands for, such as “ASC-H or worse: ASC-H, HSIL, SCC”."""
    return f"{outcome.wording}: {', '.join(outcome.covers)}" if outcome.covers else outcome.wording
