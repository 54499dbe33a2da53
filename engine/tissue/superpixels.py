"""SLIC superpixels (Achanta et al., 2012): k-means on colour and position, then made connected."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from engine import simd
from engine.imaging.source import Pixels
from engine.simd import LANES, helper, kernel, load, store

Labels = NDArray[np.int32]
"""(height, width): the superpixel of each pixel, numbered from 0; -1 where there is none."""

Planes = NDArray[np.float32]

_LIGHTNESS = np.float32(100 / 255)
_ROUNDS = 8
_ROW_STRIDE = 3  # All rounds but the last look at every third row: centres need no more.


def lab_planes(pixels: Pixels) -> Planes:
    """(3, height, width) CIELAB, with L in 0..100."""
    return _planes(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB))


def superpixels(pixels: Pixels, size: int, compactness: float = 18.0) -> Labels:
    """Connected superpixels of about `size` pixels each.

    Raise `compactness` for squarer ones; lower it to follow colour more closely.
    """
    height, width = pixels.shape[:2]
    side = math.sqrt(size)
    rows, columns = max(1, round(height / side)), max(1, round(width / side))
    # Without the blur, chromatin and sensor noise shatter the clusters.
    lab = cv2.cvtColor(cv2.GaussianBlur(pixels, (5, 5), 1.2), cv2.COLOR_RGB2LAB)
    # Lanes run past the last pixel, so the planes end in spare ones.
    planes = np.concatenate([*cv2.split(lab), np.zeros(LANES, np.uint8)], axis=None)
    clusters = _cluster(lab, planes, rows, columns, np.float32((compactness / side) ** 2))
    return _connect(clusters, lab, size // 4)


@helper
def _colour(lab: Pixels, y: int, x: int) -> tuple[np.float32, np.float32, np.float32]:
    middle = np.float32(128)
    return lab[y, x, 0] * _LIGHTNESS, lab[y, x, 1] - middle, lab[y, x, 2] - middle


@kernel
def _planes(lab: Pixels) -> Planes:
    height, width, _ = lab.shape
    planes, codes = np.empty((3, height * width), np.float32), lab.ravel()
    for channel, gain, offset in ((0, _LIGHTNESS, 0), (1, np.float32(1), 128), (2, np.float32(1), 128)):
        plane, source = planes[channel], codes[channel:]
        for i in range(height * width):
            plane[i] = np.float32(source[3 * i]) * gain - np.float32(offset)
    return planes.reshape(3, height, width)


@kernel
def _cluster(lab: Pixels, planes: Pixels, rows: int, columns: int, spatial: np.float32) -> Labels:
    """Run k-means. `lab` is OpenCV's 8-bit CIELAB, and `planes` the same a channel at a time."""
    height, width, _ = lab.shape
    size, reach_y, reach_x = height * width, height // rows + 2, width // columns + 2
    centres = np.empty((rows * columns, 5), np.float32)
    owners, nearest = np.empty(size + LANES, np.int32), np.empty(size + LANES, np.float32)
    labels, owner_bits = owners[:size].reshape(height, width), owners.view(np.float32)
    for k in range(rows * columns):
        row, column = k // columns, k % columns
        y, x = int((row + 0.5) * height / rows), int((column + 0.5) * width / columns)
        centres[k, 0], centres[k, 1], centres[k, 2] = _colour(lab, y, x)
        centres[k, 3], centres[k, 4] = y, x
        for y in range(row * height // rows, (row + 1) * height // rows):
            for at in range(
                y * width + column * width // columns, y * width + (column + 1) * width // columns
            ):
                owners[np.uint64(at)] = k
    for turn in range(_ROUNDS):
        stride = 1 if turn == _ROUNDS - 1 else _ROW_STRIDE
        first = turn % stride
        for y in range(first, height, stride):
            for x in range(0, width, LANES):
                store(nearest, y * width + x, simd.spread(1e30))
        for k in range(len(centres)):
            l0, a0, b0, y0, x0 = centres[k, 0], centres[k, 1], centres[k, 2], centres[k, 3], centres[k, 4]
            top, left = max(0, int(y0) - reach_y), max(0, int(x0) - reach_x)
            bottom, right = min(height, int(y0) + reach_y), min(width, int(x0) + reach_x)
            top += (first - top) % stride
            label = np.int32(k).view(np.float32)  # Lanes only choose between labels, so the bits survive.
            for y in range(top, bottom, stride):
                dy, x = np.float32(y) - y0, simd.counting() + left
                for at in range(y * width + left, y * width + right, LANES):
                    dl, dx = load(planes, at) * _LIGHTNESS - l0, x - x0
                    da, db = load(planes, size + at) - (a0 + 128), load(planes, 2 * size + at) - (b0 + 128)
                    distance = dl * dl + da * da + db * db + spatial * (dx * dx + dy * dy)
                    distance, best = simd.where_less(x, right, distance, 1e35), load(nearest, at)
                    store(owner_bits, at, simd.where_less(distance, best, label, load(owner_bits, at)))
                    store(nearest, at, simd.minimum(distance, best))
                    x += LANES
        if stride > 1:
            _recentre(centres, lab, labels, first, stride)
    return labels


@helper
def _recentre(centres: Planes, lab: Pixels, labels: Labels, first: int, stride: int) -> None:
    sums = np.zeros((len(centres), 6), np.int64)
    for y in range(first, labels.shape[0], stride):
        for x in range(y & 1, labels.shape[1], 2):
            owner = np.uint32(labels[y, x])
            for channel in range(3):
                sums[owner, channel] += lab[y, x, channel]
            sums[owner, 3] += y
            sums[owner, 4] += x
            sums[owner, 5] += 1
    for k in range(len(centres)):
        count = sums[k, 5]
        if count:
            centres[k, 0] = sums[k, 0] / count * _LIGHTNESS
            centres[k, 1], centres[k, 2] = sums[k, 1] / count - 128, sums[k, 2] / count - 128
            centres[k, 3], centres[k, 4] = sums[k, 3] / count, sums[k, 4] / count


@kernel
def _connect(clusters: Labels, lab: Pixels, least: int) -> Labels:
    """Number the connected pieces, and give each one under `least` pixels to its most alike neighbour."""
    starts, row_begins = _runs(clusters)
    piece, count, touching = _pieces(clusters, starts, row_begins)
    row = lab.reshape(1, -1, 3)
    area, colour, largest = np.zeros(count, np.int64), np.zeros((count, 3), np.float32), 0
    for run in range(len(piece)):
        length = starts[run + 1] - starts[run]
        area[piece[run]] += length
        for channel, value in enumerate(_colour(row, 0, starts[run] + length // 2)):
            colour[piece[run], channel] += value * length
    for each in range(count):
        largest = max(largest, area[each])
        for channel in range(3):
            colour[each, channel] /= area[each]

    # `home` is the large piece that each ends up in, and `number` what that is called.
    home, number, kept = np.empty(count, np.int32), np.empty(count, np.int32), 0
    for each in range(count):
        is_large = area[each] >= min(least, largest)
        home[each], number[each] = each if is_large else -1, kept
        kept += is_large
    pairs, best = len(touching), np.full(count, np.float32(1e30))
    while pairs:
        choice, waiting = home.copy(), 0
        for pair in range(pairs):
            one, two = touching[pair, 0], touching[pair, 1]
            if home[one] < 0 and home[two] < 0:
                touching[waiting, 0], touching[waiting, 1] = one, two
                waiting += one != two
            elif home[one] < 0 or home[two] < 0:
                small, large = (one, home[two]) if home[one] < 0 else (two, home[one])
                distance = np.float32(0)
                for channel in range(3):
                    distance += (colour[small, channel] - colour[large, channel]) ** 2
                if distance < best[small]:
                    best[small], choice[small] = distance, large
        home, pairs = choice, waiting

    labels = np.empty(clusters.size + LANES, np.int32)
    for run in range(len(piece)):
        for at in range(starts[run], starts[run + 1], LANES):  # The next run overwrites what is too much.
            store(labels, at, simd.spread(number[home[piece[run]]]))
    return labels[: clusters.size].reshape(clusters.shape)


@helper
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


@helper
def _pieces(clusters: Labels, starts: Labels, row_begins: Labels) -> tuple[Labels, int, Labels]:
    """The connected piece of each run, by union-find, their number, and the pairs of pieces that touch."""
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
    for pair in range(pairs):
        touching[pair, 0], touching[pair, 1] = piece[touching[pair, 0]], piece[touching[pair, 1]]
    return piece, count, touching[:pairs]


@helper
def _root(parent: Labels, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run


def random_holes(pixels: Pixels, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Random superpixels, from a twentieth to nearly a third of them: where a section might be torn."""
    pieces = superpixels(pixels, int(rng.integers(600, 2400)))
    return (rng.permutation(pieces.max() + 1) < int(rng.uniform(0.05, 0.3) * pieces.max()))[pieces]
