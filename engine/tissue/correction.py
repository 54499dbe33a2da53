"""What retraining adds to CA-GAT: a new linear read-out, for tissue like the reviewed tiles.

    z' = keep · z + W · (mean(xᵢ ‖ h_cᵢ ‖ bᵢ) − centre) + offsets          z ← z + reach · (z' − z)

z are the calibrated logits, xᵢ a node's features, h_cᵢ its causal embeddings and bᵢ its appearance to the
backbone. Being linear in the nodes, the evidence still adds up exactly. `reach` falls to 0 on tissue that
resembles the first training data and not the reviewed tiles, which is all that guards against forgetting.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from engine.jobs import Job
from engine.learning.familiarity import Familiarity
from engine.learning.readout import EVENNESS, compact, held_out, regress
from engine.learning.splits import Floats, Ints, balanced_weights

_FADES_OVER = 0.1  # Of the distance at which it begins to fall.
_FREEDOMS = (2.0, 16.0)  # The prior variance of a tile's correction, in logits.
_TRUSTS = (1.0, 0.3, 0.0)  # A few tiles cannot outweigh a model that is sure and wrong.
_HEAD_START = 3.0  # Of the unchanged model, in log-odds.
_MARGIN = 1.25


@dataclass(frozen=True)
class Correction:
    keep: float
    centre: Floats  # (summary,): the node features come first.
    weight: Floats  # (summary, classes)
    offsets: Floats
    reviewed: Familiarity  # With the spread of the first training data, so that distances compare.

    def reach(self, summary: Floats, first: Familiarity) -> Floats:
        """How far it applies, from 0 to 1, for each tile along the leading axes."""
        features = summary[..., : len(first.mean)]
        excess = self.reviewed.distance(features) / np.maximum(self.reviewed.limit, first.distance(features))
        return np.clip(1 - (excess - 1) / _FADES_OVER, 0, 1)

    def logits(self, logits: Floats, summary: Floats, first: Familiarity) -> Floats:
        """Correct the logits of whole tiles."""
        change = self._change(logits, summary) + self.offsets
        return logits + self.reach(summary, first)[..., None] * change

    def parts(self, parts: Floats, nodes: Floats, first: Familiarity) -> Floats:
        """Correct each node's part of one tile's logits, their offsets aside."""
        change = self._change(parts * len(nodes), nodes)
        return parts + self.reach(nodes.mean(axis=0), first) * change / len(nodes)

    def _change(self, logits: Floats, summary: Floats) -> Floats:
        read = min(len(self.centre), summary.shape[-1])  # A tile without epithelium may have no appearance.
        return (self.keep - 1) * logits + (summary[..., :read] - self.centre[:read]) @ self.weight[:read]

    def weights(self, prefix: str) -> dict[str, NDArray]:
        arrays = {"centre": self.centre, "weight": self.weight, "offsets": self.offsets}
        arrays |= {"keep": np.array([self.keep]), "limit": np.array([self.reviewed.limit])}
        return {prefix + name: np.ascontiguousarray(array) for name, array in arrays.items()}

    @classmethod
    def from_weights(
        cls, weights: dict[str, NDArray], prefix: str, classes: int, first: Familiarity
    ) -> "Correction":
        centre = weights[prefix + "centre"].ravel()
        return cls(
            weights[prefix + "keep"].item(),
            centre,
            weights[prefix + "weight"].reshape(len(centre), classes),
            weights[prefix + "offsets"].reshape(classes),
            Familiarity(centre[: len(first.mean)], first.spread, weights[prefix + "limit"].item()),
        )


@dataclass(frozen=True)
class LabelledTiles:
    logits: Floats  # (tiles, classes): what the model says without this correction.
    summaries: Floats  # (tiles, summary)
    labels: Ints
    groups: Ints
    blocks: Sequence[int] = ()  # Where the embeddings and the backbone's features begin in a summary.


def fit_correction(job: Job, tiles: LabelledTiles, first: Familiarity) -> Correction:
    """Average logistic regressions, and the model unchanged, by how well each predicts held-out patients.

    Classes without a tile keep their logits, so one class alone changes no call.
    """
    present, labels = np.unique(tiles.labels, return_inverse=True)
    centre, channels = tiles.summaries.mean(axis=0), len(first.mean)
    weight, offsets = np.zeros((len(centre), tiles.logits.shape[1])), np.zeros(tiles.logits.shape[1])
    distances = Familiarity(centre[:channels], first.spread, 0.0).distance(tiles.summaries[:, :channels])
    reviewed = Familiarity(centre[:channels], first.spread, _MARGIN * float(np.quantile(distances, 0.95)))
    if len(present) < 2:
        return Correction(1.0, centre, weight, offsets, reviewed)

    start, groups = tiles.logits[:, present], tiles.groups
    shares, everything = balanced_weights(labels, groups, EVENNESS), np.arange(len(labels))
    evidence = np.sqrt(len(labels) * len(np.unique(groups)))  # One patient's tiles say much the same.

    def merit(logits: Floats) -> float:
        return float(evidence * shares @ np.log(softmax(logits, axis=1)[everything, labels] + 0.02))

    keeps, fits, merits = [1.0], [np.zeros((len(centre) + 1, len(present)))], [merit(start) + _HEAD_START]
    # A class without verdicts has only the model's logits to go by.
    trusts = _TRUSTS if len(present) == len(offsets) else _TRUSTS[:1]
    # Nuclei tell most in one laboratory and the backbone in another, so each gets regressions of its own.
    for columns in filter(len, np.split(np.arange(len(centre)), tiles.blocks[1:])):
        inputs, axes = compact(tiles.summaries[:, columns], () if columns[0] else tiles.blocks[:1])
        for trust, freedom in product(trusts, _FREEDOMS):
            job.check()
            problem = trust * start, inputs, labels, groups, freedom
            held, found, fit = held_out(*problem), regress(*problem), np.zeros_like(fits[0])
            fit[columns], fit[-1] = axes @ found[:-1], found[-1]
            keeps.append(trust)
            fits.append(fit)
            merits.append(
                merits[0] if held is None else merit(held)
            )  # With too few patients, all count alike.
    found = np.average(fits, axis=0, weights=softmax(merits))
    weight[:, present], offsets[present] = found[:-1], found[-1]
    return Correction(float(softmax(merits) @ keeps), centre, weight, offsets, reviewed)
