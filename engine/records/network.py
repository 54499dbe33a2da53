"""SupCon-MLP: a two-layer encoder h, a projection z for the contrastive loss, and a linear head.

    L     = CE + α · L_sup
    L_sup = mean over i of −1/|P(i)| · Σ_{p∈P(i)} log( exp(zᵢ·z_p/τ) / Σ_{a∈A(i)} exp(zᵢ·z_a/τ) )

P(i) is the other views of i's class. A(i) is every other view (Khosla et al., 2020) or, as in the
paper's text, only those of other classes.

Several networks lie along the first axis of every array and run as one. They are so small that a
framework's overhead would be most of the work, so this is numpy, and the window can judge a row
without torch. The tests check the gradients against torch's.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from engine.records.settings import RecordsSettings

Array = NDArray[np.float32]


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


def softmax(logits: NDArray) -> NDArray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def cross_entropy(logits: Array, targets: Array) -> tuple[Array, Array]:
    """Each network's mean loss, and its gradient. Both inputs are (networks, views, classes)."""
    probabilities = softmax(logits)
    losses = -np.log((probabilities * targets).sum(axis=-1) + 1e-12).mean(axis=-1)
    return losses, (probabilities - targets) / logits.shape[1]


def supervised_contrastive(
    projections: Array, targets: Array, temperature: float, other_classes_only: bool = False
) -> tuple[Array, Array]:
    """Each network's L_sup, and its gradient by `projections`, which are made unit vectors here.

    `projections` is (networks, views, size) and `targets` one-hot (networks, views, classes).
    An anchor with an empty P(i) or A(i) is left out of the mean.
    """
    views = projections.shape[1]
    lengths = np.sqrt(np.einsum("nvs,nvs->nv", projections, projections) + 1e-12)[..., None]
    z = projections / lengths
    classes = targets.swapaxes(1, 2)
    alike = targets @ classes.sum(axis=2, keepdims=True)
    counted = ((alike > 1) & ((alike < views) | (not other_classes_only))).astype(z.dtype)
    share = counted / np.maximum(counted.sum(axis=1, keepdims=True), 1)
    # Through the class sums, the positives' term needs no matrix of pairs.
    positives = (targets @ (classes @ z) - z) / np.maximum(alike - 1, 1)

    # No dot product exceeds 1, so with τ ≥ 0.03 no power overflows 32 bits.
    powers = (z / temperature) @ np.ascontiguousarray(z.swapaxes(1, 2))
    np.exp(powers, out=powers)
    if other_classes_only:
        powers *= (1 - targets) @ classes
    else:
        powers[:, np.arange(views), np.arange(views)] = 0
    totals = powers.sum(axis=2, keepdims=True) + 1e-20
    pulls = np.einsum("nvs,nvs->nv", z, positives)[..., None] / temperature
    losses = (share * (np.log(totals) - pulls)).sum(axis=(1, 2))

    # Each view is an anchor once, and stands in the others' sums too.
    weights = share / totals
    pushes = weights * (powers @ z) + powers @ (weights * z)
    by_z = (pushes - 2 * share * positives) / temperature
    return losses, (by_z - z * np.einsum("nvs,nvs->nv", by_z, z)[..., None]) / lengths
