"""Tables as other programs write them give the rows of a clean one."""

import numpy as np
import pytest
import xlsxwriter

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.manifest import read_columns, read_manifest
from engine.records.roles import Setup, assign_roles
from engine.tables.reader import read_table
from engine.tables.table import Role

NAMES = ["id", "age", "size", "diagnosis"]
RNG = np.random.default_rng(0)
AGES, SIZES = RNG.integers(30, 80, 24), RNG.normal(20, 5, 24).round(1)
ROWS = [[f"P{n:03}", str(AGES[n]), str(SIZES[n]), ("benign", "malignant")[n % 2]] for n in range(24)]


def text_of(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows)


def rows_of(table):
    return [list(row) for row in zip(*(column.cells.tolist() for column in table.columns), strict=True)]


def split(*lines):
    return [line.split("|") for line in lines]


@pytest.mark.parametrize(
    "top",
    [
        [*split("#Patient|Age|Size|Dx", "#Patient|Age|Size|Dx", "#STRING|NUMBER||", "#1|1|1|1"), NAMES],
        [NAMES, *split("barcode|age_at_dx|size|dx", "CDE_ID:2003301|CDE_ID:2006657|CDE_ID:|CDE_ID:")],
        [NAMES, *split("string|continuous|continuous|benign malignant", "meta|||class")],
        [NAMES, *split("s|c|c|d", "m|||c")],
        [NAMES, *split("string|continuous|continuous|discrete", "|||")],
        split("mS#id|C#age|C#size|cD#diagnosis"),
        split("id|Measured||diagnosis", "|age|size|"),
        split("Audit", "|Measured||", "id|age|size|diagnosis", "|years|mm|"),
        [NAMES, *split("Reference range|18-99|<20|")],
        [NAMES, *split("|-|-|")],
        [NAMES, *split("-|-|-|-")],
        [NAMES, *split("–|–|–|")],
        [NAMES, *split("|years|mm|", "--|--|--|--")],
        [NAMES, *split("----|---|----|---------")],
        [["sep=\t"], NAMES],
    ],
)
def test_extra_header_rows(table_of, top):
    table = table_of(text_of([*top, *ROWS]))
    assert (list(table.named), rows_of(table), table.ragged) == (NAMES, ROWS, set())


def test_a_table_of_words_alone_loses_its_extra_header_rows_too(table_of):
    names, rows = ["PATIENT_ID", "SEX"], split("P1|Male", "P2|[Not Available]", "P3|'--")
    for top in (
        [*split("#Patient|Sex", "#Patient|Sex", "#STRING|STRING", "#1|1"), names],
        [names, names, ["CDE_ID:1", "CDE_ID:"]],
    ):
        table = table_of(text_of([*top, *rows]))
        assert rows_of(table) == rows and table.named["SEX"].missing.tolist() == [False, True, True]


def test_a_first_patient_whose_results_are_pending_is_no_header(table_of):
    assert len(table_of(text_of([NAMES, ["Meier", "pending", "pending", "benign"], *ROWS]))) == 25


def test_groups_with_the_same_columns_keep_their_names(table_of):
    table = table_of(text_of(split("id|Left||Right|", "|length|width|length|width", "P1|1|2|3|4")))
    assert list(table.named) == ["id", "Left length", "Left width", "Right length", "Right width"]


def test_headings_that_look_like_quantities_are_headings(table_of):
    assert list(table_of("id,3 months,6 months\nP1,5,6\nP2,7,8\n").named) == ["id", "3 months", "6 months"]
    assert len(table_of("P1,5%,<0.5\nP2,7%,<0.5\n")) == 2


def test_orange_says_which_column_is_the_label(table_of):
    top = split("id|age|size|relapse", "s|c|c|d", "meta|ignore||class")
    roles = assign_roles(table_of(text_of([*top, *ROWS]), "a.tab"), Setup())
    assert [one.role for one in roles.all] == [Role.ID, Role.IGNORED, Role.FEATURE, Role.LABEL]


def statistic(name, of, digits=2):
    return [name, round(of(AGES), digits), round(of(SIZES), digits), ""]


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(
    "closing",
    [
        [statistic(*one) for one in [("Mean", np.mean), ("SD", np.std), ("Min", min), ("Max", max)]],
        [statistic("", np.mean, 9)],
        split("Min|1|2|", "Max|3|4|"),
        [statistic("", np.mean, 9), statistic("", np.median), ["Printed by the laboratory"]],
        [statistic("Keskiarvo", np.mean, 5), statistic("合计", sum)],
    ],
)
def test_closing_rows_are_skipped_and_named(table_of, closing, with_ids):
    rows = ROWS if with_ids else [["", *row[1:]] for row in ROWS]
    table = table_of(text_of([NAMES, *rows, *closing]))
    assert rows_of(table) == rows and not table.ragged
    assert (closing[0][0] or "row 25, the mean") in table.notes[0]


def test_a_row_of_formulas_is_skipped_whatever_its_stored_values(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["age", "size", "weight"])
        for row in range(24):
            sheet.write_row(row + 1, 0, [AGES[row], SIZES[row], 70])
        sheet.write_row(25, 0, ["=AVERAGE(A2:A25)", 12, 80])
        sheet.write_row(26, 0, ["=AVERAGE(A2:A26)", "=MEDIAN(B$2:B$26)"])
    table = read_table(Job(), tmp_path / "a.xlsx")
    assert len(table) == 25 and "row 27 (AVERAGE(A2:A26))" in table.notes[0]


def test_subtotals_and_page_titles_between_the_records(table_of):
    middle = split("Ward A Total|600|240|", "Page 2 of 2", "id|age|size|diagnosis")
    end = split("Mean ± SD|55 ± 14|20 ± 5|", "Signed:|Dr Roe||")
    table = table_of(text_of([NAMES, *ROWS[:12], *middle, *ROWS[12:-1], ROWS[-1][:3], *end]))
    assert table.named["id"].cells.tolist() == [row[0] for row in ROWS] and table.ragged == {23}


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        (ROWS, statistic("P999", np.mean)),
        (ROWS, ["", 44, 17.3, ""]),
        (ROWS, [*statistic("", np.mean)[:3], "benign"]),
        ([[f"Name{'x' * n}", *row[1:]] for n, row in enumerate(ROWS)], ["Max", 44, 17.3, ""]),
        ([[("small", "average")[n % 2], *row[1:3], ""] for n, row in enumerate(ROWS)], ["average", 4, 5, ""]),
        ([["", *row[1:3], ""] for row in ROWS], statistic("", min)),
    ],
)
def test_a_last_patient_is_not_taken_for_a_summary(table_of, rows, last):
    assert len(table_of(text_of([NAMES, *rows, last]))) == 25


@pytest.mark.parametrize("left", [0, 2])
def test_a_sheet_is_read_as_it_is_seen_and_stored_edits_still_find_their_rows(tmp_path, table_of, left):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet()
        padded, share = book.add_format({"num_format": '"H"00\\-000'}), book.add_format({"num_format": 9})
        sheet.merge_range(left, left, left + 1, left, "id")
        sheet.merge_range(left, left + 1, left, left + 2, "Tumour")
        sheet.write_row(left + 1, left + 1, ["size", "ki67"])
        sheet.merge_range(left + 2, left, left + 3, left, "")
        sheet.write(left + 2, left, 7, padded)
        sheet.write(left + 4, left, 124007, padded)
        sheet.write_column(left + 2, left + 1, [1.5, 2.5, 3.5])
        sheet.write_column(left + 2, left + 2, [0.07, 0.355, 1], share)
    table = read_table(Job(), tmp_path / "a.xlsx")
    assert list(table.named) == ["id", "size", "ki67"]
    assert rows_of(table) == split("H00-007|1.5|7%", "H00-007|2.5|35.5%", "H124-007|3.5|100%")
    stored, edited = table_of("id,size,ki67\n7,1.5,0.07\n,2.5,0.355"), table.edited({(1, "ki67"): "9%"})
    assert [edited.digest(0), edited.digest(1)] == [stored.digest(0), stored.digest(1)]


def test_a_file_is_known_by_its_content_and_not_by_its_name(table_of, tmp_path):
    assert rows_of(table_of(text_of([NAMES, *ROWS]), "a.xls")) == ROWS
    page = "<html><table><tr><th>id<th>cea</tr>\n<tr><td rowspan=2>P1<td>&lt;0.5<tr><td><b>2</b></table>"
    assert rows_of(table_of(page, "a.xls")) == split("P1|<0.5", "P1|2")
    with xlsxwriter.Workbook(tmp_path / "book.csv") as book:
        book.add_worksheet().write_column(0, 0, ["size", 1.5, 2.5])
    assert rows_of(read_table(Job(), tmp_path / "book.csv")) == [["1.5"], ["2.5"]]


def test_a_cell_may_be_nearly_as_long_as_a_line(table_of):
    assert len(table_of(f"id,x,note\nP1,1,{'word ' * 100_000}\n").named["note"].cells[0]) == 500_000


@pytest.mark.parametrize(
    ("line", "row"),
    [
        (r"'O\'Brien',1.5,benign", "O'Brien|1.5|benign"),
        ('"a, \\"b\\" % c" , ? , \'in situ\'', 'a, "b" % c|?|in situ'),
        ("a\t1.5 benign", "a|1.5|benign"),
        ("a,2.5,benign % checked, twice", "a|2.5|benign"),
        ("a,2.5,benign,{3}", "a|2.5|benign"),
        ("{0 a, 2 'in situ'}", "a|0|in situ"),
        ("{1 4}, {0.5}", "|4|benign"),
    ],
)
def test_arff(table_of, line, row):
    top = "@relation r\n@attribute 'pt\\'s id' string\n@attribute x numeric % mm\n"
    table = table_of(f"{top}@attribute class {{benign,'in situ','a}}b'}}\n@data\n{line}\n", "a.arff")
    assert (list(table.named), rows_of(table)) == (["pt's id", "x", "class"], split(row))
    assert bool(table.notes) == line.endswith(("{3}", "{0.5}"))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["gutartig", "bösartig"]),
        ("cp1252", ["bénin", "malin"]),
        ("gbk", ["良性", "恶性"]),
        ("gbk", ["腺癌", "鳞癌"]),
        ("cp1252", ["under 5 µm²", "over 5 µm²"]),
        ("cp1252", ["±", "+"]),
        ("utf-16", ["норма", "рак"]),
        ("utf-8", ["норма", "рак"]),
        ("utf-8", ["≤0.5", "Sõnad 🔬"]),
        ("utf-8-sig", ["良性", "悪性"]),
    ],
)
def test_tables_and_manifests_open_in_excels_encodings(tmp_path, encoding, labels):
    rows = [[f"{row[0]}.png", *row[1:3], labels[n % 2]] for n, row in enumerate(ROWS)]
    (tmp_path / "a.csv").write_bytes(text_of([["path", "age", "size", "label"], *rows], ";").encode(encoding))
    table = read_table(Job(), tmp_path / "a.csv")
    assert rows_of(table) == rows and bool(table.notes) == (not encoding.startswith("utf"))
    assert [row.label for row in read_manifest(tmp_path / "a.csv")] == labels * 12


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "text", ["≤0.5", "5↑", "Be\u0308 Bu\u0308gu\u0308", "xü|粘x", "kötü huylu", "👩\u200d🔬 ✅"]
)
def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path, encoding, text):
    for count in (1, 5, 24):
        rows = [[*row[:3], text] for row in ROWS[:count]]
        (tmp_path / "a.csv").write_bytes(text_of([NAMES, *rows], ";").encode(encoding))
        assert rows_of(read_table(Job(), tmp_path / "a.csv")) == rows


def test_another_code_page_is_told_how_to_be_saved(tmp_path):
    (tmp_path / "a.csv").write_bytes(("номер;диагноз\n" + "1;доброкачественная\n" * 9).encode("cp1251"))
    with pytest.raises(EvidiaError, match="CSV UTF-8"):
        read_table(Job(), tmp_path / "a.csv")


def test_a_manifest_is_read_as_tolerantly_as_a_table(tmp_path):
    lines = [
        "sep=;",
        "Smears, 2024",
        "",
        "File;X;Y;Label;Lab",
        ";px;px;;",
        "a.png;1.066;20,5;LSIL;North",
        ";;;;",
    ]
    (tmp_path / "a.csv").write_text("\r".join([*lines, "Total;1;;;", "Printed on Monday"]), newline="")
    (row,) = read_manifest(tmp_path / "a.csv")
    assert (row.path.name, row.x, row.y, row.label, row.laboratory) == ("a.png", 1066, 20.5, "LSIL", "North")


def test_a_slip_in_a_manifests_label_makes_no_new_class(tmp_path):
    (tmp_path / "a.csv").write_text(
        "path,label\na.png,benign.\nb.png,benign\nc.png,ｂenign\nd.png,Ca.", "utf-8"
    )
    assert [row.label for row in read_manifest(tmp_path / "a.csv")] == ["benign"] * 3 + ["Ca."]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.png,12,5,20", "line 2: it has 4 cells"),
        ('a.png,"1,066",20', "line 2: the x “1,066” is not clear"),
        ("a b.png", "line 2: the x is missing"),
        ("a.png,1," + "1" * 2**20, "line 2: it is too long"),
    ],
    ids=lambda value: value[:20],
)
def test_a_point_that_could_be_misplaced_is_refused(tmp_path, line, cause):
    (tmp_path / "a.csv").write_text(f"path,x,y\n{line}\n")
    with pytest.raises(EvidiaError, match=cause):
        read_columns(tmp_path / "a.csv", ("path", "x", "y"))


@pytest.mark.parametrize(
    ("lines", "first"),
    [
        (("size|count|grade", "-|-|-", "1.5|3|1", "2.5|4|2"), "1.5"),
        (("id|grade|diagnosis", "-|-|-", "P1|high|malignant", "P2|low|benign", "P3|low|benign"), "P1"),
        (("id|ER|PR", "-|-|-", "P1|1+|-", "P2|-|++", "P3|-|-"), "P1"),
        (("ER|PR|HER2", "-|-|-", "1+|-|2+", "3+|1+|-", "2+|2+|1+"), "-"),
        (("age|ER|PR", "-|-|-", "50|+|-", "61|+|+", "44|-|+"), "-"),
    ],
)
def test_dashes_under_the_header_are_units_unless_they_may_be_results(tmp_path, lines, first):
    (tmp_path / "t.tsv").write_text(text_of(split(*lines)), encoding="utf-8")
    assert rows_of(read_table(Job(), tmp_path / "t.tsv"))[0][0] == first
