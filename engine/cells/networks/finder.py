"""The nucleus finder: a heat map with a peak on each epithelial nucleus."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor, nn
from torch.nn.functional import interpolate, logsigmoid, pad

from engine.cells.networks.layers import optimise, restained
from engine.cells.samples import Sample, by_scene
from engine.cells.scene import Scene, random_turn
from engine.jobs import Job
from engine.learning.layers import block, densities
from engine.learning.splits import Floats, Ints

HIT_WITHIN = 5.0  # µm

_MPP, _STEP = 0.5, 1.0  # µm a pixel of the input, and of the heat map.
_PATCH, _BATCH = 96, 16
_SPREAD = 1.5  # µm: the width of a peak.
_APART = 3  # µm: the least distance between two peaks.
_TAKEN = 2.6  # µm: the width of a peak as the network draws it.
_FAINTEST = 0.015
_CANDIDATES_A_NUCLEUS = 2.9


class Finder(nn.Module):
    threshold: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(block(3, 16, 2), block(16, 32, 2), block(32, 32))
        self.coarse = nn.Sequential(block(32, 64, 2), block(64, 64), block(64, 64, dilation=2))
        self.narrow = nn.Conv2d(64, 32, 1)
        self.heat = nn.Sequential(block(32, 32), nn.Conv2d(32, 4, 1), nn.PixelShuffle(2))
        self.register_buffer("threshold", torch.tensor(0.1))

    def forward(self, batch: Tensor) -> Tensor:
        fine = self.fine(batch)
        context = interpolate(self.narrow(self.coarse(fine)), size=fine.shape[2:])
        return self.heat(fine + context)[:, 0] - 3.5

    @torch.inference_mode()
    def peaks(self, scene: Scene) -> tuple[Floats, Floats]:
        """The places and scores of peaks, best first. Those that reach `threshold` are candidates."""
        batch = densities([scene.levels[1]])
        height, width = batch.shape[2:]
        margin = 16  # Of glass, as in training; the sides become multiples of the coarsest step.
        batch = pad(batch, (margin, margin + -width % 8, margin, margin + -height % 8))
        heat = torch.sigmoid((self(batch) + self(batch.flip(2, 3)).flip(1, 2)) / 2)
        spots, scores = _summits(heat[0].numpy())
        places = (spots + 0.5) * _STEP - margin * _MPP
        inside = np.flatnonzero(((places > -_APART) & (places < scene.size + _APART)).all(axis=1))
        order = inside[np.argsort(-scores[inside], kind="stable")]
        return places[order].clip(0.01, scene.size - 0.01), scores[order]


def _summits(heat: np.ndarray) -> tuple[Floats, Floats]:
    """The heat map's peaks. Each is subtracted, so that a touching nucleus, a shoulder on it, stands out."""
    reach = 8
    distances = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) * _STEP
    shape = np.where(distances <= _APART, 10, 1.3 * np.exp(-((distances / _TAKEN) ** 2) / 2))
    left, found = np.pad(heat, reach), []
    for _ in range(2):
        rows, columns = np.nonzero((left == cv2.dilate(left, np.ones((3, 3)))) & (left > _FAINTEST))
        for row, column in sorted(zip(rows, columns, strict=True), key=lambda spot: -left[spot]):
            if (score := left[row, column]) > _FAINTEST:
                left[row - reach : row + reach + 1, column - reach : column + reach + 1] -= score * shape
                found.append((column - reach, row - reach, score))
    table = np.array(found, np.float64).reshape(-1, 3)
    return table[:, :2], table[:, 2]


def train_finder(
    job: Job,
    finder: Finder,
    learn: Sequence[Sample],
    weights: Floats,
    validation: Sequence[Sample],
    steps: int,
    seed: int,
) -> None:
    """Train in place. `weights` say how often a patch is taken near each nucleus, to favour rare kinds."""
    rng = np.random.default_rng(seed)
    nuclei = {id(learn[held[0]].scene): np.array([learn[i].place for i in held]) for held in by_scene(learn)}
    fields = [learn[held[0]].scene for held in by_scene(learn) if not learn[held[0]].single]
    side = round(_PATCH * _MPP / _STEP)
    axis = (np.arange(side) + 0.5 - side / 2) * _STEP

    def patch(near: int) -> tuple[np.ndarray, np.ndarray]:
        scene, centre = learn[near].scene, np.asarray(learn[near].place) + rng.uniform(-20, 20, 2)
        if rng.random() < 0.2:
            scene = fields[rng.integers(len(fields))]
            centre = rng.uniform(0, scene.size)
        turn = random_turn(rng) * np.exp(rng.normal(0, 0.07))
        x, y = np.linalg.solve(turn, (nuclei[id(scene)] - centre).T)
        nearest = ((axis[:, None, None] - y) ** 2 + (axis[:, None] - x) ** 2).min(axis=2)
        return scene.window(centre, _PATCH, _MPP, turn, on_glass=True), np.exp(-nearest / (2 * _SPREAD**2))

    def loss() -> Tensor:
        views, wanted = zip(*map(patch, rng.choice(len(learn), _BATCH, p=weights)), strict=True)
        batch, target = restained(densities(views), 0.7), torch.from_numpy(np.stack(wanted)).float()
        logits = finder(batch)
        # A miss costs more than a false peak, which may well be a nucleus that nobody labelled.
        return -20 * (3 * target * logsigmoid(logits) + (1 - target) * logsigmoid(-logits)).mean()

    optimise(job, finder, loss, steps, 6e-3)
    finder.threshold.fill_(_threshold(finder, [sample for sample in validation if not sample.single]))


def _threshold(finder: Finder, checked: Sequence[Sample]) -> float:
    """The least score of a candidate: half the faintest validation nucleus's, unless that brings too many."""
    scores, faintest = [np.array([_FAINTEST])], 1.0
    for held in by_scene(checked):
        places, found = finder.peaks(checked[held[0]].scene)
        hits = match(np.array([checked[at].place for at in held]), places)
        scores.append(found)
        faintest = found[hits[hits >= 0]].min(initial=faintest)
    ranked = np.sort(np.concatenate(scores))[::-1]
    return max(ranked[min(round(_CANDIDATES_A_NUCLEUS * len(checked)), len(ranked) - 1)], faintest / 2)


def match(labelled: Floats, found: Floats) -> Ints:
    """For each labelled place, the found one that hits it, or -1. No found place hits two."""
    hits = np.full(len(labelled), -1)
    distances = cdist(labelled, found.reshape(-1, 2))
    rows, columns = linear_sum_assignment(np.where(distances <= HIT_WITHIN, distances, 1e6))
    near = distances[rows, columns] <= HIT_WITHIN
    hits[rows[near]] = columns[near]
    return hits
