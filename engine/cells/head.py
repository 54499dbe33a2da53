"""The target classifier C as a head: kernel ridge regression on a cell's measures and frozen features.

It trains in seconds, and what it would say of a group that it had not learned from has a closed form. So
every training cell helps to calibrate it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.cells.outliner import Outlines
from engine.learning.splits import Floats, Ints

MOST_CELLS = 8000
"""Time grows with the cube of their number, and memory with its square."""

# How much a difference in each group of features counts: the measures, the outliner's summary, the texture.
_SAYS, _SAYS_ALONE = (0.15, 0.08, 0.08), (0.15, 0.15, 0.3)
_BACKBONE_SAY, _COMPONENTS = 0.3, 224
_RIDGE = 0.3


@dataclass(frozen=True)
class Head:
    mean: NDArray
    scale: NDArray
    components: NDArray  # (backbone features, kept); empty without a backbone.
    cells: NDArray  # (training cells, coordinates)
    coefficients: NDArray  # (training cells, outputs)

    def scores(self, outlines: Outlines, backbone: NDArray | None) -> Floats:
        placed = _placed(
            np.hstack(feature_groups(outlines, backbone)), self.mean, self.scale, self.components
        )
        return (_kernel(placed, _tensor(self.cells)) @ _tensor(self.coefficients)).double().numpy()


def fit_head(
    outlines: Outlines, backbone: NDArray | None, labels: Ints, weights: Floats, groups: Ints, outputs: int
) -> tuple[Head, Floats]:
    """Also returns each cell's scores from the head as it would be without that cell's group."""
    parts = feature_groups(outlines, backbone)
    says = _SAYS_ALONE if backbone is None else (*_SAYS, _BACKBONE_SAY)
    gains = np.concatenate(
        [np.full(p.shape[1], (say / p.shape[1]) ** 0.5) for p, say in zip(parts, says, strict=True)]
    )
    features = np.hstack(parts)
    mean, scale = features.mean(axis=0), (gains / (features.std(axis=0) + 1e-3)).astype(np.float32)
    components = np.zeros((0, 0), np.float16)
    if backbone is not None:
        torch.manual_seed(0)
        standard = _tensor((features - mean) * scale)[:, -backbone.shape[1] :]
        components = torch.svd_lowrank(standard, min(_COMPONENTS, *standard.shape))[2].half().numpy()
    cells = _placed(features, mean, scale, components).half()

    system = _kernel(cells.float(), cells.float()).double()
    system.diagonal().add_(torch.from_numpy(_RIDGE * weights.mean() / weights))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
    wanted = torch.eye(outputs, dtype=torch.float64)[labels]
    coefficients = inverse @ wanted
    for group in np.unique(groups):
        held = torch.from_numpy(np.flatnonzero(groups == group))
        wanted[held] -= torch.linalg.solve(inverse[held[:, None], held], coefficients[held])
    return Head(mean, scale, components, cells.numpy(), coefficients.float().numpy()), wanted.numpy()


def feature_groups(outlines: Outlines, backbone: NDArray | None) -> list[NDArray[np.float32]]:
    groups = (np.log(outlines.measures), outlines.summary, outlines.texture, backbone)
    return [group.astype(np.float32) for group in groups if group is not None]


def _placed(features: NDArray, mean: NDArray, scale: NDArray, components: NDArray) -> Tensor:
    standard, own = _tensor((features - mean) * scale), len(mean) - len(components)
    return torch.cat([standard[:, :own], standard[:, own:] @ _tensor(components)], dim=1)


def _kernel(these: Tensor, those: Tensor) -> Tensor:
    """The 1 is the intercept."""
    return torch.cdist(these, those).square_().neg_().exp_().add_(1)


def _tensor(array: NDArray) -> Tensor:
    return torch.from_numpy(array.astype(np.float32))
