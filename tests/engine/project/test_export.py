import csv
import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from shapely import LineString, MultiPoint, Point, Polygon, box

from engine.box import Box
from engine.errors import Cancelled, EvidiaError
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.project.annotation import Annotation, AnnotationClass, Shape
from engine.project.entries import ImageEntry, Kind
from engine.project.exchange import mask
from engine.project.exchange.exporting import export_annotations
from engine.project.exchange.importing import read_annotations

INFO = ImageInfo(64, 48, Box(0, 0, 64, 48), None, False)
ENTRY = ImageEntry(1, None, "a.bmp", Path("/images/a.bmp"), Kind.TISSUE, "00", INFO)
CLASSES = (AnnotationClass("benign", "#0072b2"), AnnotationClass("Tumör: 1+", "#d55e00"))
RING = box(0, 0, 40, 40).difference(box(10, 10, 30, 30))

# Sixty-fourths stay exact when the bounds are taken off and added again.
POINTS = st.tuples(*[st.integers(-640, 4480).map(lambda n: n / 64)] * 2)
AREAS = (
    st.lists(POINTS, min_size=5, max_size=10, unique=True)
    .map(lambda points: shapely.make_valid(Polygon(points), method="structure", keep_collapsed=False))
    .filter(lambda area: area.is_valid and area.area > 1 and not area.equals(area.envelope))
)
SHAPES = st.one_of(
    st.tuples(AREAS | st.just(RING), st.just(Shape.AREA)),
    st.tuples(POINTS.map(lambda at: box(*at, at[0] + 3, at[1] + 2)), st.just(Shape.RECTANGLE)),
    st.tuples(POINTS.map(lambda at: Point(at).buffer(4)), st.just(Shape.ELLIPSE)),
    st.tuples(st.lists(POINTS, min_size=2, max_size=4, unique=True).map(LineString), st.just(Shape.LINE)),
    st.tuples(st.lists(POINTS, min_size=1, max_size=4).map(MultiPoint), st.just(Shape.POINTS)),
)
ANNOTATIONS = st.builds(
    lambda shape, *fields: Annotation(*shape, *fields, origin="out.geojson"),
    SHAPES,
    st.sampled_from([None, *(each.name for each in CLASSES)]),
    st.text(max_size=6),
    st.text(max_size=6),
    st.sampled_from([None, "#000000", "#fe01a0"]),
    st.booleans(),
)
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])


@reusing_files
@given(st.lists(ANNOTATIONS, max_size=4), st.sampled_from([INFO.bounds, Box(16, 8, 40, 40)]))
def test_a_round_trip_keeps_everything(tmp_path, annotations, bounds):
    entry = replace(ENTRY, info=replace(INFO, bounds=bounds))
    export_annotations(Job(), tmp_path / "out.geojson", entry, annotations, CLASSES)
    back = read_annotations(Job(), tmp_path / "out.geojson", entry.info, [])
    for theirs, ours in zip(back.annotations, annotations, strict=True):
        assert theirs.geometry.equals_exact(ours.geometry, 1e-9)
        assert replace(theirs, geometry=ours.geometry) == ours
    assert set(back.classes) == {each for each in CLASSES if each.name in {a.label for a in annotations}}
    assert read_annotations(Job(), tmp_path / "out.geojson", entry.info, annotations).annotations == ()


def test_geojson_is_as_qupath_writes_it(tmp_path):
    entry = replace(ENTRY, info=replace(INFO, bounds=Box(16, 8, 40, 40)))
    dot = Annotation(Point(20, 10), Shape.POINTS, "benign", "n", "look", locked=True)
    export_annotations(Job(), tmp_path / "out.json", entry, [dot], CLASSES)
    assert json.loads((tmp_path / "out.json").read_text())["features"] == [
        {
            "type": "Feature",
            "id": dot.id,
            "geometry": {"type": "Point", "coordinates": [4, 2]},
            "properties": {
                "objectType": "annotation",
                "name": "n",
                "classification": {"name": "benign", "color": [0, 114, 178]},
                "isLocked": True,
                "metadata": {"ANNOTATION_DESCRIPTION": "look"},
            },
        }
    ]


@pytest.mark.parametrize("name", ["m.png", "m.TIF"])
def test_a_mask_honours_holes_and_nesting(tmp_path, name):
    annotations = [
        Annotation(box(2, 2, 6, 6), Shape.RECTANGLE, "benign"),
        Annotation(RING, Shape.AREA, "Tumör: 1+"),
        Annotation(box(38, 0, 50, 2), Shape.RECTANGLE),
        Annotation(box(100, 100, 110, 110), Shape.RECTANGLE, "benign"),
        Annotation(Point(1, 1), Shape.POINTS, "benign"),
    ]
    notes = export_annotations(Job(), tmp_path / name, ENTRY, annotations, CLASSES)
    expected = np.zeros((48, 64), np.uint8)
    expected[:2, 38:50], expected[:40, :40], expected[10:30, 10:30], expected[2:6, 2:6] = 255, 2, 0, 1
    with Image.open(tmp_path / name) as picture:
        assert np.array_equal(picture, expected)
    legend = json.loads((tmp_path / "m.legend.json").read_text(encoding="utf-8"))
    assert [(row["value"], row["name"]) for row in legend["labels"][:3]] == [
        (0, "unlabelled"),
        (1, "benign"),
        (2, "Tumör: 1+"),
    ]
    assert [note.endswith(": 1 object.") for note in notes] == [False, True, True]


@reusing_files
@given(AREAS)
def test_a_mask_pixel_is_set_if_its_centre_is_inside(tmp_path, monkeypatch, area):
    monkeypatch.setattr(mask, "_CROSSINGS_AT_ONCE", 100)
    export_annotations(Job(), tmp_path / "m.png", ENTRY, [Annotation(area, Shape.AREA, "benign")], CLASSES)
    y, x = np.mgrid[:48, :64] + 0.5
    with Image.open(tmp_path / "m.png") as picture:
        differs = np.asarray(picture) != shapely.contains_xy(area, x, y)
    assert (area.boundary.distance(shapely.points(x[differs], y[differs])) < 1e-9).all()


def test_the_mask_of_ten_gigapixels_is_downsampled_in_bounded_memory(tmp_path):
    slide = replace(ENTRY, info=ImageInfo(125_000, 80_001, Box(0, 0, 125_000, 80_001), 0.25, True))
    tracemalloc.start()
    area = Annotation(box(1600, 3200, 17_600, 19_200), Shape.RECTANGLE, "benign")
    notes = export_annotations(Job(), tmp_path / "m.png", slide, [area], CLASSES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert "7813 × 5001 pixels, at a downsample of 16" in notes[0]
    assert json.loads((tmp_path / "m.legend.json").read_text(encoding="utf-8"))["mpp"] == 4
    with Image.open(tmp_path / "m.png") as picture:
        assert picture.getbbox() == (100, 200, 1100, 1200)


@pytest.mark.parametrize(("name", "mpp", "unit"), [("t.csv", 0.5, "um"), ("t.tsv", None, "px")])
def test_measurements_state_their_unit_and_hold_no_formula(tmp_path, name, mpp, unit):
    annotations = [
        Annotation(RING, Shape.AREA, "Tumör: 1+", "=1+1", " @a,\tb\nc"),
        Annotation(LineString([(-6, 0), (0, 8)]), Shape.LINE),
    ]
    notes = export_annotations(Job(), tmp_path / name, replace(ENTRY, set_mpp=mpp), annotations, CLASSES)
    with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
        area, ruler = csv.DictReader(file, delimiter="," if mpp else "\t")
    scale = mpp or 1
    assert (area["name"], area["note"], area["class"]) == ("'=1+1", "' @a,\tb\nc", "Tumör: 1+")
    assert (float(area[f"area_{unit}2"]), float(area[f"perimeter_{unit}"])) == (1200 * scale**2, 240 * scale)
    assert (float(ruler[f"length_{unit}"]), float(ruler[f"centroid_x_{unit}"])) == (10 * scale, -3 * scale)
    assert (ruler[f"area_{unit}2"], bool(notes)) == ("", mpp is None)


def test_refusals(project, picture, tmp_path):
    entry = project.images.add(picture("a.png"))
    with pytest.raises(EvidiaError, match="own files"):
        export_annotations(Job(), entry.path, entry, [], CLASSES)
    with pytest.raises(EvidiaError, match=r"end the name with \.geojson"):
        export_annotations(Job(), tmp_path / "out.xml", entry, [], CLASSES)
    with pytest.raises(EvidiaError, match=r"out\.csv cannot be written"):
        export_annotations(Job(), entry.path / "out.csv", entry, [], CLASSES)
    assert project.check() == []


@pytest.mark.parametrize("name", ["out.geojson", "out.png", "out.csv"])
def test_an_export_counts_its_objects_and_a_cancel_keeps_the_old_file(tmp_path, name):
    annotations, seen = [Annotation(RING, Shape.AREA)] * 3, []
    (tmp_path / name).write_text("old")
    with pytest.raises(Cancelled):
        job = Job(seen.append, is_cancelled=lambda: bool(seen))
        export_annotations(job, tmp_path / name, ENTRY, annotations, CLASSES)
    assert [path.read_text() for path in tmp_path.glob("*.*") if path.is_file()] == ["old"]
    export_annotations(Job(seen.append), tmp_path / name, ENTRY, annotations, CLASSES)
    assert (seen[-1].done, seen[-1].total) == (3, 3)
