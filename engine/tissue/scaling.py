"""Bringing an image to a model's scale."""

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.errors import EvidiaError
from engine.imaging.source import ImageSource, Pixels
from engine.imaging.tiling import LEAST_TISSUE, Tiling, cut_up, shrink_factor
from engine.imaging.tissue_mask import tissue_share
from engine.learning.card import Scale
from engine.tissue.causes import LEAST_SIDE, Cause

_MOST_ENLARGED = 8


def fit_to_model(
    source: ImageSource, scale: Scale, mpp: float | None, region: BaseGeometry | None = None
) -> Tiling:
    """Cut an image, or a region of it, into the model's tiles."""
    return cut_up(source, scale.tile, downsample_for(source, scale, mpp), region)


def downsample_for(source: ImageSource, scale: Scale, mpp: float | None) -> float:
    """Image pixels to one of the model's. A photograph without a pixel size is taken as one field."""
    mpp = mpp or source.info.mpp
    if mpp and scale.mpp:
        downsample = scale.mpp / mpp
        if downsample < 1 / _MOST_ENLARGED:
            raise EvidiaError(
                f"{source.path.name}: at {mpp:g} µm a pixel it is too coarse for this model, which works at "
                f"{scale.mpp:.2g}. Check the pixel size."
            )
    elif not source.info.is_slide:
        downsample = shrink_factor(source.info, scale.tile)
    elif mpp:
        raise EvidiaError(
            f"{source.path.name}: the model's card gives no field of view, so a slide cannot be cut into "
            "tiles for it. Set the field of view (--field)."
        )
    else:
        raise EvidiaError(f"{source.path.name}: this slide does not state its pixel size. Set it (--mpp).")
    return downsample


def why_unusable(pixels: Pixels, tissue: NDArray[np.bool_] | None = None) -> Cause | None:
    """Why a tile cannot be judged, if so. `tissue` is its `tile_tissue`, if that is known already."""
    if min(pixels.shape[:2]) < LEAST_SIDE:
        return Cause.TOO_SMALL
    share = tissue_share(pixels) if tissue is None else tissue.mean()
    return Cause.NO_TISSUE if share < LEAST_TISSUE else None
