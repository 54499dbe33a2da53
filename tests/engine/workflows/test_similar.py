import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.card import About
from engine.learning.model_folder import save_model
from engine.project.project import Project
from engine.tissue.exemplars import exemplars_of
from engine.tissue.explanation import Explanation, embedding_in
from engine.tissue.settings import TissueSettings
from engine.workflows.review.giving import give
from engine.workflows.review.items import Items
from engine.workflows.tissue import runs, training
from tests.made_case import add_tissue, judge_tissue


def train(tiles, out, cross_validate=False):
    settings = TissueSettings(features="texture", epochs=1, networks=1)
    request = training.TrainingRequest(tiles, out, settings, About(), cross_validate=cross_validate)
    return training.train(Job(), request).model


def test_training_and_reviewed_tiles_are_found_where_their_images_are_at_hand(tiles, tmp_path, home, command):
    data = shutil.copytree(tiles, tmp_path / "data")
    asked, reviewed = (shutil.move(data / f"malignant/{n}.png", tmp_path) for n in (1, 3))
    Image.open(data / "malignant/5.png").transpose(Image.Transpose.ROTATE_180).save(asked)
    model = train(data, tmp_path / "model")
    assert not any(str(data).encode() in file.read_bytes() for file in model.path.iterdir())

    def similar(name="1.png"):
        code, rows, notes = command("project", "similar", project.folder, "--image", name, "--count", 20)
        assert code == 0 and rows == sorted(rows, key=lambda row: -row["similarity"])
        return rows, notes

    with Project.create(tmp_path / "project") as project:
        copy = shutil.copy(data / "benign/0.png", tmp_path / "renamed.png")
        entries = [project.images.add(tmp_path / path) for path in (asked, reviewed, copy)]
        list(runs.analyse_project(Job(), project, entries, model.path))
        rows, _ = similar()
        assert len(rows) == 10 and (rows[0]["path"], rows[0]["label"]) == (
            str(data / "malignant/5.png"),
            "malignant",
        )
        assert len(similar("renamed.png")[0]) == 9  # Not itself.

        (data / "benign/2.png").write_bytes((data / "benign/4.png").read_bytes())
        assert len(similar()[0]) == 9
        shutil.rmtree(home / "cache")
        give(project, Items(project).find(entries[1]), "Reviewer A", "malignant")
        assert {(row["path"], row["label"], row["labelled_by"]) for row in similar()[0]} == {
            (str(entries[1].path), "malignant", "Reviewer A"),
            (str(copy), "benign", "Evidia's generator"),
        }
        assert [row["source"] for row in similar("3.png")[0]] == ["training"]

        judge_tissue(project, add_tissue(project, "old.png"), [0.9])
        rows, notes = similar("old.png")
        assert not rows and "Analyse again" in notes
    code, _, error = command("project", "similar", project.folder, "--image", "1.png", "--at", 9000, 1)
    assert code == 1 and "no tile was judged there" in error


def test_a_model_keeps_a_capped_even_record_and_its_false_alarms(tiles, tmp_path, monkeypatch):
    monkeypatch.setattr("engine.tissue.new_model.MOST", 4)
    model = train(tiles, tmp_path / "model", cross_validate=True)
    kept = exemplars_of(model)
    assert sorted(kept.labels) == [0, 0, 1, 1] and kept.held_out.sum(axis=1) == pytest.approx(1)
    assert model.card.false_alarms.patients == 6
    damaged = save_model(tmp_path / "damaged", model.card, replace(kept, labels=kept.labels + 1).weights())
    with pytest.raises(EvidiaError, match="training tiles is damaged"):
        exemplars_of(damaged)


def test_evidence_opens_with_or_without_an_embedding():
    one = np.float32([[1, 0]])
    why = Explanation(np.int32([[0]]), one, one[0], one, np.int32([[0, 0]]), one[0])
    assert Explanation.from_bytes(why.to_bytes()).embedding is None
    stored = replace(why, embedding=np.float16([0.5, -2])).to_bytes()
    assert embedding_in(stored).tolist() == Explanation.from_bytes(stored).embedding.tolist() == [0.5, -2]
