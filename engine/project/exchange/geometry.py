"""From the numbers in another program's file to a valid geometry in our coordinates.

Ours are those of the whole image, turned upright. Most programs ignore a photograph's EXIF orientation, and
QuPath also starts at the corner of a slide's scanned part.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.imaging.source import ImageInfo
from engine.project.annotation import Shape

Vertices = NDArray[np.float64]
"""An (n, 2) array of x and y, with n at least 1."""

_FARTHEST = 1e9  # Pixels. Far beyond any slide, and far below where geometry overflows.
_ELLIPSE_VERTICES = 64
_SPLINE_STEPS = 16


class BadShape(Exception):
    """One object cannot be read. The message completes "Left out, as ..."."""


def vertices(pairs: Any) -> Vertices:
    """Check a list of [x, y]; any z is dropped."""
    try:
        array = np.asarray(pairs, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise BadShape("the coordinates are not pairs of numbers") from None
    if array.size == 0:
        raise BadShape("there are no coordinates")
    if array.ndim != 2 or array.shape[1] < 2:
        raise BadShape("the coordinates are not pairs of numbers")
    if not np.abs(array[:, :2]).max() <= _FARTHEST:
        raise BadShape("a coordinate is missing or absurd")
    return array[:, :2]


def polygon(rings: Sequence[Vertices]) -> BaseGeometry:
    """An outline and its holes, valid or not."""
    if not rings:
        raise BadShape("there are no coordinates")
    # Shapely refuses a ring of under three vertices; padded, it is repaired like any other flat one.
    padded = (ring if len(ring) >= 3 else ring[[0, -1, -1, 0]] for ring in rings)
    outline, *holes = map(shapely.linearrings, padded)
    return shapely.polygons(outline, holes or None)


def line(points: Vertices) -> BaseGeometry:
    return shapely.linestrings(points if len(points) > 1 else np.repeat(points, 2, axis=0))


def dots(points: Vertices) -> BaseGeometry:
    return shapely.points(points[0]) if len(points) == 1 else shapely.multipoints(points)


def rectangle(corners: Vertices) -> BaseGeometry:
    """A rectangle from two opposite corners, or from all four."""
    return (
        shapely.box(*corners.min(axis=0), *corners.max(axis=0)) if len(corners) == 2 else polygon([corners])
    )


def ellipse(points: Vertices) -> BaseGeometry:
    """The upright ellipse that fills the bounding box of `points`."""
    low, high = points.min(axis=0), points.max(axis=0)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    return polygon([(low + high) / 2 + (high - low) / 2 * np.column_stack([np.cos(angles), np.sin(angles)])])


def spline(points: Vertices) -> BaseGeometry:
    """The closed centripetal Catmull-Rom curve through `points`, which is the curve that ASAP draws."""
    is_new = np.hypot(*(points - np.roll(points, 1, axis=0)).T) > 0
    if is_new.sum() < 3:
        return polygon([points])
    points = points[is_new]
    before, after = np.roll(points, 1, axis=0), np.roll(points, -1, axis=0)
    back, ahead = (np.hypot(*(other - points).T)[:, None] ** 0.5 for other in (before, after))
    slope = (points - before) / back + (after - points) / ahead - (after - before) / (back + ahead)
    leaving, arriving = points + slope * ahead / 3, after - np.roll(slope, -1, axis=0) * ahead / 3
    # Each span is a Bézier curve, in steps of two pixels or more.
    steps = np.clip(np.ceil(ahead[:, 0] ** 2 / 2), 1, _SPLINE_STEPS).astype(int)
    span = np.repeat(np.arange(len(points)), steps)
    t = ((np.arange(len(span)) - (np.cumsum(steps) - steps)[span]) / steps[span])[:, None]
    curve = (1 - t) ** 3 * points[span] + 3 * t * (1 - t) * ((1 - t) * leaving[span] + t * arriving[span])
    return polygon([curve + t**3 * after[span]])


def repaired(geometry: BaseGeometry) -> BaseGeometry:
    """One valid geometry of one dimension. An outline with no area becomes a line or a point."""
    parts = shapely.get_parts(geometry)
    area = shapely.union_all([_area(part) for part in parts if isinstance(part, shapely.Polygon)])
    if not area.is_empty:
        return area
    parts = [part.exterior if isinstance(part, shapely.Polygon) else part for part in parts]
    lines = [shapely.LineString(part) for part in parts if part.length]
    return shapely.line_merge(shapely.union_all(lines)) if lines else shapely.extract_unique_points(geometry)


def _area(part: shapely.Polygon) -> BaseGeometry:
    outline = _enclosed(part.exterior)
    holes = [_enclosed(ring) for ring in part.interiors]
    # Scripts often list separate outlines as the rings of one polygon.
    apart = [hole for hole in holes if not hole.intersects(outline)]
    return shapely.union_all([outline.difference(shapely.union_all(holes)), *apart])


def _enclosed(ring: shapely.LinearRing) -> BaseGeometry:
    """All that a ring winds around, in either direction.

    Neither method of `shapely.make_valid` will do: one cuts a hole where a stroke overlaps itself, and the
    other can return an invalid shape.
    """
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all([shapely.LineString(ring)])]))
    points = shapely.get_coordinates(ring) @ (1, 1j)
    insides = shapely.get_coordinates(shapely.point_on_surface(faces)) @ (1, 1j)
    turns = [np.angle((points[1:] - at) * np.conj(points[:-1] - at)).sum() for at in insides]
    return shapely.union_all(faces[np.abs(turns) > np.pi])


def shape_of(geometry: BaseGeometry) -> Shape:
    dimension = shapely.get_dimensions(geometry)
    if dimension < 2:
        return Shape.LINE if dimension == 1 else Shape.POINTS
    is_box = shapely.get_num_coordinates(geometry) == 5 and geometry.equals(geometry.envelope)
    return Shape.RECTANGLE if is_box else Shape.AREA


def from_stored(points: Vertices, info: ImageInfo) -> Vertices:
    """Convert from the pixels as the file stores them."""
    return _mirrored(_transposed(points, info), info)


def from_qupath(points: Vertices, info: ImageInfo) -> Vertices:
    return from_stored(points, info) + np.array([info.bounds.x, info.bounds.y])


def to_qupath(points: Vertices, info: ImageInfo) -> Vertices:
    return _transposed(_mirrored(points - np.array([info.bounds.x, info.bounds.y]), info), info)


def _transposed(points: Vertices, info: ImageInfo) -> Vertices:
    return points[:, ::-1] if info.orientation in (5, 6, 7, 8) else points


def _mirrored(points: Vertices, info: ImageInfo) -> Vertices:
    mirrored = (info.orientation in (2, 3, 6, 7), info.orientation in (3, 4, 7, 8))
    return np.where(mirrored, np.array([info.width, info.height]) - points, points)
