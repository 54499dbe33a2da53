"""An image as the engines see it: without an eyepiece's dark surround, scale bars or burnt-in text.

Engines and their training open images with `open_specimen`. The viewer and reports use `open_image`, and show
the file as it is.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.reader import open_image
from engine.imaging.resample import Size, resized
from engine.imaging.source import ImageSource, Mask, Pixels

_WORKING_SIDE = 2600  # A larger photograph is searched at a fraction of its size.
_LAMP_SIDE = 48
_NEAR = 4  # Pixels.
_GLASS_HUE = 0.008  # By how much a colour's share of the light may vary over the glass.


class Specimen(ImageSource):
    """A photograph in which what is not specimen reads as glass, or as what lies on both sides of a stroke.

    Its `info.bounds` are those of the lit field.
    """

    def __init__(self, photograph: ImageSource, lit: Box, hidden: Mask, cleaned: Pixels, note: str) -> None:
        """`hidden` and `cleaned` span the whole photograph, at any one size."""
        self.path, self.info, self.note = photograph.path, replace(photograph.info, bounds=lit), note
        self._photograph, self._cleaned = photograph, cleaned
        self._hidden = hidden.view(np.uint8) * np.uint8(255)

    def read(self, box: Box, size: Size | None = None) -> Pixels:
        pixels = self._photograph.read(box, size)
        hidden = self.hidden(box, (pixels.shape[1], pixels.shape[0]))
        if hidden.any():
            cleaned = self._part(self._cleaned, box, (pixels.shape[1], pixels.shape[0]), 255)
            return np.where(hidden[..., None], cleaned, pixels)
        return pixels

    def hidden(self, box: Box, size: Size) -> Mask:
        """Which pixels of `read(box, size)` are not, or not wholly, specimen."""
        return self._part(self._hidden, box, size, 0) > 0

    def close(self) -> None:
        self._photograph.close()

    def _part(self, whole: Pixels, box: Box, size: Size, beyond: int) -> Pixels:
        across, down = whole.shape[1] / self.info.width, whole.shape[0] / self.info.height
        step_x, step_y = box.width * across / size[0], box.height * down / size[1]
        shrink = max(1, int(min(step_x, step_y)))
        if shrink > 1:  # Averaged first, or a thin stroke would fall between the samples.
            whole = np.asarray(cv2.blur(whole, (shrink | 1, shrink | 1)), np.uint8)
        matrix = np.array(
            [[step_x, 0, box.x * across + step_x / 2 - 0.5], [0, step_y, box.y * down + step_y / 2 - 0.5]]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        part = cv2.warpAffine(whole, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        xs = box.x + (np.arange(size[0]) + 0.5) * box.width / size[0]
        ys = box.y + (np.arange(size[1]) + 0.5) * box.height / size[1]
        part[:, (xs < 0) | (xs > self.info.width)] = part[(ys < 0) | (ys > self.info.height)] = beyond
        return np.asarray(part, np.uint8)


def open_specimen(path: Path) -> ImageSource:
    """Like `open_image`. A slide, or a photograph that shows only specimen, is left as it is."""
    return specimen_of(open_image(path))


def specimen_of(source: ImageSource) -> ImageSource:
    """`source` without what is not specimen. Closing the result closes `source`."""
    from engine.imaging.burnt_in import find_burnt_in  # SciPy would slow the window's start.
    from engine.imaging.surround import find_surround

    info = source.info
    if info.is_associated:
        source.close()
        raise EvidiaError(f"{source.path}: a slide's label, overview or thumbnail is not analysed.")
    if info.is_slide:
        return source
    shrink = -(-max(info.width, info.height) // _WORKING_SIDE)
    size = (max(1, info.width // shrink), max(1, info.height // shrink))
    pixels = source.read(Box(0, 0, info.width, info.height), size)
    surround = find_surround(pixels)
    if surround.any():
        pixels = _with_glass(pixels, surround)
    x, y, width, height = cv2.boundingRect((~surround).view(np.uint8))
    lit, strokes, boxes = np.s_[y : y + height, x : x + width], *np.zeros((2, *surround.shape), bool)
    marks = find_burnt_in(np.ascontiguousarray(pixels[lit]))
    strokes[lit], boxes[lit] = marks.strokes, marks.boxes
    marked = (strokes | boxes) & ~surround
    found = [
        name
        for name, mask in (("the dark surround", surround), ("a scale bar or text", marked))
        if mask.any()
    ]
    if not found:
        return source
    if boxes.any():
        pixels = _with_glass(pixels, boxes | surround, strokes)
    if strokes.any():
        pixels = np.asarray(cv2.inpaint(pixels, strokes.view(np.uint8), 3, cv2.INPAINT_TELEA), np.uint8)
    left, right = (edge * info.width // size[0] for edge in (x, x + width))
    top, bottom = (edge * info.height // size[1] for edge in (y, y + height))
    note = f"Left out as not specimen: {', and '.join(found)}."
    return Specimen(source, Box(left, top, right - left, bottom - top), surround | marked, pixels, note)


def hidden_part(source: ImageSource, box: Box, size: Size) -> Mask | None:
    """Which pixels of `source.read(box, size)` are not specimen; None if all are specimen."""
    hidden = source.hidden(box, size) if isinstance(source, Specimen) else None
    return hidden if hidden is not None and hidden.any() else None


def is_partly_hidden(source: ImageSource, outline: Sequence[tuple[float, float]]) -> bool:
    """Whether what is not specimen reaches into an outline, or so near that it may have cut it short."""
    if not isinstance(source, Specimen) or not len(outline):
        return False
    points = np.round(outline).astype(np.int32)
    x, y, width, height = cv2.boundingRect(points)
    box = Box(x - _NEAR, y - _NEAR, width + 2 * _NEAR, height + 2 * _NEAR)
    inside = np.zeros((box.height, box.width), np.uint8)
    cv2.fillPoly(inside, [points], (1,), offset=(-box.x, -box.y))
    reach = cv2.dilate(inside, np.ones((2 * _NEAR + 1,) * 2, np.uint8))
    return bool(source.hidden(box, (box.width, box.height))[reach > 0].any())


def left_out_note(source: ImageSource) -> str:
    """What a verdict on the image does not cover, in sentences; "" if it covers all."""
    notes = [source.note] if isinstance(source, Specimen) else []
    if names := [f"#{name}" for name in source.info.guessed]:
        notes.append(
            f"Left out as probably a label or an overview: the file's {', '.join(names)}. If it is specimen, "
            f"analyse FILE{names[0]}, or right-click the image and choose Analyse associated image."
        )
    if source.info.has_unread_planes:
        notes.append("Left out: the file's other focal planes. Export it as OME-TIFF to have each analysed.")
    return " ".join(notes)


def _with_glass(pixels: Pixels, hidden: Mask, ignored: Mask | None = None) -> Pixels:
    """Fill `hidden` with the glass that lies near, so that a vignetted field ends without an edge."""
    height, width = hidden.shape
    scale = _LAMP_SIDE / max(height, width)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    unknown = (hidden if ignored is None else hidden | ignored).view(np.uint8) * np.uint8(255)
    fine = (4 * size[0], 4 * size[1])
    samples = resized(pixels, fine) * (resized(unknown, fine) == 0)[..., None]
    cells = samples.reshape(size[1], 4, size[0], 4, 3).swapaxes(1, 2).reshape(size[1], size[0], 16, 3)
    brightest = cells.sum(axis=3).argmax(axis=2)[..., None, None]
    lamp = np.take_along_axis(cells, brightest, axis=2)[:, :, 0]
    light = lamp.sum(axis=2, dtype=np.float32)
    hue = lamp / np.maximum(light, 1)[..., None]
    is_bright = light >= np.quantile(light[light > 0], 0.95) if light.any() else light == 0
    is_glass = is_bright | (
        (light >= 0.7 * np.median(light[is_bright]))
        & (light >= 0.97 * cv2.dilate(light, np.ones((7, 7), np.uint8)))
        & (np.abs(hue - np.median(hue[is_bright], axis=0)).max(axis=2) < _GLASS_HUE)
    )
    lamp = cv2.inpaint(np.ascontiguousarray(lamp), (~is_glass).view(np.uint8), 5, cv2.INPAINT_NS)
    glass = resized(np.asarray(cv2.GaussianBlur(lamp, (0, 0), 1.5), np.uint8), (width, height))
    return np.where(hidden[..., None], glass, pixels)
