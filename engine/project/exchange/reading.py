"""What the reader of any format collects: valid annotations, class colours, and remarks for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import shapely
from shapely.geometry.base import BaseGeometry

from engine.jobs import Job
from engine.project.annotation import Annotation, Shape
from engine.project.exchange.geometry import BadShape, repaired, shape_of
from engine.words import counted

MAX_OBJECTS = 1_000_000
MAX_CLASSES = 250
_LISTED = 20


class BadFile(Exception):
    """The whole file is refused. The message follows its name."""


def text(value: Any) -> str:
    """A name or a note that can be stored. JSON may hold a number there, or half of a character."""
    if not isinstance(value, str | int | float):
        return ""
    return str(value).encode(errors="replace").decode()


class Reading:
    def __init__(self, job: Job, origin: str) -> None:
        self.job = job
        self.origin = origin
        self.annotations: dict[int, Annotation] = {}  # By number in the file. An id is "" unless it gave one.
        self.class_colours: dict[str, str] = {}
        self.number = 0  # Of the object being read, from 1.
        self._names: dict[int, str] = {}
        self._remarks: dict[str, list[int]] = {}

    @contextmanager
    def next_object(self, name: Any) -> Iterator[None]:
        """Read one object in the block. A `BadShape` leaves it out, and the rest is still read."""
        self.number += 1
        if self.number > MAX_OBJECTS:
            raise BadFile(f"it holds more than {MAX_OBJECTS:,} objects. Export fewer at a time")
        self._names[self.number] = text(name)
        try:
            yield
        except BadShape as cause:
            self.remark(f"Left out, as {cause}")
        self.job.step()

    def add(
        self,
        geometry: BaseGeometry,
        *,
        label: str | None,
        is_ellipse: bool = False,
        note: str = "",
        colour: str | None = None,
        locked: bool = False,
        id: str = "",
    ) -> None:
        """Keep the object being read, repaired if need be."""
        is_mixed = isinstance(geometry, shapely.GeometryCollection)
        if is_mixed or not geometry.is_valid:
            dimension = shapely.get_dimensions(geometry)
            geometry, is_ellipse = repaired(geometry), False
            if shapely.get_dimensions(geometry) < dimension:
                self.remark("Kept as a line or a point, as there is no area or length")
            elif is_mixed:
                self.remark("Joined from a collection of shapes, without any lines or points beside areas")
            else:
                self.remark("Repaired, as the outline crossed or touched itself")
        if geometry.is_empty:
            raise BadShape("the shape is empty")
        shape = Shape.ELLIPSE if is_ellipse else shape_of(geometry)
        name = self._names[self.number]
        self.annotations[self.number] = Annotation(
            geometry, shape, label, name, note, colour, locked, self.origin, id
        )

    def remark(self, what: str, number: int | None = None) -> None:
        """Note something about an object, by default the one being read."""
        self._remarks.setdefault(what, []).append(number or self.number)

    def notes(self) -> list[str]:
        """A sentence for each kind of remark, with the objects' places in the file."""
        sentences = []
        for what, numbers in self._remarks.items():
            listed = ", ".join(self._title(number) for number in sorted(numbers)[:_LISTED])
            more = f" and {len(numbers) - _LISTED:,} more" if len(numbers) > _LISTED else ""
            sentences.append(f"{what}: {counted(len(numbers), 'object')} (no. {listed}{more}).")
        return sentences

    def _title(self, number: int) -> str:
        name = " ".join(self._names[number].split())[:30]
        return f"{number} '{name}'" if name else str(number)
