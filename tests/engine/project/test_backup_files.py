"""Backups of the images and tables that lie in a project's folder."""

import shutil

import pytest
from PIL import Image

from engine.jobs import Job
from engine.project import schema
from engine.project.backup import held_by
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.admin import purge


@pytest.fixture
def study(tmp_path):
    with Project.create(tmp_path / "study") as project:
        case = project.cases.add("B-1")
        for shade, name in enumerate(("study/Doe/a.png", "study/b.png", "outside.png")):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            Image.new("RGB", (32, 32), (shade, 0, 0)).save(tmp_path / name)
            project.images.add(tmp_path / name, case_id=None if name == "study/b.png" else case.id)
        (project.folder / "fna.csv").write_text("id,radius\n1,2\n")
        project.images.add(project.folder / "fna.csv", Kind.RECORDS)
        yield project


def test_a_restored_backup_has_every_file(study, tmp_path):
    study.images.remove([study.images.find("b.png").id])
    backup = study.backup(tmp_path / "disk" / "backup")
    study.close()
    shutil.rmtree(study.folder)
    assert not list(backup.rglob("outside.png"))
    for folder in (backup, shutil.copytree(backup, study.folder)):
        with Project.open(folder, read_only=True) as restored:
            assert restored.check() == [] and (folder / "b.png").is_file()
            assert restored.images.find("a.png").path == folder / "Doe" / "a.png"


def test_dated_backups_share_what_is_unchanged_but_never_with_the_original(study):
    first = study.backup()
    (study.folder / "fna.csv").write_text("overwritten in place")
    second = study.backup()
    assert (first / "b.png").samefile(second / "b.png")
    assert not (second / "b.png").samefile(study.folder / "b.png")
    assert (first / "fna.csv").read_text() == "id,radius\n1,2\n" != (second / "fna.csv").read_text()


def test_the_backup_before_an_upgrade_holds_the_images_at_no_cost(study, monkeypatch):
    study.close()
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE later (x)"))
    with Project.open(study.folder) as upgraded:
        [before] = (study.folder / "backups").iterdir()
        assert (before / "b.png").samefile(study.folder / "b.png")
        assert not (upgraded.backup() / "b.png").samefile(study.folder / "b.png")


def test_every_file_of_a_slide_is_held_but_no_link_to_another_place(tmp_path, link):
    folder = tmp_path / "study"
    (folder / "slide").mkdir(parents=True)
    files = [folder / name for name in ("slide.mrxs", "slide/Slidedat.ini", "slide/Data0000.dat")]
    for file in (*files, tmp_path / "secret"):
        file.write_text("x")
    link(folder / "slide" / "Data0001.dat", tmp_path / "secret")
    assert set(held_by(folder, files[0])) == set(files)


def test_a_purge_deletes_the_backups_copies_and_no_original(study, tmp_path):
    backup = study.backup()
    purge.purge(Job(), study, purge.plan(study, "B-1"))
    assert not (backup / "Doe").exists()
    assert (study.folder / "Doe" / "a.png").is_file() and (tmp_path / "outside.png").is_file()
    with Project.open(backup) as purged:
        assert purged.check() == [] and len(purged.images.all()) == 2


def test_a_purge_spares_a_copy_that_has_become_the_projects_file(study):
    backup = study.backup()
    shutil.rmtree(study.folder / "Doe")
    study.images.relink(Job(), backup)
    purge.purge(Job(), study, purge.plan(study, "B-1"))
    assert (backup / "Doe" / "a.png").is_file()
