import numpy as np
import pytest
from PIL import Image

from engine.cells.dataset import read_dataset
from engine.cells.samples import balance, read_samples
from engine.cells.synthetic import draw_cell, draw_field, save_field
from engine.errors import EvidiaError
from engine.imaging.reader import read_info
from engine.jobs import Job
from ontology.knowledge import load

SCHEMA = load().schema


def manifest(folder, text):
    (folder / "cells.csv").write_text(text, encoding="utf-8")
    return read_dataset(folder / "cells.csv", SCHEMA)


def test_bethesda_terms_become_classes_however_they_are_typed(tmp_path):
    labels = ["nilm", "ASCUS", "asc-us", "LSIL", "Asc H", "HSIL", "scc", "sus-asc-h"]
    rows = "".join(f"a.png;{label};10,5;20\n" for label in labels)
    dataset = manifest(tmp_path, f"Our cells\n\nPath;Label;X;Y\n{rows}")
    assert [item.label[:3] for item in dataset.items] == ["Non", *["Sus"] * 3, *["ASC"] * 3, "Sus"]
    assert {(item.x, item.y) for item in dataset.items} == {(10.5, 20)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,label\na.png,AGC\n", "“AGC” is not one of NILM"),
        ("path,label,x,y\na.png,NILM,3,\n", "both x and y"),
        ("path,label,x,y\na.png,NILM,3,inf\n", "a.png|line 2"),
        ("path,label,x,y,mask\na.png,NILM,3,4,m.png\n", "image of one cell"),
        ("path,label,X µm,Y µm\na.png,NILM,3,4\na.png,HSIL,9,9\n", "a.png.*columns x and y"),
        ("path,label,X µm,Y µm\na.png,NILM,3,4\na.png,NILM,9,9\na.png,NILM,1,7\n", "labelled 3 times"),
        ("path,label,mpp\na.png,NILM,250\n", "pixel size"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(EvidiaError, match=cause):
        manifest(tmp_path, text)


def test_a_folder_a_class_pairs_cells_with_their_masks(tmp_path):
    for seed, (label, diagnosis) in enumerate((("NILM", "intermediate"), ("hsil", "HSIL"))):
        cell = draw_cell(seed, diagnosis)
        save_field(cell, tmp_path / label / "one.v2.png")
        Image.fromarray(cell.mask).save(tmp_path / label / "one.v2-mask.png")
    save_field(cell, tmp_path / "loose.png")
    samples = read_samples(Job(), [read_dataset(tmp_path, SCHEMA)])
    assert [sample.item.label for sample in samples.all] == ["ASC-H", "Non-ASC-H"]
    assert samples.all[0].place == pytest.approx(np.array([cell.cells[0].x, cell.cells[0].y]) / 4, abs=0.5)
    assert samples.synthetic and "1 images outside" in samples.notes[0]


def test_a_bad_image_mask_or_point_costs_only_its_own_cells(tmp_path):
    cell = draw_cell(0, "HSIL")
    for name in "abcde":
        save_field(cell, tmp_path / f"{name}.png")
    Image.fromarray(cell.mask * 100).save(tmp_path / "bright.png")
    Image.fromarray(cell.mask[1:]).save(tmp_path / "short.png")
    rows = "a.png,HSIL\nb.png,HSIL,,,bright.png\nc.png,HSIL,,,short.png\nd.png,HSIL,9000,4\ngone.png,HSIL\n"
    samples = read_samples(Job(), [manifest(tmp_path, f"path,label,x,y,mask\n{rows}")])
    assert [sample.item.path.name for sample in samples.all] == ["a.png"]
    for error, cause in zip(
        samples.errors, ("2 for the nucleus", "not the size", "is off", "not exist"), strict=True
    ):
        assert cause in error


def test_validation_cells_share_no_field_with_the_rest_and_classes_weigh_alike(tmp_path):
    rows = []
    for seed in range(7):
        field = draw_field(seed, 2, (480, 480))
        save_field(field, tmp_path / f"{seed}.png")
        rows += [f"{seed}.png,{cell.label},{cell.x},{cell.y}\n" for cell in field.cells]
    samples = read_samples(Job(), [manifest(tmp_path, "path,label,x,y\n" + "".join(rows))])
    learn, check = (samples.pick(part) for part in samples.validation(np.arange(len(rows))))
    assert len(learn) + len(check) == len(rows) and len({s.item.label for s in check}) == 3
    assert not {s.content for s in learn} & {s.content for s in check}
    labels = samples.labels([outcome.name for outcome in SCHEMA.outcomes])
    assert np.bincount(labels, balance(samples.all)) == pytest.approx([1 / 3] * 3)


def test_a_drawn_field_follows_its_seed_and_says_that_it_is_synthetic(tmp_path):
    one, again, other = (draw_field(seed, 3, (640, 480)) for seed in (1, 1, 2))
    assert np.array_equal(one.pixels, again.pixels) and not np.array_equal(one.pixels, other.pixels)
    assert sorted(cell.label for cell in one.cells if cell.label != "NILM") == ["HSIL", "HSIL", "LSIL"]
    save_field(one, tmp_path / "field.png")
    info = read_info(tmp_path / "field.png")
    assert info.synthetic and info.mpp == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize("label", ["label", "field_diagnosis"])
def test_a_patient_or_a_laboratory_is_one_however_it_is_spelled(tmp_path, label):
    rows = [
        "1001,Guwahati",
        "1001.0,GUWAHATI",
        "1\xa0001,Guwahati.",
        "P-2,Zürich",
        "p - 2,zürich",
        "01001,Bern",
    ]
    text = "".join(f"{number}.png,NILM,{row}\n" for number, row in enumerate(rows))
    items = manifest(tmp_path, f"path,{label},patient,laboratory\n{text}").items
    assert [item.patient for item in items] == [*["1001"] * 3, "P-2", "P-2", "01001"]
    assert [item.laboratory for item in items] == [*["Guwahati"] * 3, "Zürich", "Zürich", "Bern"]
