"""The target classifier C as a few small perceptrons on a cell's measures and frozen features.

They train in seconds. Each leaves out some of the patients, so every training cell has a member that did not
learn from it.

In a strange laboratory the perceptrons rank cells worse than nuclear area alone does. So a model that is
meant for other laboratories multiplies a cell's odds of being abnormal by (area / 50 µm²) ^ `size_weight`,
within bounds. This is applied after training, which would otherwise learn to undo it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logsumexp
from torch import Tensor, nn
from torch.nn.functional import gelu

from engine.cells.details import PROFILE
from engine.cells.networks.head import feature_groups
from engine.cells.networks.layers import optimise
from engine.cells.outlines import Outlines
from engine.cells.perceived import MEASURES, NOT_CELLS, OTHER_KINDS
from engine.jobs import Job
from engine.learning.splits import Floats, Ints

MEMBERS = 5

_HIDDEN, _COMPONENTS, _MOST_FOR_COMPONENTS = 128, 256, 5000
_BATCH, _LEAST_STEPS, _MOST_STEPS, _RATE = 128, 200, 1000, 5e-3
_NOISE, _NOISE_OF_PAIRED, _SMOOTHING = 0.4, 0.6, 0.02
_FARTHEST = 5.0  # Deviations: one wild feature must not decide.
_NEVER = -30.0  # The logit of an output of which there was no example.
_NEUTRAL_AREA, _SIZE_BOUNDS = 50.0, (-1.5, 0.9)  # µm², and logarithms of a ratio to that.
_AREA = PROFILE + list(MEASURES).index("nucleus_area")  # Its logarithm's place among the features.


@dataclass(frozen=True)
class Ensemble:
    mean: NDArray
    scale: NDArray
    components: NDArray  # (backbone features, kept); empty without a backbone.
    inner: NDArray  # (members, inputs + 1, hidden)
    outer: NDArray  # (members, hidden + 1, outputs)
    size_weight: float = 0.0

    def scores(self, outlines: Outlines, backbone: NDArray | None) -> Floats:
        return self.each(features_of(outlines, backbone)).mean(axis=0)

    def each(self, features: NDArray) -> Floats:
        """(members, cells, outputs): the logits."""
        placed = _placed(features, self.mean, self.scale, self.components)
        logits = _logits(placed, _tensor(self.inner), _tensor(self.outer)).double().numpy()
        return _sized(logits, features[:, _AREA], self.size_weight) if self.size_weight else logits


def _sized(logits: Floats, log_areas: NDArray, weight: float) -> Floats:
    cells = logits[..., : -len(NOT_CELLS)]
    before = logsumexp(cells, axis=-1, keepdims=True)
    size = np.clip(log_areas - np.log(_NEUTRAL_AREA), *_SIZE_BOUNDS)
    logits[..., 1 : -len(OTHER_KINDS)] += weight * size[:, None]
    # A large piece of debris is no likelier to be a cell.
    cells -= np.maximum(logsumexp(cells, axis=-1, keepdims=True) - before, 0)
    return logits


def features_of(outlines: Outlines, backbone: NDArray | None) -> NDArray[np.float32]:
    """The profile, and then `feature_groups`."""
    return np.hstack([outlines.profile, *feature_groups(outlines, backbone)], dtype=np.float32)


def fit_ensemble(
    job: Job,
    features: NDArray,
    reduced: int,
    allowed: NDArray,
    weights: Floats,
    left_out_by: Ints,
    seed: int,
    pairs: int = 0,
) -> Ensemble:
    """Fit to cells of which each is one of its `allowed` outputs. The last `reduced` features are many.

    The first `pairs` cells may be followed by the same in another look. What those differ by is then added to
    every cell as noise, so that the perceptrons learn to disregard it.
    """
    torch.manual_seed(seed)
    some = features[torch.multinomial(torch.from_numpy(weights), _MOST_FOR_COMPONENTS, True).unique().numpy()]
    mean, scale, components = some.mean(axis=0), 1 / (some.std(axis=0) + 1e-3), np.zeros((0, 0), np.float16)
    if reduced:
        standard = _tensor((some - mean) * scale)[:, -reduced:]
        _, sizes, axes = torch.svd_lowrank(standard, min(_COMPONENTS, reduced, len(some) // 8 + 1))
        spreads = sizes / len(some) ** 0.5 + 1e-3
        # Halfway to equal spreads, as the first few components are mostly the laboratory's look.
        components = (axes / (spreads * spreads.mean()).sqrt()).half().numpy()
    placed = torch.cat(
        [
            _placed(part, mean, scale, components)
            for part in np.array_split(features, len(features) // 2048 + 1)
        ]
    )
    possible = torch.from_numpy(allowed)
    taught = possible[possible.sum(dim=1) == 1].any(dim=0)
    taught[0] = True
    absent = torch.where(taught, 0, _NEVER)
    inner = nn.Parameter(torch.randn(MEMBERS, placed.shape[1] + 1, _HIDDEN) * 0.5 / placed.shape[1] ** 0.5)
    outer = nn.Parameter(torch.zeros(MEMBERS, _HIDDEN + 1, allowed.shape[1]))
    steps = int(np.clip(len(features) // 8, _LEAST_STEPS, _MOST_STEPS))
    chances = torch.from_numpy(weights * (left_out_by != np.arange(MEMBERS)[:, None]) + 1e-12)
    batches = iter(torch.multinomial(chances, steps * _BATCH, True).split(_BATCH, dim=1))
    noise = (_NOISE_OF_PAIRED if pairs else _NOISE) * torch.randn(32 * _BATCH, placed.shape[1])
    if pairs:
        pair = torch.randint(pairs, (len(noise),))
        noise += torch.randn(len(noise), 1) * (placed[pair] - placed[pair + pairs])

    def loss() -> Tensor:
        picked = next(batches)
        noisy = placed[picked] + noise[torch.randint(len(noise), (_BATCH,))]
        logs = (_logits(noisy, inner, outer) + absent).log_softmax(dim=2)
        right = logs.masked_fill(~possible[picked], -1e4).logsumexp(dim=2)
        return -(right.mean() + _SMOOTHING * logs[..., taught].mean())

    optimise(job.silent(), nn.ParameterList([inner, outer]), loss, steps, _RATE)
    outer.data[:, -1] += absent
    return Ensemble(mean, scale, components, inner.detach().half().numpy(), outer.detach().numpy())


def _logits(placed: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
    return gelu(placed @ inner[:, :-1] + inner[:, -1:]) @ outer[:, :-1] + outer[:, -1:]


def _placed(features: NDArray, mean: NDArray, scale: NDArray, components: NDArray) -> Tensor:
    standard, own = (
        _tensor((features - mean) * scale).clamp(-_FARTHEST, _FARTHEST),
        len(mean) - len(components),
    )
    return torch.cat([standard[:, :own], standard[:, own:] @ _tensor(components)], dim=1)


def _tensor(array: NDArray) -> Tensor:
    return torch.from_numpy(np.asarray(array, np.float32))
