"""ASAP's and Aperio ImageScope's XML. Their coordinates are ours: level-0 pixels of the whole image."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from xml.etree.ElementTree import Element, ParseError

import shapely
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser
from shapely.geometry.base import BaseGeometry

from engine.project.annotation import Shape
from engine.project.exchange.geometry import (
    BadShape,
    Vertices,
    dots,
    ellipse,
    line,
    polygon,
    rectangle,
    vertices,
)
from engine.project.exchange.reading import BadFile, Reading

MAX_TAGS = 2_000_000
MAX_ATTRIBUTES = 8_000_000

Builder = Callable[[Vertices], BaseGeometry]


def _outline(points: Vertices) -> BaseGeometry:
    return polygon([points])


_ASAP_TYPES: dict[str, Builder] = {
    "polygon": _outline,
    "spline": _outline,
    "rectangle": rectangle,
    "dot": dots,
    "pointset": dots,
    "measurement": line,
}
# Freehand, rectangle, ellipse, arrow, ruler and counter.
_APERIO_TYPES: dict[str, Builder] = {
    "0": _outline,
    "1": rectangle,
    "2": ellipse,
    "3": line,
    "4": line,
    "5": dots,
}


def read_xml(data: bytes, reading: Reading) -> None:
    if data.count(b"<") > MAX_TAGS:
        raise BadFile(f"it holds more than {MAX_TAGS:,} XML tags. Export fewer objects at a time")
    if data.count(b"=") > MAX_ATTRIBUTES:
        raise BadFile(f"it holds more than {MAX_ATTRIBUTES:,} XML attributes. Export fewer objects at a time")
    reading.job.begin("Reading")
    try:
        root = _parsed(data)
    except DefusedXmlException:
        raise BadFile(
            "its DOCTYPE declares entities or defaults, which are unsafe and which no annotation file needs"
        ) from None
    except (ParseError, ValueError, LookupError) as error:
        raise BadFile(f"it is not valid XML ({error})") from None
    if root.tag == "ASAP_Annotations":
        _read_asap(root, reading)
    elif root.tag == "Annotations" and root.find("Annotation/Coordinates") is None:
        objects = (root.findall(f"Annotation/{kind}s/{kind}") for kind in ("Region", "Plot"))
        reading.job.begin("Checking shapes", sum(map(len, objects)))
        for layer in root.iterfind("Annotation"):
            _read_aperio_layer(layer, reading)
    else:
        raise BadFile(f"it is XML, but neither ASAP's nor Aperio's (it starts with <{root.tag}>)")


def _parsed(data: bytes) -> Element:
    def refuse_default(_element: str, _name: str, _kind: str, default: str | None, _required: int) -> None:
        if default is not None:  # It multiplies as an entity does.
            raise DefusedXmlException

    parser = DefusedXMLParser()
    parser.parser.AttlistDeclHandler = refuse_default
    parser.feed(data)
    root: Element = parser.close()
    return root


def _vertices(elements: Iterable[Element]) -> Vertices:
    # Both programs write a decimal comma on a Windows that is set to one, and never group digits.
    return vertices([[element.get(axis, "").replace(",", ".") for axis in "XY"] for element in elements])


def _builder(types: dict[str, Builder], name: str) -> Builder:
    if name not in types:
        raise BadShape("the type of shape is unknown")
    return types[name]


def _read_asap(root: Element, reading: Reading) -> None:
    for group in root.iterfind("AnnotationGroups/Group"):
        if colour := _asap_colour(group):
            reading.class_colours[group.get("Name", "").strip()] = colour
    elements = root.findall("Annotations/Annotation")
    reading.job.begin("Checking shapes", len(elements))
    for element in elements:
        with reading.next_object(element.get("Name")):
            kind = element.get("Type", "Polygon").strip().lower()
            try:
                points = sorted(element.iter("Coordinate"), key=lambda point: int(point.get("Order", 0)))
            except ValueError:
                raise BadShape("the order of the coordinates is not a number") from None
            group_name = element.get("PartOfGroup", "").strip()
            label = None if group_name in ("", "None") else group_name
            # ASAP draws a grouped object in its group's colour, whatever its own.
            colour = None if label in reading.class_colours else _asap_colour(element)
            reading.add(_builder(_ASAP_TYPES, kind)(_vertices(points)), label=label, colour=colour)
            if kind == "spline":
                reading.remark("Drawn with straight edges between the points of the spline")


def _asap_colour(element: Element) -> str | None:
    colour = element.get("Color", "").strip().lower()
    return colour if re.fullmatch("#[0-9a-f]{6}", colour) else None


def _read_aperio_layer(layer: Element, reading: Reading) -> None:
    label, colour = _layer_name(layer), _layer_colour(layer)
    if label and colour:
        reading.class_colours.setdefault(label, colour)
    own_colour = None if label and reading.class_colours.get(label) == colour else colour
    areas: list[int] = []
    negatives: list[int] = []
    for region in layer.iterfind("Regions/Region"):
        with reading.next_object(region.get("Text")):
            build = _builder(_APERIO_TYPES, region.get("Type", "0").strip())
            geometry = build(_vertices(region.iter("Vertex")))
            note = "\n".join(filter(None, (each.get("Value") for each in region.iter("Attribute"))))
            reading.add(geometry, label=label, is_ellipse=build is ellipse, note=note, colour=own_colour)
            if reading.annotations[reading.number].geometry.area:
                (negatives if region.get("NegativeROA") == "1" else areas).append(reading.number)
    for plot in layer.iterfind("Plots/Plot"):
        with reading.next_object(plot.get("Text")):
            raise BadShape("it is an intensity plot")
    _cut_out(negatives, areas, reading)


def _layer_name(layer: Element) -> str | None:
    """People name a layer's class in its name, in its description, or as an attribute's name."""
    names = [layer.get("Name", "")]
    for attribute in layer.iterfind("Attributes/Attribute"):
        name, value = attribute.get("Name", ""), attribute.get("Value", "")
        if name == "Description" or not value:
            names.append(value if name == "Description" else name)
    return next((name.strip() for name in names if name.strip()), None)


def _layer_colour(layer: Element) -> str | None:
    """Windows packs red into the lowest byte."""
    packed = layer.get("LineColor", "").strip()
    if not re.fullmatch("-?[0-9]{1,10}", packed):
        return None
    return "#" + (int(packed) & 0xFFFFFF).to_bytes(3, "little").hex()


def _cut_out(negatives: list[int], areas: list[int], reading: Reading) -> None:
    """Make each negative region a hole in the regions of its layer, except islands that lie within it."""
    found = reading.annotations
    tree = shapely.STRtree([found[number].geometry for number in areas])
    for negative in negatives:
        hole = found[negative].geometry
        cut = False
        for number in (areas[index] for index in tree.query(hole, predicate="intersects")):
            rest = found[number].geometry.difference(hole)
            if not rest.is_empty and not found[number].geometry.touches(hole):
                found[number] = replace(found[number], geometry=rest, shape=Shape.AREA)
                cut = True
        if cut:
            del found[negative]
            reading.remark("Negative regions, cut out of the regions around them", negative)
        else:
            # With its layer's class it would say the opposite of what was meant.
            found[negative] = replace(found[negative], label=None, note="A negative region in ImageScope.")
            reading.remark("Negative regions in no other region, kept without a class", negative)
