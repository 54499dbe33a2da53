"""A table with its verdicts, as CSV or xlsx. The user's columns and row order stay, and text stays text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError, FileSizeError

from engine.errors import EvidiaError
from engine.files import replacing
from engine.jobs import Job
from engine.records.judging import STATUSES, UNUSABLE, Verdicts
from engine.records.roles import RESULT_PREFIX, Roles
from engine.scratch import scratch_folder
from engine.tables.cells import readings
from engine.tables.table import Column, Table

_ROWS_AT_ONCE = 1000
_SHEET_ROWS, _CELL_LENGTH = 1_048_576, 32_767
_FORMULA_STARTS = ("=", "+", "-", "@")
_ONLY_AS_TEXT = re.compile(r"\s*[+-]?(0\d|\d{16})")  # A spreadsheet would drop these zeros or digits.

Cell = str | float


def export_table(job: Job, target: Path, table: Table, roles: Roles, verdicts: Verdicts) -> Path:
    kind = table_suffix(target)
    if table.file and table.file.exists() and target.exists() and target.samefile(table.file):
        raise EvidiaError(f"{target}: this is the table itself, which is never altered. Choose another name.")
    if kind == ".xlsx" and len(table) >= _SHEET_ROWS:
        raise EvidiaError(f"{target}: a sheet holds {_SHEET_ROWS - 1:,} rows under its header. Use .csv.")
    columns = [column for column in table.columns if not column.name.startswith(RESULT_PREFIX)]
    added = ["status", "label", *(f"P({name})" for name in verdicts.classes), "notes"]
    own = [column.heading if table.has_header else column.name for column in columns]
    header: list[Cell] = [*own, *(RESULT_PREFIX + name for name in added)]
    measures = [kind == ".xlsx" and not (roles.id and roles.id.name == column.name) for column in columns]
    rows = chain([header], _rows(job, table, columns, measures, verdicts))
    write_rows(target, rows, table.mark or ".", ";" if table.separator == ";" else ",")
    return target


def table_suffix(target: Path) -> str:
    if (kind := target.suffix.lower()) not in (".csv", ".xlsx"):
        raise EvidiaError(f"{target}: results are written as .csv or .xlsx.")
    return kind


def write_rows(target: Path, rows: Iterator[list[Cell]], mark: str = ".", separator: str = ",") -> None:
    """Write a header and rows as CSV or xlsx. The decimal `mark` and `separator` are for CSV."""
    kind = table_suffix(target)
    with replacing(target) as draft:
        if kind == ".csv":
            _write_csv(draft, rows, mark, separator)
        else:
            _write_xlsx(draft, rows, target)


def _rows(
    job: Job, table: Table, columns: Sequence[Column], as_numbers: Sequence[bool], verdicts: Verdicts
) -> Iterator[list[Cell]]:
    edits: dict[int, str] = {}
    for (row, name), was in table.originals.items():
        edits[row] = f"{edits.get(row, '')} {name} was edited from “{was}”."
    job.begin("Writing the results", len(table))
    for start in range(0, len(table), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        own = [_cells(column.part(part), wanted) for column, wanted in zip(columns, as_numbers, strict=True)]
        for row, cells in enumerate(zip(*own, strict=True), start):
            status, shares = verdicts.statuses[row], verdicts.probabilities[row].round(4).tolist()
            notes = (verdicts.notes.get(row, "") + edits.get(row, "")).strip()
            shown = [""] * len(shares) if status == UNUSABLE else shares
            yield [*cells, STATUSES[status].value, verdicts.label(row) or "", *shown, notes]
        job.step(len(own[0]))


def _cells(column: Column, as_numbers: bool) -> list[Cell]:
    texts = column.cells.tolist()
    if not as_numbers:
        return texts
    pairs = zip(texts, column.numbers.tolist(), strict=True)
    return [text if number != number or _ONLY_AS_TEXT.match(text) else number for text, number in pairs]


def _write_csv(path: Path, rows: Iterator[list[Cell]], mark: str, separator: str) -> None:
    def text(cell: Cell) -> str:
        if not isinstance(cell, str):
            return f"{cell:.4f}".replace(".", mark)
        # CSV cannot mark a cell as text. Behind an apostrophe, no spreadsheet runs it.
        risky = cell.lstrip().startswith(_FORMULA_STARTS) and cell.strip("+- ") and not readings(cell)
        return f"'{cell}" if risky else cell

    # Excel takes UTF-8 only with its mark.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows(map(text, row) for row in rows)


class _Archive(io.BytesIO):
    def close(self) -> None:
        """Stay open: after a failure, XlsxWriter still writes the archive's end when it is collected."""


def _write_xlsx(path: Path, rows: Iterator[list[Cell]], target: Path) -> None:
    """Write a workbook. XlsxWriter's temporary files hold every row, so they go in a scratch folder."""
    archive = _Archive()
    with scratch_folder() as folder:
        book = Workbook(archive, {"constant_memory": True, "tmpdir": folder})
        try:
            _fill(book, rows, target)
            book.close()
        except (OSError, FileCreateError) as error:
            cause = error if isinstance(error, OSError) else error.args[0]
            raise EvidiaError(
                f"{target} was not written: {cause.strerror}, in the temporary folder {folder.parents[1]}."
            ) from None
        except FileSizeError:
            raise EvidiaError(f"{target}: the table is too large for a workbook. Use .csv.") from None
        finally:
            for file in (
                file for sheet in book.worksheets() for file in (sheet.row_data_fh, sheet.fh) if file
            ):
                with suppress(OSError):  # Windows deletes no open file.
                    file.close()
    path.write_bytes(archive.getbuffer())


def _fill(book: Workbook, rows: Iterator[list[Cell]], target: Path) -> None:
    sheet, bold = book.add_worksheet("Results"), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if not isinstance(cell, str):
                sheet.write_number(row, column, cell)
            elif len(cell) > _CELL_LENGTH:
                raise EvidiaError(f"{target}: row {row} has more text than a cell can hold. Use .csv.")
            elif cell.startswith("<r>") and cell.endswith("</r>"):  # The library takes this for markup.
                sheet.write_rich_string(row, column, cell[:1], cell[1:2], cell[2:])
            elif cell:
                sheet.write_string(row, column, cell, None if row else bold)
            if not row:
                sheet.set_column(column, column, min(max(len(str(cell)) + 2, 10), 30))
