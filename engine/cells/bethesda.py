"""The terms in which experts label cells, and the classes that they stand for."""

from engine.reasoning.domain import OR, term_key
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


_BY_KEY = {term_key(term): term for term in TERMS}


def term_named(text: str | None) -> str | None:
    """The term that a class's name spells, as in “ascus” or “Asc-US”."""
    return _BY_KEY.get(term_key(text or ""))


def label_meaning(label: str) -> str:
    """Such as “LSIL: low-grade squamous intraepithelial lesion”."""
    if label in TERMS:
        return f"{label}: {TERMS[label]}"
    return f"{' or '.join(label.split(OR))}, not further specified"


def meaning(outcome: Outcome) -> str:
    """What a class stands for, such as “ASC-H or worse: ASC-H, HSIL, SCC”."""
    return f"{outcome.wording}: {', '.join(outcome.covers)}" if outcome.covers else outcome.wording
