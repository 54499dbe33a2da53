import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from engine.box import Box
from engine.errors import EvidiaError
from engine.project.entries import TileRow
from engine.status import Status

TILE = TileRow(
    3, Box(0, 8, 16, 24), Status.REVIEW, {"malignant": 0.75, "benign": 0.25}, 0.5, ("blur", "unsure")
)


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model/part").mkdir(parents=True)
    for name in ("card.json", "weights.safetensors", "part/weights"):
        (tmp_path / "model" / name).write_bytes(b"123")
    if sys.platform != "win32":
        (tmp_path / "model/everything").symlink_to(tmp_path)
    return tmp_path / "model"


def test_a_run_resumes_by_key_and_storing_twice_is_harmless(project, image):
    runs = project.runs
    first = runs.start(image.id, "one", "ab", {"side": 16}, total=2)
    runs.store(first.id, TILE, b"old")
    runs.store(first.id, TILE, b"why")
    second = runs.start(image.id, "two", "ab", {}, total=1)
    assert runs.latest(image.id) == second
    resumed = runs.start(image.id, "one", "ab", {"side": 16}, total=2)
    assert resumed == replace(first, done=1) == runs.latest(image.id)
    assert runs.for_image(image.id) == [resumed, second]
    assert (runs.tiles(first.id), runs.finished(first.id), resumed.complete) == ([TILE], {3}, False)
    assert (runs.explanation(first.id, 3), runs.explanation(first.id, 4)) == (b"why", None)
    runs.remove(first.id)
    assert (runs.latest(image.id), runs.tiles(first.id), runs.explanation(first.id, 3)) == (second, [], None)
    with pytest.raises(EvidiaError, match="no longer"):
        runs.store(first.id, TILE, None)


def test_numpy_numbers_are_stored_as_numbers(project, image):
    run = project.runs.start(image.id, "one", "ab", {}, np.int64(1))
    row = TileRow(np.int64(3), Box(*np.arange(4)), Status.OK, {"a": np.float32(0.5)}, np.float32(1))
    project.runs.store(run.id, row, None)
    assert project.runs.tiles(run.id) == [TileRow(3, Box(0, 1, 2, 3), Status.OK, {"a": 0.5}, 1.0)]
    assert project.runs.get(run.id).complete


def test_runs_and_view_state_make_no_history(project, image):
    project.runs.start(image.id, "one", "ab", {}, 1)
    project.state.put("view", {"zoom": 2})
    assert (project.state.get("view"), project.state.get("other", 7)) == ({"zoom": 2}, 7)
    assert len(project.history.entries()) == 1


def test_a_model_is_copied_once_and_missed_when_gone(project, image, model):
    copy = project.models.keep("ab12", model)
    shutil.rmtree(model)
    assert project.models.keep("ab12", model) == copy == project.models.folder("ab12")
    assert [file.read_bytes() for file in copy.iterdir()] == [b"123"] * 2  # Not what else lay there.
    project.runs.start(image.id, "one", "ab12", {}, 1)
    assert project.check() == []
    shutil.rmtree(copy)
    assert project.check() == ["The project's copy of model ab12 is missing."]


def test_a_failed_copy_leaves_no_model(project, model):
    (model / "weights.safetensors").unlink()
    with pytest.raises(EvidiaError, match="cannot be written"):
        project.models.keep("ab12", model)
    assert list((project.folder / "models").iterdir()) == []


@pytest.mark.parametrize("model_id", ["../../model", "/model", "", "ab\n"])
def test_a_model_id_cannot_leave_the_project(project, model_id):
    with pytest.raises(EvidiaError, match="not a model id"):
        project.models.folder(model_id)


def test_links_in_a_project_are_not_followed(project, model, link):
    link(project.models.keep("ab", model) / "link", model / "part/weights")
    link(project.folder / "cache", model)
    for use in (lambda: project.models.folder("ab"), project.backup, lambda: project.cache_folder):
        with pytest.raises(EvidiaError, match="is a link"):
            use()
