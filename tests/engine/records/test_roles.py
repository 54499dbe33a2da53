import numpy as np
import pytest

from engine.errors import EvidiaError
from engine.records.dataset import make_dataset
from engine.records.features import Feature
from engine.records.labels import model_labels
from engine.records.matching import match_columns
from engine.records.preview import preview_table
from engine.records.roles import Setup, assign_roles
from engine.tables.names import pair_names
from engine.tables.table import Role

ROWS = 40
SIZES = np.random.default_rng(0).normal(12, 2, ROWS).round(2)
LABELS = ["benign", "malignant"] * (ROWS // 2)
SHUFFLED = np.random.default_rng(1).permutation(ROWS)


def text_of(columns):
    return "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("Patient No.", SHUFFLED % 7, Role.ID),
        ("Sample code number", SHUFFLED % 7, Role.ID),
        ("Befund", SHUFFLED * 1013 + 100_000, Role.ID),
        ("Befund", [f"H24-{n}" for n in SHUFFLED], Role.ID),
        ("", range(ROWS), Role.IGNORED),
        ("lfd", SHUFFLED + 1, Role.IGNORED),
        ("taken", [f"2024-03-{n % 28 + 1}" for n in SHUFFLED], Role.IGNORED),
        ("Comment", ["recall"] + [""] * 39, Role.IGNORED),
        ("Clinical notes", ["seen", "recall"] * 20, Role.IGNORED),
        ("Note", SHUFFLED % 3, Role.FEATURE),  # A grade, in French.
        ("Evidia label", LABELS, Role.IGNORED),
        ("Patient age", SHUFFLED % 30 + 40, Role.FEATURE),
        ("Number of partners", SHUFFLED % 4, Role.FEATURE),
        ("platelets", SHUFFLED * 3000 + 150_000, Role.FEATURE),
        ("ER", ["positive", "positive", "negative", "negative"] * 10, Role.FEATURE),
    ],
)
def test_an_id_or_a_row_number_is_never_a_feature(table_of, name, values, role):
    roles = assign_roles(table_of(text_of({name: values, "size": SIZES, "Dx": LABELS})), Setup())
    assert [one.role for one in roles.all] == [role, Role.FEATURE, Role.LABEL]


def test_a_person_overrules_the_proposal_and_the_patient_outranks_the_sample(table_of):
    table = table_of(
        text_of({"sample": SHUFFLED, "patient": SHUFFLED // 2, "x": SIZES > 12, "class": LABELS})
    )
    assert assign_roles(table, Setup()).id.name == "patient"
    roles = assign_roles(table, Setup().with_role("x", Role.LABEL).with_role("sample", Role.ID))
    assert [one.role for one in roles.all] == [Role.ID, Role.IGNORED, Role.LABEL, Role.IGNORED]


def test_labels_in_any_case_are_one_class_and_numbers_mean_only_what_is_said(table_of):
    words = preview_table(table_of("x,class\n1,benign\n2,BENIGN\n3,Benign.\n4, M \n5,m\n"), Setup()).labels
    assert words.counts == {"benign": 3, "M": 2}
    assert model_labels("t", words, ["malignant", "benign"]).tolist() == [1, 1, 1, 0, 0]

    with pytest.raises(EvidiaError, match="not one of the model's classes"):
        model_labels(
            "t", preview_table(table_of("x,class\n1,benign\n2,borderline\n"), Setup()).labels, ["B", "M"]
        )

    table = table_of("x,class\n1,2\n2,2.0\n3,4\n4,\n")
    with pytest.raises(EvidiaError, match="--classes 2=CLASS,4=CLASS"):
        model_labels("t", preview_table(table, Setup()).labels, ["benign", "malignant"])
    told = preview_table(table, Setup(meanings={"2": "malignant", "4": "benign"})).labels
    assert model_labels("t", told, ["benign", "malignant"]).tolist() == [1, 1, 0, -1]


@pytest.mark.parametrize(
    "leak",
    [
        [0, 1] * 20,
        ["none", "mastectomy"] * 20,
        SIZES + np.arange(ROWS) % 2 * 50,
        [size if row % 2 else "" for row, size in enumerate(SIZES)],
    ],
)
def test_a_column_that_gives_the_label_away_is_warned_of(table_of, leak):
    preview = preview_table(table_of(text_of({"size": SIZES, "later": leak, "class": LABELS})), Setup())
    assert [warning.split(".")[0] for warning in preview.warnings] == ["later: it gives the label away"]


def test_grades_and_signs_are_categories_and_a_slip_does_not_make_one(table_of):
    her2, er = ["0", "0", "0", "1+", "3+"] * 8, ["+", "+", "-", "-"] * 10
    columns = {"size": ["lost", *SIZES[1:]], "HER2": her2, "ER": er, "class": LABELS}
    dataset, notes = make_dataset(preview_table(table_of(text_of(columns)), Setup()), None)
    assert [feature.levels for feature in dataset.features] == [(), ("0", "1+", "3+"), ("+", "-")]
    assert np.isnan(dataset.values).sum() == 1 and any("“lost” in row 1" in note for note in notes)
    assert dataset.positive is None


def test_rows_left_out_are_named_and_a_patient_stays_in_one_fold(table_of, clinic):
    table = table_of(clinic() + "\nP900,12,0,pale,\nP901,,,,benign")
    dataset, notes = make_dataset(preview_table(table, Setup()), "Malignant")
    assert len(dataset.labels) == 120 and dataset.positive == "malignant"
    assert any("Left out" in note and "121, 122" in note for note in notes)
    names = np.array(dataset.names)
    assert [set(names[learn]) & set(names[test]) for learn, test in dataset.folds(5, 0)] == [set()] * 5


def test_a_misspelt_class_is_pointed_at(table_of, clinic):
    with pytest.raises(EvidiaError, match="“malignnat”, in row 121"):
        make_dataset(preview_table(table_of(clinic() + "\nP900,15,0,dark,malignnat"), Setup()), None)


@pytest.mark.parametrize(
    ("wanted", "given", "same"),
    [
        ("mean radius", "radius_mean", True),
        ("mean radius", "RADIUSMEAN", True),
        ("mean radius", "Mean Radius (µm)", True),
        ("concave points error", "concave.points_se", True),
        ("Uniformity of Cell Size", "UniformityCellSize", True),
        ("mean radius", "worst radius", False),
        ("CD4/CD8", "CD8/CD4", False),
        ("CA 15-3", "CA 153", False),
        ("glucose (mg/dL)", "glucose (mmol/L)", False),
        ("ER+", "ER-", False),
    ],
)
def test_spellings(wanted, given, same):
    assert pair_names([wanted], [given, "other"]) == ({wanted: given} if same else {})


def match(table, setup=None):
    setup = setup or Setup()
    return match_columns(
        table, assign_roles(table, setup), [Feature(name="size"), Feature(name="area")], setup
    )


def test_position_serves_only_where_nothing_is_named_and_the_counts_agree(table_of):
    assert match(table_of("842302,M,1.5,2.5\n")).columns == {"size": "column 3", "area": "column 4"}
    assert match(table_of("V1,V2\n1.5,2.5\n")).columns == {"size": "V1", "area": "V2"}
    assert "3 hold measurements" in match(table_of("1.5,2.5,3.5\n")).problem
    assert match(table_of("height,weight\n1.5,2.5\n")).lacking == ("size", "area")


def test_a_missing_or_doubled_column_is_named_and_can_be_mapped(table_of):
    table = table_of("Size,aera\n1.5,2.5\n")
    assert match(table).problem == "it has no column for area. Is area its “aera”?"
    assert match(table, Setup(mapping={"area": "aera"})).columns == {"size": "Size", "area": "aera"}
    assert match(table, Setup(mapping={"area": None})).lacking == ()
    assert match(table_of("size,area,area\n1,2,3\n")).problem == "two columns are called area."


def test_the_names_of_image_files_are_not_learned_from_even_in_a_short_table(table_of):
    table = table_of("size,path,Path result\n1.5,benign/a.png,clear\n2.5,malignant/b.SVS,involved\n")
    roles = [one.role for one in assign_roles(table, Setup()).all]
    assert roles == [Role.FEATURE, Role.IGNORED, Role.FEATURE]
