"""Whether nuclei can be counted here: which stain it is, and where blur or ink hides the tissue. No torch.

Pixels are at the working scale.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from engine.imaging.flaws import Flaw
from engine.imaging.resample import resized, resized_mask
from engine.imaging.source import Mask, Pixels
from engine.imaging.stain import optical_density
from engine.imaging.tissue_mask import tile_tissue
from engine.nuclei.stains import Stain

_SHRINK = 8  # The masks have one value for this many pixels each way.
_SHARP = 0.5
_WIDE_WINDOW, _NARROW_WINDOW = 33, 7  # These and the next are in the masks' pixels.
_INK_WIDTH = 7
_STAINED, _COLOURED = 0.25, 0.1  # Natural optical densities.
_INK_REDDER, _BLACK, _NEUTRAL = 0.5, 2.0, 0.75


@dataclass(frozen=True)
class Legibility:
    tissue: Mask  # Where nuclei can be counted.
    unread: Mask  # Where there is tissue, but they cannot.
    flaws: tuple[Flaw, ...]


def legibility(pixels: Pixels, hidden: Mask | None, stain: Stain) -> Legibility:
    """`hidden` is what is not specimen."""
    height, width = pixels.shape[:2]
    size = (max(1, width // _SHRINK), max(1, height // _SHRINK))
    half = resized(pixels, (max(1, width // 2), max(1, height // 2)))
    density = optical_density(resized(half, size))
    least, most = density.min(axis=2), density.max(axis=2)
    # Tissue that is wholly out of focus has no detail, and is known only by its colour.
    tissue = resized_mask(tile_tissue(half), size) | (
        (most > _STAINED) & (most - least > _COLOURED + 0.2 * least)
    )
    # Green and blue ink absorb more red than green, which no dye here does. Strong DAB is black too.
    ink = density[..., 0] > density[..., 1] + _INK_REDDER
    if stain is Stain.HE:
        ink |= (least > _BLACK) & (least > _NEUTRAL * most)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_INK_WIDTH, _INK_WIDTH))
    ink = cv2.dilate(cv2.morphologyEx(ink.view(np.uint8), cv2.MORPH_OPEN, disc), disc) > 0
    if hidden is not None:
        tissue, ink = (mask & ~resized_mask(hidden, size) for mask in (tissue, ink))
    blurred = tissue & ~ink & _blurred(half, size)
    flaws = tuple(flaw for flaw, mask in ((Flaw.FOCUS, blurred), (Flaw.INK, ink)) if mask.any())
    return Legibility(tissue & ~ink & ~blurred, ink | blurred, flaws)


def _blurred(half: Pixels, size: tuple[int, int]) -> Mask:
    """Where detail as fine as a nucleus's edge is weak against detail twice as coarse.

    It is a ratio, so pale tissue passes. A wide window decides that there is blur. Sharp tissue outweighs
    blurred tissue in it, so a narrow one then finds how far the blur reaches.
    """
    density = optical_density(np.asarray(cv2.cvtColor(half, cv2.COLOR_RGB2GRAY), np.uint8))
    fine, middle, coarse = (cv2.GaussianBlur(density, (0, 0), sigma) for sigma in (0.6, 1.2, 2.4))
    sharp, soft = (
        cv2.resize(band * band, size, interpolation=cv2.INTER_AREA)
        for band in (fine - middle, middle - coarse)
    )
    wide, narrow = (
        cv2.blur(sharp, (side, side)) < _SHARP**2 * cv2.blur(soft, (side, side))
        for side in (_WIDE_WINDOW, _NARROW_WINDOW)
    )
    near = cv2.dilate(wide.view(np.uint8), np.ones((_WIDE_WINDOW, _WIDE_WINDOW), np.uint8)) > 0
    return np.asarray(wide | (near & narrow))
