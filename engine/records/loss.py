"""The loss and its gradients, for several networks at once (the first axis).

    L     = CE + α · L_sup
    L_sup = mean over i of −1/|P(i)| · Σ_{p∈P(i)} log( exp(zᵢ·z_p/τ) / Σ_{a∈A(i)} exp(zᵢ·z_a/τ) )

P(i) is the other views of i's class. A(i) is every other view (Khosla et al., 2020) or, as in the
paper's text, only those of other classes.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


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
