"""A cell has one value, in training and in prediction, alone and in a long table."""

import numpy as np
import pytest

from engine.jobs import Job
from engine.records.dataset import make_dataset
from engine.records.features import Feature, fit_scaling
from engine.records.judging import REVIEW
from engine.records.matching import checked_order, match_columns
from engine.records.model import choose_model
from engine.records.preview import preview_table
from engine.records.roles import Setup, assign_roles
from engine.records.values import Doubt, describe_doubt, read_values
from engine.tables.numbers import TEXT
from engine.tables.table import Column
from engine.workflows.records.analysis import analyse_table
from engine.workflows.records.typed import analyse_patients

NAN = float("nan")
AGES = [31, 79, 44, 52, 60, 47, 66, 71, 38, 58]
CEA = [0.62, 4.95, 1.1, 2.3, 3.7, 2.9, 4.1, 0.9, 1.8, 3.2]
PERCENTS = [f"{5 * n}%" for n in range(1, 11)]


def typed(text):
    return Column.of("x", "x", np.array([text], TEXT), None)


@pytest.fixture
def learn(table_of):
    """The feature, its values and the notes, from a column that is written out twice."""

    def run(cells, name="x", separator=";"):
        rows = (f'P{n}{separator}"{cell}"{separator}{"BM"[n % 2]}' for n, cell in enumerate([*cells, *cells]))
        table = table_of("\n".join([separator.join(["id", name, "class"]), *rows]))
        dataset, notes = make_dataset(preview_table(table, Setup()), None)
        values = np.full(len(table), NAN)
        values[[int(name[1:]) for name in dataset.names]] = dataset.values[:, 0]
        return dataset.features[0], values[: len(cells)], " ".join(notes)

    return run


@pytest.mark.parametrize(
    ("name", "others", "text", "value", "note"),
    [
        ("ki67", PERCENTS, "35%", 35, ""),
        ("ki67", PERCENTS, "12,5 %", 12.5, ""),
        ("ki67", PERCENTS, "<1%", 1, "is read as its limit"),
        ("ki67", PERCENTS[:4] * 2, "99", 99, ""),
        ("ki67", PERCENTS, "-", NAN, "write 0%"),
        ("ki67", [n / 20 for n in range(10)], "35%", 0.35, ""),
        ("cea", ["<0.5"] * 14 + CEA[:5], "<0.5", 0.5, "“<0.5” in 30 rows"),
        ("cea", CEA, "≥ 5,0", 5, "is read as its limit"),
        ("cea", CEA, "5.2 H", 5.2, ""),
        ("cea", [f"{v} ng/mL" for v in CEA], "2.5", 2.5, ""),
        ("cea", [f"{v} ng/mL" for v in CEA], "2.5 mg/L", NAN, "counts as missing"),
        ("cea", ["not done"] * 12 + CEA, "2.5", 2.5, "counts as missing"),
        ("cea", CEA, "-99", NAN, "“-99” in 2 rows (11, 22) is taken for a code"),
        ("cea", CEA, "99.9", NAN, "is taken for a code"),
        ("cea", CEA, "=999", 999, ""),
        ("age", AGES, "999", NAN, "is taken for a code"),
        ("age", AGES, "-1", NAN, "is taken for a code"),
        ("age", AGES, "99", 99, ""),
        ("age", [*range(2, 18, 2)], "99", 99, "is read as a value"),
        ("count", [10 * n for n in AGES], "999", 999, ""),
        ("change", [n - 55 for n in AGES], "-9", -9, ""),
        ("score", [0, 1, 2] * 3, "-1", -1, ""),
        ("wbc", ["850", *(f"{n}.{n}10" for n in range(1, 10))], "1.063", 1063, "the dot is ambiguous"),
        (
            "wbc",
            ["0", "850", "920", *(f"{n},{n}10" for n in range(1, 9))],
            "1,234",
            1234,
            "comma is ambiguous",
        ),
        ("ratio", [f"{n},{n}1" for n in range(1, 10)], "1,234", 1.234, ""),
    ],
)
def test_a_typed_value_is_read_as_in_training(learn, table_of, name, others, text, value, note):
    feature, values, notes = learn([*others, text], name)
    lone = table_of(f"id;x\nP1;{text}").named["x"]
    assert not feature.levels and note in notes
    assert [values[-1], read_values(typed(text), feature)[0][0], read_values(lone, feature)[0][0]] == (
        pytest.approx([value] * 3, nan_ok=True)
    )


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["-", "1+", "2+", "–"], ("-", "1+", "2+")),
        (["-", "++", "+++", "++"], ("++", "+++", "-")),
        (["-", "positive", "positive", "-"], ("-", "positive")),
        (["-", "positive", "negative", "positive"], ("negative", "positive")),
        (["<50", "≥50", "<50", "<50"], ("<50", "≥50")),
        (["<5", "5", ">5", "5"], ("5", "<5", ">5")),
    ],
)
def test_signs_and_bands_are_categories_even_in_a_lone_cell(learn, cells, levels):
    feature, values, _ = learn(cells * 3)
    assert feature.levels == levels
    assert [read_values(typed(cell), feature)[0][0] for cell in cells] == pytest.approx(
        values[:4], nan_ok=True
    )


@pytest.mark.parametrize(
    ("cells", "text", "doubt", "words"),
    [
        (AGES, "999", Doubt.CODE, "“=999”"),
        (AGES, "<60", Doubt.LIMIT, "may be far from that"),
        (AGES, "12 cm", Doubt.UNREADABLE, "not a number without a unit"),
        (PERCENTS, "0.35", Doubt.FRACTION, "could mean 35%"),
        ([0.5, 2500.5, *AGES], "1,234", Doubt.TWOFOLD, "decimals or thousands"),
        ([100 * n for n in AGES], "4.250", Doubt.SETTLED, "read as 4250"),
        (CEA, "1.234", Doubt.NONE, ""),
    ],
)
def test_a_second_reading_is_named(learn, cells, text, doubt, words):
    feature = learn(cells)[0]
    assert read_values(typed(text), feature)[1][0] == doubt and words in describe_doubt(
        typed(text), 0, feature
    )


def test_a_model_of_an_earlier_release_reads_what_it_learned_and_doubts_the_rest():
    def read(feature, *texts):
        pairs = [read_values(typed(text), feature) for text in texts]
        return [None if doubts[0] > Doubt.SETTLED else values[0] for values, doubts in pairs]

    assert read(Feature(name="ki67", levels=("35%", "5%")), "35%", "5%", "36%", "35") == [0, 1, None, None]
    assert read(Feature(name="her2", levels=("1+", "2+")), "2+", "-") == [1, None]
    learned = np.array([[0.05, 31, 31], [0.75, 79, 999]])
    share, age, coded = fit_scaling([Feature(name=name) for name in "abc"], learned).features
    assert (read(share, "35%", "0.35"), read(age, "999", "99"), read(coded, "999")) == (
        [0.35, 0.35],
        [None, 99],
        [999],
    )


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ([0, 1, 2], ""),
        ([1, 0, 2], "column 1 looks like the model's texture"),
        ([0, 2, 1], "column 2 is far from the model's texture"),
    ],
)
def test_columns_without_names_must_look_like_the_features(table_of, order, cause):
    values = np.random.default_rng(0).normal([14, 19, 650], [3.5, 4.3, 100], (240, 3))
    scaling = fit_scaling([Feature(name=name) for name in ("radius", "texture", "area")], values[:200])
    table = table_of("\n".join(",".join(f"{v:.2f}" for v in row) for row in values[200:, order]))
    match = match_columns(table, assign_roles(table, Setup()), scaling.features, Setup())
    match = checked_order(table, match, scaling)
    assert cause in match.problem and bool(match.lacking) == bool(cause)


def test_a_table_and_a_typed_patient_get_one_verdict_with_its_doubts(table_of):
    model = choose_model(None)
    usual = dict(
        zip((one.name for one in model.features), model.classifier.scaling.centre.round(4), strict=True)
    )
    changes = [{"mean area": "1001"}, {"mean area": "1.001"}, {"mean radius": ""}, {"mean radius": "-99"}]
    patients = [{name: str(text) for name, text in (usual | change).items()} for change in changes]
    typed_in = [analyse_patients(Job(), [patient], model).judged for patient in patients]
    assert typed_in[1].probabilities == pytest.approx(typed_in[0].probabilities)
    assert "read as 1001" in typed_in[1].notes[0] and typed_in[1].statuses == typed_in[0].statuses

    table = table_of("\n".join(",".join(row) for row in [usual, *(one.values() for one in patients[2:])]))
    both = analyse_table(Job(), table, Setup(), model).judged
    assert both.probabilities == pytest.approx(np.vstack([typed_in[2].probabilities] * 2), abs=1e-5)
    assert both.statuses[1] == REVIEW and "“-99”, which is taken for a code" in both.notes[1]
    assert "taken for a code" in typed_in[3].notes[0]
