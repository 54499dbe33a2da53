"""The views of masked cells from which the outliner learns, and its training."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, smooth_l1_loss

from engine.cells.networks.layers import optimise, restained
from engine.cells.networks.outliner import Outliner
from engine.cells.outlines import (
    ANGLES,
    depth_of,
    inside,
    mask_radii,
)
from engine.cells.samples import Sample
from engine.cells.scene import RADII, Scene, spokes
from engine.jobs import Job
from engine.learning.layers import densities
from engine.learning.splits import Floats

_BATCH = 32
# Views of each masked cell, from different centres and at different zooms. Data sets of single cells abound
# in small ones, and fields in large ones.
_VIEWS_OF_SMALL, _VIEWS_OF_LARGE = 6, 28
_IN_FIELD = 0.65  # The share of training views that are laid into a field.
_DENSE, _CROWDED, _MOST_NEIGHBOURS = 0.5, 0.4, 4  # Shares of those, and nuclei.


class MaskedViews:
    """Polar views of masked cells with their true outlines, as cropped or laid into a field.

    A crop is tight round its cell, so its border would give the cell's size away. Here a crop is mirrored
    at its border, and a cell in a field is cut out along its mask.
    """

    def __init__(self, masked: Sequence[Sample], fields: Sequence[Scene], seed: int, *, varied: bool) -> None:
        self._rng = rng = np.random.default_rng(seed)
        views, radii = [], []
        for sample in masked:
            assert sample.place is not None
            reach, extent = mask_radii(sample, sample.place, spokes(8)).mean(axis=1)
            small = extent < 3 * reach
            for _ in range((_VIEWS_OF_SMALL if small else _VIEWS_OF_LARGE) if varied else 1):
                centre = sample.place + varied * rng.normal(0, 0.16 * reach, 2)
                angles = spokes(ANGLES, rng.uniform(0, 2 * np.pi))
                zoom = np.exp(varied * rng.normal(-0.22 if small else -0.08, 0.2))
                true = mask_radii(sample, centre, angles)
                # The cytoplasm is stretched by itself, or a nucleus's size would be taken for its cell's.
                pivot = true[0].mean()
                stretch = np.exp(varied * rng.normal(0.15 if small else -0.25, 0.25))
                views.append(sample.scene.polar(centre, angles, _stretched(RADII / zoom, pivot, 1 / stretch)))
                radii.append(_stretched(true, pivot, stretch) * zoom)
        self._views, self.radii = np.stack(views), np.stack(radii)
        around = [fields[index] for index in rng.integers(len(fields), size=min(2 * len(views), 4000))]
        self._fields = np.stack([each.polar(rng.uniform(0, each.size), spokes(ANGLES)) for each in around])

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def __len__(self) -> int:
        return len(self._views)

    def take(self, picked: np.ndarray, in_field: float) -> Tensor:
        rng, count = self._rng, len(picked)
        cells, radii = densities(self._views[picked]), self.radii[picked]
        nucleus, cell = torch.from_numpy(inside(depth_of(radii))).float().split(1, dim=1)
        field = densities(self._fields[rng.integers(len(self._fields), size=count)])
        # Another nucleus right over this one would move the outline that is asked for.
        field = field - nucleus * (field - field.flatten(2).median(dim=2).values[..., None, None]).clamp(
            min=0
        )
        around, over, body, core, clearing = (
            torch.from_numpy(rng.uniform(*span, (count, 1, 1, 1))).float()
            for span in ((0.2, 1.1), (0.6, 1.0), (0.8, 2.4), (-0.1, 0.8), (-0.5, 0.6))
        )
        # A pale ring round the nucleus, from glycogen or a camera's sharpening, is not the edge of a cell.
        halo = np.minimum(radii[:, :1] + rng.uniform(0.5, 4, (count, 1, 1)), 0.6 * radii[:, 1:])
        ring = (torch.from_numpy(inside(depth_of(halo))).float() - nucleus).clamp(min=0)
        cells_alone = cells * cell * body * (1 + core * nucleus)
        cells_alone = _crowded(_dense(cells_alone, nucleus, cell, radii, rng), nucleus, radii, rng)
        laid = (cells_alone + field * around * (1 - cell * (1 - over))) * (1 - clearing.clamp(min=0) * ring)
        laid = 3 * torch.tanh(laid / 3)  # A camera sees nothing darker than black.
        return torch.where(torch.from_numpy(rng.random((count, 1, 1, 1)) < in_field), laid, cells)

    def batch(self, count: int) -> tuple[Tensor, Floats]:
        picked = self._rng.integers(len(self), size=count)
        views, radii = restained(self.take(picked, _IN_FIELD), 1.0), self.radii[picked]
        views = views + self._rng.uniform(-0.3, 1.2) * (
            views - avg_pool2d(views, 3, 1, 1, count_include_pad=False)
        )
        return (views.flip(3), radii[..., ::-1]) if self._rng.random() < 0.5 else (views, radii)


def _mean_within(views: Tensor, shares: Tensor) -> Tensor:
    return (views * shares).sum(dim=(2, 3), keepdim=True) / (shares.sum(dim=(2, 3), keepdim=True) + 1e-3)


def _drawn(rng: np.random.Generator, low: float, high: float, count: int) -> Tensor:
    return torch.from_numpy(rng.uniform(low, high, (count, 1, 1, 1))).float()


def _dense(views: Tensor, nucleus: Tensor, cell: Tensor, radii: Floats, rng: np.random.Generator) -> Tensor:
    """Some cells with a thick cytoplasm in which the nucleus hardly stands out, as in metaplasia.

    Without them the outliner takes any dark, round cell for a nucleus.
    """
    count, (inner, outer) = len(views), radii.mean(axis=2).T
    chosen = (outer > 1.5 * inner) & (outer < 22) & (rng.random(count) < _DENSE)
    core, plasm = _mean_within(views, nucleus), _mean_within(views, cell - nucleus)
    faded = views - nucleus * (core - plasm) * _drawn(rng, 0.3, 0.85, count)
    depth = torch.from_numpy(RADII[:, None] / radii[:, 1:, None]).float()
    dome = cell * (1 - _drawn(rng, 0, 0.7, count) * depth**2)
    dye = (plasm.abs() + 0.1) * torch.from_numpy(rng.lognormal(0, 0.4, (count, 3, 1, 1))).float()
    grain = 1 + _drawn(rng, 0, 0.12, count) * torch.randn(count, 1, *views.shape[2:]) * (1 - nucleus)
    thick = faded + dome * grain * dye / dye.mean(dim=1, keepdim=True) * _drawn(rng, 0.4, 2.2, count)
    return torch.where(torch.from_numpy(chosen)[:, None, None, None], thick, views)


def _crowded(views: Tensor, nucleus: Tensor, radii: Floats, rng: np.random.Generator) -> Tensor:
    """Some cells with nuclei like their own that touch it or lie near, as in a high-grade cluster."""
    count, angles = len(views), spokes(ANGLES)
    places = torch.from_numpy(RADII[:, None] * np.exp(1j * angles)).to(torch.complex64)
    stain = _mean_within(views, nucleus)
    neighbours = rng.integers(1, _MOST_NEIGHBOURS + 1, count) * (rng.random(count) < _CROWDED)
    for at in range(_MOST_NEIGHBOURS):
        spoke = rng.integers(ANGLES, size=count)
        size = (radii[:, 0].mean(axis=1) * rng.lognormal(-0.1, 0.25, count)).clip(2, 7)
        centre = (radii[np.arange(count), 0, spoke] + size * rng.uniform(0.8, 1.5, count)) * np.exp(
            1j * angles[spoke]
        )
        turn = np.exp(1j * rng.uniform(0, np.pi, count)) / size
        offset = (places - _each(centre)) * _each(turn)
        oval = _drawn(rng, 1, 1.25, count)
        apart = torch.hypot(offset.real / oval, offset.imag * oval)
        share = torch.sigmoid((1 - apart) * _drawn(rng, 7, 16, count)) * _each(at < neighbours).real
        other = stain * _drawn(rng, 0.7, 1.3, count) * (1 + 0.08 * torch.randn(count, 1, *views.shape[2:]))
        views = views + share * ((other - views).clamp(min=0) * (1 - nucleus) + 0.25 * other * nucleus)
    return views


def _each(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.complex64))[:, None, None, None]


def _stretched(radii: Floats, pivot: float, factor: float) -> Floats:
    """The radii with what lies beyond the nucleus, whose radius is `pivot`, stretched by `factor`."""
    return radii + np.maximum(radii - 1.15 * pivot, 0) * (factor - 1)


def train_outliner(job: Job, outliner: Outliner, views: MaskedViews, steps: int) -> None:
    def loss() -> Tensor:
        batch, radii = views.batch(_BATCH)
        depths = depth_of(radii)
        logits, _ = outliner(batch)
        off = smooth_l1_loss(logits.sigmoid().sum(dim=2), torch.from_numpy(depths).float(), beta=0.3)
        return binary_cross_entropy_with_logits(logits, torch.from_numpy(inside(depths)).float()) + off / 12

    optimise(job, outliner, loss, steps, 6e-3)
