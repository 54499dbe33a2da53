"""What must hold for any input, of our own parsers, geometry, rule engine and undo."""

import csv
import re
import unicodedata
from datetime import date
from xml.sax.saxutils import quoteattr

import pytest
import shapely
import xlsxwriter
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from engine.box import Box
from engine.errors import EvidiaError
from engine.identifiers import id_key
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.learning.manifest import read_manifest
from engine.project.annotation import Annotation, Shape
from engine.project.cases import read_date
from engine.project.exchange.importing import read_annotations
from engine.project.project import Project
from engine.tables import xlsx
from gui.annotate import geometry, operations, vertices
from ontology.errors import KnowledgeError
from ontology.knowledge import load_content, locate
from tests.ontology import owl
from tests.ontology.test_hermit import random_base

with_fixtures = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
# A coarse grid, so that points often coincide and edges often overlap.
points = st.tuples(st.integers(0, 8).map(float), st.integers(0, 8).map(float))
areas = st.lists(points, min_size=3, max_size=9).map(geometry.polygon).filter(lambda area: area.area)
names = st.text("aüØ粘 ,;|\"'", max_size=8).map(lambda text: f"x{text}x")
PAPER = re.split(r"(?=<)", locate("paper").read_text(encoding="utf-8"))


@given(
    st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    st.sampled_from(["%d.%m.%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y"]),
)
def test_a_date_is_read_rightly_or_not_at_all(day, form):
    try:
        assert read_date(day.strftime(form)) == day
    except EvidiaError as error:
        assert day.day <= 12 and "either of two days" in str(error)


@with_fixtures
@given(
    st.lists(st.tuples(names, names, names), min_size=1, max_size=4, unique_by=lambda row: id_key(row[2])),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.sampled_from(["NFC", "NFD"]),
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, rows, separator, encoding, form):
    with (tmp_path / "a.csv").open("w", encoding=encoding, newline="") as file:
        spelled = [(unicodedata.normalize(form, patient), path, label) for path, label, patient in rows]
        csv.writer(file, delimiter=separator).writerows(
            [["Study"], ["Patient ID", "File", "CLASS"], [], *spelled]
        )
    assert [(row.path.name, row.label, row.patient) for row in read_manifest(tmp_path / "a.csv")] == rows


@with_fixtures
@given(st.sets(st.tuples(st.integers(0, 40), st.integers(0, 60)), min_size=1, max_size=5))
def test_a_workbook_is_measured_to_the_cell(tmp_path, monkeypatch, cells):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_blank(99, 99, None, book.add_format({"bold": True}))
        for row, column in cells:
            sheet.write(row, column, "text" if row % 2 else 1.5)
    size = (max(row for row, _ in cells) + 1) * (max(column for _, column in cells) + 1)
    monkeypatch.setattr(xlsx, "MOST_CELLS", size)
    xlsx.check_size(tmp_path / "a.xlsx")
    monkeypatch.setattr(xlsx, "MOST_CELLS", size - 1)
    with pytest.raises(EvidiaError, match="over"):
        xlsx.check_size(tmp_path / "a.xlsx")


@with_fixtures
@given(
    st.lists(
        st.tuples(*[st.sampled_from(["0", "5", "5,5", "9.25", "-3", "1e400", "nan", ""])] * 2), max_size=6
    ),
    st.sampled_from(["Polygon", "Rectangle", "Dot", "PointSet", "Measurement", "?", *"0123459"]),
)
def test_any_xml_shape_is_one_valid_object_or_is_named(tmp_path, corners, kind):
    def listed(tag):
        return "".join(f'<{tag} Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(corners))

    aperio = (
        f"<Regions><Region Type={quoteattr(kind)}><Vertices>{listed('Vertex')}</Vertices></Region></Regions>"
    )
    asap = (
        f"<Annotation Type={quoteattr(kind)}><Coordinates>{listed('Coordinate')}</Coordinates></Annotation>"
    )
    (tmp_path / "a.xml").write_text(
        f"<Annotations><Annotation>{aperio}</Annotation></Annotations>"
        if kind.isdigit()
        else f"<ASAP_Annotations><Annotations>{asap}</Annotations></ASAP_Annotations>"
    )
    try:
        read = read_annotations(Job(), tmp_path / "a.xml", ImageInfo(9, 9, Box(0, 0, 9, 9), None, False), [])
    except EvidiaError as error:
        assert "Left out, as" in str(error)
    else:
        (found,) = read.annotations
        assert found.geometry.is_valid and not found.geometry.is_empty


@given(st.lists(st.tuples(*[st.integers(0, len(PAPER) - 1)] * 2), min_size=1, max_size=2))
def test_a_knowledge_base_with_elements_out_of_place_loads_or_is_refused_in_a_sentence(moves):
    parts, whole = list(PAPER), [n for n, part in enumerate(PAPER) if part.strip().endswith("/>")]
    for source, target in moves:
        parts[whole[target % len(whole)]] = PAPER[whole[source % len(whole)]] if source % 3 else ""
    try:
        assert load_content("".join(parts).encode(), "moved").schema.features
    except KnowledgeError as error:
        assert "moved" in str(error)


@with_fixtures
@given(st.integers(0, 10**6), st.randoms(use_true_random=True))
def test_conclusions_ignore_the_order_of_rules_and_never_shrink_with_one_more(tmp_path, seed, random):
    def facts(items):
        return set(owl.run(owl.write(tmp_path / "kb.owl", *items))[1]._facts)

    items = random_base(seed)
    everything = facts(items)
    random.shuffle(items)
    assert facts(items) == everything >= facts(items[1:])


@given(areas, st.lists(st.tuples(st.sampled_from("mri"), st.integers(0, 99), points), max_size=5))
def test_an_area_stays_a_valid_area_whatever_is_done_to_its_vertices(area, steps):
    for verb, number, to in steps:
        drawn = Annotation(area, Shape.AREA)
        handle = number % len(vertices.handles(drawn))
        if verb == "i":
            area = vertices.inserted(drawn, to)
        else:
            area = vertices.moved(drawn, handle, to) if verb == "m" else vertices.removed(drawn, handle)
        if area.is_empty:
            break
        assert area.is_valid and area.geom_type in ("Polygon", "MultiPolygon")


@given(areas, areas)
def test_merging_subtracting_and_splitting_lose_no_area(one, other):
    assume(one.area > other.area)
    pair, shared = [Annotation(one, Shape.AREA), Annotation(other, Shape.AREA)], one.intersection(other).area
    (merged,) = operations.merge(pair).added
    assert merged.geometry.area == pytest.approx(one.area + other.area - shared)
    if shared:
        (rest,) = operations.subtract(pair).added
        assert rest.geometry.area == pytest.approx(one.area - shared)
    if shapely.get_num_geometries(merged.geometry) > 1:
        parts = operations.split([merged]).added
        assert sum(part.geometry.area for part in parts) == pytest.approx(merged.geometry.area)


@settings(with_fixtures, max_examples=15)
@given(
    st.lists(st.none() | st.dictionaries(st.sampled_from("abc"), st.integers(0, 2), min_size=1), max_size=8)
)
def test_undo_of_typed_values_walks_back_through_every_state(tmp_path_factory, steps):
    with Project.create(tmp_path_factory.mktemp("project")) as project:
        states = [{}]
        for step in [*steps, *[None] * len(steps)]:
            if step:
                project.choices.put(None, step, "Type")
                states.append(states[-1] | step)
            else:
                assert bool(project.choices.undo(None)) == (len(states) > 1)
                states = states[:-1] or states
            assert project.choices.all(None) == states[-1]
