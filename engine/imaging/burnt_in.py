"""Finding the scale bars and text that a camera's software has burnt into a photograph.

They are drawn in one flat ink that is darker, whiter or more vivid than what lies beside it. Nuclei and gaps
can be that too, so a mark must also be ruled (straight along the pixel grid) or be a line of letters. And
it must be sharper than anything that came through a lens, which a pen mark on the glass is not.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from engine.box import Box
from engine.imaging.source import Mask, Pixels, Plane

# Lengths are in pixels, and contrasts in grey levels.
_LEAST_SIDE = 96
_LEAST_RULED = 40  # The longest straight edge of a bar or a box.
_STRAIGHT = 10
_MOST_LINES = 6
_LEAST_BAR, _BAR_STEP = 50, 25
_RULED_SHARE = 0.6  # Of the outline.
_LEAST_LETTER = 6
_MOST_LETTER = 0.2  # Of the image's shorter side.
_MOST_MARK = 0.35  # Of the image's area.
_MOST_LETTERS = 2000
_EVIDENCE = (290, 200, 150, 110)  # What a line of 1, 2, 3 or more letters needs.
_CAPTION = 60  # What it needs beside another mark.
_SAME_INK = 9
_LENS_SLOPE = 60
_PURE = 250  # An ink as strong as can be, which counts for more if the image has nothing like it.
_BOX_STEP = 8
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class BurntIn:
    strokes: Mask  # Thin enough to guess what lies beneath.
    boxes: Mask  # Backgrounds, which hide whatever was there.


@dataclass(frozen=True)
class _Ink:
    """One way to tell ink from specimen: where `strength` reaches `level`."""

    strength: Plane
    level: int
    contrast: int  # The least by which a mark exceeds its surroundings.
    shortest_bar: int = _LEAST_RULED

    @cached_property
    def usual(self) -> float:
        return _quantile(self.strength[::8, ::8].ravel(), 0.98)

    @cached_property
    def slope(self) -> Plane:
        return np.asarray(cv2.morphologyEx(self.strength, cv2.MORPH_GRADIENT, _NEIGHBOURS), np.uint8)

    @cached_property
    def sharpening(self) -> float:
        """By how much the image's own edges are steeper than a lens makes them."""
        return max(0.0, _quantile(self.slope[::4, ::4].ravel(), 0.97) - _LENS_SLOPE)

    def within(self, box: Box) -> Plane:
        return (self.strength[_slices(box)] >= self.level).view(np.uint8)


@dataclass(frozen=True)
class _Mark:
    box: Box
    drawn: Plane  # 1 where there is ink in `box`.
    fringe: int = 3  # How far its outline, shadow or JPEG noise reaches.


def find_burnt_in(pixels: Pixels) -> BurntIn:
    shape = pixels.shape[:2]
    strokes, boxes = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    marks = _marks(pixels) if min(shape) >= _LEAST_SIDE else []
    for mark in marks:
        around = _grown(mark.box, mark.fringe, shape)
        padded = np.zeros((around.height, around.width), np.uint8)
        padded[_slices(mark.box, around)] = mark.drawn
        strokes[_slices(around)] |= cv2.dilate(padded, np.ones((2 * mark.fringe + 1,) * 2, np.uint8)) > 0
    if marks:
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.int16)
        for legend in _legends([mark.box for mark in marks], shape):
            is_box = any(
                m.box.area > 0.6 * legend.area and m.box.height > 16 and m.drawn.all() for m in marks
            )
            if not is_box and (background := _background(grey, legend)):
                boxes[_slices(_grown(background, 3, shape))] = 1
        widest = max(33, min(shape) // 25) | 1
        boxes |= _opened(strokes, widest, widest)
    return BurntIn(strokes > boxes, boxes > 0)


def _marks(pixels: Pixels) -> list[_Mark]:
    marks: list[_Mark] = []
    faint: list[tuple[_Ink, list[Box]]] = []
    for ink in _inks(pixels):
        bars, letters = _pieces(ink)
        for bar in (*bars, *_plain_bars(ink)):
            marks += [bar, *_caption(pixels, bar)]
        for line in _lines(letters[:_MOST_LETTERS]):
            if len(line) == 1 and line[0].height < 2 * _LEAST_LETTER:
                continue
            evidence = _evidence(ink, line)
            if evidence >= _EVIDENCE[min(len(line), len(_EVIDENCE)) - 1]:
                marks.append(_text(ink, line))
            elif evidence >= _CAPTION and len(line) > 1:
                faint.append((ink, line))
    sure = [mark.box for mark in marks]
    for ink, line in faint:
        box = _bounding_box(line)
        if any(_overlap(_grown(box, box.height + 8, pixels.shape), mark) for mark in sure):
            marks.append(_Mark(box, ink.within(box)))
    return marks


def _inks(pixels: Pixels) -> Iterator[_Ink]:
    red, green, blue = cv2.split(pixels)
    most = np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)
    least = np.asarray(cv2.min(cv2.min(red, green), blue), np.uint8)
    black, vivid = ~most, most - least
    # Thin letters never reach their ink's full strength, hence several levels.
    yield _Ink(black, 225, 120, shortest_bar=20)
    for level, contrast in ((238, 40), (190, 50), (120, 60)):
        yield _Ink(black, level, contrast)
    yield _Ink(~np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8), 185, 60)
    for level, contrast in ((249, 12), (228, 40), (170, 90)):
        yield _Ink(least, level, contrast)
    for level in (170, 105):
        yield _Ink(vivid, level, 60)


def _pieces(ink: _Ink) -> tuple[list[_Mark], list[Box]]:
    """Bars and boxes, and what might be letters."""
    mask = (ink.strength >= ink.level).view(np.uint8)
    bars: list[_Mark] = []
    letters: list[Box] = []
    outlines, nesting = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return bars, letters
    for number in np.flatnonzero(nesting[0, :, 3] < 0).tolist():
        outline = np.asarray(outlines[number], np.int32)
        x, y, width, height = cv2.boundingRect(outline)
        if max(width, height) < _LEAST_LETTER:
            continue
        if ink.slope[outline[:, 0, 1], outline[:, 0, 0]].mean() < 0.6 * ink.contrast and len(outline) > 8:
            continue
        box = Box(x, y, width, height)
        if max(width, height) >= ink.shortest_bar and _is_ruled(outline, mask.shape, ink.shortest_bar):
            drawn = _filled(outline, box) & ink.within(box)
            if drawn.sum() > 0.5 * box.area:  # A box, whose letters go with it.
                drawn = _filled(outline, box)
            # Some cameras leave their first column black, which misleads nobody.
            is_rim = (height == mask.shape[0] or width == mask.shape[1]) and drawn.sum() < 4 * max(
                width, height
            )
            if not is_rim and drawn.sum() < _MOST_MARK * mask.size and _stands_out(ink, box, drawn):
                bars.append(_Mark(box, drawn))
                continue
        if _LEAST_LETTER <= height <= _MOST_LETTER * min(mask.shape) and width <= 8 * height:
            drawn = _filled(outline, box) & ink.within(box)
            if _is_stroke(drawn) and _stands_out(ink, box, drawn):
                letters.append(box)
    return bars, letters


def _plain_bars(ink: _Ink) -> Iterator[_Mark]:
    """Level bars that have run into specimen of their own shade: two parallel steps with even ink between."""
    mask = (ink.strength >= ink.level).view(np.uint8)
    runs = _opened(mask, 1, _LEAST_BAR | 1)
    for outline in cv2.findContours(runs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        box = Box(*cv2.boundingRect(outline))
        if box.y < 1 or box.bottom >= len(mask) or not 2 <= box.height <= box.width // 5:
            continue
        rows = ink.strength[box.y - 1 : box.bottom + 1, box.x : box.right].astype(np.int16)
        steps = np.quantile([rows[1] - rows[0], rows[-2] - rows[-1]], 0.3, axis=1)
        if runs[_slices(box)].mean() > 0.85 and steps.min() >= _BAR_STEP and rows[1:-1].std() < 8:
            yield _Mark(box, runs[_slices(box)])


def _caption(pixels: Pixels, bar: _Mark) -> Iterator[_Mark]:
    """Strokes of a bar's very colour above or below it, however faint, if that colour is otherwise rare."""
    if bar.box.width < 5 * bar.box.height:
        return
    colour = np.median(pixels[_slices(bar.box)][bar.drawn > 0], axis=0)
    if cv2.inRange(pixels[::8, ::8], colour - _SAME_INK, colour + _SAME_INK).mean() > 0.02 * 255:
        return
    around = _grown(bar.box, min(bar.box.width // 2, 10 * bar.box.height + 20), pixels.shape)
    around = Box(bar.box.x, around.y, bar.box.width, around.height)
    alike = (cv2.inRange(pixels[_slices(around)], colour - _SAME_INK, colour + _SAME_INK) > 0).view(np.uint8)
    alike[_slices(bar.box, around)] = 0
    alike &= ~_opened(alike, 9, 9)
    x, y, width, height = cv2.boundingRect(alike)
    if np.count_nonzero(alike) >= _LEAST_RULED:
        yield _Mark(Box(around.x + x, around.y + y, width, height), alike[y : y + height, x : x + width])


def _is_ruled(outline: NDArray, shape: tuple[int, ...], shortest: int) -> bool:
    """Whether an outline was drawn along the pixel grid.

    Most of it lies on a few rows and columns. A pen's stroke, however level, drifts from row to row.
    """
    starts = outline[:, 0]
    ends = np.roll(starts, -1, axis=0)
    lengths = np.abs(ends - starts).max(axis=1)
    along = starts == ends
    sides = np.hstack([along & (starts == 0), along & (starts == (shape[1] - 1, shape[0] - 1))])
    if sides.any(axis=0).tolist() in ([True, False, True, False], [False, True, False, True]):
        return False  # It runs right across the image. A banner would lie along a third side too.
    framed = sides.any(axis=1)  # Edges along the image's own frame say nothing.
    straight = along.any(axis=1) & ~framed & (lengths >= _STRAIGHT)
    if lengths[straight].max(initial=0) < shortest - 1:
        return False
    lines = np.where(along[:, 0], starts[:, 0], shape[1] + starts[:, 1])[straight]
    on_lines = np.sort(np.bincount(lines, lengths[straight]))[-_MOST_LINES:].sum()
    return bool(on_lines > _RULED_SHARE * lengths[~framed].sum())


def _is_stroke(drawn: Plane) -> bool:
    """Whether a shape is as thin as a letter. Nuclei are blobs: as thick as they are long."""
    padded = cv2.copyMakeBorder(drawn, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    thickness = 2 * cv2.distanceTransform(padded, cv2.DIST_L2, 3).max() - 1
    return bool(thickness <= 0.42 * drawn.shape[0] + 0.5)


def _stands_out(ink: _Ink, box: Box, drawn: Plane) -> bool:
    """Whether the ink gives way to its surroundings at once."""
    inside, near, far = _profile(ink.strength, box, drawn)
    return inside - near >= ink.contrast and near - far <= 0.25 * (inside - near)


def _profile(strength: Plane, box: Box, drawn: Plane) -> tuple[float, float, float]:
    """The strength of a mark's ink, of what lies 2 pixels from it, and of what lies 4 or 5 from it."""
    around = _grown(box, 5, strength.shape)
    clear = np.ones((around.height, around.width), np.uint8)
    clear[_slices(box, around)] = 1 - drawn
    distance, values = cv2.distanceTransform(clear, cv2.DIST_C, 3), strength[_slices(around)]
    return (
        _quantile(values[distance == 0], 0.75),
        _quantile(values[distance == 2], 0.5),
        _quantile(values[(distance == 4) | (distance == 5)], 0.5),
    )


def _lines(letters: list[Box]) -> Iterator[list[Box]]:
    """Letters grouped into lines: neighbours of a like height that stand on one line, or hang from one."""
    if not letters:
        return
    x, y, width, height = np.array([(each.x, each.y, each.width, each.height) for each in letters]).T
    taller = np.maximum(height, height[:, None])
    gap = np.maximum(x - (x + width)[:, None], x[:, None] - (x + width))
    level = np.minimum(np.abs(y - y[:, None]), np.abs(y + height - (y + height)[:, None]))
    joined = (gap <= 1.1 * taller) & (level <= 1 + taller // 25)
    joined &= np.minimum(height, height[:, None]) >= 0.6 * taller
    count, line = connected_components(joined, directed=False)
    for number in range(count):
        yield [letters[at] for at in np.flatnonzero(line == number)]


def _evidence(ink: _Ink, line: list[Box]) -> float:
    """How far the ink drops within a pixel, plus how far it exceeds nearly all else in the image."""
    around = _grown(_bounding_box(line), 2, ink.strength.shape)
    values = ink.strength[_slices(around)]
    drawn = np.zeros(values.shape, np.uint8)
    for letter in line:
        drawn[_slices(letter, around)] = ink.within(letter)
    inside, near, _ = _profile(ink.strength, around, drawn)
    rim = drawn > cv2.erode(drawn, _NEIGHBOURS)
    drop = _quantile(ink.slope[_slices(around)][rim], 0.25)
    steepness = min(1.0, drop / max(inside - near, 1))
    if steepness < 0.5:
        return 0.0
    strongest = _quantile(values[drawn > 0], 0.9)
    evidence = drop + max(0.0, strongest - ink.usual) - 1.5 * ink.sharpening
    if strongest >= _PURE and ink.usual < _PURE - 50:
        evidence += 60
    # One speck may be sharp by chance, but hardly three in a row.
    return evidence * (steepness / 0.65) ** 2 if len(line) > 2 else evidence


def _text(ink: _Ink, line: list[Box]) -> _Mark:
    """A line of text, with the dots, tails and letters that were too small, or ran into the specimen."""
    core, height = _bounding_box(line), max(each.height for each in line)
    inside, near, _ = _profile(ink.strength, core, ink.within(core))
    band = _grown(Box(0, core.y, ink.strength.shape[1], core.height), height // 3, ink.strength.shape)
    values = ink.strength[_slices(band)]
    pure = (values > max(inside - 0.2 * (inside - near), ink.usual)).view(np.uint8)
    pure &= ~_opened(pure, height // 2 + 1, height // 2 + 1)  # Not nuclei.
    columns = np.flatnonzero(pure[core.y - band.y : core.bottom - band.y].any(axis=0))
    columns = np.union1d(columns, np.arange(core.x, core.right))
    words = np.concatenate([[0], np.cumsum(np.diff(columns) > 1.2 * height)])
    columns = columns[words == words[np.searchsorted(columns, core.x)]]
    box = Box(int(columns[0]), band.y, int(columns[-1] - columns[0]) + 1, band.height)
    drawn = pure[:, box.x : box.right].copy()
    drawn[_slices(core, box)] |= ink.strength[_slices(core)] >= (inside + near) / 2
    x, y, width, tall = cv2.boundingRect(drawn)
    return _Mark(
        Box(box.x + x, box.y + y, width, tall), drawn[y : y + tall, x : x + width], max(3, height // 8)
    )


def _legends(marks: list[Box], shape: tuple[int, ...]) -> list[Box]:
    """A box round each group of marks that lie close together, such as a bar and its length."""
    near = np.zeros(shape, np.uint8)
    for mark in marks:
        near[_slices(_grown(mark, min(shape) // 40 + 4, shape))] = 1
    groups = cv2.connectedComponents(near)[1]
    numbers = [groups[mark.y, mark.x] for mark in marks]
    return [
        _bounding_box([m for m, n in zip(marks, numbers, strict=True) if n == number])
        for number in set(numbers)
    ]


def _background(grey: NDArray[np.int16], legend: Box) -> Box | None:
    """The box, opaque or not, on which a legend is drawn: a straight step in brightness on every side."""
    height, width = grey.shape
    reach, columns = 2 * min(legend.height, legend.width) + 24, grey[:, legend.x : legend.right]
    bottom = _edge(columns, legend.bottom + 2, reach)
    above = _edge(columns[::-1], height - legend.y + 2, reach)
    if bottom is None or above is None or bottom == above == height:
        return None
    top = height - above
    rows = grey[top:bottom].T
    right, before = _edge(rows, legend.right + 2, width), _edge(rows[::-1], width - legend.x + 2, width)
    if right is None or before is None:
        return None
    left = width - before
    for row in {top, bottom} - {0, height}:
        step = grey[min(row + 2, height - 1)] - grey[max(row - 3, 0)]
        for end in np.array_split(step[left:right], max(2, (right - left) // 48)):
            if abs(np.median(end)) < _BOX_STEP or (end * np.sign(np.median(end)) > 0).mean() < 0.8:
                return None
    box = Box(left, top, right - left, bottom - top)
    return box if box.area < _MOST_MARK * grey.size else None


def _edge(lines: NDArray[np.int16], start: int, reach: int) -> int | None:
    """The first line, from `start` on, that lies beyond a sudden step or beyond the image."""
    searched = lines[start : start + reach + 1]
    steps = np.abs(np.median(np.diff(searched, axis=0), axis=1))
    for at in np.flatnonzero(steps >= _BOX_STEP):
        beside = np.concatenate([steps[max(0, at - 4) : max(0, at - 1)], steps[at + 2 : at + 5]])
        if not beside.size or steps[at] > 4 * np.median(beside):
            return int(start + at + 1)
    return len(lines) if start + reach >= len(lines) else None


def _opened(mask: Plane, height: int, width: int) -> Plane:
    """The parts of `mask` in which a rectangle of this size fits."""
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((height, width), np.uint8)), np.uint8)


def _quantile(values: Plane, share: float) -> float:
    """A quantile, without interpolation; 255 if there are no values."""
    return float(np.sort(values, kind="stable")[int(share * (len(values) - 1))]) if len(values) else 255.0


def _filled(outline: NDArray, box: Box) -> Plane:
    canvas = np.zeros((box.height, box.width), np.uint8)
    cv2.drawContours(canvas, [outline], -1, (1,), cv2.FILLED, offset=(-box.x, -box.y))
    return canvas


def _bounding_box(boxes: list[Box]) -> Box:
    x, y = min(each.x for each in boxes), min(each.y for each in boxes)
    return Box(x, y, max(each.right for each in boxes) - x, max(each.bottom for each in boxes) - y)


def _grown(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    x, y = max(0, box.x - margin), max(0, box.y - margin)
    return Box(x, y, min(shape[1], box.right + margin) - x, min(shape[0], box.bottom + margin) - y)


def _overlap(first: Box, second: Box) -> bool:
    across = first.x < second.right and second.x < first.right
    return across and first.y < second.bottom and second.y < first.bottom


def _slices(box: Box, within: Box | None = None) -> tuple[slice, slice]:
    x, y = (within.x, within.y) if within else (0, 0)
    return slice(box.y - y, box.bottom - y), slice(box.x - x, box.right - x)
