"""Averaging maps over superpixels."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from engine.tissue.superpixels import Labels, Planes


@njit(cache=True, nogil=True, fastmath=True)
def mean_by_label(planes: Planes, labels: Labels, count: int) -> NDArray[np.float32]:
    """(count, channels): the mean of each (height, width) plane over each superpixel."""
    channels, height, width = planes.shape
    sums, areas = np.zeros((count, channels)), np.zeros((count, 1))
    for y in range(height):
        start = 0
        for end in range(1, width + 1):
            label = labels[y, start]
            if end == width or labels[y, end] != label:
                areas[label, 0] += end - start
                for channel in range(channels):
                    total = np.float32(0)
                    for value in planes[channel, y, start:end]:
                        total += value
                    sums[label, channel] += total
                start = end
    return (sums / areas).astype(np.float32)


def mean_of_coarse_map(coarse: NDArray[np.float32], labels: Labels, count: int) -> NDArray[np.float32]:
    """The same for a (rows, columns, channels) map that is stretched over the tile."""
    rows, columns, channels = coarse.shape
    height, width = labels.shape
    cells = (np.arange(height) * rows // height * columns)[:, None] + np.arange(width) * columns // width
    overlap = np.bincount((labels * (rows * columns) + cells).ravel(), minlength=count * rows * columns)
    weights = overlap.reshape(count, -1).astype(np.float32)
    return weights @ coarse.reshape(-1, channels) / weights.sum(axis=1, keepdims=True)
