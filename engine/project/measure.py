"""The size and place of an annotation."""

from dataclasses import dataclass

import shapely

from engine.project.annotation import Annotation, Shape


@dataclass(frozen=True)
class Measurement:
    """In `unit`, or its square for `area`. What does not apply to the shape is None."""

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
