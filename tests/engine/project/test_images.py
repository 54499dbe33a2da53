import os
import shutil
from dataclasses import replace
from datetime import date

import pytest
from shapely import box

from engine.errors import Cancelled, EvidiaError
from engine.jobs import Job
from engine.project import places
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.entries import FileState, Kind
from engine.project.project import Project

DRAWN = Annotation(box(1, 2, 30, 40), Shape.RECTANGLE, "mucin")
DRAW = Edit("Draw", added=(DRAWN,))


def test_the_same_file_is_added_once_and_equal_names_are_told_apart(project, picture, image):
    assert (image.name, image.info.width, image.info.height) == ("a.bmp", 64, 48)
    assert project.images.add(image.path) == image
    assert project.images.add(picture("other/a.bmp", seed=1)).name == "a (2).bmp"
    assert project.images.add(picture("copy/a.bmp")).name == "a (3).bmp"
    assert len(project.history.entries()) == 3


def test_any_file_of_a_dicom_series_is_the_same_slide(project, shared_data):
    first, second = (project.images.add(shared_data / f"slides/boxes_{n}.dcm") for n in (0, 1))
    assert first == second


def test_a_table_is_registered_without_being_read_as_an_image(project, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    assert places.files_to_add([tmp_path], Kind.RECORDS) == [(tmp_path / "t.csv", Kind.RECORDS)]
    with pytest.raises(EvidiaError, match=r"t\.csv"):
        project.images.add(tmp_path / "t.csv")
    entry = project.images.add(tmp_path / "t.csv", Kind.RECORDS)
    assert (entry.kind, entry.info.width, project.images.state(entry)) == ("records", 0, "present")


def test_find_names_the_candidates(project, picture, image):
    other = project.images.add(picture("A.png", seed=1))
    assert project.images.find("a.bmp") == project.images.find(str(image.path)) == image
    assert project.images.find("a.PNG") == other
    with pytest.raises(EvidiaError, match=r"could be a\.bmp, A\.png"):
        project.images.find("a")
    with pytest.raises(EvidiaError, match=r"no image called b7\. It has a\.bmp, A\.png"):
        project.images.find("b7")
    project.images.remove([image.id])
    assert project.images.find("a") == other


def test_cases_hold_images_and_leave_them_when_removed(project, image):
    case = project.cases.add(" B-17 ", "Müller", "breast", "left", date(2024, 2, 29))
    other = project.cases.add("A-1")
    with pytest.raises(EvidiaError, match="already a case b-17"):
        project.cases.update(replace(other, accession="b-17"))
    project.cases.update(replace(case, side="right"))
    assert project.cases.all() == [other, replace(case, side="right")]
    assert project.history.entries(limit=1)[0].description == "Change case B-17: side from 'left' to 'right'"
    project.images.move([image.id], case.id)
    assert project.images.get(image.id).case_id == case.id
    project.cases.remove(case.id)
    assert project.images.get(image.id).case_id is None
    with pytest.raises(EvidiaError, match="no longer"):
        project.images.move([image.id], case.id)


def test_a_change_to_several_images_is_whole_or_absent(project, image):
    with pytest.raises(EvidiaError, match="no longer"):
        project.images.set_label([image.id, 99], "mucin")
    assert project.images.get(image.id).label is None
    assert "mucin" not in [each.name for each in project.classes.all()]


def test_pixel_sizes_are_checked(project, image):
    project.profiles.put("Olympus 40×", 0.25)
    project.images.set_mpp([image.id], project.profiles.all()["Olympus 40×"])
    with pytest.raises(EvidiaError, match="pixel size"):
        project.images.set_mpp([image.id], 352.8)
    with pytest.raises(EvidiaError, match="pixel size"):
        project.profiles.put("broken", float("nan"))
    project.profiles.remove("Olympus 40×")
    assert (project.profiles.all(), project.images.get(image.id).mpp) == ({}, 0.25)
    project.images.set_mpp([image.id], None)
    assert project.images.get(image.id).mpp is None


def test_a_removed_image_returns_with_its_annotations_and_their_classes(project, picture, image):
    project.annotations.apply(image.id, DRAW)
    project.images.remove([image.id])
    assert (project.images.all(), project.annotations.counts()) == ([], {})
    project.classes.remove("mucin")
    project.images.add(picture("other/a.bmp", seed=1))
    back = project.images.add(picture("renamed.bmp"))
    assert (back.id, back.name, back.path.name) == (image.id, "a (2).bmp", "renamed.bmp")
    assert project.annotations.load(back.id) == [DRAWN]
    assert project.classes.all()[-1].name == "mucin"


def test_a_missing_image_is_relinked_by_content_not_by_name(project, picture, image, tmp_path):
    project.annotations.apply(image.id, DRAW)
    image.path.unlink()
    assert project.images.state(image) is FileState.MISSING
    assert project.check() == [f"a.bmp is missing from {tmp_path}."]
    picture("disk/a.bmp", seed=1)
    assert project.images.relink(Job(), tmp_path / "disk") == []
    moved = picture("disk/deep/renamed.bmp")
    with pytest.raises(Cancelled):
        project.images.relink(Job(is_cancelled=lambda: True), tmp_path / "disk")
    assert project.images.relink(Job(), tmp_path / "disk") == [replace(image, path=moved)]
    assert (project.check(), project.annotations.load(image.id)) == ([], [DRAWN])


def test_adding_the_content_of_a_missing_image_relinks_it(project, image, tmp_path):
    moved = image.path.rename(tmp_path / "b.bmp")
    assert project.images.add(moved) == replace(image, path=moved)


def test_a_replaced_file_is_noticed_and_can_be_accepted(project, picture, image):
    project.annotations.apply(image.id, DRAW)
    run = project.runs.start(image.id, "key", "ab", {}, 1)
    picture(seed=1)
    os.utime(image.path, (1, 1))
    assert project.images.state(image) is FileState.REPLACED
    accepted = project.images.accept_replacement(image.id)
    assert project.images.state(accepted) is FileState.PRESENT
    assert accepted.fingerprint != project.runs.get(run.id).fingerprint
    assert project.annotations.load(image.id) == [DRAWN]


def test_check_sees_a_replacement_with_the_same_size_and_time(project, picture, image):
    before = image.path.stat()
    os.utime(picture(seed=1), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "a.bmp was replaced" in project.check()[0]


def test_a_touched_file_is_read_once(project, image, monkeypatch):
    read, real = [], places.fingerprint
    monkeypatch.setattr(places, "fingerprint", lambda path: read.append(path) or real(path))
    assert (project.images.state(image), read) == (FileState.PRESENT, [])
    os.utime(image.path, (1, 1))
    assert project.images.state(image) is project.images.state(image) is FileState.PRESENT
    project.close()
    with Project.open(project.folder) as again:
        assert again.images.state(image) is FileState.PRESENT
    assert read == [image.path]


def test_a_moved_project_finds_images_that_moved_with_it_and_those_that_stayed(tmp_path, picture):
    with Project.create(tmp_path / "lab/study") as project:
        for seed, name in enumerate(["lab/study/inside.bmp", "lab/beside.bmp", "stays.bmp"]):
            project.images.add(picture(name, seed))
    (tmp_path / "usb").mkdir()
    shutil.move(tmp_path / "lab", tmp_path / "usb/lab #%3Fé")
    Project.open(tmp_path / "usb/lab #%3Fé/study").close()
    shutil.move(tmp_path / "usb/lab #%3Fé/study", tmp_path / "alone")
    with Project.open(tmp_path / "alone", read_only=True) as project:
        paths = [entry.path.relative_to(tmp_path).as_posix() for entry in project.images.all()]
        assert paths == ["alone/inside.bmp", "usb/lab #%3Fé/beside.bmp", "stays.bmp"]
        assert project.check() == []
