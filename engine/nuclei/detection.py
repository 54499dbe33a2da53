"""Running the network on pixels at the working scale. Points and radii are in those pixels."""

import hashlib
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from engine.imaging.source import Pixels
from engine.learning.device import best_device
from engine.learning.onnx_runtime import OnnxNetwork, cached_model
from engine.nuclei.network import FEATURES, MAP_STRIDE, Maps, NucleiNetwork, as_planes, read_at
from engine.nuclei.survey import BLOCK
from engine.nuclei.table import RAYS, TYPES

Floats = NDArray[np.float32]

FOUND_FROM = 0.35
"""The height of a peak at which a nucleus is as likely as not."""

_LOWEST_PEAK = 0.15  # Corrections can make a nucleus of a peak from this height on.
_PEAK_WINDOW = np.ones((5, 5), np.uint8)
_SHARPNESS = 3.0  # From a peak's logit to the odds of a nucleus.
_WIDEST_RADIUS = 20


@dataclass(frozen=True)
class Found:
    points: Floats
    radii: Floats
    probabilities: Floats  # Of each type.
    scores: Floats  # The probability of a nucleus.
    peaks: NDArray[np.int64]  # The pixel that decides which tile a nucleus belongs to.

    def where(self, kept: NDArray) -> Self:
        return type(self)(*(values[kept] for values in vars(self).values()))


class Detector:
    """The network, and the `corrections` that retraining adds to its answers."""

    def __init__(self, weights: dict[str, NDArray]) -> None:
        self.network, self.corrections = NucleiNetwork(), nn.Linear(FEATURES, len(TYPES) + 1)
        parts = nn.ModuleDict({"networks": self.network, "corrections": self.corrections})
        parts.load_state_dict({name: torch.tensor(weights[name]) for name in parts.state_dict()})
        self._device = best_device()
        parts.eval().requires_grad_(False)
        for block in list(self.network.modules()):
            if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
        self._converted = _in_onnx(self.network) if self._device.type == "cpu" else None
        parts.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def look(self, pixels: Pixels) -> Maps:
        below, beside = (-side % BLOCK for side in pixels.shape[:2])
        image = as_planes(np.asarray(cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REPLICATE)))
        if self._converted is None:
            return self.network(torch.from_numpy(image).to(self._device))
        levels = (torch.from_numpy(level).permute(0, 3, 1, 2) for level in self._converted(image=image))
        fine, middle, coarse, context, logits = levels
        return Maps(torch.from_numpy(image), fine, middle, coarse, context, *logits.unbind(1))

    def find(self, maps: Maps) -> Found:
        heights = cv2.GaussianBlur(_array(maps.centres.sigmoid()), (3, 3), 0.6)
        rows, columns = np.nonzero((heights >= _LOWEST_PEAK) & (heights == cv2.dilate(heights, _PEAK_WINDOW)))
        points = _summits(heights, rows, columns)
        odds = self._odds(maps, points)
        kept = odds[:, -1] < 0.5
        peaks = np.stack([columns, rows], axis=1) * MAP_STRIDE
        found = self._outlined(maps, points[kept], odds[kept], peaks[kept])
        return found.where(~_lies_in_another(found))

    def outline(self, maps: Maps, points: Floats) -> Found:
        """A nucleus at each point, however unlikely."""
        return self._outlined(maps, points, self._odds(maps, points), points.astype(np.int64))

    def describe(self, maps: Maps, points: Floats) -> tuple[Floats, Floats]:
        """The features at each point, and the logits of each type and of no nucleus, before corrections."""
        features, logits = self._described(maps, points)
        return _array(features), _array(logits)

    def _described(self, maps: Maps, points: Floats) -> tuple[Tensor, Tensor]:
        places = torch.from_numpy(points).to(self._device)[None]
        features = self.network.features(maps, places)
        height = read_at(maps, maps.centres[:, None], places)
        nothing = _SHARPNESS * (float(np.log(FOUND_FROM / (1 - FOUND_FROM))) - height)
        return features, torch.cat([self.network.types(features).log_softmax(-1), nothing], -1)

    def _odds(self, maps: Maps, points: Floats) -> Floats:
        features, logits = self._described(maps, points)
        return _array((logits + self.corrections(features)).double().softmax(-1))

    def _outlined(self, maps: Maps, points: Floats, odds: Floats, peaks: NDArray) -> Found:
        radii = np.zeros((0, RAYS), np.float32)
        if len(points):
            radii = _array(self.network.radii(maps, torch.from_numpy(points).to(self._device)[None])[1])
        scores = odds[:, :-1].sum(axis=1)
        return Found(points, radii, odds[:, :-1] / scores[:, None], scores, peaks)


def _in_onnx(network: NucleiNetwork) -> OnnxNetwork:
    """In float32: 8-bit integers are only a third quicker, and shift the peaks' logits by about 0.15."""
    digest = hashlib.sha256(b"".join(each.numpy().tobytes() for each in network.parameters())).hexdigest()
    return OnnxNetwork(cached_model((digest,), network.converted))


def weights_of(network: NucleiNetwork) -> dict[str, NDArray]:
    """As a model's folder holds them, with no corrections yet."""
    weights = {f"networks.{name}": value.contiguous().numpy() for name, value in network.state_dict().items()}
    weights["corrections.weight"] = np.zeros((len(TYPES) + 1, FEATURES), np.float32)
    weights["corrections.bias"] = np.zeros(len(TYPES) + 1, np.float32)
    return weights


def _array(batch_of_one: Tensor) -> Floats:
    return batch_of_one[0].cpu().numpy()


def _summits(heights: NDArray, rows: NDArray, columns: NDArray) -> Floats:
    """Each peak's place to a fraction of a pixel: the top of a parabola through it and its neighbours."""
    padded, rows, columns = np.pad(heights, 1, "reflect"), rows + 1, columns + 1
    before = np.stack([padded[rows, columns - 1], padded[rows - 1, columns]], axis=1)
    after = np.stack([padded[rows, columns + 1], padded[rows + 1, columns]], axis=1)
    bend = 2 * padded[rows, columns][:, None] - before - after
    shift = (after - before) / np.maximum(2 * bend, 1e-6)
    return np.asarray((np.stack([columns, rows], axis=1) - 0.5 + shift) * MAP_STRIDE, np.float32)


def _lies_in_another(found: Found) -> NDArray[np.bool_]:
    """Which centres lie inside the outline of a likelier nucleus, as two peaks in a long one do."""
    pairs = KDTree(found.points).query_pairs(_WIDEST_RADIUS, output_type="ndarray")
    is_first = found.scores[pairs[:, 0]] >= found.scores[pairs[:, 1]]
    strong, weak = np.where(is_first[:, None], pairs, pairs[:, ::-1]).T
    across, down = (found.points[weak] - found.points[strong]).T
    ray = np.round(np.arctan2(down, across) * RAYS / (2 * np.pi)).astype(int) % RAYS
    inside = np.zeros(len(found.points), bool)
    inside[weak[np.hypot(across, down) < found.radii[strong, ray]]] = True
    return inside
