"""Headings, stains, codes and summaries that look like something else; and what only looks like them."""

import numpy as np
import pytest
import xlsxwriter

from engine.jobs import Job
from engine.records.dataset import make_dataset
from engine.records.features import Feature
from engine.records.preview import preview_table
from engine.records.roles import Setup
from engine.records.values import read_values
from engine.tables.numbers import TEXT
from engine.tables.reader import read_table
from engine.tables.table import Column

RNG = np.random.default_rng(0)
AGES, SIZES, CEA = RNG.integers(30, 80, 24), RNG.normal(20, 5, 24).round(1), RNG.uniform(1, 5, 24).round(2)
CLASSES = ["benign", "malignant"]
HEADER = "id,age,size,cea,diagnosis"
NUMBERS = [f"P{n:03},{AGES[n]},{SIZES[n]},{CEA[n]},{CLASSES[n % 2]}" for n in range(24)]
WORDS = [
    f"P{n:03},{'+-'[n % 2]},{('pos', 'neg')[n % 3 > 0]},{n % 3 + 1}+,{CLASSES[n % 2]}" for n in range(24)
]
MIXED = [f"P{n:03},{AGES[n]},{'+-'[n % 2]},{'+-'[n % 3 > 0]},{CLASSES[n % 2]}" for n in range(24)]


def lines_of(table):
    return [",".join(row) for row in zip(*(column.cells.tolist() for column in table.columns), strict=True)]


@pytest.mark.parametrize(
    "rows", [NUMBERS, NUMBERS[:2], [f"{NUMBERS[0]}", "P9,44,<0.5,5.2 H,benign", *NUMBERS]]
)
@pytest.mark.parametrize(
    "header",
    [
        "id,0 h,24 h,48 h,diagnosis",
        "id,age,<10 µm,>10 µm,diagnosis",
        "id,≤2,2-5,≥5,diagnosis",
        "id,1 L,2 L,5 L,diagnosis",
        "id,2019,2020,2021,diagnosis",
        "id,age,2019,2020,diagnosis",
    ],
)
def test_headings_that_could_be_results(table_of, header, rows):
    table = table_of("\n".join([header, *rows]))
    assert (",".join(table.named), lines_of(table), table.notes) == (header, rows, ())


@pytest.mark.parametrize(
    "first",
    ["P99,>89,<0.5,5.2 H,other", "Meier,44,<0.5,5.2 H,benign", "Control,1,2,3,benign", "Blank,1,2,3,"],
)
def test_a_first_patient_with_unusual_results_is_no_header(table_of, first):
    table = table_of("\n".join([first, *NUMBERS]))
    assert lines_of(table) == [first, *NUMBERS] and not table.has_header


@pytest.mark.parametrize(
    ("top", "rows", "names"),
    [
        ("id,age,IHC,,diagnosis|,,ER,PR,", MIXED, "age,ER,PR"),
        ("Audit|id,age,IHC,,diagnosis|,years,ER,PR,", MIXED, "age,ER,PR"),
        ("id,IHC,,,diagnosis|,ER,PR,HER2,", WORDS, "ER,PR,HER2"),
        ("id,IHC,IHC,IHC,diagnosis|,ER,p53,Ki67,", WORDS, "ER,p53,Ki67"),
        ("Patient,,IHC,,diagnosis|id,margin,ER,PR,", WORDS, "margin,ER,PR"),
        ("id,IHC,,,diagnosis|,Hormones,,HER2,|,ER,PR,,", WORDS, "ER,PR,HER2"),
        ("id,Stage,,,diagnosis|,T,N,M,", WORDS, "Stage T,Stage N,Stage M"),
        ("id,CEA,,,diagnosis|,0 h,24 h,48 h,", NUMBERS, "0 h,24 h,48 h"),
        ("id,size,,,diagnosis|,2019,2020,2021,|,mm,mm,mm,", NUMBERS, "size 2019,size 2020,size 2021"),
        ("id,age,Reading,,diagnosis|,,1,2,", NUMBERS, "age,Reading 1,Reading 2"),
        ("id,age,2019,,diagnosis|,,size,cea,", NUMBERS, "age,size,cea"),
    ],
)
def test_a_row_under_the_names_of_groups_is_header(table_of, top, rows, names):
    table = table_of("\n".join([*top.split("|"), *rows]))
    assert (",".join(table.named), lines_of(table)) == (f"id,{names},diagnosis", rows)


@pytest.mark.parametrize(
    ("group", "lower", "rows", "names"),
    [
        (["IHC"], ["ER", "PR", "HER2"], WORDS, "ER,PR,HER2"),
        (["size"], [2019, 2020, 2021], NUMBERS, "size 2019,size 2020,size 2021"),
        (["ER", "PR", "HER2"], ["status", "status", "score"], WORDS, "ER,PR,HER2"),
    ],
)
def test_a_row_within_the_headers_merged_cells_is_header(tmp_path, group, lower, rows, names):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:A2", "id")
        sheet.merge_range("E1:E2", "diagnosis")
        sheet.write_row("B1", group)
        sheet.write_row("B2", lower)
        for place, row in enumerate(rows, 2):
            sheet.write_row(place, 0, row.split(","))
    table = read_table(Job(), tmp_path / "a.xlsx")
    assert (",".join(table.named), lines_of(table)) == (f"id,{names},diagnosis", rows)


@pytest.mark.parametrize(
    ("header", "first", "rows"),
    [
        ("id,age,size,,diagnosis", "P99,,17.5,2.5,", NUMBERS),
        ("id,age,size,,diagnosis", ",44,17.5,2.5,", NUMBERS),
        ("id,age,size,size,diagnosis", ",,17.5,2.5,benign", NUMBERS),
        ("id,ER,PR,,diagnosis", ",,pos,2+,", WORDS),
    ],
)
def test_a_first_patient_with_gaps_is_not_header(table_of, header, first, rows):
    assert lines_of(table_of("\n".join([header, first, *rows]))) == [first, *rows]


@pytest.mark.parametrize("header", ["id,25%,diagnosis", "id,2020,diagnosis", "id,,diagnosis"])
def test_a_header_over_percentages_alone(table_of, header):
    rows = [f"P{n},{AGES[n]}%,{CLASSES[n % 2]}" for n in range(9)]
    assert lines_of(table_of("\n".join([header, *rows]))) == rows
    assert lines_of(table_of(rows[0])) == rows[:1]


def test_the_first_patient_of_a_class_is_not_its_count(table_of):
    rows = [f"{n % 4},{CLASSES[n > 3]}" for n in range(20)]
    assert lines_of(table_of("\n".join(["nodes,diagnosis", *rows]))) == rows


@pytest.fixture
def learn(table_of):
    """The feature, the texts that count as missing, and the notes."""

    def run(cells):
        cells = [*map(str, cells)] * 4
        rows = (f"P{n};{AGES[n % 24]};{cell};{'BM'[n % 2]}" for n, cell in enumerate(cells))
        preview = preview_table(table_of("\n".join(["id;age;x;class", *rows])), Setup())
        dataset, notes = make_dataset(preview, None)
        feature = Feature.model_validate_json(dataset.features[1].model_dump_json())
        typed = [read_values(Column.of("x", "x", np.array([c], TEXT), None), feature)[0][0] for c in cells]
        assert typed == pytest.approx(dataset.values[:, 1], nan_ok=True)
        return feature, {cells[row] for row in np.flatnonzero(np.isnan(typed))}, " ".join(notes)

    return run


@pytest.mark.parametrize(
    "results",
    [
        "+1|+2|+3",
        "0|+1|+2",
        "80%+|90% +",
        "+ 80%|++ 20%",
        "2+ 80%|3+, 90%",
        "弱+|强+",
        "弱阳性|强阳性",
        "weak|moderate|strong",
        "schwach|mäßig|stark",
        "focal +|diffuse ++",
        "weakly positive|Positive (80%)",
    ],
)
def test_a_minus_beside_positive_stains_is_negative(learn, results):
    feature, missing, notes = learn(["-", *results.split("|"), ""])
    assert set(feature.levels) == {"-", *results.split("|")} and missing == {""}
    assert "read as a negative result" in notes


@pytest.mark.parametrize(
    ("values", "is_named"),
    [
        ("1|2|3", True),
        ("focal|diffuse", True),
        ("well|moderate|poor", True),
        ("3+4|4+3", True),
        ("chemo + radio|chemo", True),
        ("<50|50+", True),
        ("negative|weak|strong", False),
        ("A+|A-|B+", False),
        ("-1|+1|+2", False),
        ("+2|+15|+30", False),
    ],
)
def test_another_minus_is_missing_and_named_if_it_could_be_a_result(learn, values, is_named):
    _, missing, notes = learn(["-", *values.split("|")])
    assert missing == {"-"} and ("“-” in 4 rows (1, " in notes) == is_named


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (range(12), [98, 99]),
        (range(12), [95, 97, 98, 99]),
        ([0, 1, 0], [77, 88, 99]),
        (range(5, 45, 4), [997, 998, 999]),
        ([*range(5, 45, 4), 97, 98], [777, 888, 999]),
        (range(0, 45, 4), [-7, -8, -9]),
        (range(5, 45, 4), [-97, -98, -99, 9997, 9999]),
        (range(30, 80, 5), [-1, -2, -3]),
        ([*range(5, 20), 97], []),
        ([*range(60, 100)], []),
        ([*range(-9, 20)], []),
        ([-3, -2, -1, *range(12)], []),
        ([-9, -8, -7, -3, *range(12)], []),
    ],
)
def test_a_run_of_codes_is_missing_and_real_values_stay(learn, values, codes):
    _, missing, notes = learn([*values, *codes])
    assert missing == {*map(str, codes)} and ("taken for a code" in notes) == bool(codes)


@pytest.mark.parametrize(
    "cells", [[*range(12), 97, 98], [*range(31), 98, 99], [1, 2, 3, 8, 9], [5, 44, -7, -8]]
)
def test_a_run_that_may_be_values_is_named(learn, cells):
    _, missing, notes = learn(cells)
    assert not missing and f"“{cells[-2]}” or “{cells[-1]}” in 8 rows" in notes


def of_groups(form, statistic=np.mean):
    return [
        form.format(name, ",".join(f"{statistic(column[at::2]):.2f}" for column in (AGES, SIZES, CEA)))
        for at, name in enumerate(CLASSES)
    ]


@pytest.mark.parametrize("ids", ["P{:03}", "{}", "Roe{:c}"])
@pytest.mark.parametrize(
    "closing",
    [
        of_groups("Mean {0},{1},{0}"),
        of_groups("{0} median,{1},{0}", np.median),
        of_groups("Max of {0} cases,{1},", max),
        of_groups("Keskiarvo,{1},{0}"),
        of_groups(",{1},{0}"),
        [",,,benign,12", ",,,malignant,12"],
        [",,,diagnosis,n", ",,,benign,12", ",,,malignant,12"],
        ["Benign cases,12,50%,,", "Malignant cases,12,50%,,", "Total,24,100%,,"],
        ["Reference range,,,0-5,"],
    ],
)
def test_summaries_by_group_are_skipped_and_named(table_of, ids, closing):
    rows = [ids.format(97 + n) + row[4:] for n, row in enumerate(NUMBERS)]
    table = table_of("\n".join([HEADER, *rows, *closing]))
    assert lines_of(table) == rows and "Skipped" in table.notes[0]


@pytest.mark.parametrize(
    "last", ["Max Meier,44,17.3,2.2,benign", ",12,17.3,2.2,benign", ",44,,,benign", "P99,12,,,benign"]
)
def test_a_last_patient_of_a_group_stays(table_of, last):
    assert lines_of(table_of("\n".join([HEADER, *NUMBERS, last]))) == [*NUMBERS, last]
