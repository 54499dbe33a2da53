"""Backdoor adjustment with real confounders, and the linear path that it gives in closed form.

    t  = √ρ · σ ⊙ ε + √(20 · λ2) · η · δ             ε, η: standard normal
    W  = argmin E_t ‖y − W · (x̄ + t)‖²               x̄: a tile's mean features

σ is how much x̄ differs between tiles, and δ what relighting did to the x̄ of some tile. Training adds a fresh
t to every node of each tile that it draws. For a linear read-out the mean over all t is a ridge regression,
which a few dozen patients determine far better than they do a network.

The atlas's score has no ε, as it learned from no patient. Among hundreds of channels that can learn the
patients by heart it would get no weight, so it has a regression of its own, and the two are added.
"""

from dataclasses import dataclass

import numpy as np

from engine.learning.splits import Floats, Ints

_RIDGE = 1.0  # ρ
_WEIGHT_PER_LAMBDA = 20.0
_LOGITS = 1.2  # From least-squares scores to about calibrated logits.


@dataclass(frozen=True)
class Confounders:
    """The distribution of t: how the training tiles differ, and what relighting does to them."""

    spread: Floats  # (channels,): σ.
    shifts: Floats  # (tiles, channels): δ, weighted by λ2.
    atlas: bool  # Whether the last channel is the atlas's score.

    @classmethod
    def of(
        cls, means: Floats, weights: Floats, shifts: Floats, lambda2: float, *, atlas: bool = False
    ) -> "Confounders":
        """Measure them from tiles' mean features, whose `weights` sum to 1."""
        spread = np.sqrt(weights @ (means - weights @ means) ** 2) + 1e-3
        shifts = shifts if len(shifts) else np.zeros((1, len(spread)))
        return cls(spread, np.sqrt(_WEIGHT_PER_LAMBDA * lambda2) * shifts, atlas)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw t for `count` tiles, as (count, channels)."""
        relit = rng.standard_normal((count, 1)) * rng.choice(self.shifts, count)
        noise = np.sqrt(_RIDGE) * self.spread * rng.standard_normal(relit.shape)
        if self.atlas:
            noise[:, -1] = 0
        return noise + relit

    def regress(self, means: Floats, labels: Ints, weights: Floats, classes: int) -> tuple[Floats, Floats]:
        """Solve for W, as (channels, classes), and its offsets."""
        centre, wanted = weights @ means, np.eye(classes)[labels]
        scores, shifts = (means - centre) / self.spread, self.shifts / self.spread
        relit = shifts.T @ shifts / len(shifts)
        moments = (scores.T * weights) @ scores + relit + _RIDGE * np.eye(len(centre))
        if self.atlas:
            # Its slope stands alone, and the others undo what relighting does to it.
            moments[:, -1], moments[-1] = relit[:, -1], np.eye(len(centre))[-1]
        slopes = np.linalg.solve(moments, (scores.T * weights) @ wanted)
        slopes *= _LOGITS * classes / self.spread[:, None]
        return slopes.astype(np.float64), -centre @ slopes
