"""The target classifier C as a head: kernel ridge regression on a cell's measures and frozen features.

It trains in seconds, and what it would say of a group that it had not learned from has a closed form. So
every training cell helps to calibrate it.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.cells.networks.targets import Spots
from engine.cells.outlines import Outlines
from engine.cells.training_cache import TrainingCache
from engine.imaging.source import Pixels
from engine.jobs import Job
from engine.learning.backbone import load_backbone
from engine.learning.splits import Floats, Ints

MOST_CELLS = 8000
"""Time grows with the cube of their number, and memory with its square."""

# How much a difference in each group of features counts: the measures, the outliner's summary, the texture.
_GROUP_WEIGHTS, _WEIGHTS_WITHOUT_BACKBONE = (0.15, 0.08, 0.08), (0.15, 0.15, 0.3)
_BACKBONE_WEIGHT, _COMPONENTS = 0.3, 224
_RIDGE = 0.3

# Pixels and µm across: the nucleus in detail, and the cell among its neighbours.
_WINDOWS = ((98, 25.0), (84, 48.0))
_POOLS = (0.1, 0.22, 1.0)  # Widths, as a share of the window, of the Gaussians that pool its patches.
_BATCH = 16


@dataclass(frozen=True)
class Head:
    """A fitted head. It keeps its training cells, standardised and with their backbone features reduced."""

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
    """Fit a head. It comes with each cell's scores as they would be without that cell's group."""
    parts = feature_groups(outlines, backbone)
    group_weights = _WEIGHTS_WITHOUT_BACKBONE if backbone is None else (*_GROUP_WEIGHTS, _BACKBONE_WEIGHT)
    gains = np.concatenate(
        [np.full(p.shape[1], (w / p.shape[1]) ** 0.5) for p, w in zip(parts, group_weights, strict=True)]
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
    """A Gaussian kernel, plus 1 for the intercept."""
    return torch.cdist(these, those).square_().neg_().exp_().add_(1)


def _tensor(array: NDArray) -> Tensor:
    return torch.from_numpy(array.astype(np.float32))


class BackboneFeatures:
    """What a frozen backbone sees in a cell. With a cache, a window that recurs is not read again."""

    def __init__(self, name: str, layer: int, training_cache: TrainingCache | None = None) -> None:
        self._backbone, self._layers = load_backbone(name, layer, exact=True), (2 * layer // 3, layer)
        self._training_cache = training_cache

    def __call__(self, job: Job, spots: Spots) -> NDArray[np.float16]:
        """A row of features for each cell, which is a step of `job`."""
        rows = []
        for start in range(0, len(spots), _BATCH):
            some = spots[start : start + _BATCH]
            windows = ([scene.window(at, side, um / side) for scene, at in some] for side, um in _WINDOWS)
            rows.append(np.hstack([self._read(each) for each in windows]))
            job.step(len(some))
        return np.concatenate(rows)

    def _read(self, windows: list[Pixels]) -> NDArray[np.float16]:
        keys = [hashlib.sha256(window.data).digest() for window in windows]
        known = self._training_cache.fetch(keys) if self._training_cache else {}
        if new := {key: window for key, window in zip(keys, windows, strict=True) if key not in known}:
            maps = self._backbone.batch_maps(np.stack([*new.values()]), self._layers)
            rows = np.hstack([_pooled(each) for each in maps]).astype(np.float16)
            known |= {key: row.tobytes() for key, row in zip(new, rows, strict=True)}
            if self._training_cache:
                self._training_cache.keep({key: known[key] for key in new})
        return np.stack([np.frombuffer(known[key], np.float16) for key in keys])


def _pooled(maps: NDArray[np.float32]) -> NDArray[np.float32]:
    side = maps.shape[1]
    axis = (np.arange(side) + 0.5) / side - 0.5
    weights = np.exp(-(axis[:, None] ** 2 + axis**2).ravel() / (2 * np.square(_POOLS)[:, None]))
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return (weights @ maps.reshape(len(maps), side * side, -1)).reshape(len(maps), -1)
