"""A picture of an image beside what the model made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from numpy.typing import NDArray
from shapely import get_coordinates, get_parts, get_rings
from shapely.geometry.base import BaseGeometry

from engine.imaging.source import Pixels
from engine.reports.colours import Ramp
from engine.reports.figure import figure

_OPACITY = 0.6
_PANEL_INCHES = 5.5
_NUMBERED = 10


@dataclass(frozen=True)
class Panel:
    title: str
    colours: NDArray[np.uint8]  # RGBA, stretched over the image.
    ramp: Ramp


@dataclass(frozen=True)
class Outlines:
    title: str
    shapes: Sequence[BaseGeometry]  # In the picture's pixels. The first few are numbered.


def save_overlays(path: Path, title: str, pixels: Pixels, panels: Sequence[Panel | Outlines]) -> None:
    height, width = pixels.shape[:2]
    size = (_PANEL_INCHES * (len(panels) + 1), _PANEL_INCHES * min(max(height / width, 0.3), 1.5) + 1.4)
    with figure(path, size, title) as made:
        rows = made.subplots(2, len(panels) + 1, height_ratios=(size[1] - 1.4, 0.2))
        for axes, under, panel in zip(*rows, [None, *panels], strict=True):
            under.set_axis_off()
            axes.set_axis_off()
            axes.imshow(pixels, extent=(0, width, height, 0))
            axes.set_title(panel.title if panel else "Image")
            if isinstance(panel, Outlines):
                for ring in get_rings(get_parts(panel.shapes)):
                    axes.plot(
                        *get_coordinates(ring).T, color="black", linewidth=1, scalex=False, scaley=False
                    )
                for number, shape in enumerate(panel.shapes[:_NUMBERED], 1):
                    axes.text(*min(get_coordinates(shape), key=sum), str(number), ha="right", weight="bold")
            elif panel:
                axes.imshow(
                    panel.colours, extent=(0, width, height, 0), alpha=_OPACITY, interpolation="nearest"
                )
                ramp = panel.ramp
                colours = ListedColormap(ramp(np.linspace(ramp.low, ramp.high, 128)) / 255)
                legend = ScalarMappable(Normalize(ramp.low, ramp.high), colours)
                made.colorbar(legend, cax=under.inset_axes((0.2, 0, 0.6, 1)), orientation="horizontal")
