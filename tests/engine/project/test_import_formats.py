"""Other programs' files, each built here in the form that its program writes."""

import base64
import gzip
import io
import json
import math
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.reader import open_image
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.project.annotation import AnnotationClass, Shape
from engine.project.exchange import (
    reading,
    unpacking,
)
from engine.project.exchange.exporting import export_annotations
from engine.project.exchange.importing import import_annotations, read_annotations

INFO = ImageInfo(1000, 800, Box(0, 0, 1000, 800), 0.5, False)
CIRCLE = [(250 + 200 * math.cos(a), 250 + 200 * math.sin(a)) for a in np.linspace(0, 2 * math.pi, 61)]
DISC = shapely.Polygon(CIRCLE).area


def square(x=10, y=10, side=40):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def feature(ring=None, plane=None, **properties):
    geometry = {"type": "Polygon", "coordinates": [ring or square()]} | ({"plane": plane} if plane else {})
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def region(points, kind="0", negative=0, vertex="Vertex", more=""):
    corners = "".join(f'<{vertex} X="{x}" Y="{y}"/>' for x, y in points)
    return f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>{corners}</Vertices>{more}</Region>'


def layer(*regions, name="Tumor"):
    return f'<Annotation Name="{name}" LineColor="65280"><Regions>{"".join(regions)}</Regions></Annotation>'


def layers(*each):
    return f"<Annotations>{''.join(each)}</Annotations>"


def view(title, kind, inner, details=""):
    shape = f'<annotation type="{kind}" color="#FF0000">{inner}</annotation>' if kind else ""
    return (
        f"<ndpviewstate><title>{title}</title><details>{details}</details><coordformat>nanometers</coordformat>"
        f"<x>7</x><y>7</y><z>0</z>{shape}</ndpviewstate>"
    )


def freehand(points, closed=1):
    listed = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in points)
    return f"<closed>{closed}</closed><pointlist>{listed}</pointlist>"


def ndpa(*views):
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>{"".join(views)}</annotations>'


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.fixture
def written(tmp_path):
    def write(content):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "in"

    return write


@pytest.fixture
def read(written):
    return lambda content, info=INFO: read_annotations(Job(), written(content), info, [])


def summary(imported):
    return [(each.label, each.shape, round(each.geometry.area)) for each in imported.annotations]


@pytest.mark.parametrize(
    "properties",
    [
        {"label": "Tumor"},
        {"type": "Tumor"},
        {"label": {"value": "Tumor"}, "type": "polyline"},
        {"Class": "Tumor", "name": "nest"},
        {"class_name": " Tumor", "label": 3},
        {"label": 3, "category": {"id": 3, "name": "Tumor"}},
        {"term": ["Tumor"]},
        {"classification": ["Tumor"]},
        {"classification": {"label": "Tumor"}},
        {"classification": {"name": "Tumor"}, "label": "other"},
    ],
    ids=str,
)
def test_a_class_is_found_under_other_tools_keys(read, properties):
    imported = read(feature(**properties))
    assert (summary(imported), imported.notes) == ([("Tumor", "rectangle", 1600)], [])


def test_a_shape_whose_class_cannot_be_found_is_named(read):
    imported = read([feature(type="annotation", grade="G2"), feature(name="nest", objectType="annotation")])
    assert [each.label for each in imported.annotations] == [None, None]
    assert imported.notes[0].startswith("Imported without a class") and "(no. 1)" in imported.notes[0]


def test_a_name_is_the_class_only_where_a_file_of_another_tool_states_none(read):
    imported = read([feature(name="Tumor"), feature(name="CIN 2"), feature(name="ROI 3")])
    assert [each.label for each in imported.annotations] == ["Tumor", "CIN 2", None]
    assert "names became their classes" in imported.notes[0] and "(no. 3 'ROI 3')" in imported.notes[1]
    imported = read([feature(name="nest"), feature(name="duct", label="Tumor")])
    assert [each.label for each in imported.annotations] == [None, "Tumor"]
    assert imported.notes[0].startswith("Imported without a class")
    for qupaths in ({"objectType": "annotation"}, {"isLocked": False}):
        (kept,) = read(feature(name="Tumor", **qupaths)).annotations
        assert (kept.name, kept.label) == ("Tumor", None)


def test_labels_that_are_too_many_for_classes_become_names(read):
    imported = read([feature(label=f"cell {number}") for number in range(300)])
    assert {each.label for each in imported.annotations} == {None}
    assert imported.annotations[7].name == "cell 7"


def test_letter_case_makes_no_new_class(project, image, written):
    names = ["Benign", "Stroma", "STROMA", "Tumor", "tumor", "Necrosis"]
    project.images.set_label([image.id], "necrosis")
    before = len(project.classes.all())
    file = written([feature(square(number), label=name) for number, name in enumerate(names)])
    imported = import_annotations(Job(), project, image.id, file)
    stored = [each.label for each in project.annotations.load(image.id)]
    assert stored == ["benign", "Stroma", "Stroma", "Tumor", "Tumor", "necrosis"]
    assert len(project.classes.all()) == before + 1 and project.classes.all()[2].name == "Stroma"
    assert "The file's class Benign is the class benign here." in imported.notes
    assert import_annotations(Job(), project, image.id, file).annotations == ()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("program", ["QuPath", "ImageScope"])
def test_a_shape_lies_on_its_mark_in_a_turned_photograph(project, tmp_path, written, orientation, program):
    stored, exif = np.full((48, 64, 3), 255, np.uint8), Image.Exif()
    stored[4:14, 6:26], exif[0x0112] = 0, orientation
    Image.fromarray(stored).save(tmp_path / "turned.png", exif=exif)
    entry, ring = project.images.add(tmp_path / "turned.png"), [[6, 4], [26, 4], [26, 14], [6, 14], [6, 4]]
    file = written(feature(ring) if program == "QuPath" else layers(layer(region(ring))))
    (shape,) = import_annotations(Job(), project, entry.id, file).annotations
    with open_image(entry.path) as source:
        y, x = np.nonzero(source.read(entry.info.bounds)[..., 0] == 0)
    assert shape.geometry.bounds == (x.min(), y.min(), x.max() + 1, y.max() + 1)
    export_annotations(Job(), tmp_path / "out.geojson", entry, [shape], [])
    (back,) = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert back["geometry"]["coordinates"] == [ring]


def test_each_focal_plane_takes_its_own_shapes(read, image, tmp_path):
    shapes = [feature(), feature(square(side=20), plane={"c": -1, "z": 2, "t": 0})]
    third = replace(INFO, scene=3, scenes=3, focal_plane=2)
    assert summary(read(shapes, replace(INFO, scenes=3))) == [(None, "rectangle", 1600)]
    imported = read(shapes, third)
    assert summary(imported) == [(None, "rectangle", 400)] and "another focal plane" in imported.notes[0]
    export_annotations(Job(), tmp_path / "out.geojson", replace(image, info=third), imported.annotations, [])
    assert json.loads((tmp_path / "out.geojson").read_text())["features"][0]["geometry"]["plane"]["z"] == 2
    assert [each.note for each in read(shapes).annotations] == [
        "",
        "Drawn in focal plane 3, at time point 1.",
    ]


def test_an_asap_spline_is_its_curve(read):
    points = "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(CIRCLE[:-1:10]))
    shape = f'<Annotation Type="Spline"><Coordinates>{points}</Coordinates></Annotation>'
    (curve,) = read(f"<ASAP_Annotations><Annotations>{shape}</Annotations></ASAP_Annotations>").annotations
    # Evenly spaced, a span's middle is (9 (p1 + p2) - p0 - p3) / 16. The hexagon itself has 83% of the disc.
    p0, p1, p2, p3 = np.array(CIRCLE[:40:10])
    assert curve.geometry.exterior.distance(shapely.Point((9 * (p1 + p2) - p0 - p3) / 16)) < 1e-6
    assert 0.96 < curve.geometry.area / DISC < 1


@pytest.mark.parametrize(
    "strokes",
    [
        [CIRCLE[:21], CIRCLE[20:41], CIRCLE[40:]],
        [CIRCLE[40:], CIRCLE[:21][::-1], CIRCLE[20:41]],
        [CIRCLE[:30], CIRCLE[30:-1]],  # With gaps.
        [CIRCLE[:51], CIRCLE[50:]],
        [CIRCLE[:24], CIRCLE[19:44][::-1], CIRCLE[39:] + CIRCLE[1:5]],  # Each overshoots.
        [CIRCLE[:38], CIRCLE[30:]],
        [CIRCLE[:56], CIRCLE[50:] + CIRCLE[1:6]],
    ],
)
def test_strokes_are_joined_into_their_region(read, strokes):
    imported = read(layers(layer(*map(region, strokes))))
    assert summary(imported) == [("Tumor", "area", round(DISC))]
    assert imported.notes[0].startswith("Strokes, joined")


def test_strokes_that_cross_are_cut_there_and_outlines_that_cross_are_not(read):
    sides = [
        [(50, 100), (350, 100)],
        [(300, 50), (300, 350)],
        [(350, 300), (50, 300)],
        [(100, 50), (100, 350)],
    ]
    (joined,) = read(layers(layer(*map(region, sides)))).annotations
    assert joined.geometry.area == pytest.approx(200**2)
    rings = [[(x + 300, y) for x, y in CIRCLE[3:-3]], [(500 - x, y) for x, y in CIRCLE[3:-3]]]
    assert [
        each.geometry.area > 0.95 * DISC for each in read(layers(layer(*map(region, rings)))).annotations
    ] == [True] * 2


def test_strokes_join_by_layer_and_sign_and_neighbours_stay_apart(read):
    small = [((x - 250) / 4 + 250, (y - 250) / 4 + 250) for x, y in CIRCLE]
    halves = [
        region(CIRCLE[:31]),
        region(small[:31], negative=1),
        region(CIRCLE[30:]),
        region(small[30:], negative=1),
    ]
    assert summary(read(layers(layer(*halves)))) == [("Tumor", "area", round(DISC * 15 / 16))]
    apart = read(layers(layer(region(CIRCLE[:31])), layer(region(CIRCLE[30:]), name="Stroma")))
    assert len(apart.annotations) == 2 and apart.notes[0].startswith("Closed with a straight line")
    # Polygons that leave out their last side, and share it.
    twins = [[(50, 10), (10, 10), (10, 50), (50, 50)], [(50, 50), (90, 50), (90, 10), (50, 10)]]
    assert len(read(layers(layer(*map(region, twins)))).annotations) == 2


def test_halo_types_holes_and_comments(read):
    comment = '<Comments><Comment Author="A" Body="invasive"/></Comments>'
    regions = [
        region(square(side=100), "Polygon", 0, "V", comment),
        region([(20, 20), (30, 30)], "Rectangle", 1, "V"),
        region([(200, 200), (240, 220)], "Ellipse", 0, "V"),
        region([(0, 0), (3, 4)], "Ruler", 0, "V"),
        region([(5, 6)], "Pin", 0, "V"),
    ]
    imported = read(layers(layer(*regions)))
    assert [each[1:] for each in summary(imported)] == [
        ("area", 9900),
        ("ellipse", 627),
        ("line", 0),
        ("points", 0),
    ]
    assert (imported.annotations[0].note, imported.classes) == (
        "invasive",
        (AnnotationClass("Tumor", "#00ff00"),),
    )


def test_ndpa_is_placed_from_the_middle_of_the_glass(read):
    slide = replace(INFO, is_slide=True, offset_x_nm=3_000_000, offset_y_nm=-1_000_000)

    def nm(points):
        return [(3_000_000 + (x - 500) * 500, -1_000_000 + (y - 400) * 500) for x, y in points]

    (x1, y1), (x2, y2) = nm([(100, 100), (130, 140)])
    imported = read(
        ndpa(
            view("Tumor", "circle", f"<x>{x1}</x><y>{y1}</y><radius>10000</radius>", "grade 2"),
            view("Stroma", "freehand", freehand(nm(square(side=100)[:4]))),
            view("clear", "freehand", freehand(nm(square(20, 20, 10)))),
            view("", "freehand", freehand(nm(square()[:3]), closed=0)),
            view("", "linearmeasure", f"<x1>{x1}</x1><y1>{y1}</y1><x2>{x2}</x2><y2>{y2}</y2>"),
            view("Mitosis", "pin", f"<x>{x2}</x><y>{y2}</y>"),
            view("Overview", "", ""),
        ),
        slide,
    )
    circle, stroma, path, ruler, pin = imported.annotations
    assert (circle.label, circle.shape, circle.note) == ("Tumor", Shape.ELLIPSE, "grade 2")
    assert circle.geometry.bounds == pytest.approx((80, 80, 120, 120))
    assert (stroma.geometry.area, stroma.geometry.bounds) == (9900, (10, 10, 110, 110))
    assert (path.geometry.length, ruler.geometry.length, pin.geometry) == (80, 50, shapely.Point(130, 140))
    assert [note.split(",")[0] for note in imported.notes] == ["Left out", "Holes"]


def test_ndpa_needs_a_pixel_size_and_keeps_oblong_pixels_apart(read):
    pin = ndpa(view("", "pin", "<x>99000</x><y>101000</y>"))
    imported = read(pin, replace(INFO, pixel_aspect=101 / 99))
    assert imported.annotations[0].geometry.coords[0] == pytest.approx((700, 600))
    assert "where it lay on the glass" in imported.notes[0]
    with pytest.raises(EvidiaError, match="no pixel size"):
        read(pin, replace(INFO, mpp=None))


def test_labelme_shapes_masks_and_backgrounds(read):
    ring = np.pad(np.zeros((2, 2), np.uint8), 4, constant_values=1)
    Image.fromarray(ring).save(png := io.BytesIO(), "PNG")
    shapes = [
        {"label": "Tumor", "shape_type": "rectangle", "points": [[50, 50], [10, 10]], "description": "edge"},
        {"label": "Stroma", "points": square(100, 100, 100)[:4]},
        {"label": "_background_", "shape_type": "polygon", "points": square(120, 120, 10)[:4]},
        {"label": "Duct", "shape_type": "circle", "points": [[300, 300], [306, 308]]},
        {"label": "Margin", "shape_type": "linestrip", "points": square()[:3]},
        {"label": "Mitosis", "shape_type": "point", "points": [[5, 6]], "group_id": 2},
        {
            "label": "Tumor",
            "shape_type": "mask",
            "points": [[400, 300], [409, 309]],
            "mask": base64.b64encode(png.getvalue()).decode(),
        },
    ]
    imported = read({"version": "5.4.1", "shapes": shapes, "imageWidth": 1000, "imageHeight": 800})
    assert summary(imported) == [
        ("Tumor", "rectangle", 1600),
        ("Stroma", "area", 9900),
        ("Duct", "ellipse", 314),
        ("Margin", "line", 0),
        ("Mitosis", "points", 0),
        ("Tumor", "area", 96),
    ]
    assert imported.annotations[-1].geometry.bounds == (400, 300, 410, 310)
    assert (imported.annotations[0].note, len(imported.notes)) == ("edge", 1)


def test_labelme_is_upright_unless_its_size_says_otherwise(read):
    shapes, turned = [{"label": "a", "shape_type": "point", "points": [[5, 6]]}], replace(INFO, orientation=6)
    places = [
        read({"shapes": shapes, "imageWidth": width, "imageHeight": height}, turned).annotations[0].geometry
        for width, height in ((1000, 800), (800, 1000))
    ]
    assert places == [shapely.Point(5, 6), shapely.Point(994, 5)]
    assert "500 × 400" in read({"shapes": shapes, "imageWidth": 500, "imageHeight": 400}).notes[0]


@pytest.mark.parametrize(
    "pack",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: zipped({"a/b.geojson": text, "__MACOSX/a/._b.geojson": "x", "README.txt": "x"}),
        lambda text: zipped({"b.XML": text}, zipfile.ZIP_STORED),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
    ],
)
def test_packing_and_encoding_change_nothing(read, pack):
    for text in (
        json.dumps(feature(label="bösartig"), ensure_ascii=False),
        layers(layer(region(square()), name="bösartig")),
    ):
        assert summary(read(pack(text))) == [("bösartig", "rectangle", 1600)]


@pytest.mark.parametrize(
    ("encoding", "label"), [("windows-1251", "Опухоль"), ("GBK", "肿瘤"), ("utf-8", "αβγ")]
)
def test_xml_is_read_in_the_encoding_that_it_declares(read, encoding, label):
    text = f'<?xml version="1.0" encoding="{encoding}"?>{layers(layer(region(square()), name=label))}'
    assert summary(read(text.encode(encoding)))[0][0] == label


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b" " * 5000, mtime=0), "unpacked, it is larger than"),
        (zipped({"a.geojson": " " * 5000}), "unpacked, it is larger than"),
        (gzip.compress(json.dumps(feature()).encode(), mtime=0)[:-12], "damaged or incomplete"),
        (zipped({"a.geojson": "[]"})[:-12], "damaged or incomplete"),
        (zipped({"a.png": "x"}), "holds no annotation file"),
        (zipped({"a.json": "[]", "b.json": "[]"}), "2 annotation files, such as a.json and b.json"),
        (zipped({"a.json": "[]"}, zipfile.ZIP_LZMA), "Unpack it first"),
        (b"\xac\xed\x00\x05t", "QuPath's own data file"),
        ('{"label": "bösartig"}'.encode("cp1252"), "not UTF-8 text"),
        (b"x,y\n1,2\n", "neither JSON nor XML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_with_its_cause(read, monkeypatch, content, cause):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 4000)
    with pytest.raises(EvidiaError, match=f"in: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    "many",
    [
        lambda: json.dumps([feature()] * 6),
        lambda: json.dumps([feature()["geometry"]] * 6),
        lambda: json.dumps({"shapes": [{"points": [[1, 1]]}] * 6}),
        lambda: layers(layer(*[region(square())] * 6)),
        lambda: f"<ASAP_Annotations><Annotations>{'<Annotation/>' * 6}</Annotations></ASAP_Annotations>",
        lambda: ndpa(*[view("", "pin", "")] * 6),
    ],
)
@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_too_many_objects_are_refused_before_any_is_read(written, monkeypatch, many, pack):
    monkeypatch.setattr(reading, "MAX_OBJECTS", 5)
    stages = []
    with pytest.raises(EvidiaError, match="more than 5 objects"):
        read_annotations(Job(stages.append), written(pack(many())), INFO, [])
    assert stages == []


def test_too_many_classes_are_refused_before_the_shapes_are_checked(written):
    for content in (
        [feature(classification=str(number)) for number in range(300)],
        layers(*(layer(region(square()), name=str(number)) for number in range(300))),
    ):
        stages = []
        with pytest.raises(EvidiaError, match="classes or more, and the limit is 250"):
            read_annotations(Job(stages.append), written(content), INFO, [])
        assert {each.stage for each in stages} == {"Reading"}
