"""Marks, counts, regions and tiles, as they leave a project."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from shapely.affinity import rotate

from engine.box import Box
from engine.errors import Cancelled, EvidiaError
from engine.imaging.reader import open_image, read_info
from engine.jobs import Job
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.counting import count_frames
from engine.project.exchange.importing import read_annotations
from engine.project.project import Project
from engine.reports.region import Region, export_region
from engine.tissue.dataset import read_dataset

NAME = "Jane Roe"
PIXELS = np.random.default_rng(0).integers(0, 256, (700, 2300, 3), np.uint8)
MARKS = (
    Annotation(shapely.box(0, 0, 300, 200), Shape.RECTANGLE, "malignant"),
    Annotation(shapely.box(300, 0, 630, 100), Shape.RECTANGLE, "stroma", "Edge"),
    Annotation(shapely.LineString([(700, 50), (800, 90)]), Shape.ARROW, name="Here"),
    Annotation(shapely.LineString([(700, 150), (800, 190)]), Shape.DISTANCE),
    Annotation(shapely.Point(480, 520), Shape.TEXT, name="Über 5 µm"),
    Annotation(rotate(shapely.Point(0, 0).buffer(9).envelope, 30), Shape.RECTANGLE),
    Annotation(shapely.box(1300, 200, 3300, 700), Shape.FRAME, name="Mitosis, Apoptosis"),
    Annotation(shapely.MultiPoint([(1400, 300), (1500, 300), (10, 10)]), Shape.POINTS, name="mitosis"),
)


@pytest.fixture
def entry(tmp_path, monkeypatch):
    """A slide whose name, metadata and label name the patient."""
    monkeypatch.chdir(tmp_path)
    with tifffile.TiffWriter(f"{NAME}.svs") as file:
        said = f"Aperio Image Library\n2300x700|MPP = 0.5|Filename = {NAME}"
        file.write(PIXELS, tile=(256, 256), description=said, metadata=None, photometric="rgb")
        for kind, side in (("thumbnail", 64), ("label", 80)):
            said = f"Aperio Image Library\n{kind} {side}x{side}"
            file.write(
                PIXELS[:side, :side], description=said, metadata=None, subfiletype=int(kind == "label")
            )
    with Project.create(tmp_path / "p") as project:
        project.images.add(tmp_path / f"{NAME}.svs")
        (entry,) = project.images.all()
        project.annotations.apply(entry.id, Edit("Draw", added=MARKS))
    return entry


def run(command, line):
    verb, *rest = line.split()
    return command("project", verb, "p", *rest, "--image", NAME)


def test_marks_survive_export_and_import_in_qupaths_form(entry, command, tmp_path):
    assert run(command, "export a.geojson")[0] == 0
    document = json.loads((tmp_path / "a.geojson").read_text())
    assert document["features"][2]["properties"]["metadata"] == {"arrowhead": ">"}
    back = read_annotations(Job(), tmp_path / "a.geojson", entry.info, []).annotations
    assert tuple(replace(each, origin="") for each in back) == MARKS
    document["features"][2]["properties"]["metadata"] = {"arrowhead": "<"}
    document["features"][0]["properties"]["metadata"] = {"evidia_shape": "text"}
    (tmp_path / "a.geojson").write_text(json.dumps(document))
    box, _, arrow, *_ = read_annotations(Job(), tmp_path / "a.geojson", entry.info, []).annotations
    assert (box.shape, arrow.shape, arrow.geometry.coords[-1]) == (Shape.RECTANGLE, Shape.ARROW, (700, 50))


def test_a_count_is_of_the_frames_part_on_the_image_and_invents_no_pixel_size(entry, command):
    (row,) = run(command, "counts")[1]
    assert (row["area_mm2"], row["per_mm2"]) == (0.125, {"Mitosis": 16, "Apoptosis": 0})
    (count,) = count_frames([*MARKS, MARKS[-1]], entry.info.bounds, None)
    assert (count.counts["Mitosis"], count.per_mm2["Mitosis"], count.area_mm2) == (2, None, None)


@pytest.mark.parametrize("name", ["r.png", "r.ome.tif"])
def test_a_region_has_the_exact_pixels_and_their_size_and_names_nobody(entry, command, tmp_path, name):
    assert run(command, f"region {name} --box 101 33 9000 600")[0] == 0
    with open_image(tmp_path / name) as source:
        assert (source.info.mpp, source.info.associated) == (0.5, ())
        assert np.array_equal(source.read(Box(0, 0, 2199, 600)), PIXELS[33:633, 101:])
    assert not any(word in (tmp_path / name).read_bytes() for word in (b"Jane Roe", b"Aperio"))
    assert run(command, f"region {name} --within edge --mpp 1.25 --replace")[0] == 0
    info = read_info(tmp_path / name)
    assert (info.width, info.height, info.mpp) == (132, 40, 1.25)


def test_a_region_is_rotated_mirrored_and_marked(entry, tmp_path):
    def written(region, marks=None):
        export_region(Job(), tmp_path / "r.png", entry, region, marks)
        return np.asarray(Image.open(tmp_path / "r.png"))

    corners = [(0, 0), (900, 700)]
    assert np.array_equal(written(Region.around(corners, [(0, 1), (-1, 0)])), np.rot90(PIXELS[:, :900], -1))
    assert np.array_equal(written(Region.around(corners, [(-1, 0), (0, 1)])), PIXELS[:, 899::-1])
    changed = (written(Region.around(corners), MARKS) != PIXELS[:, :900]).any(axis=2)
    # An outline, the arrow's tip, and words that run from one tile into the next.
    assert changed[200, :300].all() and changed[90, 800] and changed[520, 490:560].all()
    assert not changed[250:480].any()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("region r.jpg", ".png or .ome.tif"),
        ("region r.png --box 5000 0 10 10", "outside"),
        ("region r.png --mpp 0.2", "Choose that or more"),
        ("region r.png --mpp nan", "Choose that or more"),
        ("region r.png --downsample 0", "1 or more"),
        ("tiles t --size 512", "No class covers 75%"),
        ("tiles p", "not empty"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(entry, command, tmp_path, line, cause):
    before = set(tmp_path.iterdir())
    code, _, said = run(command, line)
    assert code == 1 and cause in said and set(tmp_path.iterdir()) == before


def test_neither_a_label_nor_a_cancelled_export_leaves_a_file(entry, tmp_path):
    region, label = Region.around([(0, 0), (2300, 700)]), entry.path.with_name(f"{entry.path.name}#label")
    with pytest.raises(EvidiaError, match="may name the patient"):
        export_region(Job(), tmp_path / "out/r.png", replace(entry, path=label), region)
    with pytest.raises(Cancelled):
        job = Job(is_cancelled=lambda: any(tmp_path.glob("out/*")))
        export_region(job, tmp_path / "out/r.ome.tif", entry, region)
    assert not any(tmp_path.glob("out/*"))


def test_tiles_match_their_masks_and_are_read_by_training(entry, command, tmp_path):
    assert run(command, "tiles t --size 50 --mpp 1 --least 25")[1][0]["tiles"] == {
        "malignant": 6,
        "stroma": 4,
    }
    items = read_dataset(tmp_path / "t").items
    assert {(item.mpp, item.group, read_info(item.path).mpp) for item in items} == {(1, "image-1", 1)}
    with (tmp_path / "t/manifest.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["left"] == "600")
    mask, tile = (np.asarray(Image.open(tmp_path / "t" / row[key])) for key in ("mask", "path"))
    assert (mask[:, :15] == 3).all() and not mask[:, 15:].any() and row["label"] == "stroma"
    assert np.abs(tile - PIXELS[:100, 600:700].reshape(50, 2, 50, 2, 3).mean(axis=(1, 3))).max() <= 1
    files = [each for each in (tmp_path / "t").rglob("*") if each.is_file()]
    assert not any("Roe" in each.name or b"Jane" in each.read_bytes() for each in files)
