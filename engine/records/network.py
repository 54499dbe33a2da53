"""SupCon-MLP: a two-layer encoder h, a projection z for the contrastive loss, and a linear head.

Several networks lie along the first axis of every array and run as one. They are so small that a
framework's overhead would be most of the work, so this is numpy, and the window can judge a row
without torch. The tests check the gradients against torch's.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from engine.records.loss import Array, cross_entropy, supervised_contrastive
from engine.records.settings import RecordsSettings


@dataclass(frozen=True)
class Layer:
    weight: Array  # (networks, inputs, outputs)
    bias: Array  # (networks, 1, outputs)

    def __call__(self, x: Array) -> Array:
        out = x @ self.weight
        out += self.bias
        return out


class Networks:
    """`values` is (networks, parameters), and the layers are views of it."""

    def __init__(self, values: Array, inputs: int, classes: int, settings: RecordsSettings) -> None:
        self.values, self.inputs, self.classes, self.settings = values, inputs, classes, settings
        shapes = _shapes(inputs, classes, settings)
        ends = list(accumulate((rows + 1) * columns for rows, columns in shapes))
        blocks = [
            block.reshape(len(values), rows + 1, columns)
            for block, (rows, columns) in zip(np.split(values, ends[:-1], axis=1), shapes, strict=True)
        ]
        self.layers = [Layer(block[:, :-1], block[:, -1:]) for block in blocks]
        self.first, self.second, self.head, self.projector = self.layers

    @classmethod
    def new(
        cls, count: int, inputs: int, classes: int, settings: RecordsSettings, rng: np.random.Generator
    ) -> "Networks":
        blocks = [
            rng.uniform(-1, 1, (count, (rows + 1) * columns)) / np.sqrt(rows)
            for rows, columns in _shapes(inputs, classes, settings)
        ]
        return cls(np.hstack(blocks).astype(np.float32), inputs, classes, settings)

    def like(self, values: Array) -> "Networks":
        return Networks(values, self.inputs, self.classes, self.settings)

    def embed(self, x: Array) -> Array:
        """h, as (networks, rows, width). `x` is (rows, inputs), or has rows for each network."""
        return np.maximum(self.second(np.maximum(self.first(x), 0)), 0)

    def logits(self, x: Array) -> Array:
        return self.head(self.embed(x))

    def backward(self, views: Array, targets: Array, kept: Array, gradient: "Networks") -> Array:
        """Write the whole loss's gradient into `gradient`, and return each network's cross-entropy.

        `kept` is dropout's factor for each of the two hidden layers: (2, networks, views, width).
        """
        settings = self.settings
        hidden = self.first(views)
        first_gate = (hidden > 0) * kept[0]
        hidden *= first_gate
        h = self.second(hidden)
        second_gate = (h > 0) * kept[1]
        h *= second_gate

        losses, by_logits = cross_entropy(self.head(h), targets)
        by_h = _back(self.head, gradient.head, h, by_logits)
        if settings.alpha:
            _, by_z = supervised_contrastive(
                self.projector(h), targets, settings.temperature, settings.other_classes_only
            )
            by_h += _back(self.projector, gradient.projector, h, settings.alpha * by_z)
        by_hidden = _back(self.second, gradient.second, hidden, by_h * second_gate)
        _write_gradient(gradient.first, views, by_hidden * first_gate)
        return losses


def _shapes(inputs: int, classes: int, settings: RecordsSettings) -> list[tuple[int, int]]:
    width = settings.width
    return [(inputs, width), (width, width), (width, classes), (width, settings.projection)]


def _write_gradient(gradient: Layer, x: Array, by_output: Array) -> None:
    np.matmul(x.swapaxes(1, 2), by_output, out=gradient.weight)
    np.einsum("nvo->no", by_output, out=gradient.bias[:, 0])


def _back(layer: Layer, gradient: Layer, x: Array, by_output: Array) -> Array:
    _write_gradient(gradient, x, by_output)
    return by_output @ layer.weight.swapaxes(1, 2)
