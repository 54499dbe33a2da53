"""Synthetic tiles and slides, and their files."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
import tifffile
from numpy.random import Generator
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from engine.files import replacing
from engine.imaging.header import SYNTHETIC_MARK
from engine.imaging.resample import resized
from engine.imaging.scale import MICRONS_IN
from engine.imaging.source import Pixels
from engine.tissue.synthetic.benign import draw_benign
from engine.tissue.synthetic.fields import Field, Mask, depth_in, noise, ramp
from engine.tissue.synthetic.lesion import add_lesion, lesion_mask
from engine.tissue.synthetic.section import photographed

MPP = 0.8
SLIDE_SIZE = (4200, 2760)

_LESION_FRAME = (1000, 1200)  # (height, width) of the part of a slide in which one lesion grows.


@dataclass(frozen=True)
class SyntheticImage:
    pixels: Pixels
    lesion: Mask


def draw_tile(
    seed: int, malignant: bool, size: tuple[int, int] = (700, 460), share: float | None = None
) -> SyntheticImage:
    """A field of `size` (width, height), of which a lesion takes `share`, or 12 to 35%, if it is malignant.

    The two tiles of one seed are the same outside the lesion, so only the lesion can teach a model the label.
    """
    tissue_rng, lesion_rng, stain_rng = np.random.default_rng(seed).spawn(3)
    shape = (size[1], size[0])
    dyes = draw_benign(tissue_rng, np.ones(shape, bool))
    lesion = np.zeros(shape, bool)
    if malignant:
        lesion = lesion_mask(lesion_rng, shape, share or lesion_rng.uniform(0.13, 0.34))
        add_lesion(lesion_rng, dyes, lesion)
    return SyntheticImage(photographed(stain_rng, dyes), lesion)


def save_tile(image: SyntheticImage, path: Path) -> None:
    """Write a PNG that states its pixel size, and that it is synthetic."""
    text = PngInfo()
    text.add_text("Description", SYNTHETIC_MARK)
    dpi = MICRONS_IN["inch"] / MPP
    with replacing(path) as draft:
        Image.fromarray(image.pixels).save(draft, "PNG", pnginfo=text, dpi=(dpi, dpi), compress_level=1)


def save_slide(seed: int, path: Path) -> shapely.Geometry:
    """Write a pyramidal TIFF of a section with one or two lesions. Returns their outline, in pixels."""
    tissue_rng, lesion_rng, stain_rng = np.random.default_rng(seed).spawn(3)
    depth = _section_depth(tissue_rng)
    lesions = _slide_lesions(lesion_rng, depth > 40)
    anywhere = np.logical_or.reduce(lesions)
    dyes = draw_benign(tissue_rng, (depth > 25) & ~anywhere)
    for lesion in lesions:
        add_lesion(lesion_rng, dyes, lesion)
    # The blade leaves a ragged edge.
    dyes *= ramp(depth + 3 * noise(tissue_rng, (depth.shape[0], depth.shape[1]), 9), 14, 16)[..., None]
    _save_pyramid(photographed(stain_rng, dyes), path)
    return outline_of(anywhere)


def _section_depth(rng: Generator) -> Field:
    """Each pixel's distance from the glass round a piece of tissue."""
    shape = SLIDE_SIZE[::-1]
    y, x = (np.abs(np.linspace(-1, 1, side, dtype=np.float32)) ** 2.6 for side in shape)
    reach = y[:, None] + x + 0.075 * noise(rng, shape, 600) + 0.014 * noise(rng, shape, 110)
    return depth_in(reach < 0.76)


def _slide_lesions(rng: Generator, tissue: Mask) -> list[Mask]:
    """Each has one half of the slide to itself, and the area of one or two default tiles."""
    height, width = _LESION_FRAME
    lesions = []
    for half in rng.permutation(2)[: rng.integers(1, 3)]:
        x = SLIDE_SIZE[0] // 2 + (rng.integers(0, 300) if half else -width - rng.integers(0, 300))
        y = (SLIDE_SIZE[1] - height) // 2 + rng.integers(-350, 350)
        lesion = np.zeros_like(tissue)
        lesion[y : y + height, x : x + width] = lesion_mask(rng, _LESION_FRAME, rng.uniform(0.27, 0.4))
        lesions.append(lesion & tissue)
    return lesions


def _save_pyramid(pixels: Pixels, path: Path) -> None:
    with replacing(path) as draft, tifffile.TiffWriter(draft) as file:
        for shrink in (1, 2, 4, 8):
            pixels_per_cm = MICRONS_IN["cm"] / (MPP * shrink)
            file.write(
                resized(pixels, (SLIDE_SIZE[0] // shrink, SLIDE_SIZE[1] // shrink)),
                photometric="rgb",
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 95},
                subsampling=(1, 1),  # Colour at full resolution, as in the tiles that a model learns from.
                subfiletype=tifffile.FILETYPE.REDUCEDIMAGE if shrink > 1 else 0,
                resolution=(pixels_per_cm, pixels_per_cm),
                resolutionunit=tifffile.RESUNIT.CENTIMETER,
                description=SYNTHETIC_MARK,
                metadata=None,
            )


def outline_of(mask: Mask) -> shapely.Geometry:
    rings, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # A contour runs through the centres of the outermost pixels.
    parts = [shapely.Polygon(ring[:, 0] + 0.5).buffer(0.5) for ring in rings if len(ring) > 3]
    return shapely.union_all(parts).simplify(1)
