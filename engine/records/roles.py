"""A table's set-up, and each column's role: the one that a person gave it, else a proposed one."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from engine.tables.names import is_age, is_generic, words
from engine.tables.table import Column, Role, Table, level_key

MOST_LEVELS = 50
EMPTY = "empty"  # The reason for ignoring a column that a model may still need.
ANOTHER_ID, SET_BY_USER = "another identifier", "set by you"
RESULT_PREFIX = "Evidia "  # Of the columns that an export adds.

PERSON_WORDS = {"patient", "subject", "mrn", "pid", "participant", "patientennummer", "paciente", "住院号"}
_ID = PERSON_WORDS | {"id", "identifier", "accession", "case", "sample", "specimen", "code", "record", "name"}
_ID |= {"fallnummer", "einsendenummer", "identifiant", "编号", "病理号", "病历号", "标本号", "姓名"}
_ID_PART = {"no", "nr", "num", "number", "n", "lab", "hospital", "medical", "first", "last"}
_ID_PART |= {"bcr", "barcode", "uuid", "submitter"}  # TCGA's.
_COUNTER = {"rownames", "row", "index", "idx", "no", "nr", "number", "serial", "fold"}
_COUNTER |= {"unnamed", "0", "sl", "s"}  # As in “Unnamed: 0” and “Sl. No.”.
_LABEL = {"diagnosis", "class", "classification", "label", "outcome", "target", "y"}
_LABEL |= {"diagnose", "diagnostic", "diagnostico", "diagnosi", "诊断", "病理诊断"}
_REMARK = {"comment", "comments", "note", "notes", "remark", "remarks"}
_LETTERS, _WORDS = {"b", "m"}, {"benign", "malignant"}
_WORDS |= {"gutartig", "bösartig", "benigne", "maligne", "bénin", "malin", "benigno", "maligno"}
_WORDS |= {"良性", "恶性", "惡性", "悪性"}
_VAGUER_WORDS = ({"negative", "positive"}, {"normal", "abnormal"})
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d{2,4})([ T].*)?")
_IMAGE_FILE = re.compile(r"\.(?:bif|bmp|czi|dcm|jpe?g|mrxs|ndpi|png|scn|svs|tiff?|vms|webp)\b", re.I)
_DECLARED = "as the file says"
_SAMPLE = slice(5000)
_ENOUGH = 10  # Rows, before a pattern in them means anything.


class Setup(BaseModel):
    """What a person says of a table, where Evidia would otherwise guess. Projects store it as JSON."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    sheet: str | None = None
    header: bool | None = None
    roles: dict[str, Role] = {}  # By column.
    meanings: dict[str, str] = {}  # The class that each value of the label stands for.
    positive: str | None = None  # "" once the person has said that no class is.
    mapping: dict[str, str | None] = {}  # The column for a model's feature; None if it was not measured.

    def changed(self, **changes: Any) -> "Setup":
        return self.model_copy(update=changes)

    def with_role(self, column: str, role: Role) -> "Setup":
        """A copy with that role. There is one id and one label, so the former one becomes ignored."""
        single = role in (Role.ID, Role.LABEL)
        others = {name: Role.IGNORED if single and had is role else had for name, had in self.roles.items()}
        return self.changed(roles=others | {column: role})


@dataclass(frozen=True)
class ColumnRole:
    column: Column
    role: Role
    reason: str = ""  # Why it is not simply a feature.


@dataclass(frozen=True)
class Roles:
    all: tuple[ColumnRole, ...]

    def having(self, role: Role) -> list[Column]:
        return [one.column for one in self.all if one.role is role]

    @property
    def id(self) -> Column | None:
        return next(iter(self.having(Role.ID)), None)

    @property
    def label(self) -> Column | None:
        return next(iter(self.having(Role.LABEL)), None)


def assign_roles(table: Table, setup: Setup) -> Roles:
    """Give each column its role. One in `setup` for a column that the table lacks has no effect."""
    found = {
        column.name: ColumnRole(column, setup.roles[column.name], SET_BY_USER)
        if column.name in setup.roles
        else _propose(table, column)
        for column in table.columns
    }
    ids = [one for one in found.values() if one.role is Role.ID]
    ids.sort(key=lambda one: (one.column.name not in setup.roles, *_id_rank(one.column.name)))
    for one in ids[1:]:
        found[one.column.name] = ColumnRole(one.column, Role.IGNORED, ANOTHER_ID)

    labels = [one for one in found.values() if one.role is Role.LABEL]
    free = [
        one.column for one in found.values() if one.column.name not in setup.roles and one.role is not Role.ID
    ]
    declared = [column for column in free if table.declared.get(column.name) is Role.LABEL]
    named = [column for column in free if _is_named_label(column) or column in declared]
    likely = declared or named or [column for column in free if _looks_like_label(table, column)]
    found |= {column.name: ColumnRole(column, Role.IGNORED, "named like a label") for column in named}
    if not labels and len(likely) == 1:
        reason = _DECLARED if declared else "by its name" if named else "by its values"
        found[likely[0].name] = ColumnRole(likely[0], Role.LABEL, reason)
    return Roles(tuple(found.values()))


def is_named_id(heading: set[str]) -> bool:
    """Whether a heading with these `words` names an id."""
    return ("id" in heading and len(heading) <= 3) or bool(heading & _ID and heading <= _ID | _ID_PART)


def _id_rank(name: str) -> tuple[bool, bool]:
    """The order of id columns: a patient's before a sample's, and one that people use before a UUID."""
    parts = set(words(name))
    return not PERSON_WORDS & parts, "uuid" in parts


def _propose(table: Table, whole: Column) -> ColumnRole:
    column, name = whole.part(_SAMPLE), set(words(whole.heading))
    known = int((~column.missing).sum())
    numbers = column.amounts[~np.isnan(column.amounts)]
    distinct = len(np.unique(numbers) if column.is_numeric else column.levels[0])
    is_whole = column.is_numeric and not column.quantities and bool((numbers == numbers.round()).all())
    is_first = whole is table.columns[0]

    def ignored(reason: str) -> ColumnRole:
        return ColumnRole(whole, Role.IGNORED, reason)

    if whole.name.startswith(RESULT_PREFIX):
        return ignored("an earlier result")
    if is_named_id(name):
        return ColumnRole(whole, Role.ID, "by its name")
    if whole.heading.strip() == "#" or (name - {"0", "s"} and name <= _COUNTER):
        return ignored("a row or fold number")
    if whole.missing.all():
        return ignored(EMPTY)
    # However few and alike, remarks are often written once the diagnosis is known, and new rows lack them.
    if name & _REMARK and not whole.is_numeric:
        return ignored("remarks, by its name")
    # Consecutive numbers, in any order; or a first column that only rises, as after rows were deleted.
    if is_whole and distinct == known >= _ENOUGH and not is_age(whole.name):
        rising = is_first and bool((np.diff(numbers) > 0).all()) and not whole.heading.strip()
        if rising or np.nanmax(whole.numbers) - np.nanmin(whole.numbers) < 1.1 * len(table):
            return ignored("a row number")
    if table.has_header and not whole.heading.strip():
        return ColumnRole(whole, Role.ID, "row names") if is_first else ignored("it has no heading")
    if is_whole and 2 * distinct > known and _are_codes(column, is_first, distinct / known):
        return ColumnRole(whole, Role.ID, "its numbers look like codes")
    if not whole.is_numeric and known:
        if 2 * sum(bool(_DATE.fullmatch(level)) for level in column.levels[0]) > distinct:
            return ignored("dates")
        if distinct > MOST_LEVELS or (known >= _ENOUGH and 2 * distinct > known):
            if is_first and not any(len(level.split()) > 3 for level in column.levels[0]):
                return ColumnRole(whole, Role.ID, "a different text in most rows")
            return ignored(f"free text, such as “{column.levels[0][0][:20]}”")
        if all(map(_IMAGE_FILE.search, column.levels[0])):  # Their folders are often named by diagnosis.
            return ignored("file names")
    if table.declared.get(whole.name) is Role.IGNORED:
        return ignored(_DECLARED)
    return ColumnRole(whole, Role.FEATURE)


def _are_codes(column: Column, is_first: bool, distinct_share: float) -> bool:
    """Whether whole numbers look like ids.

    Long numbers in the first column do. Elsewhere they could be cell counts, unless they also hardly repeat
    and are not round.
    """
    numbers = column.numbers[~np.isnan(column.numbers)]
    if any(len(text) > 1 and text[0] == "0" and text.isdigit() for text in column.levels[0]):
        return True
    if is_first:
        return bool(np.median(numbers) >= 1e4 and (numbers % 100).any())
    return bool(
        len(numbers) >= _ENOUGH and numbers.min() >= 1e6 and distinct_share > 0.9 and (numbers % 10).any()
    )


def _is_named_label(column: Column) -> bool:
    name = set(words(column.heading))
    return bool(name & _LABEL and name <= _LABEL | {"final", "true", "histological", "result"})


def _looks_like_label(table: Table, whole: Column) -> bool:
    column, unnamed = whole.part(_SAMPLE), not table.has_header or is_generic(whole.name)
    if column.is_numeric:
        return (
            unnamed
            and whole is table.columns[-1]
            and len(table) >= 2 * _ENOUGH
            and len(column.levels[0]) == 2
        )
    levels = {level_key(level) for level in column.levels[0]}
    if not levels or whole.name.startswith(RESULT_PREFIX):
        return False
    if unnamed:
        return any(levels <= known for known in (_LETTERS, _WORDS, *_VAGUER_WORDS))
    # Under a name, a lone M may be a sex, and positive and negative a marker's values.
    return levels <= _WORDS or levels == _LETTERS
