"""Averaging maps over superpixels, and finding where they lie and touch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine import simd
from engine.simd import LANES, kernel, load, load_some, store
from engine.tissue.superpixels import Labels, Planes

Spans = NDArray[np.int32]
"""(spans, 4): the row, first column, length and label of pieces of rows, each in one superpixel."""

_RECENT = 4093


def mean_by_label(planes: NDArray[Any], labels: Labels, count: int) -> NDArray[np.floating[Any]]:
    """(count, channels): the mean of each (height, width) plane over each superpixel."""
    if planes.shape[1:] != labels.shape:
        raise ValueError("The planes and the labels differ in size.")
    spans = spans_of(labels)
    return mean_of_lanes(_sums(np.ascontiguousarray(planes, np.float32), spans, count), spans)


@kernel
def mean_of_lanes(sums: NDArray[np.float32], spans: Spans) -> NDArray[np.float32]:
    """Turn sums of (count, channels, LANES) into each superpixel's means."""
    count, channels, _ = sums.shape
    means, areas = np.empty((count, channels), np.float32), np.zeros(count, np.int64)
    for span in range(len(spans)):
        areas[spans[span, 3]] += spans[span, 2]
    for label in range(count):
        for channel in range(channels):
            means[label, channel] = (
                simd.total(load(sums, (label * channels + channel) * LANES)) / areas[label]
            )
    return means


def mean_of_coarse_map(coarse: NDArray[np.float32], labels: Labels, count: int) -> NDArray[np.float32]:
    """Each superpixel's mean of a (rows, columns, channels) map that is stretched over the tile."""
    return _coarse_means(np.ascontiguousarray(coarse, np.float32), spans_of(labels), *labels.shape, count)


def centres_of(labels: Labels) -> NDArray[np.float32]:
    """(count, 2): each superpixel's middle, x and y, as shares of the tile's width and height."""
    return ((place_moments(spans_of(labels))[:, 1:3] + 0.5) / labels.shape[::-1]).astype(np.float32)


def touching_pairs(labels: Labels) -> NDArray[np.int32]:
    """(edges, 2): the superpixels that share a side of a pixel, the lower number first."""
    codes = np.unique(_contacts(np.ascontiguousarray(labels, np.int32), spans_of(labels, -1)))
    return np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1).astype(np.int32)


def spans_of(labels: Labels, lowest: int = 0) -> Spans:
    """Cut the rows into spans of one label, from `lowest` up. None is longer than LANES."""
    return _spans(np.ascontiguousarray(labels, np.int32), lowest)


@kernel
def place_moments(spans: Spans) -> NDArray[np.float64]:
    """(count, 6): each superpixel's area, and its means of x, y, x², y² and xy."""
    count = 0
    for span in range(len(spans)):
        count = max(count, spans[span, 3] + 1)
    sums = np.zeros((count, 6))
    for span in range(len(spans)):
        y, n, label = float(spans[span, 0]), float(spans[span, 2]), spans[span, 3]
        x = spans[span, 1] + (n - 1) / 2
        for moment, value in enumerate((1.0, x, y, x * x + (n * n - 1) / 12, y * y, x * y)):
            sums[label, moment] += n * value
    for label in range(count):
        for moment in range(1, 6):
            sums[label, moment] /= sums[label, 0]
    return sums


@kernel
def _spans(labels: Labels, lowest: int) -> Spans:
    height, width = labels.shape
    spans, starts, count = np.empty((labels.size, 4), np.int32), np.empty(width + 1, np.int32), 0
    for y in range(height):
        row, runs, previous = labels[y], np.uint64(0), labels[y, 0] + 1
        for x in range(width):
            starts[runs] = x
            runs += np.uint64(row[x] != previous)
            previous = row[x]
        starts[runs] = width
        for run in range(runs):
            end, label = starts[run + 1], row[starts[run]]
            for x in range(starts[run], end if label >= lowest else 0, LANES):
                spans[count, 0], spans[count, 1] = y, x
                spans[count, 2], spans[count, 3] = min(LANES, end - x), label
                count += 1
    return spans[:count]


@kernel
def _sums(planes: Planes, spans: Spans, count: int) -> NDArray[np.float32]:
    channels, height, width = planes.shape
    sums = np.zeros((count, channels, LANES), np.float32)
    for span in range(len(spans)):
        for channel in range(channels):
            at = (spans[span, 3] * channels + channel) * LANES
            values = load_some(
                planes, (channel * height + spans[span, 0]) * width + spans[span, 1], spans[span, 2]
            )
            store(sums, at, load(sums, at) + values)
    return sums


@kernel
def _coarse_means(coarse: Planes, spans: Spans, height: int, width: int, count: int) -> NDArray[np.float32]:
    """For each row of cells, find how much of each superpixel lies in each cell, and add its vector."""
    rows, columns, channels = coarse.shape
    means, areas = np.zeros((count, channels), np.float32), np.zeros(count, np.float32)
    overlap, met, pairs = np.zeros((count, columns), np.float32), np.empty((count * columns, 2), np.int32), 0
    column_of = np.empty(width, np.uint32)
    for x in range(width):
        column_of[x] = x * columns // width
    for span in range(len(spans)):
        y, x, label = spans[span, 0], spans[span, 1], spans[span, 3]
        end = x + spans[span, 2]
        while x < end:
            column, first = column_of[x], x
            while x < end and column_of[x] == column:
                x += 1
            if overlap[label, column] == 0:
                met[pairs, 0], met[pairs, 1] = label, column
                pairs += 1
            overlap[label, column] += x - first
        if span + 1 == len(spans) or (
            spans[span + 1, 0] != y and spans[span + 1, 0] * rows // height != y * rows // height
        ):
            for pair in range(pairs):
                label, cell = met[pair, 0], met[pair, 1]
                mean, vector, area = means[label], coarse[y * rows // height, cell], overlap[label, cell]
                for channel in range(channels):
                    mean[channel] += area * vector[channel]
                areas[label] += area
                overlap[label, cell] = 0
            pairs = 0
    for label in range(count):
        for channel in range(channels):
            means[label, channel] /= areas[label]
    return means


@kernel
def _contacts(labels: Labels, spans: Spans) -> NDArray[np.int64]:
    """Codes of touching pairs, with few repeats. Of two spans that touch, one starts beside the other."""
    codes, recent, count = np.empty(3 * len(spans), np.int64), np.zeros(_RECENT, np.int64), 0
    for span in range(len(spans)):
        y, x, label = spans[span, 0], spans[span, 1], spans[span, 3]
        above, below = labels[max(y - 1, 0), x], labels[min(y + 1, len(labels) - 1), x]
        for other in (above, below, labels[y, max(x - 1, 0)]):
            low, high = min(label, other), max(label, other)
            code = np.int64(low) << 32 | high
            slot = np.uint64(code) % np.uint64(_RECENT)
            codes[count] = code
            count += (recent[slot] != code) & (low >= 0) & (low != high)
            recent[slot] = code
    return codes[:count]
