"""SLIC superpixels (Achanta et al., 2012): k-means on colour and position, then made connected."""

import math

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from engine.imaging.source import Pixels

Labels = NDArray[np.int32]
"""(height, width): the superpixel of each pixel, numbered from 0; -1 where there is none."""

Planes = NDArray[np.float32]

_ROUNDS = 8
_ROW_STRIDE = 3  # All rounds but the last look at every third row: centres need no more.


def lab_planes(pixels: Pixels) -> Planes:
    """(3, height, width) CIELAB, with L in 0..100."""
    lab = np.ascontiguousarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB).transpose(2, 0, 1), np.float32)
    lab[0] *= 100 / 255
    lab[1:] -= 128
    return lab


def superpixels(pixels: Pixels, size: int, compactness: float = 18.0) -> Labels:
    """Connected superpixels of about `size` pixels each.

    Raise `compactness` for squarer ones; lower it to follow colour more closely.
    """
    height, width = pixels.shape[:2]
    side = math.sqrt(size)
    rows, columns = max(1, round(height / side)), max(1, round(width / side))
    # Without the blur, chromatin and sensor noise shatter the clusters.
    lab = lab_planes(np.asarray(cv2.GaussianBlur(pixels, (5, 5), 1.2), np.uint8))
    clusters = _cluster(lab, rows, columns, np.float32((compactness / side) ** 2))
    return _connect(clusters, lab, size // 4)


@njit(cache=True, nogil=True, fastmath=True)
def _cluster(lab: Planes, rows: int, columns: int, spatial: np.float32) -> Labels:
    _, height, width = lab.shape
    reach_y, reach_x = height // rows + 2, width // columns + 2
    centres = np.empty((rows * columns, 5), np.float32)
    labels = np.empty((height, width), np.int32)
    for k in range(rows * columns):
        row, column = k // columns, k % columns
        y, x = int((row + 0.5) * height / rows), int((column + 0.5) * width / columns)
        centres[k] = lab[0, y, x], lab[1, y, x], lab[2, y, x], np.float32(y), np.float32(x)
        top, left = row * height // rows, column * width // columns
        labels[top : (row + 1) * height // rows, left : (column + 1) * width // columns] = k
    nearest = np.empty((height, width), np.float32)
    for turn in range(_ROUNDS):
        stride = 1 if turn == _ROUNDS - 1 else _ROW_STRIDE
        first = turn % stride
        nearest[first::stride] = 1e30
        for k in range(len(centres)):
            l0, a0, b0, y0, x0 = centres[k]
            top, left = max(0, int(y0) - reach_y), max(0, int(x0) - reach_x)
            right = min(width, int(x0) + reach_x)
            offset, label = np.float32(left) - x0, np.int32(k)
            for y in range(top + (first - top) % stride, min(height, int(y0) + reach_y), stride):
                dy = np.float32(y) - y0
                # One-dimensional slices and a loop without branches let the compiler use SIMD.
                ls, as_, bs = lab[0, y, left:right], lab[1, y, left:right], lab[2, y, left:right]
                best, owner = nearest[y, left:right], labels[y, left:right]
                for i in range(right - left):
                    dl, da, db, dx = ls[i] - l0, as_[i] - a0, bs[i] - b0, np.float32(np.int32(i)) + offset
                    distance = dl * dl + da * da + db * db + spatial * (dx * dx + dy * dy)
                    owner[i] = label if distance < best[i] else owner[i]
                    best[i] = min(distance, best[i])
        if stride > 1:
            _recentre(centres, lab, labels, first, stride)
    return labels


@njit(cache=True, nogil=True, fastmath=True)
def _recentre(centres: Planes, lab: Planes, labels: Labels, first: int, stride: int) -> None:
    sums = np.zeros((len(centres), 6), np.float64)
    for y in range(first, labels.shape[0], stride):
        for x in range(y & 1, labels.shape[1], 2):
            k = labels[y, x]
            for channel in range(3):
                sums[k, channel] += lab[channel, y, x]
            sums[k, 3] += y
            sums[k, 4] += x
            sums[k, 5] += 1
    for k in range(len(centres)):
        if sums[k, 5]:
            for i in range(5):
                centres[k, i] = sums[k, i] / sums[k, 5]


@njit(cache=True, nogil=True)
def _connect(clusters: Labels, lab: Planes, least: int) -> Labels:
    """Number the connected pieces, and give each one under `least` pixels to its most alike neighbour."""
    starts, row_begins = _runs(clusters)
    piece, touching = _pieces(clusters, starts, row_begins)
    flat = lab.reshape(3, -1)
    count = piece.max() + 1
    area, colour = np.zeros(count, np.int64), np.zeros((count, 3), np.float32)
    for run in range(len(piece)):
        length = starts[run + 1] - starts[run]
        area[piece[run]] += length
        for channel in range(3):
            colour[piece[run], channel] += flat[channel, starts[run] + length // 2] * length
    colour /= area.reshape(-1, 1)

    kept = np.flatnonzero(area >= min(least, area.max()))
    final = np.full(count, -1, np.int32)
    final[kept] = np.arange(len(kept))
    while final.min() < 0:
        best, choice = np.full(count, np.inf), final.copy()
        for pair in range(len(touching)):
            for side in range(2):
                small, other = piece[touching[pair, side]], piece[touching[pair, 1 - side]]
                if final[small] < 0 <= final[other]:
                    distance = 0.0
                    for channel in range(3):
                        distance += (colour[small, channel] - colour[kept[final[other]], channel]) ** 2
                    if distance < best[small]:
                        best[small], choice[small] = distance, final[other]
        final = choice

    labels = np.empty(clusters.size, np.int32)
    for run in range(len(piece)):
        labels[starts[run] : starts[run + 1]] = final[piece[run]]
    return labels.reshape(clusters.shape)


@njit(cache=True, nogil=True)
def _runs(clusters: Labels) -> tuple[Labels, Labels]:
    """The flat index at which each run of one cluster in a row starts, and each row's first run."""
    height, width = clusters.shape
    starts, row_begins = np.empty(clusters.size + 1, np.int32), np.empty(height + 1, np.int32)
    count = 0
    for y in range(height):
        row_begins[y], previous = count, -1
        for x in range(width):
            starts[count] = y * width + x
            count += clusters[y, x] != previous
            previous = clusters[y, x]
    starts[count], row_begins[height] = clusters.size, count
    return starts[: count + 1], row_begins


@njit(cache=True, nogil=True)
def _pieces(clusters: Labels, starts: Labels, row_begins: Labels) -> tuple[Labels, Labels]:
    """The connected piece of each run, by union-find, and the pairs of runs where two pieces touch."""
    width, flat, runs = clusters.shape[1], clusters.ravel(), len(starts) - 1
    parent = np.arange(runs, dtype=np.int32)
    touching, pairs = np.empty((3 * runs, 2), np.int32), 0
    for y in range(clusters.shape[0]):
        above = row_begins[max(y - 1, 0)]
        for run in range(row_begins[y], row_begins[y + 1]):
            if run > row_begins[y]:
                touching[pairs, 0], touching[pairs, 1] = run, run - 1
                pairs += 1
            while y > 0 and starts[above] + width < starts[run + 1]:
                if flat[starts[above]] == flat[starts[run]]:
                    a, b = _root(parent, above), _root(parent, run)
                    parent[max(a, b)] = min(a, b)
                else:
                    touching[pairs, 0], touching[pairs, 1] = run, above
                    pairs += 1
                if starts[above + 1] + width > starts[run + 1]:
                    break  # It reaches over the next run too.
                above += 1
    piece, count = np.empty(runs, np.int32), 0
    for run in range(runs):
        piece[run] = count if parent[run] == run else piece[parent[run]]
        count += parent[run] == run
    return piece, touching[:pairs]


@njit(cache=True, nogil=True)
def _root(parent: Labels, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run
