"""What people draw. What models compute is a different type, in `runs`."""

import uuid
from dataclasses import dataclass, field
from enum import StrEnum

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
