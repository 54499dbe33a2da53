"""A tile's superpixels of tissue, each described by its stain, its texture and its surroundings.

Unlike the tissue engine's `texture`, nothing is measured against the tile's own contrast, which would make a
class end at a tile's edge.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from engine.box import Box
from engine.imaging.source import ImageSource, Mask, Pixels
from engine.imaging.specimen import hidden_part
from engine.imaging.stain import stain_densities
from engine.imaging.tissue_mask import tile_tissue
from engine.regions.settings import MARGIN, SUPERPIXEL, RegionSettings, overlap
from engine.simd import kernel
from engine.tissue.pooling import mean_by_label, mean_of_coarse_map, touching_pairs
from engine.tissue.superpixels import Labels, Planes, superpixels

_SIGMAS = ((0.8, 1.6, 3.2), (0.8, 3.2))  # For haematoxylin and for eosin, in pixels.
_CLEAR = 215  # A pixel is empty if no channel is darker than this.
_LARGEST_GAP_UM2 = 30_000  # A smaller gap within tissue is tissue: a few fat cells, or a duct's lumen.
_RIM = 5  # Pixels of glass that `tile_tissue` leaves round the tissue, at its own scale.
_STAINED = 25  # No glass has this much less green than red and blue.
_COLOURED, _LEAST_COLOURED = 8, 0.04  # Dirt is grey: under this share of it differs from the glass in hue.


@dataclass(frozen=True)
class Superpixels:
    labels: NDArray[np.int16]  # It spans the tile at half the working scale. Glass is -1.
    features: NDArray[np.float16]  # A row for each label.


def describe(source: ImageSource, box: Box, downsample: float, settings: RegionSettings) -> Superpixels:
    """The superpixels of one tile. They are made with a margin, so that each has its true neighbours."""
    reach = round(MARGIN * downsample)
    padded = Box(box.x - reach, box.y - reach, box.width + 2 * reach, box.height + 2 * reach)
    padded = overlap(padded, Box(0, 0, source.info.width, source.info.height))
    width, height = (max(SUPERPIXEL, round(side / downsample)) for side in (padded.width, padded.height))
    pixels = source.read(padded, (width, height))
    tissue = _tissue(pixels, settings.mpp)
    if (hidden := hidden_part(source, padded, (width, height))) is not None:
        tissue &= ~hidden
    own = np.ix_(
        _samples(box.y - padded.y, box.height, height / padded.height),
        _samples(box.x - padded.x, box.width, width / padded.width),
    )
    if not tissue[own].any():
        return Superpixels(np.full((1, 1), -1, np.int16), np.zeros((0, 0), np.float16))
    x, y, across, down = cv2.boundingRect(tissue.view(np.uint8))
    span = np.s_[max(0, y - 8) : y + down + 8, max(0, x - 8) : x + across + 8]
    labels = np.full(tissue.shape, -1, np.int32)
    labels[span], features = _described(np.ascontiguousarray(pixels[span]), tissue[span], settings)
    labels = labels[own]
    present = np.bincount(labels.ravel() + 1, minlength=len(features) + 1)[1:] > 0
    numbers = np.append(np.cumsum(present) - 1, -1).astype(np.int16)
    return Superpixels(numbers[labels], features[present].astype(np.float16))


def load_code(settings: RegionSettings) -> None:
    """Describe a blank tile. That loads the backbone and the compiled loops, or at first compiles them."""
    side = 4 * SUPERPIXEL
    _described(np.zeros((side, side, 3), np.uint8), np.ones((side, side), bool), settings)


def _samples(start: int, length: int, scale: float) -> NDArray[np.intp]:
    """Every second row or column of the working pixels, over a stretch of the image."""
    count = max(1, round(length * scale / 2))
    return ((start + (np.arange(count) + 0.5) * length / count) * scale).astype(np.intp)


def _tissue(pixels: Pixels, mpp: float) -> Mask:
    """The tissue with its fat, and without the rim of glass or the dirt that `tile_tissue` lets pass."""
    mask = tile_tissue(pixels)
    small = cv2.resize(pixels, mask.shape[::-1])
    pinkness = cv2.transform(cv2.blur(small, (5, 5)), np.array([[0.5, -1, 0.5]]))
    mask = mask | (pinkness > _STAINED)  # Necrosis or hyaline may fill a tile, and show no detail.
    if not mask.any() or mask.all():
        return np.full(pixels.shape[:2], mask.any())
    hues = cv2.cvtColor(small, cv2.COLOR_RGB2LAB)[..., 1:].astype(np.int16)
    coloured = np.abs(hues - np.median(hues[~mask][::7], axis=0).astype(np.int16)).sum(axis=2) > _COLOURED
    _, pieces = cv2.connectedComponents(mask.view(np.uint8))
    shares = np.bincount(pieces.ravel(), coloured.ravel()) / np.bincount(pieces.ravel()).clip(1)
    mask = mask & (shares >= _LEAST_COLOURED)[pieces]
    _, gaps, statistics, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    um2 = statistics[:, cv2.CC_STAT_AREA] * mpp**2 * pixels[..., 0].size / mask.size
    um2[np.unique(np.r_[gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] *= 6  # It may go on past the frame.
    filled = (mask | (um2 < _LARGEST_GAP_UM2)[gaps]).view(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _RIM + 1,) * 2)
    trimmed = (cv2.erode(filled, disc) | (filled & coloured)) * np.uint8(255)
    return np.asarray(cv2.resize(cv2.medianBlur(trimmed, 3), pixels.shape[1::-1]) > 127)


def _described(pixels: Pixels, tissue: Mask, settings: RegionSettings) -> tuple[Labels, NDArray]:
    labels = superpixels(pixels, SUPERPIXEL**2)
    count = int(labels.max()) + 1
    stains = cv2.split(stain_densities(pixels))
    red, green, blue = cv2.split(pixels)
    clear = np.minimum(np.minimum(red, green), blue) > _CLEAR
    planes = np.array([*stains, *(each * each for each in stains), clear, tissue], np.float32)
    means = mean_by_label(planes, labels, count).T
    columns = [*means[:2], *np.log(np.maximum(means[2:4] - means[:2] ** 2, 0) + 1e-4), means[4]]
    for finer, sigmas in zip(stains, _SIGMAS, strict=True):
        stain = finer
        for sigma in sigmas:
            smooth = cv2.GaussianBlur(stain, (0, 0), sigma)
            gradients = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
            xx, yy, xy, size, square, cube = _band_means(finer - smooth, *gradients, labels, count).T
            edges, square = xx + yy + 1e-4, square + 1e-5
            alignment = np.hypot(xx - yy, 2 * xy) / edges  # High in collagen, low among round nuclei.
            columns += [np.log(edges), alignment, np.log(square), cube / square**1.5, size / np.sqrt(square)]
            finer = smooth

    kept, pairs = means[5] >= 0.5, touching_pairs(labels)
    pairs = pairs[kept[pairs].all(axis=1)]
    touching = sparse.coo_array((np.ones(len(pairs)), pairs.T), (count, count))
    touching = touching + touching.T + sparse.eye_array(count)
    averaged = sparse.diags_array(1 / touching.sum(axis=1)) @ touching
    own = np.stack(columns, axis=1)
    near = averaged @ own
    parts = [near, own, averaged @ (averaged @ (averaged @ near))]
    if settings.backbone:
        from engine.learning.backbone import load_backbone  # It loads torch, which takes seconds.

        seen = load_backbone(settings.backbone, settings.backbone_layer).feature_map(pixels, 1.0)
        deep = mean_of_coarse_map(seen, labels, count)
        parts.append((deep + averaged @ deep) / 2)
    return np.where(kept[labels] & tissue, labels, -1), np.concatenate(parts, axis=1)


@kernel
def _band_means(band: Planes, across: Planes, down: Planes, labels: Labels, count: int) -> NDArray:
    """Average the products of the gradients, and the size, square and cube of what a blur took away."""
    sums, areas = np.zeros((count, 6), np.float32), np.zeros((count, 1), np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label, value, dx, dy = np.uint32(labels[y, x]), band[y, x], across[y, x], down[y, x]
            sums[label, 0] += dx * dx
            sums[label, 1] += dy * dy
            sums[label, 2] += dx * dy
            sums[label, 3] += abs(value)
            sums[label, 4] += value * value
            sums[label, 5] += value * value * value
            areas[label, 0] += 1
    return sums / areas
