"""What each release stored still opens whole, and what it printed is still printed.

A failure here means a broken promise: mend the code, never the fixtures.
"""

import json
import math
import os
import shlex
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.cells.bethesda import KINDS
from engine.jobs import Job
from engine.project.project import Project
from engine.tissue import graph
from engine.tissue.explanation import Explanation
from engine.workflows.regions.strokes import strokes_of
from engine.workflows.report.jobs import open_report
from tests.made_cells import NETWORK_RULES
from tests.release.record import commands, pictures_in, printed_by

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/printed.json"))
WITH_CLINIC = [folder for folder in RELEASES if int(folder.name) >= 3]
# Sentences that are made when they are printed. They may be reworded.
WORDING = {"note", "notes", "says", "meaning", "warnings", "gaps", "obstacle", "problem", "title"}


def unpacked(release, folder, monkeypatch):
    """What the release printed. What it stored then lies in the working folder."""
    with tarfile.open(release / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    monkeypatch.chdir(folder)
    return json.loads((release / "printed.json").read_bytes())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def printed(request, tmp_path, monkeypatch):
    return unpacked(request.param, tmp_path, monkeypatch)


@pytest.fixture(params=WITH_CLINIC, ids=lambda folder: folder.name)
def with_clinic(request, tmp_path, monkeypatch):
    """As `printed`, for the releases that also stored the project `clinic`."""
    return unpacked(request.param, tmp_path, monkeypatch)


def differences(was, now, tolerance, where="", worded=()):
    """Keys may have been added. With a tolerance of None, values may differ too."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key, value in was.items():
            if key not in now:
                yield f"{where}.{key} is gone"
            else:
                exact = None if key in worded else tolerance
                yield from differences(value, now[key], exact, f"{where}.{key}", worded)
    elif isinstance(was, list) and isinstance(now, list):
        if len(was) != len(now) and tolerance is not None:
            yield f"{where} had {len(was)} items, and has {len(now)}"
        for number, pair in enumerate(zip(was, now, strict=False)):
            yield from differences(*pair, tolerance, f"{where}[{number}]", worded)
    elif {type(was), type(now)} <= {int, float}:
        if tolerance is not None and not math.isclose(was, now, rel_tol=tolerance, abs_tol=tolerance):
            yield f"{where} was {was}, and is {now}"
    elif isinstance(now, str) and now.replace(os.sep, "/") == was:
        return  # A path, as Windows writes it.
    elif was != now and (tolerance is not None or len({type(was), type(now)} - {type(None)}) > 1):
        yield f"{where} was {was!r}, and is {now!r}"


def upgraded(row):
    """As CHANGELOG.md says. Before 0.2.0, cell models had no trial, so their own doubts are in `doubted`."""
    if "NILM" in row.get("choices", ()):  # The kinds of object follow the terms.
        row = row | {"choices": [*row["choices"], *KINDS]}
    if row.get("arc") is not None and "status" in row:
        return row | ({"doubted": True} if row["status"] == "review" else {"status": "review"})
    if "for_review" in row and "set_aside" in row:
        return {key: row[key] for key in row.keys() - {"for_review"}} | {"doubted": row["for_review"]}
    return row


def replay(printed, group, tolerance, only=""):
    found, is_early = [], "version" not in printed
    for step in (
        step for step in printed["steps"] if step["group"] == group and step["line"].startswith(only)
    ):
        line, was = step["line"], list(map(upgraded, step["rows"])) if is_early else step["rows"]
        if line.startswith("cells predict") and "--knowledge" not in line:  # As CHANGELOG.md says.
            line += f" --knowledge {shlex.quote(str(NETWORK_RULES))}"
        code, rows, err = printed_by(line)
        assert code == step["code"] and bool(rows) == bool(was), f"{line}: {err}"
        if line == "models list":  # Starter models come and go.
            was = [{key: None for key in was[0] if all(key in row for row in was)}]
        worded = () if line.startswith("review verdicts") else WORDING  # There, the notes are people's.
        found += differences(was, rows, tolerance, f"{line}: ", worded)
    return found


def test_the_project_and_the_knowledge_base_read_as_they_did(printed):
    assert replay(printed, "reading", 1e-4) == []
    assert list(differences(printed["export"], json.loads(Path("out/tile.geojson").read_bytes()), 0)) == []


def test_the_signed_report_is_whole_and_nothing_seems_changed_since(printed):
    with Project.open(Path("study")) as project:
        report = open_report(Job(), project, project.cases.find("B-1"))
    ((signature, content),) = report.signed
    assert (signature.signer, signature.text, report.changes) == ("Reviewer A", "Benign", ())
    assert printed_by("project report study --case B-1 --out again.html")[0] == 0
    was, now = (Path(name).read_text(encoding="utf-8") for name in ("out/signed.html", "again.html"))
    pictures = [part.partition('"')[0] for part in was.split("base64,")[1:]]
    assert content.patient and len(pictures) > 1 and all(picture in now for picture in pictures)


def test_the_models_give_the_same_results(printed, monkeypatch):
    """Rounding breaks ties between superpixels, so the release too cuts a tile differently by processor."""
    assert replay(printed, "computing", 0.05, only="tissue") == []
    with Project.open(Path("study")) as project:
        runs = [project.runs.latest(project.images.find(f"tile-{n}").id) for n in range(2)]
        cuts = [Explanation.from_bytes(project.runs.explanation(run.id, 0)).labels for run in runs]
    tiles = [np.asarray(Image.open(f"images/tile-{n}.png")).tobytes() for n in range(2)]
    released, today = dict(zip(tiles, cuts, strict=True)), graph.superpixels
    monkeypatch.setattr(graph, "superpixels", lambda rgb, size: released.get(rgb.tobytes(), today(rgb, size)))
    assert replay(printed, "computing", 0.005) == []


def test_work_goes_on_in_the_project_and_the_transfer_file_is_taken_in(printed):
    assert replay(printed, "working", None) == []
    sent = [step["rows"][0] for step in printed["steps"] if step["line"].startswith("review set sender")][-1]
    taken = printed_by("review history fresh")[1][-1]
    assert [taken[key] for key in ("set", "models")] == [sent[key] for key in ("set", "models")]
    assert "large" in [row["name"] for row in printed_by("review rules fresh")[1]]


def test_the_clinics_strokes_and_marks_are_whole(with_clinic):
    with Project.open(Path("clinic")) as project:
        strokes = strokes_of(project, project.images.find("section").id).values()
    assert [each.label for each in strokes] == ["malignant"] * 2 + ["stroma"] * 2 + ["necrosis"] * 2
    assert (next(iter(strokes)).points, next(iter(strokes)).width) == (((140, 60), (260, 90)), 20)
    assert printed_by("project export clinic marks.geojson --image tile-0")[0] == 0
    assert list(differences(with_clinic["marks"], json.loads(Path("marks.geojson").read_bytes()), 0)) == []


def test_the_one_page_report_keeps_its_letterhead_statement_and_pictures(with_clinic, monkeypatch):
    code, (row,), _ = printed_by("project report clinic --case C-1 --full --out again.html")
    assert (code, row["draft"], row["changes"]) == (0, False, [])
    assert len(with_clinic["pictures"]) > 3 and set(with_clinic["pictures"]) <= set(pictures_in("again.html"))
    page = Path("again.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Harbour Pathology", "Åsa", "Lump", "Carcinoma", "25%", "LSIL"))
    monkeypatch.setenv("EVIDIA_HOME", str(Path("home").resolve()))
    (kept,) = printed_by("project letterhead")[1]
    assert (kept["name"], kept["logo"], kept["phrases"]) == ("Harbour Pathology", True, ["Unremarkable"])


def test_the_models_of_nuclei_and_regions_measure_as_they_did(with_clinic):
    assert sum(step["group"] == "measuring" for step in with_clinic["steps"]) >= 3
    assert replay(with_clinic, "measuring", 0.05) == []


def test_the_transfer_file_brings_the_rules_limits_and_classes_of_tissue(with_clinic):
    assert printed_by("project create fresh")[0] == 0
    assert printed_by("review unpack fresh setup.evidia-transfer")[0] == 0
    assert "huge" in [row["name"] for row in printed_by("review rules fresh --kind tissue")[1]]
    assert printed_by("review history fresh --kind tissue")[1][-1]["set"] == {
        "limit:Nuclear_size:nuclear_area": 50
    }
    assert "benign: normal" in [row["label"] for row in printed_by("review classes fresh --kind tissue")[1]]


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_every_command_line_that_worked_is_still_understood(release):
    now = commands()
    for name, was in json.loads((release / "printed.json").read_bytes())["commands"].items():
        arguments, flags = now[name]["arguments"], now[name]["flags"]
        assert len(arguments) >= len(was["arguments"]), name
        for place, (_, count, required) in enumerate(arguments):
            _, had, was_required = was["arguments"][place] if place < len(was["arguments"]) else (0, count, 0)
            assert count in (had, -1) and required <= was_required, name
        assert set(was["flags"]) <= set(flags), name
        for flag, (count, required) in flags.items():
            had, was_required = was["flags"].get(flag, (count, False))
            assert count == had and required <= was_required, (name, flag)
