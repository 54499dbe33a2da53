"""Finding the dark surround of a photograph: an eyepiece's field stop, or black bands along its sides.

Darkness alone proves nothing, as pen marks and crowded nuclei are dark too. A surround has a round or a
straight edge, is dark everywhere beyond that edge, and encloses a field that is lit.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.resample import resized
from engine.imaging.source import Mask, Pixels, Plane

_SIDE = 512  # A field stop is looked for in the image reduced to this.
_LEAST_SIDE = 160  # A smaller image is a crop, whose dark edges are its neighbours.
_DARK = 0.5  # Of the field's brightness.
_LEAST_LIT = 70
_PAPER = 200  # The darkest grey of a white frame, beside an edge that JPEG has smeared.
_MOSTLY = 0.9
_TRIALS = 64
_ROUND = 0.7  # The least ratio of the short axis to the long one; a tilted phone sees an ellipse.
_SOFT_EDGE = 0.2  # Of the radius: the farthest that a blurred edge may reach into the field.
_GRAIN = 12  # Grey levels by which a surround's pixels may differ from its colour.
_LEAST_RIM = 0.15  # Of the shorter side.
_LEAST_BAND = 4
_MARGIN = 3  # Pixels of the reduced image.


def find_surround(pixels: Pixels) -> Mask:
    """The mask of the surround. A white frame round it, as a picture from a document has, is part of it."""
    x, y, width, height = cv2.boundingRect(255 - cv2.inRange(pixels, np.full(3, _PAPER), np.full(3, 255)))
    within = np.s_[y + _MARGIN : y + height - _MARGIN, x + _MARGIN : x + width - _MARGIN]
    if min(width, height) > _LEAST_SIDE and (height, width) != pixels.shape[:2]:
        framed = np.ascontiguousarray(pixels[within])
        if framed[[0, 0, -1, -1], [0, -1, 0, -1]].max() < _LEAST_LIT and (found := _surround(framed)).any():
            surround = np.ones(pixels.shape[:2], bool)
            surround[within] = found
            return surround
    return _surround(pixels)


def _surround(pixels: Pixels) -> Mask:
    red, green, blue = cv2.split(pixels)
    brightness = np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)
    surround = np.zeros(brightness.shape, bool)
    lit = np.quantile(brightness[::4, ::4], 0.97)
    if min(brightness.shape) < _LEAST_SIDE or lit < _LEAST_LIT:
        return surround
    dark = _DARK * lit
    stop = _field_stop(pixels, brightness, dark)
    if stop is not None:
        return stop
    height, width = brightness.shape
    top, bottom = (_band(rows, dark) for rows in (brightness, brightness[::-1]))
    left, right = (_band(columns, dark) for columns in (brightness.T, brightness.T[::-1]))
    within = np.s_[top : height - bottom, left : width - right]
    if brightness[within].size and (brightness[within][::4, ::4] > dark).mean() > 0.5:
        surround[:] = True
        surround[within] = False
    return surround


def _band(rows: Plane, dark: float) -> int:
    """How many of the first rows are evenly dark, with two more for a blurred edge. They may hold text."""
    count = 0
    for number, row in enumerate(rows):
        low, middle, high = np.quantile(row, (0.1, 0.5, 0.9))
        if middle > dark or (high - low > 2 * _GRAIN and not count):
            break
        if high - low <= 2 * _GRAIN:
            count = number + 1
    ends_at_once = (
        count + 4 < len(rows) and np.median(rows[count + 4]) > np.median(rows[count - 1]) + 3 * _GRAIN
    )
    return count + 2 if count >= _LEAST_BAND and ends_at_once else 0


def _field_stop(pixels: Pixels, brightness: Plane, dark: float) -> Mask | None:
    height, width = brightness.shape
    scale = min(1.0, _SIDE / max(height, width))
    size = (max(8, round(width * scale)), max(8, round(height * scale)))
    small = np.asarray(cv2.medianBlur(resized(brightness, size), 5), np.uint8)
    corners = ([2, 2, -3, -3], [2, -3, 2, -3])
    if small[corners].min() > dark:
        return None
    colours = cv2.medianBlur(resized(pixels, size), 5)
    # The surround's own colour tells it from dark specimen; mere darkness allows for glare in the tube.
    candidates = [
        np.abs(colours.astype(np.int16) - colour).max(axis=2) <= _GRAIN
        for colour in colours[corners][small[corners] <= dark]
    ]
    for shaded in (*candidates, small <= dark):
        labels = cv2.connectedComponents(shaded.view(np.uint8))[1]
        ellipse = _rim(shaded & np.isin(labels, labels[corners]))
        if ellipse is None:
            continue
        reach = _radial_map(ellipse, small.shape, 1.0)
        beyond, within = reach > 1.01, reach < 0.95
        if beyond.any() and shaded[beyond].mean() > _MOSTLY and shaded[within].mean() < 0.3:
            edge = _inner_edge(small, reach) - _MARGIN / (min(ellipse[1]) / 2)
            return _radial_map(ellipse, brightness.shape, scale) > edge
    return None


def _rim(shaded: Mask) -> cv2.typing.RotatedRect | None:
    """The ellipse that most of the shade's edge lies on. Dark specimen may break that edge in places."""
    height, width = shaded.shape
    inner = cv2.erode(shaded.view(np.uint8), np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8))
    points = np.argwhere(shaded > inner)[:, ::-1].astype(np.float64)
    if len(points) < _LEAST_RIM * min(height, width):
        return None
    # Circles through three points each: x² + y² = 2ax + 2by + c.
    triples = points[np.random.default_rng(0).integers(len(points), size=(_TRIALS, 3))]
    system = np.concatenate([2 * triples, np.ones((_TRIALS, 3, 1))], axis=2)
    solved = (np.linalg.pinv(system) @ (triples**2).sum(axis=2, keepdims=True))[..., 0]
    centres = solved[:, :2]
    radii = np.sqrt(np.abs(solved[:, 2] + (centres**2).sum(axis=1)))
    off = np.abs(np.linalg.norm(points - centres[:, None], axis=2) - radii[:, None])
    best = (off < 2).sum(axis=1).argmax()
    candidates: list[cv2.typing.RotatedRect] = [(tuple(centres[best]), (2 * radii[best],) * 2, 0.0)]
    near = off[best] < 0.12 * radii[best]
    for tolerance in (0.04, 0.015, 0.0):  # Fitted again to the points that are near the last fit.
        if near.sum() >= 12:
            candidates.append(cv2.fitEllipse(points[near].astype(np.float32)))
            near = np.abs(_radial(candidates[-1], *points.T) - 1) < tolerance
    for (x, y), axes, angle in sorted(candidates, key=lambda each: -_share_on(each, points)):
        plausible = (
            0 < x < width
            and 0 < y < height
            and min(axes) > max(0.3 * min(height, width), _ROUND * max(axes))
            and max(axes) < 1.6 * math.hypot(height, width)
        )
        if plausible and _share_on(((x, y), axes, angle), points) > 0.4:
            return (x, y), axes, angle
    return None


def _share_on(ellipse: cv2.typing.RotatedRect, points: NDArray[np.float64]) -> float:
    radius = max(min(ellipse[1]) / 2, 1e-6)
    return float((np.abs(_radial(ellipse, *points.T) - 1) * radius < 2 + 0.005 * radius).mean())


def _radial(ellipse: cv2.typing.RotatedRect, x: NDArray, y: NDArray) -> NDArray:
    """0 at the ellipse's centre, and 1 on its outline."""
    (centre_x, centre_y), axes, angle = ellipse
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    x, y = x - float(centre_x), y - float(centre_y)
    first, second = (max(float(axis) / 2, 1e-6) for axis in axes)
    return np.hypot((x * cos + y * sin) / first, (y * cos - x * sin) / second)


def _radial_map(ellipse: cv2.typing.RotatedRect, shape: tuple[int, ...], scale: float) -> NDArray[np.float32]:
    y, x = ((np.arange(side, dtype=np.float32) + 0.5) * scale - 0.5 for side in shape)
    return _radial(ellipse, x[None], y[:, None])


def _inner_edge(brightness: Plane, reach: NDArray[np.float32]) -> float:
    """Where the field, followed inwards from its rim, stops growing quickly brighter."""
    step = 0.01
    rings = np.arange(1.0, 1 - _SOFT_EDGE - 4 * step, -step)
    near = (reach > rings[-1] - step) & (reach <= 1)
    values, distances = brightness[near], reach[near]
    in_rings = (values[(distances <= ring) & (distances > ring - step)] for ring in rings)
    light = np.array([np.quantile(each, 0.75) if each.size else 0.0 for each in in_rings])
    level = (light[:-3] >= 0.975 * light[3:]) & (light[:-3] > 0.6 * light[-1])
    return float(rings[level.argmax()] if level.any() else 1 - _SOFT_EDGE)
