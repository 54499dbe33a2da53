import json
import random
import zipfile

import numpy as np
import pytest

from engine.errors import EvidiaError
from engine.folders import data_folder
from engine.jobs import Job
from engine.learning.card import About
from engine.learning.model_folder import STARTERS, open_model, save_model
from engine.project.entries import Kind
from engine.project.project import Project
from engine.records.explanation import explain_row
from engine.records.model import load_model
from engine.reports.record_reasons import draw_reasons
from engine.workflows.admin import transfer
from engine.workflows.cells.knowledge import read_knowledge
from engine.workflows.core.own_classes import add_classes, own_classes, undo_classes
from engine.workflows.core.versions import history, version
from engine.workflows.evolution.changes import change, revert
from tests import made_cells

SECRET, HASH = "Patient-0042", "5ec2e75ec2e75ec2"
PRIVATE = {"about": About(name="Ours", data=f"/cases/{SECRET}"), "training_hashes": [HASH]}


def records_model(folder):
    starter = open_model(STARTERS / "records-wdbc")
    settings = starter.card.settings | {"known": [SECRET] * len(starter.card.settings["known"])}
    return save_model(
        folder, starter.card.model_copy(update=PRIVATE | {"settings": settings}), starter.weights()
    )


def cell_model(folder):
    weights = {"target.cells": np.ones(3), "rehearsal.groups": np.frombuffer(SECRET.encode(), np.uint8)}
    return save_model(folder, made_cells.card().model_copy(update=PRIVATE), weights)


@pytest.fixture
def sender(tmp_path):
    with Project.create(tmp_path / SECRET) as project:
        models = {Kind.RECORDS: records_model(tmp_path / "r"), Kind.CELLS: cell_model(tmp_path / "c")}
        knowledge, tuning = read_knowledge("paper", ["rule4"]), {"kr": 0.9, "m:N/C": 0.8}
        change(project, knowledge=knowledge, models=models, tuning=tuning, reason=SECRET, author=SECRET)
        yield project


@pytest.fixture
def receiver(tmp_path):
    with Project.create(tmp_path / "receiver") as project:
        yield project


@pytest.fixture
def file(sender, tmp_path):
    transfer.pack(Job(), sender, tmp_path / "lab.evidia-transfer")
    return tmp_path / "lab.evidia-transfer"


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(file, contents, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in contents.items():
            if content is not None:
                archive.writestr(name, content)


def active(project, kind):
    return open_model(project.models.folder(version(project).setup.models[kind].id))


def test_no_patient_travels_and_the_models_answer_the_same(sender, receiver, file, tmp_path):
    ours = load_model(active(sender, Kind.RECORDS))
    everything = b"".join(members(file).values())
    for private in (SECRET.encode(), HASH.encode(), ours.known.values[7].tobytes()):
        assert private not in everything
    transfer.unpack(Job(), receiver, file)
    theirs, rows = load_model(active(receiver, Kind.RECORDS)), ours.known.values[:20]
    assert np.array_equal(theirs.classifier.probabilities(rows), ours.classifier.probabilities(rows))
    assert np.array_equal(theirs.ranges, ours.ranges)
    why = explain_row(theirs, rows[0])
    assert why.similar == () and np.array_equal(why.contributions, explain_row(ours, rows[0]).contributions)
    draw_reasons(tmp_path / "why.png", "", theirs, why)
    assert list(active(receiver, Kind.CELLS).weights()) == ["target.cells"]
    transfer.pack(Job(), receiver, tmp_path / "again")
    assert members(tmp_path / "again") == members(file)


@pytest.mark.parametrize("path", [f"/home/{SECRET}/ours", rf"C:\Users\{SECRET}\ours"])
def test_a_backbones_path_does_not_travel(sender, receiver, tmp_path, path):
    starter = open_model(STARTERS / "tissue-texture")
    settings = starter.card.settings | {"features": "backbone", "backbone": path}
    card = starter.card.model_copy(update={"settings": settings})
    change(sender, models={Kind.TISSUE: save_model(tmp_path / "t", card, starter.weights())})
    transfer.pack(Job(), sender, file := tmp_path / "lab")
    assert SECRET.encode() not in b"".join(members(file).values())
    warning = transfer.inspect(Job(), receiver, file).warnings[-1]
    assert "needs the backbone ours" in warning
    assert f"{data_folder() / 'backbones' / 'ours'}." in warning


def test_it_is_one_version_that_can_be_reverted(sender, receiver, file):
    assert transfer.pack(Job(), sender, file, with_patient_data=True).patient_data
    first = version(receiver).setup
    transfer.unpack(Job(), receiver, file)
    transfer.unpack(Job(), receiver, file)
    assert len(history(receiver)) == 2 and version(receiver).setup == version(sender).setup
    assert revert(receiver, 1).setup == first


def test_a_laboratorys_own_classes_join_those_of_the_receiver(sender, receiver, tmp_path):
    usual, file = ("benign", "malignant"), tmp_path / "lab"
    add_classes(sender, Kind.TISSUE, usual, "malignant", ["in situ", "invasive"], split=True)
    add_classes(receiver, Kind.TISSUE, usual, "malignant", ["In situ"], split=False)
    add_classes(receiver, Kind.TISSUE, usual, "benign", ["fat"], split=False)
    before = own_classes(receiver, Kind.TISSUE)
    assert "malignant: in situ, malignant: invasive" in transfer.pack(Job(), sender, file).sentence
    said = ("For tissue, add the class “malignant: invasive”.", "For tissue, split “malignant”.")
    assert transfer.inspect(Job(), receiver, file).changes[-2:] == said
    assert own_classes(receiver, Kind.TISSUE) == before
    transfer.unpack(Job(), receiver, file)
    after = own_classes(receiver, Kind.TISSUE)
    assert [*after.added] == [*before.added, "malignant: invasive"] and after.split == ("malignant",)
    assert transfer.inspect(Job(), receiver, file).changes == ()
    assert undo_classes(receiver, Kind.TISSUE) and own_classes(receiver, Kind.TISSUE) == before


def test_a_strange_file_is_refused_and_leaves_nothing(receiver, file, tmp_path, monkeypatch):
    good = members(file)

    def manifest(**changes):
        return {"transfer.json": json.dumps(json.loads(good["transfer.json"]) | changes)}

    for changes, cause in [
        ({"transfer.json": None}, "not a transfer file"),
        ({"transfer.json": "[" * 100_000}, "damaged"),
        ({"transfer.json": " " * 1_000_001}, "over the limit of 1 MB"),
        (manifest(format=3), "format 3"),
        (manifest(models=["../up"]), "transfer.json is damaged"),
        (manifest(models=["tissue"]), "tissue/card.json is missing"),
        (manifest(parameters={"kr": 7}), "between 0 and 1"),
        (manifest(parameters={"q": 0.5}), "no parameter"),
        (manifest(classes={"tissue": {"added": ["plain"], "split": []}}), "cannot name a class"),
        (manifest(classes={"cells": {"added": [f"NILM: {n}" for n in range(41)], "split": []}}), "over 40"),
        (manifest(off=["rule9"]), "no rule named rule9"),
        ({"knowledge.owl": "text"}, "cannot be read as XML"),
        ({"knowledge.owl": good["knowledge.owl"].replace(b"#ASC-H", b"#Other")}, "classes must be the same"),
        ({"cells/card.json": good["records/card.json"]}, ": cells: this is not a cell model"),
        ({"cells/weights.safetensors": b"junk"}, "weights are damaged"),
        ({"records/weights.safetensors": good["cells/weights.safetensors"]}, "not those of this card"),
    ]:
        rewrite(file, good | changes)
        with pytest.raises(EvidiaError, match=f"^{file}.*{cause}"):
            transfer.unpack(Job(), receiver, file)
    assert len(history(receiver)) == 1 and receiver.models.ids() == []

    rewrite(file, good | {"../escaped": "x", "cells/../../escaped": "x", "cells/run.py": "x"})
    transfer.unpack(Job(), receiver, file)
    assert not [*tmp_path.rglob("escaped"), *tmp_path.rglob("run.py")]


def test_any_damage_gets_a_sentence(receiver, file):
    good, rng = file.read_bytes(), random.Random(0)
    cuts = [b"", good[:30], good[:-5], good[len(good) // 2 :]]
    places = [rng.randrange(len(good) - 500, len(good)) for _ in range(10)] + [60, len(good) // 2]
    refused = 0
    for content in cuts + [good[:at] + bytes([good[at] ^ 0xFF]) + good[at + 1 :] for at in places]:
        file.write_bytes(content)
        try:
            transfer.inspect(Job(), receiver, file)
        except EvidiaError:
            refused += 1
    assert refused >= len(cuts) + 2
