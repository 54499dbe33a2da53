"""Annotations, which people draw, and their measurements. What models compute is in `runs`."""

import uuid
from dataclasses import dataclass, field
from enum import StrEnum

import shapely
from shapely.geometry.base import BaseGeometry


class Shape(StrEnum):
    """How a geometry is edited: a rectangle stays a rectangle when a corner is dragged."""

    RECTANGLE = "rectangle"
    ELLIPSE = "ellipse"
    AREA = "area"  # A polygon or several, with or without holes.
    LINE = "line"
    POINTS = "points"


@dataclass(frozen=True, slots=True)
class Annotation:
    """One drawn object. `geometry` is valid, not empty, and in level-0 pixels."""

    geometry: BaseGeometry
    shape: Shape
    label: str | None = None  # The name of an `AnnotationClass`.
    name: str = ""
    note: str = ""
    colour: str | None = None  # "#rrggbb", overriding the class's.
    locked: bool = False
    origin: str = ""  # Empty if drawn here; else the file or the model that it was taken from.
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


@dataclass(frozen=True)
class AnnotationClass:
    name: str
    colour: str  # "#rrggbb"


@dataclass(frozen=True)
class Edit:
    """One undo step on one image. A changed object is in both `removed` and `added`, under one id."""

    description: str
    removed: tuple[Annotation, ...] = ()
    added: tuple[Annotation, ...] = ()

    def reversed(self, description: str) -> "Edit":
        return Edit(description, removed=self.added, added=self.removed)


@dataclass(frozen=True)
class Measurement:
    """An annotation's size and place, in `unit` or its square. What does not apply to it is None."""

    unit: str  # "µm", or "px" while the pixel size is unknown.
    x: float  # The centroid.
    y: float
    area: float | None = None
    perimeter: float | None = None  # Holes' edges count, as in QuPath.
    length: float | None = None
    points: int | None = None


def measure(annotation: Annotation, mpp: float | None) -> Measurement:
    """Measure in µm if `mpp` (µm a pixel) is known, else in pixels."""
    unit, scale = ("µm", mpp) if mpp else ("px", 1.0)
    geometry = annotation.geometry
    centre = geometry.centroid
    x, y = centre.x * scale, centre.y * scale
    if annotation.shape is Shape.POINTS:
        return Measurement(unit, x, y, points=int(shapely.get_num_geometries(geometry)))
    if annotation.shape is Shape.LINE:
        return Measurement(unit, x, y, length=geometry.length * scale)
    return Measurement(unit, x, y, area=geometry.area * scale**2, perimeter=geometry.length * scale)
