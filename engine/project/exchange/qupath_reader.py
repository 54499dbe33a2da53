"""QuPath's GeoJSON, from version 0.2 on. Its coordinates start at the corner of a slide's scanned part."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import shapely
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.jobs import Job
from engine.project.exchange.geometry import BadShape, Vertices, ellipse, line, polygon, vertices
from engine.project.exchange.reading import BadFile, Reading, text

MAX_POINTS = 10_000_000
MAX_VALUES = 30_000_000
MAX_DEPTH = 64
NOTE_KEY = "ANNOTATION_DESCRIPTION"  # Where QuPath keeps an annotation's description.

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ROOTS = ("root", "PathRootObject")
_DETECTIONS = ("detection", "cell", "tile", "PathDetectionObject", "PathCellObject", "PathTileObject")


def read_qupath(data: bytes, bounds: Box, reading: Reading) -> None:
    if data.count(b"[") + data.count(b"{") > MAX_POINTS:
        raise BadFile(f"it holds more than {MAX_POINTS:,} points. Export fewer objects at a time")
    if data.count(b",") > MAX_VALUES:
        raise BadFile(f"it holds more than {MAX_VALUES:,} values. Export fewer objects at a time")
    reading.job.begin("Reading", data.count(b'"coordinates"'))
    try:
        # Building each shape as it is parsed frees its lists at once, and lets other threads run.
        document = json.loads(data, object_hook=partial(_with_geometry, reading.job, bounds))
    except RecursionError:
        raise BadFile(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise BadFile(
            "it is not UTF-8 text. Import QuPath GeoJSON (unzipped), or ASAP or Aperio XML"
        ) from None
    except ValueError as error:
        raise BadFile(f"it is not valid JSON ({error})") from None
    features = list(_features(document, 0))
    if features and not any("geometry" in feature for feature in features):
        raise BadFile("it is JSON, but holds no GeoJSON shapes")
    reading.job.begin("Checking shapes", len(features))
    for feature in features:
        _read_feature(feature, reading)


def _with_geometry(job: Job, bounds: Box, node: dict[str, Any]) -> dict[str, Any]:
    if "coordinates" in node:
        try:
            node["coordinates"] = _built(node.get("type"), node["coordinates"], bounds)
        except BadShape as cause:
            node["coordinates"] = str(cause)
        job.step()
    return node


def _built(kind: Any, coordinates: Any, bounds: Box) -> BaseGeometry:
    def placed(pairs: Any) -> Vertices:
        return vertices(pairs) + (bounds.x, bounds.y)  # noqa: RUF005 (an array)

    def each(parts: Any) -> list[Vertices]:
        return [placed(part) for part in _list(parts)]

    match kind:
        case "Point":
            return shapely.points(placed([coordinates])[0])
        case "MultiPoint":
            return shapely.multipoints(placed(coordinates))
        case "LineString":
            return line(placed(coordinates))
        case "MultiLineString":
            return shapely.MultiLineString([line(part) for part in each(coordinates)])
        case "Polygon":
            return polygon(each(coordinates))
        case "MultiPolygon":
            return shapely.MultiPolygon([polygon(each(part)) for part in _list(coordinates)])
    raise BadShape("the type of shape is unknown")


def _features(node: Any, depth: int) -> Iterator[dict[str, Any]]:
    """Every object of a document, parents before their children."""
    if depth > MAX_DEPTH:
        raise BadFile(_TOO_DEEP)
    members = node if isinstance(node, list) else [node]
    for member in members:
        if isinstance(member, list):
            yield from _features(member, depth + 1)
            continue
        member = _dict(member)
        properties = _dict(member.get("properties"))
        if "features" in member or "root" in member:
            yield from _features(member.get("features") or member.get("root") or [], depth + 1)
        elif "coordinates" in member or "geometries" in member:
            yield {"geometry": member}
        else:
            if _object_type(member) not in _ROOTS:
                yield member
            if children := _list(properties.get("childObjects") or properties.get("children")):
                yield from _features(children, depth + 1)


def _read_feature(feature: dict[str, Any], reading: Reading) -> None:
    properties, node = _dict(feature.get("properties")), _dict(feature.get("geometry"))
    metadata = _dict(properties.get("metadata"))
    with reading.next_object(properties.get("name")):
        geometry = _geometry(node)
        is_ellipse = node.get("isEllipse") is True and isinstance(geometry, shapely.Polygon)
        # QuPath reads only an ellipse's bounding box, so scripts may give no more than that.
        if is_ellipse and not math.isclose(geometry.area, geometry.envelope.area * math.pi / 4, rel_tol=0.05):
            geometry = ellipse(shapely.get_coordinates(geometry))
        classification = properties.get("classification")
        label = _class_name(classification)
        given_id = text(feature.get("id")).lower()
        reading.add(
            geometry,
            label=label,
            is_ellipse=is_ellipse,
            note=text(metadata.get(NOTE_KEY)),
            colour=_colour(properties),
            locked=properties.get("isLocked") is True,
            id=given_id if _UUID.fullmatch(given_id) else "",
        )
        if label and (colour := _colour(_dict(classification))):
            reading.class_colours.setdefault(label, colour)
        plane = _dict(node.get("plane"))
        if plane.get("z") or plane.get("t"):
            reading.remark("Moved from another focal plane or time point to the only one")
        if _object_type(feature) in _DETECTIONS:
            reading.remark("Imported as annotations, though they were detections in QuPath")
        if feature.get("nucleusGeometry"):
            reading.remark("Imported without the outline of the nucleus")
        if properties.get("measurements") or metadata.keys() - {NOTE_KEY}:
            reading.remark("Imported without QuPath's measurements and metadata")


def _geometry(node: dict[str, Any], depth: int = 0) -> BaseGeometry:
    if depth > MAX_DEPTH:
        raise BadFile(_TOO_DEEP)
    if members := _list(node.get("geometries")):
        parts = [_geometry(_dict(member), depth + 1) for member in members]
        return shapely.GeometryCollection(list(shapely.get_parts(parts)))
    built = node.get("coordinates", "there is no shape")
    if isinstance(built, str):
        raise BadShape(built)
    return built


def _object_type(feature: dict[str, Any]) -> str:
    """It was the id in QuPath 0.2, and `object_type` in 0.3."""
    properties = _dict(feature.get("properties"))
    return text(properties.get("objectType") or properties.get("object_type") or feature.get("id"))


def _class_name(classification: Any) -> str | None:
    """A derived class is named as QuPath shows it: "Tumor: Positive"."""
    names = [text(classification)]
    while isinstance(classification, dict):
        names = [*map(text, _list(classification.get("names")) or [classification.get("name")]), *names]
        classification = classification.get("parentClass")
    return ": ".join(name.strip() for name in names if name.strip()) or None


def _colour(owner: dict[str, Any]) -> str | None:
    match owner.get("color", owner.get("colorRGB")):
        case int(packed):  # Java's signed ARGB.
            return f"#{packed & 0xFFFFFF:06x}"
        case [red, green, blue, *_]:
            with suppress(TypeError, ValueError, OverflowError):
                return "#" + bytes(round(float(channel)) for channel in (red, green, blue)).hex()
        case str(code) if re.fullmatch("#[0-9a-fA-F]{6}", code):
            return code.lower()
    return None


def _dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
