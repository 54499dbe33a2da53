import csv
import json
import math
import shutil
import subprocess
import sys
import zipfile
from collections import Counter

import pytest
from python_calamine import CalamineWorkbook

from engine.jobs import Job
from engine.learning.model_folder import STARTERS
from engine.project.entries import Kind
from engine.project.project import Project
from engine.records.model import STARTER, choose_model
from engine.records.roles import Setup
from engine.records.wdbc import write_wdbc
from engine.tables.reader import read_table
from engine.workflows.records import stored, tables, typed
from engine.workflows.records.service import service


@pytest.fixture
def held_out(tmp_path):
    return write_wdbc(tmp_path / "held-out.csv", held_out=True)


def rows_of(path, delimiter=","):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, delimiter=delimiter))


def save(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def test_the_starter_model_has_not_seen_the_demo_and_judges_it_well(command, held_out, tmp_path):
    _, (figures,), _ = command("records", "evaluate", held_out)
    assert (figures["n"], figures["seen_in_training"]) == (56, 0) and figures["accuracy"] > 0.94
    _, (seen,), said = command("records", "evaluate", write_wdbc(tmp_path / "rest.csv", held_out=False))
    assert seen["seen_in_training"] == 513 and "flatter" in said
    assert sum(file.stat().st_size for file in (STARTERS / STARTER).iterdir()) < 2_000_000


def test_inspect(command, held_out):
    _, (row,), _ = command("records", "inspect", held_out)
    assert (row["rows"], len(row["features"]), row["label"], row["id"]) == (56, 30, "diagnosis", "id")
    assert row["classes"] == Counter(line[1] for line in rows_of(held_out)[1:])
    code, _, said = command("records", "inspect", held_out, "--label", "grade")
    assert code == 1 and "no column “grade”" in said


def test_verdicts_do_not_depend_on_order_spelling_or_a_header(command, held_out, tmp_path):
    header, *rows = rows_of(held_out)
    respelt = ["_".join(reversed(name.upper().replace("ERROR", "SE").split())) for name in header]
    german = [[cell.replace(".", ",") for cell in row[::-1]] for row in [respelt, *rows]]
    expected = command("records", "predict", held_out)[1]
    assert (expected[0]["row"], expected[0]["id"], expected[0]["label"]) == (1, "WDBC-010", "malignant")
    assert command("records", "predict", save(tmp_path / "a.csv", german, ";"))[1] == expected
    assert command("records", "predict", save(tmp_path / "b.data", rows))[1] == expected


def test_the_reasons_add_up_to_the_verdict(command, held_out, tmp_path):
    (row,) = command("records", "predict", save(tmp_path / "a.csv", rows_of(held_out)[:2]), "--explain")[1]
    reasons, shares = row["reasons"], row["probabilities"]
    odds = reasons["start"] + sum(reasons["contributions"].values())
    assert odds == pytest.approx(math.log(shares["malignant"] / shares["benign"]), abs=1e-3)
    assert reasons["similar"][0]["label"] == row["label"] == reasons["towards"]


def test_a_wrong_unit_or_many_gaps_send_a_row_to_review(command, held_out, tmp_path):
    header, row = rows_of(held_out)[:2]
    changed = [
        row,
        [*row[:2], float(row[2]) / 1000, *row[3:]],
        [*row[:2], "", *row[3:]],
        [*row[:2], *["?"] * 10, *row[12:]],
        [*row[:2], "large", *row[3:]],
        [*row[:2], *[""] * 30],
    ]
    _, found, _ = command("records", "predict", save(tmp_path / "a.csv", [header, *changed]))
    assert [one["status"] for one in found] == ["ok", "review", "ok", "review", "review", "unusable"]
    assert "mean radius is 0.01246, far outside" in found[1]["notes"][0]
    assert found[2]["notes"] == ["Missing 1 of 30: mean radius."]
    assert (found[5]["label"], found[5]["probabilities"]) == (None, {})


def test_a_missing_column_is_named_and_mapped_by_hand(command, held_out, tmp_path):
    header, *rows = rows_of(held_out)
    renamed = save(tmp_path / "a.csv", [[*header[:2], "r", *header[3:]], *rows])
    code, found, said = command("records", "predict", renamed)
    assert (code, found) == (1, []) and "no column for mean radius" in said and said.count("\n") == 1
    mapped = command("records", "predict", renamed, "--map", "radius_mean=R")[1]
    assert mapped == command("records", "predict", held_out)[1]


def test_an_export_keeps_columns_order_and_zeros_and_runs_nothing(command, held_out, tmp_path):
    header, *rows = rows_of(held_out)
    remarks = ["=1+1", "@SUM(A1)", "-5", "<r>x</r>", "http://example.org"]
    own = [[*header, "=remark"], *([f"00{9 - n}", *rows[n][1:], text] for n, text in enumerate(remarks))]
    table = save(tmp_path / "a.csv", own)
    before = table.read_bytes()
    _, found, _ = command("records", "predict", table, "--out", tmp_path / "out.csv")
    written = rows_of(tmp_path / "out.csv")
    assert [row[:32] for row in written] == [row[:32] for row in own]
    assert [row[32] for row in written] == ["'=remark", "'=1+1", "'@SUM(A1)", *remarks[2:]]
    assert [row[34] for row in written] == ["Evidia label", *(one["label"] for one in found)]

    command("records", "predict", table, "--out", tmp_path / "out.xlsx")
    cells = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0).to_python()
    assert [row[0] for row in cells[1:]] == ["009", "008", "007", "006", "005"] and cells[1][2] == 12.46
    assert [row[32] for row in cells[1:]] == [*remarks[:2], -5, *remarks[3:]]
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet and b"hyperlink" not in sheet
    assert command("records", "predict", tmp_path / "out.xlsx")[1] == found

    code, _, said = command("records", "predict", table, "--out", table)
    assert code == 1 and "never altered" in said and table.read_bytes() == before


def test_training_on_numeric_labels(command, held_out, tmp_path):
    header, *rows = rows_of(held_out)
    coded = save(tmp_path / "a.csv", [header, *([r[0], int(r[1] == "benign"), *r[2:]] for r in rows)])
    model, quick = tmp_path / "model", ("--epochs", 5)
    code, _, said = command("records", "evaluate", coded)
    assert code == 1 and "--classes 0=CLASS,1=CLASS" in said
    code, _, said = command("records", "train", coded, "--out", model, "--sensitivity", 0.9)
    assert code == 1 and "--positive" in said and not model.exists()

    meanings = ("--classes", "0=malignant,1=benign", "--positive", 0, "--sensitivity", 0.9)
    _, (row,), _ = command("records", "train", coded, "--out", model, *meanings, *quick)
    assert row["classes"] == ["benign", "malignant"] and row["split"] == "patient" and row["auc"] > 0.9
    found = command("records", "predict", held_out, "--model", model)[1]
    called = [one["label"] == "malignant" for one in found]
    assert called == [one["probabilities"]["malignant"] >= row["threshold"] for one in found]


def test_a_damaged_or_foreign_model_is_refused(command, held_out, tmp_path):
    assert "not a records model" in command("records", "predict", held_out, "--model", "tissue-texture")[2]
    model = shutil.copytree(STARTERS / STARTER, tmp_path / "model")
    card = json.loads((model / "card.json").read_text(encoding="utf-8"))
    card["settings"]["features"].pop()
    (model / "card.json").write_text(json.dumps(card))
    assert "not those of this card" in command("records", "predict", held_out, "--model", model)[2]


def test_compare(command, held_out, tmp_path):
    options = ("--only", "supcon,bayes", "--repeats", 1, "--epochs", 2, "--out", tmp_path / "study")
    _, rows, said = command("records", "compare", held_out, *options)
    assert [(row["scenario"], row["method"], row["n"]) for row in rows] == [
        (scenario, method, 56)
        for scenario in ("all labels", "10 labels a class")
        for method in ("SupCon-MLP", "Naive Bayes")
    ]
    assert "1:20 was not run" in said and "leads in balanced accuracy" in said
    study = json.loads((tmp_path / "study" / "results.json").read_text(encoding="utf-8"))
    assert study["scores"][1]["accuracy_difference"]["value"] == pytest.approx(
        rows[1]["accuracy"] - rows[0]["accuracy"]
    )
    assert study["sweep"][3]["figures"] == study["scores"][0]["figures"]
    assert {path.stem for path in (tmp_path / "study").glob("*.png")} == {"accuracy", "alpha", "roc"}


def test_a_project_keeps_verdicts_edits_and_typed_patients(command, held_out, tmp_path):
    folder, before = tmp_path / "project", held_out.read_bytes()
    command("project", "create", folder)
    command("project", "add", folder, held_out, "--kind", "records")
    analysed = command("project", "analyse", folder)[1]
    predicted = command("records", "predict", held_out)[1]
    assert [{key: row[key] for key in predicted[0]} for row in analysed] == predicted
    assert command("project", "results", folder)[1] == analysed

    with Project.open(folder) as project:
        (entry,) = project.images.all()
        tables.store_edit(project, entry.id, read_table(Job(), held_out), 1, "mean area", "90000")
        typed.add_patient(project, {"radius_mean": "25,5"})
    *edited, patient = command("project", "results", folder)[1]
    assert edited[1]["status"] == "review" and edited[2:] == analysed[2:] and held_out.read_bytes() == before
    assert (patient["id"], patient["status"], patient["label"]) == ("Patient 1", "review", "malignant")

    command("project", "analyse", folder)
    held_out.unlink()
    kept = command("project", "results", folder)[1][:-1]
    assert [row["probabilities"] for row in kept] == [row["probabilities"] for row in edited]
    assert "missing" in kept[0]["notes"][0]
    code, (failed,), _ = command("project", "analyse", folder)
    assert (code, failed["status"]) == (1, "error")


def test_an_edit_follows_its_row_and_never_lands_on_another(held_out, tmp_path):
    header, *rows = rows_of(held_out)
    with Project.create(tmp_path / "project") as project:
        entry = project.images.add(held_out, Kind.RECORDS)
        table = tables.read_entry(Job(), project, entry, Setup())
        tables.store_edit(project, entry.id, table, 0, "mean area", "1")
        tables.store_edit(project, entry.id, table, 1, "mean area", "2")
        save(held_out, [header, *rows[:0:-1]])
        entry = project.images.accept_replacement(entry.id)
        table = stored.analyse_entry(Job(), project, entry, choose_model(None)).table
    assert table.originals == {(54, "mean area"): rows[1][5]} and table.named["mean area"].cells[54] == "2"
    assert "mean area = 1 in former row 1" in table.notes[0]


def test_the_demo_writes_its_verdicts_and_adds_its_table_once(tmp_path):
    with Project.create(tmp_path / "project") as project:
        service.add_demo(Job(), project)
        service.add_demo(Job(), project)
        lines = service.write_demo(Job(), project, tmp_path)
    assert [row[33] for row in rows_of(tmp_path / "records-results.csv")[1:]] == [
        line.row["label"] for line in lines
    ]
    assert len(lines) == 56 and (tmp_path / "records-reasons.png").read_bytes().startswith(b"\x89PNG")


def test_judging_needs_neither_torch_nor_scikit_learn(held_out):
    script = (
        "import sys; from cli.app import run; code = run(['records', 'predict', sys.argv[1]]);"
        "sys.exit(code or bool({'torch', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script, held_out], capture_output=True).returncode == 0
