"""The sub-feature networks. They share the outliner's trunk, and learn labels derived from masks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from engine.cells.card import SubFeature
from engine.cells.networks.layers import optimise
from engine.cells.networks.outliner import TRUNK, Outliner
from engine.cells.networks.outliner_training import MaskedViews
from engine.cells.outlines import measure
from engine.cells.perceived import MEASURES
from engine.cells.settings import Derivation
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.splits import Floats, Ints
from ontology.knowledge import load
from ontology.schema import Feature, Schema

_BATCHES, _BATCH, _STEPS = 60, 32, 300
_NORMAL_SHARE = 0.95


class SubFeatures(nn.ModuleList):
    """One network a sub-feature. Each gives the probability that its measure is above the threshold."""

    def __init__(self, measures: Sequence[str], thresholds: Sequence[float]) -> None:
        super().__init__(
            nn.Sequential(nn.Linear(TRUNK + 2 + len(MEASURES), 16), nn.Tanh(), nn.Linear(16, 2))
            for _ in measures
        )
        self._columns = [list(MEASURES).index(name) for name in measures]
        self._thresholds = np.array(thresholds)

    def margins(self, measures: Floats) -> Floats:
        """The logarithm of each measure over its threshold."""
        return np.log(measures[:, self._columns] / self._thresholds)

    def forward(self, measures: Floats, summary: Floats) -> Tensor:
        """Logits. A network sets how far to trust its measure, so the two seldom disagree on screen."""
        seen = torch.from_numpy(np.hstack([np.log(measures), summary]) / 4).float()
        trust, shift = torch.stack([network(seen) for network in self], dim=2).unbind(1)
        return (2 + trust).exp() * (torch.from_numpy(self.margins(measures)).float() + 0.1 * shift.tanh())

    @torch.inference_mode()
    def probabilities(self, measures: Floats, summary: Floats) -> Floats:
        return self(measures, summary).sigmoid().double().numpy()


def features_of(schema: Schema, derivations: Sequence[Derivation]) -> list[Feature]:
    """The feature for each derivation: the knowledge base's or, where that measures it, the paper's."""

    def networks_of(source: Schema) -> dict[frozenset[str], Feature]:
        return {frozenset(v.name for v in each.values): each for each in source.features if not each.measure}

    own, wanted = networks_of(schema), [frozenset((each.above, each.below)) for each in derivations]
    known = networks_of(load("paper").schema) | own
    if odd := set(own).difference(wanted) | set(wanted).difference(known):
        findings = " and ".join(sorted(min(odd, key=sorted)))
        raise EvidiaError(f"The knowledge base and the networks differ on the findings {findings}.")
    return [known[each] for each in wanted]


def choose_threshold(derivation: Derivation, measures: Floats, ranks: Ints, weights: Floats) -> float:
    """The value of a measure that parts its two findings, as `Derivation` describes."""
    values = measures[:, list(MEASURES).index(derivation.measure)]
    if derivation.chosen_as == "grade" and len(np.unique(ranks[ranks > 0])) > 1:
        order = np.flatnonzero(ranks > 0)[np.argsort(values[ranks > 0])]
        severest = ranks[order] == ranks.max()
        ups, downs = np.cumsum(weights[order] * severest), np.cumsum(weights[order] * ~severest)
        gaps = np.abs(ups / ups[-1] - downs / downs[-1])  # Youden's index.
        near_best = np.flatnonzero(gaps >= gaps.max() - 0.01)  # The top is flat, and its highest point noise.
        value = values[order[(near_best[0] + near_best[-1]) // 2]]
    elif derivation.chosen_as == "range" and (normal := ranks == 0).any():
        value = np.quantile(values[normal], _NORMAL_SHARE, weights=weights[normal], method="inverted_cdf")
    else:
        value = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
    return float(f"{value:.3g}")


def train_sub_features(
    job: Job, networks: SubFeatures, outliner: Outliner, views: MaskedViews, seed: int
) -> None:
    views.reseed(seed + 1)  # The same batches, whether or not the outliner has just drawn its own.
    parts = []
    for _ in range(_BATCHES):
        job.check()
        batch, radii = views.batch(_BATCH)
        parts.append((*outliner.read(batch)[1:], measure(batch.numpy(), radii)))
    measures, summary, true = map(np.concatenate, zip(*parts, strict=True))
    wanted = torch.from_numpy(networks.margins(true) > 0).float()

    def loss() -> Tensor:
        picked = torch.randint(len(wanted), (256,)).numpy()
        return binary_cross_entropy_with_logits(networks(measures[picked], summary[picked]), wanted[picked])

    optimise(job.silent(), networks, loss, _STEPS, 3e-3)


def validate_sub_features(
    networks: SubFeatures,
    outliner: Outliner,
    views: MaskedViews,
    described: Sequence[tuple[Feature, Derivation, float]],
) -> list[SubFeature]:
    """Mᵢ and Yᵢ against masks: each validation cell once as it was cropped, and once laid into a field."""
    said, true = [], []
    for in_field in (0.0, 1.0):
        for picked in np.array_split(np.arange(len(views)), len(views) // _BATCH + 1):
            batch = views.take(picked, in_field)
            said.append(networks.probabilities(*outliner.read(batch)[1:]) > 0.5)
            true.append(networks.margins(measure(batch.numpy(), views.radii[picked])) > 0)
    results = []
    for (feature, how, threshold), says, truth in zip(
        described, np.concatenate(said).T, np.concatenate(true).T, strict=True
    ):
        positive = truth == (feature.positive.name == how.above)
        results.append(
            SubFeature(
                name=feature.name,
                threshold=threshold,
                positive=feature.positive.name,
                sensitivity=share((says == truth)[positive]),
                specificity=share((says == truth)[~positive]),
                validated_on=len(views),
                **how.model_dump(exclude={"chosen_as"}),
            )
        )
    return results


def share(right: np.ndarray) -> float:
    """The share that is right, by Laplace's rule: a few cells give no certainty, and none give one half."""
    return round((int(right.sum()) + 1) / (len(right) + 2), 4)
