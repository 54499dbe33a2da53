import json
import math
from dataclasses import replace

import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from shapely import LineString, Point, box

from engine.box import Box
from engine.errors import Cancelled, EvidiaError
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.project.annotation import AnnotationClass, Edit, Shape
from engine.project.exchange import (
    json_reader,
    unpacking,
    xml_reader,
)
from engine.project.exchange.exporting import export_annotations
from engine.project.exchange.importing import import_annotations, read_annotations

INFO = ImageInfo(1000, 1000, Box(0, 0, 1000, 1000), None, False)
SQUARE = [[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]
SHARED = {  # Objects, and how many of them are invalid.
    "aperio-monuseg.xml": (249, 75),
    "asap-camelyon16-tumor_085.xml": (50, 2),
    "asap-dot.xml": (1, 0),
    "asap-pointset.xml": (1, 0),
    "asap-polygon.xml": (1, 0),
    "qupath-brush.json": (1, 0),
    "qupath-ellipse.json": (1, 0),
    "qupath-multipoint.json": (1, 0),
    "qupath-rectangle.json": (1, 0),
    "qupath05.geojson": (3, 0),
    "qupath06.geojson": (9, 0),
}


def feature(coordinates=(SQUARE,), kind="Polygon", **properties):
    return {
        "type": "Feature",
        "geometry": {"type": kind, "coordinates": coordinates},
        "properties": properties,
    }


def region(kind, points, attributes=""):
    corners = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
    return f'<Region Type="{kind}" {attributes}><Vertices>{corners}</Vertices></Region>'


def asap(kind, points, group="None"):
    corners = [f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(points)]
    return (
        f'<Annotation Name="{kind}" Type="{kind}" PartOfGroup="{group}" Color="#F4FA58">'
        f"<Coordinates>{''.join(corners[1::2] + corners[::2])}</Coordinates></Annotation>"
    )


@pytest.fixture
def written(tmp_path):
    def write(content):
        is_xml = isinstance(content, str) and content.startswith("<")
        path = tmp_path / ("in.xml" if is_xml else "in.geojson")
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return path

    return write


@pytest.fixture
def read(written):
    return lambda content, info=INFO, existing=(): read_annotations(Job(), written(content), info, existing)


@pytest.mark.parametrize("name", SHARED)
def test_real_files_import_whole_once_and_survive_a_round_trip(project, image, shared_data, tmp_path, name):
    count, invalid = SHARED[name]
    path = shared_data / "annotations" / name
    imported = import_annotations(Job(), project, image.id, path)
    stored = project.annotations.load(image.id)
    assert len(stored) == count
    assert all(each.geometry.is_valid and not each.geometry.is_empty for each in stored)
    assert any(f"itself: {invalid} objects" in note for note in imported.notes) == bool(invalid)
    assert import_annotations(Job(), project, image.id, path).annotations == ()

    export_annotations(Job(), tmp_path / "out.geojson", image, stored, project.classes.all())
    back = read_annotations(Job(), tmp_path / "out.geojson", image.info, [])
    assert list(back.annotations) == [replace(each, origin="out.geojson") for each in stored]
    assert back.classes == imported.classes
    assert project.annotations.undo(image.id) == imported.edit
    assert project.annotations.load(image.id) == []


@pytest.mark.parametrize(
    "wrap",
    [
        lambda one: one,
        lambda one: [one],
        lambda one: one["geometry"],
        lambda one: {"type": "FeatureCollection", "features": [one]},
        lambda one: {"root": {"geometry": {}, "properties": {"objectType": "root", "childObjects": [one]}}},
        lambda one: "\ufeff" + json.dumps(one),
    ],
)
def test_every_outer_form(read, wrap):
    imported = read(wrap(feature()))
    (only,) = imported.annotations
    assert (only.shape, only.geometry.area, only.origin, imported.notes) == (
        "rectangle",
        100,
        "in.geojson",
        [],
    )


@pytest.mark.parametrize(
    ("classification", "name"),
    [
        ({"name": "Tumör 肿瘤", "colorRGB": -3670016}, "Tumör 肿瘤"),
        ({"name": "Tumor", "color": ["200", 0.0, 0, 128]}, "Tumor"),
        ({"names": ["Tumor", "Positive"], "color": [200, 0, 0]}, "Tumor: Positive"),
        ({"name": "1+", "parentClass": {"name": "Tumor", "colorRGB": 0}, "colorRGB": -3670016}, "Tumor: 1+"),
    ],
)
def test_old_and_current_classes(read, classification, name):
    imported = read(feature(classification=classification))
    assert imported.annotations[0].label == name
    assert imported.classes == (AnnotationClass(name, "#c80000"),)


def test_children_holes_locks_and_nan(read):
    cell = feature([5, 5], "Point", object_type="cell", classification="T", measurements={"a": math.nan})
    hole = [[2, 2], [4, 2], [4, 4], [2, 4]]
    imported = read(feature([SQUARE, hole], name="Zoë", isLocked=True, color=[1, 2, 3], childObjects=[cell]))
    parent, child = imported.annotations
    assert (parent.geometry.area, parent.name, parent.locked, parent.colour) == (96, "Zoë", True, "#010203")
    assert (child.geometry, child.shape, child.label) == (Point(5, 5), Shape.POINTS, "T")
    assert imported.notes == [
        "Imported as annotations, though they were detections in QuPath: 1 object (no. 2).",
        "Imported without QuPath's measurements and metadata: 1 object (no. 2).",
    ]


def test_an_ellipse_fills_its_bounding_box(read):
    one = feature()
    one["geometry"]["isEllipse"] = True
    (only,) = read(one).annotations
    assert (only.shape, only.geometry.bounds) == (Shape.ELLIPSE, (0, 0, 10, 10))
    assert only.geometry.area == pytest.approx(25 * math.pi, rel=0.01)


def test_only_qupath_starts_at_the_bounds(read):
    slide = replace(INFO, bounds=Box(300, 200, 500, 500))
    assert read(feature(), slide).annotations[0].geometry.bounds == (300, 200, 310, 210)
    xml = f"<ASAP_Annotations><Annotations>{asap('Polygon', SQUARE)}</Annotations></ASAP_Annotations>"
    assert read(xml, slide).annotations[0].geometry.bounds == (0, 0, 10, 10)


def test_bad_shapes_are_repaired_or_listed_one_by_one(read):
    mixed = {
        "type": "GeometryCollection",
        "geometries": [feature()["geometry"], Point(50, 50).__geo_interface__],
    }
    imported = read(
        [
            feature([[[0, 0], [10, 10], [10, 0], [0, 10]]], name="bow tie", objectType="annotation"),
            feature([[[0, 0], [3, 4]]]),
            feature([math.nan, 1], "Point"),
            {"type": "Feature", "geometry": None},
            {"type": "Feature", "geometry": mixed},
            feature([[-5, 5], [5, 5]], "LineString"),
            feature([2000, 5], "Point"),
        ]
    )
    kept = [(each.shape, each.geometry.area) for each in imported.annotations]
    assert kept == [("area", 50), ("line", 0), ("rectangle", 100), ("line", 0), ("points", 0)]
    assert [(note.split()[0], note.split("no. ")[1]) for note in imported.notes] == [
        ("Repaired,", "1 'bow tie')."),
        ("Kept", "2)."),
        ("Left", "3)."),
        ("Left", "4)."),
        ("Joined", "5)."),
        ("Kept,", "6)."),
        ("Kept,", "7)."),
    ]


@pytest.mark.parametrize(
    ("rings", "area"),
    [
        ([SQUARE + SQUARE], 100),  # Gone round twice.
        ([[*SQUARE, [2, 2], [2, 4], [4, 4], [4, 2], [2, 2]]], 96),  # A hole reached through a slit.
        ([SQUARE, [[5, 2], [15, 2], [15, 4], [5, 4]]], 90),
        ([SQUARE, [[20, 0], [22, 0], [22, 2], [20, 2]]], 104),
    ],
)
def test_a_repair_keeps_what_the_outline_encloses(read, rings, area):
    assert read(feature(rings)).annotations[0].geometry.area == area


def test_identical_shapes_are_one_object_each_and_do_not_double(read):
    twins = [feature() | {"id": "6423a977-ffff-48db-affc-cd11632010f0"}] * 3
    first = read(twins).annotations
    assert len({each.id for each in first}) == 3
    assert read(twins, existing=first).annotations == ()
    assert read(twins, existing=first[:2]).annotations == first[2:]


def test_a_shape_is_recognised_after_qupath_rounded_and_reversed_it(read):
    ours = read(feature([[[0.004, 0], [10, 0], [7, 7]]])).annotations
    theirs = feature([[[7, 7], [10, 0], [0, 0]]]) | {"id": "6423a977-ffff-48db-affc-cd11632010f0"}
    assert read(theirs, existing=ours).notes == ["Already there: 1 object (no. 1)."]


def test_an_object_edited_since_its_import_is_neither_doubled_nor_overwritten(project, image, written):
    (before,) = import_annotations(Job(), project, image.id, written(feature())).annotations
    after = replace(before, geometry=box(5, 5, 9, 9), label="benign")
    project.annotations.apply(image.id, Edit("Move", (before,), (after,)))
    assert "another outline" in import_annotations(Job(), project, image.id, written(feature())).notes[0]
    assert project.annotations.load(image.id) == [after]


def test_a_file_recolours_only_classes_that_are_not_in_use(project, image, written):
    project.images.set_label([image.id], "benign")
    benign = project.classes.all()[0]
    file = written(
        [feature(classification={"name": name, "color": [1, 2, 3]}) for name in ("benign", "malignant")]
    )
    assert len(import_annotations(Job(), project, image.id, file).notes) == 2
    assert project.classes.all()[:2] == [benign, AnnotationClass("malignant", "#010203")]


@pytest.mark.parametrize("rest", ["", ' SYSTEM "asap.dtd"', " [<!ATTLIST Annotation Name CDATA #IMPLIED>]"])
def test_a_harmless_doctype_is_passed_over(read, rest):
    body = f"<ASAP_Annotations><Annotations>{asap('Dot', [(1, 2)])}</Annotations></ASAP_Annotations>"
    (dot,) = read(f"<!DOCTYPE ASAP_Annotations{rest}>{body}").annotations
    assert dot.geometry == Point(1, 2)


def test_asap_types_groups_order_and_decimal_commas(read):
    shapes = [
        asap("Rectangle", SQUARE[:4], "tumour"),
        asap("Measurement", [(0, 0), (3, 4)]),
        asap("Dot", [("1,5", "2,25")]),
        asap("Spline", [(0, 0), (9, 0), (9, 9)]),
    ]
    groups = '<AnnotationGroups><Group Name="tumour" Color="#00AA00"/></AnnotationGroups>'
    imported = read(
        f"<ASAP_Annotations><Annotations>{''.join(shapes)}</Annotations>{groups}</ASAP_Annotations>"
    )
    square, ruler, dot, _ = imported.annotations
    assert (square.shape, square.label, square.colour) == (Shape.RECTANGLE, "tumour", None)
    assert (ruler.geometry.length, ruler.label, ruler.colour) == (5, None, "#f4fa58")
    assert (dot.geometry, imported.classes) == (Point(1.5, 2.25), (AnnotationClass("tumour", "#00aa00"),))
    assert imported.notes == ["Kept, but partly outside the image: 1 object (no. 4 'Spline')."]


def test_aperio_negative_regions_ellipses_rulers_and_colours(read):
    regions = [
        region(1, [(2, 2), (8, 8)], 'NegativeROA="1"'),
        region(0, SQUARE, 'Text="nest"'),
        region(1, [(4, 4), (5, 5)]),
        region(2, [(40, 30), (20, 20)]),
        region(4, [(0, 0), (3, 4)]),
        region(1, [(90, 90), (95, 95)], 'NegativeROA="1"'),
    ]
    imported = read(
        f'<Annotations><Annotation Name="DCIS" LineColor="255"><Regions>{"".join(regions)}</Regions>'
        f'</Annotation><Annotation Name="" LineColor="65408"><Regions>{region(0, SQUARE)}</Regions>'
        "</Annotation></Annotations>"
    )
    nest, island, oval, ruler, stray, other_layer = imported.annotations
    assert (nest.name, nest.shape, nest.geometry.area, island.geometry.area) == ("nest", Shape.AREA, 64, 1)
    assert (oval.shape, oval.geometry.bounds) == (Shape.ELLIPSE, (20, 20, 40, 30))
    assert (ruler.geometry, stray.label) == (LineString([(0, 0), (3, 4)]), None)
    assert (other_layer.geometry.area, other_layer.colour) == (100, "#80ff00")
    assert (imported.classes, len(imported.notes)) == ((AnnotationClass("DCIS", "#ff0000"),), 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ('{"type": "Feature", ', "not valid JSON"),
        ({"images": []}, "no GeoJSON shapes"),
        (feature("here"), "none of its objects can be read"),
        ("[" * 100 + "]" * 100, "nested more than 64"),
        ("[" * 100_000, "nested more than 64"),
        ("<Annotations>", "not valid XML"),
        ("<svg/>", "not ASAP's, ImageScope's"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "entities"),
        ([feature(classification=str(number)) for number in range(251)], "251 classes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_by_name(read, content, cause):
    with pytest.raises(EvidiaError, match=rf"in\.\w+: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (unpacking, "MAX_BYTES", feature()),
        (json_reader, "MAX_POINTS", feature()),
        (xml_reader, "MAX_TAGS", "<a>" * 6),
    ],
)
def test_limits(read, monkeypatch, module, limit, content):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(EvidiaError, match="Export fewer"):
        read(content)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=3),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["name", "names", "color", "geometries", "coordinates"]), inner)
    ),
    max_leaves=6,
)
RINGS = st.lists(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=7), max_size=3)
KINDS = st.sampled_from(
    ["Polygon", "Polygon", "MultiPolygon", "MultiLineString", "LineString", "Point", None]
)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(RINGS | st.lists(RINGS, max_size=2) | JUNK, KINDS, st.booleans(), JUNK)
def test_any_feature_is_one_valid_object_or_is_listed(read, coordinates, kind, is_ellipse, junk):
    odd = feature(coordinates, kind, name=junk, color=junk, classification=junk, metadata=junk)
    odd["geometry"]["isEllipse"] = is_ellipse
    imported = read([feature(), odd])
    assert len(imported.annotations) + sum(note.startswith("Left out") for note in imported.notes) == 2
    for geometry in (each.geometry for each in imported.annotations):
        assert geometry.is_valid and not geometry.is_empty
        assert not isinstance(geometry, shapely.GeometryCollection)


@pytest.mark.parametrize(
    "content",
    [
        [feature(name=str(number)) for number in range(3)],
        f"<ASAP_Annotations><Annotations>{asap('Polygon', SQUARE) * 3}</Annotations></ASAP_Annotations>",
        f"<Annotations><Annotation><Regions>{region(0, SQUARE) * 3}</Regions></Annotation></Annotations>",
    ],
    ids=["qupath", "asap", "aperio"],
)
def test_an_import_counts_its_objects_and_a_cancel_adds_nothing(project, image, written, content):
    for stage in ("Reading", "Checking shapes", "Comparing with what is there"):
        seen = []
        job = Job(seen.append, is_cancelled=lambda seen=seen, stage=stage: seen and seen[-1].stage == stage)
        with pytest.raises(Cancelled):
            import_annotations(job, project, image.id, written(content))
        assert project.annotations.load(image.id) == []
    assert len(import_annotations(Job(seen.append), project, image.id, written(content)).annotations) == 3
    assert ("Checking shapes", 3, 3) in [(now.stage, now.done, now.total) for now in seen]
