"""Signs in the pixels that a tile is not a clean, sharp section in H&E.

Colours are read as optical densities, in which a dye keeps its hue however pale or dark it is.
`benchmarks/refusal.py` measures what the limits catch and what they cost.
"""

from enum import StrEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.resample import resized, resized_mask
from engine.imaging.source import Mask, Pixels
from engine.imaging.stain import optical_density
from engine.imaging.tissue_mask import tile_tissue

Density = NDArray[np.float32]
"""Red, green and blue along the first axis."""


# Lengths and areas are in pixels of the tile at a quarter of its size.
_LEAST_PIXELS = 16
_STAINED = 0.08  # Mean density.
_COLOURED = 0.04  # Below this difference between channels, a hue is noise.

_GREY = 0.15  # Pinkness: how much more green is absorbed than red and blue, against the mean of the three.
_OTHER_HUES = ((60, 0.25), (45, 0.6))  # Degrees from magenta, and the most of the tissue that may lie beyond.
_SMEAR_CONTRAST = 3.7  # The darkest hundredth against the median.
_DULL, _RATHER_DULL = 0.3, 0.55  # Pinkness.
_SPARSE = 0.35  # Of the tile is stained.
_FAT_PINKNESS, _FAT_SOLID = 0.4, 0.5  # The second is of what is stained, and wider than a membrane.
_ORANGE_HUE, _ORANGE = -45, 0.3

_SHARP = 0.49

_INK_SHARE = 0.02
_INK_REDDER = 0.3  # Green and blue ink absorb more red than green; neither dye does.
_BLACK, _NEUTRAL = 1.6, 0.7
_MOST_FIELD_STOP = 0.7  # Of the tile. More black than this is a dark ground, as in fluorescence.

_FOLD_DENSITY, _FOLD_OVER_TISSUE, _FOLD_OVER_SIDES = 0.3, 1.8, 2.2
_FOLD_LENGTH, _FOLD_WIDTH_OVER_LENGTH, _FOLD_RAGGED, _FOLD_HUE = 60, 0.35, 1.4, 0.1


class Flaw(StrEnum):
    """Model cards store these values."""

    STAIN = "stain"
    FOCUS = "focus"
    FOLD = "fold"
    INK = "ink"


def find_flaws(pixels: Pixels, inside: Mask | None = None, tissue: Mask | None = None) -> tuple[Flaw, ...]:
    """The flaws of a tile at a model's scale.

    With `inside`, only that part counts. `tissue` is its `tile_tissue`, if that is known already.
    """
    half = _halved(pixels)
    density = np.stack([optical_density(np.asarray(plane, np.uint8)) for plane in cv2.split(_halved(half))])
    glass = _brightest(density)
    # Where a tile shows no glass its brightest pixels are pink, and a white lamp is the better guess.
    views = (density - glass[:, None, None], density - glass.min())
    blurred = np.stack([cv2.blur(plane, (3, 3)) for plane in density])
    smooth = (blurred - glass[:, None, None], blurred - glass.min())
    black = _black(smooth[0])
    size = black.shape[1], black.shape[0]
    field = ~_grown(_field_stop(black), 9)
    if inside is not None:
        field &= resized_mask(inside, size)
    ink = _thick(black | (_redder(smooth[0]) & _redder(smooth[1])), 7) & field
    tissue = resized_mask(tile_tissue(pixels) if tissue is None else tissue, size) & field
    has_ink = np.count_nonzero(ink) > _INK_SHARE * np.count_nonzero(field)
    if has_ink:
        tissue &= ~_grown(ink, 7)
    if np.count_nonzero(tissue) < _LEAST_PIXELS:
        return (Flaw.INK,) if has_ink else ()

    other_stain = _other_stain(views, tissue, field)
    found = {
        Flaw.STAIN: other_stain,
        Flaw.FOCUS: _sharpness(half, resized_mask(tissue, (half.shape[1], half.shape[0]))) < _SHARP,
        Flaw.FOLD: not has_ink and _folded(views[0], tissue, field),
        Flaw.INK: has_ink and not other_stain,
    }
    return tuple(flaw for flaw in Flaw if found[flaw])


def _other_stain(views: tuple[Density, Density], tissue: Mask, field: Mask) -> bool:
    """Whether the colours are wrong for H&E in both views of the lamp. Both dyes absorb green most."""
    pinkness, strange, orange = 0.0, True, True
    sparse = _share((_mean(views[0]) > 1.5 * _STAINED)[field]) < _SPARSE
    for view in views:
        red, green, blue = _stained(view, tissue)
        pink, cool = green - (red + blue) / 2, (red - blue) * 0.75**0.5
        hue = np.degrees(np.arctan2(cool, pink)) * (cool * cool + pink * pink > _COLOURED**2)
        strange &= any(_share(np.abs(hue) > degrees) > most for degrees, most in _OTHER_HUES)
        orange &= _share(hue < _ORANGE_HUE) > _ORANGE
        pinkness = max(pinkness, float(np.median(pink / np.maximum((red + green + blue) / 3, _STAINED))))
        if not strange and pinkness >= (_RATHER_DULL if orange or sparse else _DULL):
            return False  # The other view could only speak for H&E too.
    # A pink smear has the hues of H&E, but dull: thin, clear cells with small, very dark nuclei.
    stained = _mean(_stained(views[0], tissue))
    is_smear = bool(np.quantile(stained, 0.99) > _SMEAR_CONTRAST * np.median(stained))
    # So has fat, but its stain lies in membranes and fibres, and a smear's in whole cells.
    coloured = tissue & (_mean(views[0]) > _STAINED)
    is_fat = pinkness >= _FAT_PINKNESS and bool(_thick(coloured, 7).sum() < _FAT_SOLID * coloured.sum())
    return strange or pinkness < _GREY or (is_smear and not is_fat)


def _sharpness(half: Pixels, tissue: Mask) -> float:
    """Detail as fine as a nucleus's edge against detail twice as coarse: a ratio, so pale tissue passes."""
    green = optical_density(np.ascontiguousarray(half[..., 1]))
    fine, middle, coarse = (cv2.GaussianBlur(green, (0, 0), sigma) for sigma in (0.6, 1.2, 2.4))
    sharp, soft = (
        cv2.meanStdDev(band, mask=tissue.view(np.uint8))[1].item()
        for band in (fine - middle, middle - coarse)
    )
    return float(sharp / max(soft, 1e-6))


def _folded(density: Density, tissue: Mask, field: Mask) -> bool:
    """A long, smooth-edged band with the hue of the tissue beside it, and over twice its density."""
    mean = cv2.GaussianBlur(_mean(density), (0, 0), 1.5)
    limit = max(_FOLD_DENSITY, _FOLD_OVER_TISSUE * float(np.median(mean[tissue])))
    dark = _thick((mean > limit) & field, 5)
    for outline in cv2.findContours(dark.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        length = max(cv2.minAreaRect(outline)[1])
        if length < max(_FOLD_LENGTH, max(dark.shape) / 3):
            continue
        band = dark & (cv2.drawContours(np.zeros(dark.shape, np.uint8), [outline], -1, 1, cv2.FILLED) > 0)
        sides, width = _grown(band, 15) & ~_grown(band, 5) & tissue, band.sum() / length
        ragged = cv2.arcLength(outline, True) > _FOLD_RAGGED * 2 * (length + width)
        if ragged or width > _FOLD_WIDTH_OVER_LENGTH * length or sides.sum() < _LEAST_PIXELS:
            continue
        within, beside = (np.maximum(density[:, part].mean(axis=1), 0.01) for part in (band, sides))
        # Epithelium makes dark bands too, but they are bluer than their stroma.
        same_hue = abs(within[0] / within[1] - beside[0] / beside[1]) < _FOLD_HUE
        if same_hue and within.sum() > _FOLD_OVER_SIDES * beside.sum():
            return True
    return False


def _redder(density: Density) -> Mask:
    return density[0] > density[1] + _INK_REDDER


def _black(density: Density) -> Mask:
    least, most = density.min(axis=0), density.max(axis=0)
    return np.asarray((least > _BLACK) & (least > _NEUTRAL * most))


def _field_stop(black: Mask) -> Mask:
    """The black round a photograph taken through an eyepiece. Unlike a pen mark, it fills every corner."""
    corners = ([0, 0, -1, -1], [0, -1, 0, -1])
    if not black[corners].all():
        return np.zeros_like(black)
    labels = np.asarray(cv2.connectedComponents(black.view(np.uint8))[1])
    stop = np.isin(labels, labels[corners])
    return stop & (stop.mean() < _MOST_FIELD_STOP)


def _brightest(density: Density) -> Density:
    mean = _mean(density)
    return np.asarray(_within(density, mean <= np.quantile(mean, 0.02)).mean(axis=1))


def _stained(density: Density, tissue: Mask) -> Density:
    """(3, pixels): the tissue without its gaps, or all of it if it is too pale to tell them apart."""
    stained = tissue & (_mean(density) > _STAINED)
    return _within(density, stained if np.count_nonzero(stained) >= _LEAST_PIXELS else tissue)


def _within(density: Density, mask: Mask) -> Density:
    return density.reshape(3, -1).compress(mask.ravel(), axis=1)


def _share(mask: Mask) -> float:
    return int(np.count_nonzero(mask)) / mask.size


def _mean(density: Density) -> Density:
    return (density[0] + density[1] + density[2]) * np.float32(1 / 3)


def _halved(pixels: Pixels) -> Pixels:
    return resized(pixels, (max(1, pixels.shape[1] // 2), max(1, pixels.shape[0] // 2)))


def _thick(mask: Mask, width: int) -> Mask:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _disc(width)) > 0 if mask.any() else mask


def _grown(mask: Mask, width: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), _disc(width)) > 0 if mask.any() else mask


def _disc(width: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width)), np.uint8)
