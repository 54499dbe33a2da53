"""A purge takes a patient out of shared tables and records models, and leaves the others whole."""

import tarfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.card import About
from engine.learning.model_folder import WEIGHTS, trained_models_folder
from engine.project.entries import Kind
from engine.project.project import Project
from engine.records import erasing
from engine.records.model import choose_model, id_digests, row_hashes
from engine.records.settings import PRESETS
from engine.workflows.admin.purge import plan, purge
from engine.workflows.core.retraining import Target
from engine.workflows.evolution.changes import revert, set_active_model
from engine.workflows.records import tables, training
from engine.workflows.records.case_rows import case_table, choose_rows
from engine.workflows.records.service import service
from engine.workflows.report import jobs, state
from engine.workflows.retraining.candidates import keep, promote
from engine.workflows.retraining.jobs import retrain
from tests.made_tables import (
    HEADER,
    add_table,
    analyse,
    change_file,
    diagnosis,
    reversed_rows,
    review,
    rows_for,
)

IDS = [f"Q-{7000 + n}" for n in range(40)]
OWN, RECORDS = 3, Target(Kind.RECORDS)


def trained(path, out, **more):
    settings = PRESETS["default"].changed(epochs=2)
    request = training.TrainingRequest(tables.TableRequest(path), out, settings, About(), False, **more)
    return training.train(Job(), request).model


def edit(project, row, text):
    entry = project.images.find("lab")
    tables.store_edit(project, entry.id, case_table(project, entry).table, row, "mean area", text)


@pytest.fixture
def project(tmp_path):
    """The patient is in a table that is filed under their case, and in models that name their rows by id."""
    with Project.create(tmp_path / "project") as project:
        entry = add_table(project, [HEADER, *rows_for(IDS)], project.cases.add(IDS[OWN]))
        project.cases.add(IDS[5])
        set_active_model(
            project, Kind.RECORDS, trained(entry.path, trained_models_folder() / "m", keep_ids=True)
        )
        edit(project, OWN, "4321.75")
        edit(project, OWN, "4321.875")
        project.choices.undo(entry.id)
        edit(project, 5, "600")
        analyse(project)
        for row in range(14):
            review(project, row, diagnosis(row), note="whisper" if row == OWN else "aloud")
        project.flags.put(project.verdicts.all()[OWN].anchor, "A", "whisper")
        yield project


def traces(*folders):
    values = np.array(rows_for(IDS)[OWN][1:-1], float)
    secrets = [text.encode() for text in (IDS[OWN], "whisper", "4321.", *row_hashes(values[None]))]
    secrets += [values[4:9].tobytes(), values[:1].tobytes(), np.float64(4321.75).tobytes()]
    secrets.append(id_digests([IDS[OWN]]).tobytes())
    found = set()
    for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
        contents = [file.read_bytes()]
        if file.name == "project.sqlite":  # A table's stored results are compressed.
            with Project.open(file.parent, read_only=True) as project:
                for (data,) in project._database.rows("SELECT data FROM explanation"):
                    for at in (at for at in range(len(data)) if data[at : at + 2] == b"x\x01"):
                        with suppress(zlib.error):
                            contents.append(zlib.decompressobj().decompress(data[at:]))
        found |= {secret for secret in secrets for content in contents if secret in content}
    return found


def results(project):
    return [line.row for line in service.results(project)]


def test_no_byte_of_the_patient_is_left_and_all_else_works(project, home):
    keep(project, retrain(Job(), project.folder, RECORDS))
    promote(project, RECORDS)
    analyse(project)
    keep(project, retrain(Job(), project.folder, RECORDS))
    other = project.cases.find(IDS[5])
    state.sign(project, jobs.with_text(jobs.open_report(Job(), project, other), "Benign"), "A")
    backup, before, active = project.backup(), results(project), service.serving_model(project).id
    assert len(traces(project.folder)) == 8 and traces(home)

    planned = plan(project, IDS[OWN].lower())
    assert planned.files == () and "original of" not in " ".join(planned.stays)
    assert "project's copy of m, m, retrained. Its ids and values in m." in " ".join(planned.goes)
    purge(Job(), project, planned)
    assert traces(project.folder, home) == set()
    after = results(project)
    assert (after[OWN]["id"], after[OWN]["label"], after[OWN]["expert"]) == (None, None, None)
    assert after[:OWN] + after[OWN + 1 :] == before[:OWN] + before[OWN + 1 :]
    assert service.serving_model(project).id == active and project.check() == []
    assert jobs.open_report(Job(), project, other).changes == ()
    with Project.open(backup, read_only=True) as copy:
        assert results(copy) == after and copy.check() == []
    assert len(choose_model("m").rows.names) == len(IDS) - 1

    # The file still has the row, and using the table does not bring it back.
    change_file(project, reversed_rows)
    analyse(project)
    assert keep(project, retrain(Job(), project.folder, RECORDS)).verdicts == 13
    revert(project, 2)
    assert traces(project.folder, home) == set()
    project.cases.add(IDS[OWN])
    analyse(project)
    assert IDS[OWN] in [row["id"] for row in results(project)]


@pytest.mark.parametrize("lost", ["missing", "replaced", "removed"])
def test_a_table_that_cannot_be_read_is_purged_too(project, home, lost):
    entry = project.images.find("lab")
    if lost == "removed":
        project.images.remove([entry.id])
    else:
        entry.path.unlink() if lost == "missing" else entry.path.write_text("a,b\n1,2\n")
    purge(Job(), project, plan(project, IDS[OWN]))
    assert traces(project.folder, home) == set()
    assert project._database.rows("SELECT count(*) FROM verdict")[0][0] == 13


def test_a_row_that_was_chosen_for_the_case_goes_also_from_an_older_backup(project, home):
    project.cases.update(case := replace(project.cases.find(IDS[OWN]), accession="B-1"))
    project.cases.remove(case.id)
    project.backup()
    case = project.cases.add("B-2")
    choose_rows(project, case_table(project, project.images.find("lab")), case, [OWN], True)
    purge(Job(), project, plan(project, "B-2"))
    assert traces(project.folder, home) == {IDS[OWN].encode()}  # In the history of the removed case.
    assert len(project.verdicts.all()) == 13


def test_a_mistyped_number_does_not_take_another_patients_row(project):
    project.cases.update(replace(project.cases.add(IDS[9]), accession="B-9"))
    planned = purge(Job(), project, plan(project, "B-9"))
    assert "Row 10 of lab.csv" in " ".join(planned.stays) and len(project.verdicts.all()) == 14
    assert IDS[9] in choose_model("m").rows.names


def test_a_purged_table_leaves_models_that_still_judge(project, home):
    values = choose_model("m").rows.values
    before = choose_model("m").classifier.probabilities(values)
    purge(Job(), project, plan(project, IDS[OWN], ["lab.csv"]))
    model = choose_model("m")
    assert traces(project.folder, home) == set() and not model.rows.names
    assert np.array_equal(model.classifier.probabilities(values), before)
    add_table(project, [HEADER, *rows_for(["P-1"])], case := project.cases.add("P-1"), "new.csv")
    assert jobs.open_report(Job(), project, case).draft.content.gaps == []


def test_a_purge_that_stops_inside_a_model_leaves_it_working_and_can_be_repeated(project, home, monkeypatch):
    replacing = erasing.replacing

    def stopping(target):
        if target.name == WEIGHTS:
            raise EvidiaError("Stopped.")
        return replacing(target)

    before = results(project)
    with monkeypatch.context() as patch, pytest.raises(EvidiaError, match="Stopped"):
        patch.setattr(erasing, "replacing", stopping)
        purge(Job(), project, plan(project, IDS[OWN]))
    assert results(project) == before and service.serving_model(project)
    purge(Job(), project, plan(project, IDS[OWN]))
    assert traces(project.folder, home) == set()


def test_a_model_holds_no_id_unless_asked_and_is_still_purged(project, tmp_path):
    model = trained(tmp_path / "lab.csv", trained_models_folder() / "plain")
    assert not any(name.encode() in file.read_bytes() for file in model.path.iterdir() for name in IDS)
    (tmp_path / "lab.csv").unlink()
    assert traces(model.path)
    purge(Job(), project, plan(project, IDS[OWN]))
    assert traces(model.path) == set()


@pytest.mark.parametrize("release", sorted((Path(__file__).parents[3] / "release").glob("*/stored.tar.xz")))
def test_an_earlier_releases_project_is_purged_with_the_backup_of_its_upgrade(release, tmp_path):
    def holders():
        files = (file for file in (tmp_path / "study").rglob("*") if file.is_file())
        return [file for file in files if b'"S2"' in file.read_bytes()]

    with tarfile.open(release) as archive:
        archive.extractall(tmp_path, filter="data")
    with Project.open(tmp_path / "study") as project:
        set_active_model(project, Kind.RECORDS, choose_model(tmp_path / "models/records-retrained").folder)
        backups, before = list(project.folder.glob("backups/**/project.sqlite")), results(project)
        assert holders() and before[2]["id"] == "S2" and before[2]["expert"]
        purge(Job(), project, plan(project, "S2"))
        assert not holders() and list(project.folder.glob("backups/**/project.sqlite")) == backups
        assert project.check() == []
    for file in (project.folder / "project.sqlite", *backups):
        with Project.open(file.parent, read_only=True) as each:
            after = results(each)
            assert (after[2]["id"], after[2]["expert"]) == (None, None) and after[3:] == before[3:]
