"""Rectangles on an image.

Every coordinate in Evidia is in level-0 pixels: x to the right, y down, (0, 0) at the top left corner of
the top left pixel, after a photograph's EXIF rotation.
"""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Box:
    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def area(self) -> int:
        return self.width * self.height

    def contains(self, x: float, y: float) -> bool:
        return self.x <= x < self.right and self.y <= y < self.bottom
