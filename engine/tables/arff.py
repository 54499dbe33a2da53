"""Weka's ARFF: dense and sparse rows, quotes with escapes, comments, and the weights of rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from engine.errors import EvidiaError
from engine.tables.delimited import Row

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*(?P<type>\{{(?:{_QUOTED}|[^{{}}])*+\}}"
    r"|(?:numeric|real|integer)(?:\s*[\[(][^\])]*[\])])?|string|relational|date\b.*)?\s*(?P<rest>.*)",
    re.IGNORECASE,
)
# A per cent sign starts a comment, unless it ends a number.
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}},'"]|[^\s,{{}}%]+(?:(?<=\d)%(?=\s*(?:,|$)))?""")
_SPECIAL = re.compile(r"""['"%{]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

_Lines = Iterator[tuple[int, str]]


def read_arff(path: Path, lines: Iterator[str], notes: list[str]) -> tuple[Row, Iterator[Row]]:
    """The attributes' names, and the rows. `notes` grows as those are read."""
    numbered, names, zeros = enumerate(map(str.strip, lines), 1), Row(), Row()
    for number, line in numbered:
        if line.lower().startswith("@data"):
            return names, _rows(path, numbered, zeros, notes)
        if line.lower().startswith("@attribute"):
            name, zero = _attribute(f"{path}, line {number}", line)
            names.append(name)
            zeros.append(zero)
    raise EvidiaError(f"{path}: this is not ARFF, as it has no @data line.")


def _attribute(place: str, line: str) -> tuple[str, str]:
    """Its name, and the value that a sparse row means by leaving it out."""
    found = _ATTRIBUTE.fullmatch(line)
    if found is None or found["type"] is None:
        raise EvidiaError(f"{place}: this attribute has no type that ARFF knows.")
    name, kind = _unquoted(found["name"]), found["type"].lower()
    if kind == "relational":
        raise EvidiaError(
            f"{place}: {name} holds a table in each cell. In Weka, flatten it with the filter "
            "MultiInstanceToPropositional."
        )
    if stray := re.sub(r"^\{[\d. ]+\}", "", found["rest"]).partition("%")[0].strip():  # Braces hold a weight.
        raise EvidiaError(
            f"{place}: a stray “{stray[:20]}” follows the attribute {found['name']}. "
            "Remove it from each @attribute line."
        )
    if kind.startswith("{"):
        return name, next(iter(_values(_TOKEN.findall(found["type"][1:-1]))), "")
    return name, "" if kind.startswith(("string", "date")) else "0"


def _rows(path: Path, lines: _Lines, zeros: Row, notes: list[str]) -> Iterator[Row]:
    is_weighted = False
    for number, line in lines:
        if line.count(",") == len(zeros) - 1 and not _SPECIAL.search(line):
            yield [cell.strip() for cell in line.split(",")]
            continue
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        if "'" in tokens or '"' in tokens:
            raise EvidiaError(f"{path}, line {number}: a quotation mark is misplaced or not closed.")
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens, is_weighted = tokens[:-3], True
        if tokens[:1] == ["{"]:
            yield _sparse_row(f"{path}, line {number}", tokens, zeros)
        else:
            yield _values(tokens)
    if is_weighted:
        notes.append("Its rows have weights, which are not used: each row counts once.")


def _sparse_row(place: str, tokens: list[str], zeros: Row) -> Row:
    parts, row = [token for token in tokens if token != ","], list(zeros)
    if parts[-1] != "}" or len(parts) % 2:
        raise EvidiaError(f"{place}: a sparse row is written as {{index value, index value}}.")
    for index, value in zip(parts[1:-1:2], parts[2:-1:2], strict=True):
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(row)):
            raise EvidiaError(f"{place}: “{index[:20]}” is not an attribute's index, 0 to {len(row) - 1}.")
        row[int(index)] = _unquoted(value)
    return row


def _values(tokens: list[str]) -> Row:
    """Commas or spaces part them, and two commas have an empty one between them."""
    pairs = zip([",", *tokens], tokens, strict=False)
    return ["" if token == "," else _unquoted(token) for last, token in pairs if token != "," or last == ","]


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
