"""What the first releases made of a file, so that a project which they stored can be brought up to date.

They opened one image a file: OpenSlide's if it was a slide, and otherwise the first page.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
from tifffile import TiffFile

from engine.box import Box
from engine.imaging import bitmap, scanners
from engine.imaging.address import address
from engine.imaging.colours import depth_holding, full_scale
from engine.imaging.formats import Format, format_of, start_of
from engine.imaging.header import decoding
from engine.imaging.reader import AS_OPENSLIDE, open_image, read_info
from engine.imaging.source import ImageInfo
from engine.imaging.tiff.images import TiffImage, read_images


@dataclass(frozen=True)
class Change:
    """How today's reading of a file differs from the first releases'."""

    now: ImageInfo  # Of the file's first scene.
    moved_to: str = ""  # Where the pixels that were opened are addressed now, unless they are that scene.
    alters_pixels: bool = False

    @property
    def matters(self) -> bool:
        return self.alters_pixels or self.now.scenes > 1


def change_of(file: Path, was: ImageInfo) -> Change:
    now = read_info(file)
    with decoding(file):
        start = start_of(file)
        kind, image = format_of(start), None
        if kind is Format.TIFF and not scanners.is_scanners_slide(file):
            images = read_images(file)
            image = next((each for each in images if any(p.index == 0 for p in each.level.pages)), None)
            if image is None or image.role:
                return Change(now, image.role if image and not was.is_slide else AS_OPENSLIDE, True)
        if (now.width, now.height) != (was.width, was.height) or (was.is_slide and now.orientation != 1):
            return Change(now, AS_OPENSLIDE, True)
        if now.profile or now.is_slide != was.is_slide or kind is Format.CZI:
            return Change(now, alters_pixels=True)
        if image:
            return Change(
                now, alters_pixels=(_slide_differs if now.is_slide else _photograph_differs)(file, image)
            )
        return Change(now, alters_pixels=bitmap.is_deep_png(start) and _png_differs(file))


def _slide_differs(file: Path, image: TiffImage) -> bool:
    """Whether a slide's pixels have changed.

    OpenSlide saw no level in a sub-directory or without its mark. For the rest, it can be asked.
    """
    if any(len(level.page.treeindex) > 1 or not level.page.is_reduced for level in image.smaller):
        return True
    level = image.level
    (width, height), tiles = level.tile, math.prod(level.grid)
    numbers = {int(np.argmax(level.page.databytecounts[:tiles])), *(tiles * step // 5 for step in range(5))}
    places = (divmod(number, level.grid[0]) for number in numbers)
    boxes = [Box(column * width, row * height, width, height) for row, column in places]
    with open_image(file) as now, open_image(address(file, AS_OPENSLIDE)) as was:
        return any(np.abs(now.read(box).astype(int) - was.read(box)).max() > 1 for box in boxes)


def _photograph_differs(file: Path, image: TiffImage) -> bool:
    """Whether a photograph's pixels have changed.

    Absent tiles were black, channels kept their order, and the one brightest sample set the depth.
    """
    level = image.level
    if image.channels not in ((), (0,), (0, 1, 2)) or not all(all(p.databytecounts) for p in level.pages):
        return True
    if len(image.channels) == 3 and level.channels > 3:
        return True
    if len(image.channels) == 3 and len(level.pages) == 3:
        with TiffFile(file) as content:
            if content.series[0].axes != "CYX":  # The first channel was read alone, as grey.
                return True
    if level.page.bitspersample in range(1, 16):
        return False
    pyramid, colours = image.open(file), 3 if level.channels >= 3 else 1
    tiles = (pyramid.samples(0, number) for number in range(math.prod(level.grid)))
    found = (samples[..., :colours] for samples in tiles if samples is not None)
    brightest = max(float(np.max(each, where=np.isfinite(each), initial=0)) for each in found)
    return depth_holding(brightest, np.dtype(level.page.dtype)) != pyramid.white


def _png_differs(file: Path) -> bool:
    samples = np.atleast_3d(imagecodecs.png_decode(file.read_bytes()))
    colour = samples[..., : 3 if samples.shape[2] >= 3 else 1]
    return depth_holding(float(colour.max()), colour.dtype) != full_scale(colour)
