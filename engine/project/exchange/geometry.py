"""From the numbers in a file to a valid geometry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.project.annotation import Shape

Vertices = NDArray[np.float64]
"""An (n, 2) array of x and y, with n at least 1."""

_FARTHEST = 1e9  # Pixels. Far beyond any slide, and far below where geometry overflows.
_ELLIPSE_VERTICES = 64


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
    """From two opposite corners, or from all four."""
    return (
        shapely.box(*corners.min(axis=0), *corners.max(axis=0)) if len(corners) == 2 else polygon([corners])
    )


def ellipse(points: Vertices) -> BaseGeometry:
    """The upright ellipse that fills the bounding box of `points`."""
    low, high = points.min(axis=0), points.max(axis=0)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    return polygon([(low + high) / 2 + (high - low) / 2 * np.column_stack([np.cos(angles), np.sin(angles)])])


def repaired(geometry: BaseGeometry) -> BaseGeometry:
    """One valid geometry of one dimension. An outline with no area becomes a line or a point."""
    # "structure" keeps all that a looping outline encloses, where the default would cut a hole in it.
    valid = shapely.make_valid(geometry, method="structure", keep_collapsed=True)
    if not isinstance(valid, shapely.GeometryCollection):
        return valid
    parts = shapely.get_parts(valid)
    return shapely.union_all(parts[shapely.get_dimensions(parts) == shapely.get_dimensions(valid)])


def shape_of(geometry: BaseGeometry) -> Shape:
    dimension = shapely.get_dimensions(geometry)
    if dimension < 2:
        return Shape.LINE if dimension == 1 else Shape.POINTS
    is_box = shapely.get_num_coordinates(geometry) == 5 and geometry.equals(geometry.envelope)
    return Shape.RECTANGLE if is_box else Shape.AREA
