"""A stored tissue result is current only while its file and its field of view are."""

import os
import shutil

import pytest
import tifffile

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.project.project import Project
from engine.tissue.library import choose_model
from engine.tissue.model import TissueModel
from engine.workflows.admin.backlog import backlog_of
from engine.workflows.admin.catalogue import read_catalogue
from engine.workflows.tissue import runs
from engine.workflows.tissue.analysis import STEPS
from engine.workflows.tissue.case_verdict import verdict_on

SYNTHETIC = ("--model", "tissue-synthetic")


def overwrite_in_place(slide):
    """Other pixels, under the same size and time."""
    before = slide.stat()
    with tifffile.TiffFile(slide) as file:
        start = file.pages[0].dataoffsets[0]
    with slide.open("r+b") as file:
        file.seek(start)
        file.write(b"\xf0" * (before.st_size // 2))
    os.utime(slide, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(slide):
    other = shutil.copy(slide, slide.with_name("other.tif"))
    overwrite_in_place(other)
    other.replace(slide)


@pytest.mark.parametrize("replace", [overwrite_in_place, rename_over])
def test_no_tile_of_another_file_is_stored(command, drawn, tmp_path, monkeypatch, replace):
    slide, study = shutil.copy(drawn / "slide.tif", tmp_path / "slide.tif"), tmp_path / "study"
    command("project", "create", study)
    command("project", "add", study, slide)
    judge, judged = TissueModel.judge, []

    def judge_then_replace(*arguments):
        judged.append(1)
        if len(judged) == 3:
            replace(slide)
        return judge(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(TissueModel, "judge", judge_then_replace)
        code, (row,), err = command("project", "analyse", study, *SYNTHETIC)
    assert (code, row["status"]) == (1, "error") and "changed while it was analysed" in err
    with Project.open(study) as project:
        assert project.runs.latest(project.images.find("slide").id).done < 3
    shutil.copy(drawn / "slide.tif", slide)
    resumed = command("project", "analyse", study, *SYNTHETIC)[1][0]
    fresh = command("tissue", "predict", slide, *SYNTHETIC)[1][0]
    assert resumed["area_mm2"] == pytest.approx(fresh["area_mm2"]) and resumed["complete"]


def test_a_file_replaced_while_its_analysis_waits_starts_no_run(drawn, tmp_path):
    image = shutil.copy(drawn / "benign.png", tmp_path / "a.png")
    with Project.create(tmp_path / "study") as project:
        entry = project.images.add(image)
        recorder = runs.recorder_for(project, entry, choose_model(SYNTHETIC[1]), None, None)
        shutil.copy(drawn / "malignant.png", image)
        with pytest.raises(EvidiaError, match="its file is replaced"):
            recorder.record(STEPS.analysis(Job(), recorder.request))
        assert project.runs.latest(entry.id) is None


def test_a_new_field_of_view_is_a_version_and_outdates_what_it_concerns(command, drawn, tmp_path):
    study = tmp_path / "study"
    command("project", "create", study)
    command("project", "add", study, drawn / "malignant.png", drawn / "benign.png", "--case", "B-1")

    def statuses(*options):
        rows = command("project", "results", study, *options)[1]
        return {
            row["image"]: row["status"] for row in rows if "field of view has changed" in str(row["notes"])
        }

    assert {row["status"] for row in command("project", "analyse", study)[1]} == {"ok"}
    command("project", "analyse", study, "--image", "malignant", "--field", 600)
    assert statuses() == {"benign.png": "review"} and statuses("--version", 1) == {}
    assert "field of view" in command("review", "history", study)[1][-1]["change"]
    with Project.open(study) as project:
        entries = project.images.all()
        assert [entry.name for entry in backlog_of(project, entries[0].kind).outdated] == ["benign.png"]
        assert [one.entry.name for one in read_catalogue(project) if one.superseded] == ["benign.png"]
        assert "Out of date: benign.png." in verdict_on(project, entries).notes
    command("review", "revert", study, 1)
    assert {row["status"] for row in command("project", "results", study)[1]} == {"ok"}
    command("project", "analyse", study, "--field", 0)
    assert len(command("review", "history", study)[1]) == 3
