"""Signs in the pixels that a tile is not a clean, sharp section in H&E.

Colours are read as optical densities, in which a dye keeps its hue however pale or dark it is.
`benchmarks/refusal.py` measures what the limits catch and what they cost.
"""

from enum import StrEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.resample import resized
from engine.imaging.source import Pixels
from engine.imaging.stain import optical_density
from engine.imaging.tissue_mask import tile_tissue

Density = NDArray[np.float32]
Mask = NDArray[np.bool_]

# Lengths and areas are in pixels of the tile at a quarter of its size.
_LEAST_PIXELS = 16
_STAINED = 0.08  # Mean density.
_COLOURED = 0.04  # Below this difference between channels, a hue is noise.

_GREY = 0.15  # Pinkness: how much more green is absorbed than red and blue, against the mean of the three.
_OTHER_HUES = ((60, 0.25), (45, 0.6))  # Degrees from magenta, and the most of the tissue that may lie beyond.
_SMEAR_CONTRAST = 3.7  # The darkest hundredth against the median.
_DULL, _RATHER_DULL = 0.3, 0.55  # Pinkness.
_SPARSE = 0.35  # Of the tile is stained.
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
    """`pixels` are a tile at a model's scale. With `inside`, only that part counts.

    `tissue` is their `tile_tissue`, if it is known already.
    """
    half = _halved(pixels)
    density = optical_density(_halved(half))
    glass = _brightest(density)
    # Where a tile shows no glass its brightest pixels are pink, and a white lamp is the better guess.
    views = (density - glass, density - glass.min())
    smooth = [np.asarray(cv2.blur(view, (3, 3)), np.float32) for view in views]
    black = _black(smooth[0])
    field = ~_grown(_field_stop(black), 9)
    if inside is not None:
        field &= _fitted(inside, density)
    ink = _thick(black | (_redder(smooth[0]) & _redder(smooth[1])), 7) & field
    tissue = _fitted(tile_tissue(pixels) if tissue is None else tissue, density) & field
    has_ink = ink.sum() > _INK_SHARE * field.sum()
    if has_ink:
        tissue &= ~_grown(ink, 7)
    if tissue.sum() < _LEAST_PIXELS:
        return (Flaw.INK,) if has_ink else ()

    other_stain = _other_stain(views, tissue, field)
    found = {
        Flaw.STAIN: other_stain,
        Flaw.FOCUS: _sharpness(half, _fitted(tissue, half)) < _SHARP,
        Flaw.FOLD: not has_ink and _folded(views[0], tissue, field),
        Flaw.INK: has_ink and not other_stain,
    }
    return tuple(flaw for flaw in Flaw if found[flaw])


def _other_stain(views: tuple[Density, Density], tissue: Mask, field: Mask) -> bool:
    """Both dyes absorb green most. The colours must be wrong in both views of the lamp."""
    pinkness, strange, orange = 0.0, True, True
    for view in views:
        red, green, blue = _stained(view, tissue).T
        pink, cool = green - (red + blue) / 2, (red - blue) * 0.75**0.5
        hue = np.degrees(np.arctan2(cool, pink)) * (np.hypot(cool, pink) > _COLOURED)
        strange &= any(np.mean(np.abs(hue) > degrees) > most for degrees, most in _OTHER_HUES)
        orange &= bool(np.mean(hue < _ORANGE_HUE) > _ORANGE)
        pinkness = max(pinkness, float(np.median(pink / np.maximum((red + green + blue) / 3, _STAINED))))
    # A pink smear has the hues of H&E, but dull: thin, clear cells with small, very dark nuclei.
    typical, darkest = np.quantile(_mean(_stained(views[0], tissue)), (0.5, 0.99))
    sparse = np.mean(_mean(views[0])[field] > 1.5 * _STAINED) < _SPARSE
    dull = pinkness < (_RATHER_DULL if sparse or orange else _DULL)
    return bool(strange or pinkness < _GREY or (dull and darkest > _SMEAR_CONTRAST * typical))


def _sharpness(half: Pixels, tissue: Mask) -> float:
    """Detail as fine as a nucleus's edge against detail twice as coarse: a ratio, so pale tissue passes."""
    green = optical_density(np.ascontiguousarray(half[..., 1]))
    fine, middle, coarse = (cv2.GaussianBlur(green, (0, 0), sigma)[tissue] for sigma in (0.6, 1.2, 2.4))
    return float(np.std(fine - middle) / max(float(np.std(middle - coarse)), 1e-6))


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
        within, beside = (np.maximum(density[part].mean(axis=0), 0.01) for part in (band, sides))
        # Epithelium makes dark bands too, but they are bluer than their stroma.
        same_hue = abs(within[0] / within[1] - beside[0] / beside[1]) < _FOLD_HUE
        if same_hue and within.sum() > _FOLD_OVER_SIDES * beside.sum():
            return True
    return False


def _redder(density: Density) -> Mask:
    return density[..., 0] > density[..., 1] + _INK_REDDER


def _black(density: Density) -> Mask:
    red, green, blue = np.moveaxis(density, 2, 0)
    least, most = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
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
    return np.asarray(density[mean <= np.quantile(mean, 0.02)].mean(axis=0))


def _stained(density: Density, tissue: Mask) -> Density:
    """(pixels, 3): the tissue without its gaps, or all of it if it is too pale to tell them apart."""
    stained = tissue & (_mean(density) > _STAINED)
    return density[stained if stained.sum() >= _LEAST_PIXELS else tissue]


def _mean(density: Density) -> Density:
    return density @ np.full(3, 1 / 3, np.float32)


def _halved(pixels: Pixels) -> Pixels:
    return resized(pixels, (max(1, pixels.shape[1] // 2), max(1, pixels.shape[0] // 2)))


def _fitted(mask: Mask, image: Pixels | Density) -> Mask:
    return cv2.resize(mask.astype(np.uint8), image.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0


def _thick(mask: Mask, width: int) -> Mask:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _disc(width)) > 0


def _grown(mask: Mask, width: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), _disc(width)) > 0


def _disc(width: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width)), np.uint8)
