"""The `texture` features: colour, stain, texture and shape of each superpixel, with no network."""

import cv2
import numpy as np
from numpy.typing import NDArray

from engine import simd
from engine.imaging.source import Pixels
from engine.imaging.stain import stain_densities
from engine.simd import LANES, Lanes, helper, kernel, load, load_some, store
from engine.tissue.pooling import Spans, mean_of_lanes, place_moments, spans_of
from engine.tissue.superpixels import Labels, Planes

# From chromatin to a large nucleus, in pixels.
_SIGMAS = (0.8, 1.6, 3.2, 6.4)
_DARKNESS_LEVELS = (-1.0, 0.0, 1.0, 2.0)

_TAPS = [cv2.getGaussianKernel(round(8 * sigma + 1) | 1, sigma, cv2.CV_32F).ravel() for sigma in _SIGMAS]
_STEP = 4 * LANES  # Four sums at once keep the processor's multipliers busy.
_MARGIN = 32  # Mirrored round the tile: more than the widest blur reaches, with a pixel for gradients.


def texture_features(pixels: Pixels, lab: Planes, labels: Labels, count: int) -> NDArray[np.float32]:
    """The 36 features of each superpixel, which mirroring or turning does not change."""
    if not pixels.shape[:2] == lab.shape[1:] == labels.shape:
        raise ValueError("The pixels and the labels differ in size.")
    spans, (haematoxylin, eosin) = spans_of(labels), cv2.split(stain_densities(pixels))

    # Measured against the tile's own contrast, structure does not depend on how strong the stain is.
    mean, deviation = (np.float32(each.item()) for each in cv2.meanStdDev(haematoxylin))
    # Rows of whole steps, and room for the last one's overreach.
    beyond = _MARGIN + -labels.shape[1] % _STEP + _STEP
    padded = cv2.copyMakeBorder(haematoxylin, _MARGIN, _MARGIN, _MARGIN, beyond, cv2.BORDER_REFLECT_101)
    dark = np.asarray(padded, np.float32)
    dark -= mean
    dark /= deviation + np.float32(0.02)

    colours = mean_of_lanes(_colour_sums((*lab, haematoxylin, eosin), dark, spans, count), spans)
    colour, squares, levels = np.split(colours, (5, 10), axis=1)
    columns = [colour, np.sqrt(np.maximum(squares - colour**2, 0)), levels]

    finer, buffers = dark, np.empty((2, *dark.shape), np.float32)
    for scale, taps in enumerate(_TAPS):
        smooth = buffers[scale % 2]
        _blur(dark, taps, smooth)
        xx, yy, xy, absolute, square, cube = mean_of_lanes(_band_sums(finer, smooth, spans, count), spans).T
        edges = xx + yy + 1e-4
        alignment = np.hypot(xx - yy, 2 * xy) / edges  # High in collagen, low among round nuclei.
        blobs = cube / (square + 1e-4) ** 1.5  # Positive for dark spots, negative for pale ones.
        sparseness = absolute / np.sqrt(square + 1e-4)
        columns.append(np.stack([np.log(edges), alignment, np.log(square + 1e-4), blobs, sparseness], axis=1))
        finer = smooth

    area, mx, my, xx, yy, xy = place_moments(spans).T
    yy, xx, xy = yy - my**2, xx - mx**2, xy - mx * my
    extent = np.maximum(xx + yy, 0) + 1
    elongation, raggedness = np.hypot(xx - yy, 2 * xy) / extent, np.log(extent / area)
    columns.append(np.stack([elongation, raggedness], axis=1))
    return np.concatenate(columns, axis=1, dtype=np.float32)


@kernel
def _blur(padded: Planes, taps: Planes, out: Planes) -> None:
    """Fills `out` over the tile, and one pixel beyond it."""
    height, width = padded.shape
    row, radius = np.empty(width, np.float32), len(taps) // 2
    for y in range(_MARGIN - 1, height - _MARGIN + 1):
        for x in range(0, width, _STEP):
            _convolve(padded, y * width + x, width, taps, radius, row, x)
        for x in range(_MARGIN - 1, width - _MARGIN - _STEP + 1, _STEP):
            _convolve(row, x, 1, taps, radius, out, y * width + x)


@helper
def _convolve(source: Planes, at: int, stride: int, taps: Planes, radius: int, out: Planes, to: int) -> None:
    a = b = c = d = simd.spread(0)
    for tap in range(2 * radius + 1):
        first = at + (tap - radius) * stride
        a, b = a + taps[tap] * load(source, first), b + taps[tap] * load(source, first + LANES)
        c, d = (
            c + taps[tap] * load(source, first + 2 * LANES),
            d + taps[tap] * load(source, first + 3 * LANES),
        )
    store(out, to, a)
    store(out, to + LANES, b)
    store(out, to + 2 * LANES, c)
    store(out, to + 3 * LANES, d)


@kernel
def _colour_sums(planes: tuple[Planes, ...], dark: Planes, spans: Spans, count: int) -> Planes:
    """Sum the five planes, their squares, and the pixels above each level of darkness."""
    sums = np.zeros((count, 14, LANES), np.float32)
    for channel in range(5):
        plane = planes[channel]
        for span in range(len(spans)):
            values = load_some(plane, spans[span, 0] * plane.shape[1] + spans[span, 1], spans[span, 2])
            _add(sums, spans[span, 3], channel, values)
            _add(sums, spans[span, 3], 5 + channel, values * values)
    for span in range(len(spans)):
        values = load(dark, (spans[span, 0] + _MARGIN) * dark.shape[1] + spans[span, 1] + _MARGIN)
        within = simd.where_less(simd.counting(), spans[span, 2], 1, 0)
        for number, level in enumerate(_DARKNESS_LEVELS):
            _add(sums, spans[span, 3], 10 + number, simd.where_less(level, values, within, 0))
    return sums


@kernel
def _band_sums(finer: Planes, smooth: Planes, spans: Spans, count: int) -> Planes:
    """Sum the products of Sobel's gradients, and the size, square and cube of what the blur took away."""
    sums, width = np.zeros((count, 6, LANES), np.float32), smooth.shape[1]
    for span in range(len(spans)):
        n, label = spans[span, 2], spans[span, 3]
        at = (spans[span, 0] + _MARGIN) * width + spans[span, 1] + _MARGIN
        falling = load_some(smooth, at + width + 1, n) - load_some(smooth, at - width - 1, n)
        rising = load_some(smooth, at - width + 1, n) - load_some(smooth, at + width - 1, n)
        dx = falling + rising + 2 * (load_some(smooth, at + 1, n) - load_some(smooth, at - 1, n))
        dy = falling - rising + 2 * (load_some(smooth, at + width, n) - load_some(smooth, at - width, n))
        band = load_some(finer, at, n) - load_some(smooth, at, n)
        _add(sums, label, 0, dx * dx)
        _add(sums, label, 1, dy * dy)
        _add(sums, label, 2, dx * dy)
        _add(sums, label, 3, simd.absolute(band))
        _add(sums, label, 4, band * band)
        _add(sums, label, 5, band * band * band)
    return sums


@helper
def _add(sums: Planes, label: int, channel: int, values: Lanes) -> None:
    at = (label * sums.shape[1] + channel) * LANES
    store(sums, at, load(sums, at) + values)
