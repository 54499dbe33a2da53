"""The `texture` features: colour, stain, texture and shape of each superpixel, with no network."""

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.source import Pixels
from engine.imaging.stain import stain_densities
from engine.tissue.pooling import mean_by_label
from engine.tissue.superpixels import Labels, Planes

# From chromatin to a large nucleus, in pixels.
_SIGMAS = (0.8, 1.6, 3.2, 6.4)
_DARKNESS_LEVELS = (-1.0, 0.0, 1.0, 2.0)


def texture_features(pixels: Pixels, lab: Planes, labels: Labels, count: int) -> NDArray[np.float32]:
    """(count, 36). A mirrored or turned superpixel has the same values."""

    def mean(*planes: NDArray) -> NDArray[np.float32]:
        return mean_by_label(np.stack(planes, dtype=np.float32), labels, count)

    stains = stain_densities(pixels).transpose(2, 0, 1)
    colour = mean(*lab, *stains)
    spread = np.sqrt(np.maximum(mean(*lab**2, *stains**2) - colour**2, 0))
    columns = [colour, spread]

    # Measured against the tile's own contrast, structure does not depend on how strong the stain is.
    dark = (stains[0] - stains[0].mean()) / (stains[0].std() + 0.02)
    columns.append(mean(*(dark > level for level in _DARKNESS_LEVELS)))
    finer = dark
    for sigma in _SIGMAS:
        smooth = cv2.GaussianBlur(dark, (0, 0), sigma)
        band = finer - smooth
        dx, dy = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
        xx, yy, xy, absolute, square, cube = mean(
            dx * dx, dy * dy, dx * dy, np.abs(band), band * band, band * band * band
        ).T
        edges = xx + yy + 1e-4
        alignment = np.hypot(xx - yy, 2 * xy) / edges  # High in collagen, low among round nuclei.
        blobs = cube / (square + 1e-4) ** 1.5  # Positive for dark spots, negative for pale ones.
        sparseness = absolute / np.sqrt(square + 1e-4)
        columns.append(np.stack([np.log(edges), alignment, np.log(square + 1e-4), blobs, sparseness], axis=1))
        finer = smooth

    y, x = (axis.astype(np.float32) for axis in np.mgrid[: labels.shape[0], : labels.shape[1]])
    my, mx, yy, xx, xy = mean(y, x, y * y, x * x, x * y).astype(np.float64).T
    yy, xx, xy = yy - my**2, xx - mx**2, xy - mx * my
    extent = np.maximum(xx + yy, 0) + 1
    elongation = np.hypot(xx - yy, 2 * xy) / extent
    raggedness = np.log(extent / np.bincount(labels.ravel(), minlength=count))
    columns.append(np.stack([elongation, raggedness], axis=1))
    return np.concatenate(columns, axis=1, dtype=np.float32)
