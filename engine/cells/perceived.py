"""What the networks make of an image, before any rule is applied. No torch."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from engine.errors import EvidiaError
from engine.files import inflated
from engine.reasoning.domain import Domain, Quantity

Point = tuple[float, float]
Outline = tuple[Point, ...]
"""A ring in level-0 pixels; the first point is not repeated."""

# The default knowledge base's names for what is not a squamous cell.
COLUMNAR, LEUCOCYTE, DEBRIS = "Columnar_cell", "Leucocyte", "Debris"
# And for a cell that seems small, but of which too little edge shows to tell.
OVERLAPPED = "Overlapped_cell"


class ScaleTrust(StrEnum):
    """How far the pixel size is trusted. Unless it is `STATED`, a negative that rests on size is doubted."""

    STATED = "stated"
    ASSUMED = "assumed"  # Nobody gave a pixel size.
    IMPLAUSIBLE = "implausible"  # One was given, and what is in the image does not fit it.


@dataclass(frozen=True)
class Measure(Quantity):
    rests_on_scale: bool = False
    rests_on_edge: bool = False  # Of the cytoplasm, which other cells may hide.


_MOST_BYTES = 2**27  # Some 80,000 cells, in one part of an image.

MEASURES = {
    "nucleus_area": Measure("nucleus area", "µm²", rests_on_scale=True),
    "cell_area": Measure("cell area", "µm²", rests_on_scale=True, rests_on_edge=True),
    "nc_ratio": Measure("N/C ratio", "", rests_on_edge=True),  # The nucleus's share of the cell's area.
    "nucleus_density": Measure("nuclear stain", "OD"),  # Mean optical density against the glass.
    "nucleus_roundness": Measure("nuclear roundness", ""),  # 4π · area / perimeter²; 1 is a circle.
}
CELLS = Domain("cell", MEASURES)


@dataclass(frozen=True)
class Perceived:
    """One object. What was set aside has a place and a `kind`, and neither probabilities nor findings."""

    x: float
    y: float
    scale: ScaleTrust = ScaleTrust.STATED
    kind: str | None = None  # None for a squamous cell in plain view; else one of the rules' other subjects.
    cluster: bool = False  # Nuclei that could not be told apart: its numbers may be those of several.
    nucleus: Outline = ()
    cytoplasm: Outline = ()  # The edge of the whole cell.
    measurements: Mapping[str, float] = field(default_factory=dict)  # Keys of `MEASURES`.
    probabilities: Mapping[str, float] = field(default_factory=dict)  # C's, by class.
    findings: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # Sub-feature, value, P.
    place: Point | None = None  # On the model's map.
    latent: tuple[float, ...] = ()  # The VAE's code: near codes are similar cells.
    found: float | None = None  # The finder's score; None where a person pointed.
    doubts: tuple[str, ...] = ()  # Sentences on why the model may be wrong here, apart from the scale.

    @property
    def set_aside(self) -> bool:
        return not self.probabilities


@dataclass(frozen=True)
class Perception:
    """The objects of a field, a region or some points."""

    cells: tuple[Perceived, ...]
    mpp: float  # What the areas were measured with. Only an assumption unless `scale` is `STATED`.
    scale: ScaleTrust
    notes: tuple[str, ...] = ()
    format: Literal[1] = 1

    def to_bytes(self) -> bytes:
        return zlib.compress(_adapter().dump_json(self))

    @staticmethod
    def from_bytes(stored: bytes) -> "Perception":
        try:
            return _adapter().validate_json(inflated(stored, _MOST_BYTES))
        except (zlib.error, ValidationError):
            raise EvidiaError("These stored cells are damaged or need a newer Evidia.") from None


@cache
def _adapter() -> TypeAdapter[Perception]:
    return TypeAdapter(Perception)
