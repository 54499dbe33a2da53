"""Counts in a project: runs, choices, reports, exports, and the table for Records."""

import csv
import json
from itertools import zip_longest

import numpy as np
import pytest
import shapely
from PIL import Image
from python_calamine import CalamineWorkbook

from engine.errors import Cancelled, EvidiaError
from engine.jobs import Job
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.entries import FileState, Kind
from engine.records.model import choose_model
from engine.records.roles import Setup
from engine.tissue.synthetic.immunostain import draw_ki67
from engine.workflows.admin import purge
from engine.workflows.core.service import entries_of, service_of
from engine.workflows.nuclei import corrections, export, runs
from engine.workflows.nuclei.count import NOT_A_NUCLEUS, Choices
from engine.workflows.nuclei.service import DEMO_SEED
from engine.workflows.nuclei.table import add_records_table
from engine.workflows.records.tables import read_entry
from engine.workflows.report.gathering import gather
from tests.made_nuclei import drawn_section


def mark(project, entry, label, *bounds):
    area = Annotation(shapely.box(*bounds), Shape.RECTANGLE, label)
    project.annotations.apply(entry.id, Edit("Draw", added=(area,)))
    return area.geometry


def test_a_count_lies_beside_the_tissue_verdict_and_an_immunostain_leaves_tissue(project, counted):
    he, brown = counted("he.png"), counted("ki67.png", positive_share=0.3)
    assert [entry.name for entry in entries_of(project, Kind.TISSUE)] == ["he.png"]
    assert [entry.name for entry in entries_of(project, Kind.NUCLEI)] == ["he.png", "ki67.png"]
    assert project.runs.latest(he.entry.id) is None  # Tissue has still to analyse it.
    assert he.result().score is None
    assert brown.result().score.percent == pytest.approx(30, abs=3)


def test_regions_share_tiles_and_a_stopped_count_resumes(project, tmp_path):
    drawn = drawn_section(width=3000, height=120)
    Image.fromarray(drawn.pixels).save(tmp_path / "strip.png")
    entry = project.images.add(tmp_path / "strip.png", mpp=0.5)
    region = mark(project, entry, "Tumour", 30, 0, 700, 120)
    (line,) = runs.analyse_project(Job(), project, [entry], within="tumour")
    first = runs.read_count(project, entry)
    assert (first.run.done, first.run.total, first.complete) == (1, 3, False)
    assert line.row["nuclei"] == pytest.approx(shapely.contains_xy(region, *drawn.points.T).sum(), abs=3)
    assert line.row["tissue_mm2"] == pytest.approx(region.area * 0.25e-6, rel=0.05)
    # The rest of that tile is no result.
    assert [each.row["region"] for each in service_of(Kind.NUCLEI).results(project)] == ["Tumour 1"]

    with pytest.raises(Cancelled):
        stopping = Job(is_cancelled=lambda: project.runs.get(first.run.id).done == 2)
        list(runs.analyse_project(stopping, project, [entry]))
    stages = []
    (whole,) = runs.analyse_project(Job(stages.append), project, [entry])
    assert {stage.total for stage in stages if stage.total} == {1}
    assert whole.row["nuclei"] == pytest.approx(len(drawn.points), rel=0.03)
    assert len(project.runs.for_image(entry.id, Kind.NUCLEI)) == 1


def test_choices_hold_in_results_and_reports_and_only_the_stain_needs_a_new_count(project, counted):
    count = counted(patient="P1", positive_share=0.5)
    entry, service = count.entry, service_of(Kind.NUCLEI)
    runs.keep_choices(project, entry, Choices(limits=(2.9, 3, 3), marker="ER"))
    (line,) = service.results(project)
    assert (line.row["positive_percent"], line.row["allred"], line.row["marker"]) == (0, 0, "ER")
    assert "ER 0.0% positive" in repr(gather(Job(), project, project.cases.get(entry.case_id)))
    runs.keep_choices(project, entry, Choices(stain="he"))
    assert "choice of stain" in runs.read_count(project, entry).result().notes[0]
    project.choices.undo(entry.id, runs.CHOICES)
    assert runs.read_count(project, entry).stale is None


def test_a_report_has_a_tissue_images_count_and_says_that_its_pixel_size_is_an_estimate(project, counted):
    entry = counted(patient="P1").entry
    project.images.set_mpp([entry.id], None)
    (line,) = runs.analyse_project(Job(), project, [project.images.get(entry.id)])
    assert line.row["mpp_estimated"] and "is an estimate" in line.text
    content = gather(Job(), project, project.cases.get(entry.case_id))
    assert f"{line.row['nuclei']} nuclei" in repr(content.summary)
    assert any("Nuclei of section.png: The pixel size is an estimate" in gap for gap in content.gaps)
    assert "Set the pixel size of section.png" in add_records_table(Job(), project)[1][0]
    assert "The counted nuclei in one field" in repr(content.evidence)


def test_exports_hold_the_nuclei_that_count(project, counted, tmp_path, monkeypatch):
    count = counted(positive_share=0.5)
    region = shapely.box(0, 0, 200, 300)
    result = count.result(region)
    for name in ("out.geojson", "out.xlsx", "out.csv"):
        export.export_nuclei(Job(), project, count.entry, tmp_path / name, region)
    features = json.loads((tmp_path / "out.geojson").read_bytes())["features"]
    assert len(features) == result.nuclei < count.result().nuclei
    names = [each["properties"]["classification"]["name"] for each in features]
    assert sum(name.endswith("+") for name in names) == result.score.positive
    for feature in features:
        shape, measured = shapely.geometry.shape(feature["geometry"]), feature["properties"]["measurements"]
        assert shape.is_valid and feature["properties"]["objectType"] == "detection"
        assert shape.area * 0.25 == pytest.approx(measured["Area µm²"], rel=0.05)
    head, *rows = (
        CalamineWorkbook.from_path(tmp_path / "out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    written = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    areas = count.nuclei["area_um2"][result.chosen]
    assert [row[head.index("area_um2")] for row in rows] == pytest.approx(areas, abs=1e-3)
    assert [float(row["area_um2"]) for row in written] == pytest.approx(areas, abs=1e-3)

    monkeypatch.setattr(export, "_SHEET_ROWS", 10)
    with pytest.raises(EvidiaError, match=r"Use \.csv"):
        export.export_nuclei(Job(), project, count.entry, tmp_path / "big.xlsx")
    with pytest.raises(EvidiaError, match="--replace"):  # It is of another region.
        export.export_nuclei(Job(), project, count.entry, tmp_path / "out.csv")


def test_the_table_is_ready_to_train_on_and_is_never_fed_to_the_wdbc_starter(project, counted, command):
    for number in range(4):
        drawing = {"radius_um": 3 + 2 * (number % 2), "seed": number, "width": 200, "height": 160}
        entry = counted(f"{number}.png", f"P{number // 2}", **drawing).entry
        project.images.set_label([entry.id], ("benign", "malignant")[number % 2])
    table, notes = add_records_table(Job(), project)
    assert notes == [] and table.name not in repr(gather(Job(), project, project.cases.find("S-0.png")))
    rows = list(csv.DictReader(table.path.read_text("utf-8-sig").splitlines()))
    assert [row["patient id"] for row in rows] == ["P0", "P0", "P1", "P1"]
    areas = np.array([float(row["area_um2_mean"]) for row in rows])
    assert (areas[1::2] > 1.8 * areas[::2]).all()

    _, inspected, _ = command("records", "inspect", table.path)
    roles = {column["name"]: column["role"] for column in inspected[0]["columns"]}
    assert (roles["patient id"], roles["diagnosis"]) == ("id", "label")
    features = [name for name, role in roles.items() if role == "feature"]
    assert len(features) == 27 and all(name.endswith(("_mean", "_se", "_worst")) for name in features)
    wdbc = [feature.name for feature in choose_model(None).features]
    by_hand = [f"--map={name}={column}" for name, column in zip_longest(wdbc, features, fillvalue="")]
    for options in ([], by_hand):
        code, judged, err = command("records", "predict", table.path, *options)
        assert code == 1 and not any(row.get("label") for row in judged)
        assert "Train a model on this table" in err and "--map" not in err


def test_the_table_says_what_it_leaves_out_and_is_brought_up_to_date_unless_a_person_changed_it(
    project, counted
):
    def made():
        table, notes = add_records_table(Job(), project)
        assert project.images.state(table) is FileState.PRESENT
        rows = csv.DictReader(table.path.read_text("utf-8-sig").splitlines())
        return table, {row["image id"]: int(row["Evidia nuclei"]) for row in rows}, notes

    one, other = (counted(f"{n}.png", seed=n, width=200, height=160) for n in range(2))
    first, before, _ = made()
    corrections.correct(project, one, "Ana", [0, 1], NOT_A_NUCLEUS)
    project.images.set_mpp([other.entry.id], 0.6)
    table, counts, notes = made()
    assert table.id == first.id and counts == {"0.png": before["0.png"] - 2}
    assert notes == ["Left out of the table, as out of date: 1.png."]
    table.path.write_bytes(edited := table.path.read_bytes().replace(b"0.png", b"mine"))
    assert made()[0].path != table.path and table.path.read_bytes() == edited


def test_a_purge_takes_the_patient_out_of_the_table_and_its_backups(project, counted, command):
    for number, patient in enumerate(("Miller", "Okafor")):
        counted(f"{patient}.png", patient, seed=number, width=200, height=160)
    table, folder = add_records_table(Job(), project)[0], project.folder
    project.backup()
    planned = purge.plan(project, "S-Miller.png")
    assert "nuclei-1.csv" in str(planned.goes) and "nuclei-1.csv" not in str(planned.stays)
    purge.purge(Job(), project, planned)
    copies = [file.read_bytes() for file in folder.rglob("nuclei-1.csv")]
    assert len(copies) == 2 and all(b"Miller" not in each and b"Okafor" in each for each in copies)
    assert project.check() == [] and add_records_table(Job(), project)[0].id == table.id
    assert command("records", "inspect", folder)[1][0]["rows"] == 1


def test_a_purge_of_an_image_finds_its_row_and_a_later_image_of_that_name_is_shown(project, counted):
    for number in range(2):
        counted(f"IMG_{number}.png", seed=number, width=200, height=160)
    add_records_table(Job(), project)
    planned = purge.plan(project, None, ["IMG_0.png"])
    assert "Results, verdicts and edits of its rows in nuclei-1.csv." in planned.goes
    purge.purge(Job(), project, planned)
    counted("IMG_0.png", seed=5, width=200, height=160)
    table = read_entry(Job(), project, add_records_table(Job(), project)[0], Setup())
    assert table.named["image id"].cells.tolist() == ["IMG_1.png", "IMG_0.png"]


def test_h_and_e_that_is_given_as_an_immunostain_is_said(project, counted):
    for name, share, doubted in (("he.png", None, True), ("ki67.png", 0.3, False)):
        entry = counted(name, positive_share=share).entry
        runs.keep_choices(project, entry, Choices(stain="hdab"))
        (line,) = runs.analyse_project(Job(), project, [entry])
        assert ("looks like H&E" in line.text) == doubted


def test_the_demos_ki67_field_is_added_once_and_its_brown_nuclei_are_found(project):
    service = service_of(Kind.NUCLEI)
    (project.folder / "images").mkdir(exist_ok=True)
    for _ in range(2):
        service.add_demo(Job(), project)
    (entry,) = entries_of(project, Kind.NUCLEI)
    list(runs.analyse_project(Job(), project, [entry]))
    score = runs.read_count(project, entry).result().score
    assert entry.info.synthetic
    assert score.positive == pytest.approx(len(draw_ki67(DEMO_SEED).positive), rel=0.05)
