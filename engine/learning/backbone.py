"""A frozen pretrained network that turns a tile into a map of features."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.errors import EvidiaError
from engine.learning.backbone_files import require_backbone
from engine.learning.backbone_folder import IMAGENET, BackboneFolder, open_backbone
from engine.learning.device import backbone_arithmetic, backbone_device
from engine.learning.dinov2 import Dinov2, is_plain_dinov2


class LibraryNetwork(Protocol):
    cell: int  # The sides of its input are multiples of this many pixels.
    fixed: bool  # It takes exactly one cell.

    def __call__(self, batch: Tensor, layers: Sequence[int]) -> list[Tensor]:
        """From (windows, 3, height, width), normalised, to (windows, rows, columns, channels) a layer."""


class Backbone:
    """A vision transformer or a CNN, read at hidden layers up to `layer`. Threads may share it.

    On the processor, DINOv2 runs in ONNX Runtime. `eager` runs it through `transformers`, as a GPU does.
    `exact` keeps to float32 where 8-bit integers would be quicker, so that all processors give the same.
    """

    def __init__(self, path: Path, layer: int, *, eager: bool = False, exact: bool = False) -> None:
        folder, device, self._layer = open_backbone(path), backbone_device(), layer
        # PyTorch's MPS backend is not safe from several threads.
        self._turn = threading.Lock() if device.type == "mps" else nullcontext()
        # No model is trained without stated colours, but earlier releases trained some with ImageNet's.
        mean, std = (np.array(each, np.float32) * 255 for each in folder.colours or IMAGENET)
        self._network: Dinov2 | _FromPixels
        try:
            if not eager and device.type == "cpu" and is_plain_dinov2(folder):
                integers = not exact and backbone_arithmetic() == "int8"
                self._network = Dinov2(folder, layer, (mean, std), integers)
            else:
                self._network = _FromPixels(_library_network(folder, layer, device), mean, std, device)
                self._try_out(folder, self._network)
        except (EvidiaError, MemoryError):
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise EvidiaError(f"{path}: this backbone cannot be loaded ({cause})") from error

    def feature_map(self, pixels: NDArray[np.uint8], scale: float) -> NDArray[np.float32]:
        """Standardised features as (rows, columns, channels), of RGB pixels resized by `scale`."""
        return self.batch_maps(pixels[None], [self._layer], scale)[0][0]

    @torch.inference_mode()
    def batch_maps(
        self, windows: NDArray[np.uint8], layers: Sequence[int], scale: float = 1.0
    ) -> list[NDArray[np.float32]]:
        """For each layer, (windows, rows, columns, channels). The windows are resized to whole patches."""
        cell = self._network.cell
        height, width = (cell * max(1, round(side * scale / cell)) for side in windows.shape[1:3])
        resized = np.stack(
            [cv2.resize(each, (width, height), interpolation=cv2.INTER_AREA) for each in windows]
        )
        with self._turn:
            grids = self._network(resized, layers)
            return [torch.layer_norm(grid, grid.shape[-1:]).float().cpu().numpy() for grid in grids]

    def _try_out(self, folder: BackboneFolder, network: "_FromPixels") -> None:
        """Refuse a network unless its map has the image's shape, and shows a marked patch in its place."""
        cell, (rows, columns) = network.cell, (1, 1) if network.fixed else (3, 4)
        images = np.full((2, rows * cell, columns * cell, 3), 200, np.uint8)
        images[1, cell : 2 * cell, 2 * cell : 3 * cell] = (90, 20, 140)
        first, last = self.batch_maps(images, [0, self._layer])
        if not np.isfinite(last).all():
            raise EvidiaError(f"{folder.path}: its weights are damaged, as its features are not numbers.")
        change = np.abs(first[1] - first[0]).sum(axis=-1)
        if change.shape == (3, 4) and not folder.is_timm:  # timm lays out its maps itself.
            in_place = np.unravel_index(change.argmax(), change.shape) == (1, 2)
        else:
            in_place = abs(change.shape[1] - change.shape[0] * columns / rows) <= 1
        if not in_place:
            raise EvidiaError(
                f"{folder.path}: Evidia cannot tell where this network's features lie in an image."
            )


class _FromPixels:
    """Feeds a library's network. One of a fixed size sees the image square by square."""

    def __init__(
        self,
        network: LibraryNetwork,
        mean: NDArray[np.float32],
        std: NDArray[np.float32],
        device: torch.device,
    ) -> None:
        self.cell, self.fixed = network.cell, network.fixed
        self._network, self._mean, self._std, self._device = network, mean, std, device

    def __call__(self, windows: NDArray[np.uint8], layers: Sequence[int]) -> list[Tensor]:
        batch = torch.from_numpy((windows - self._mean) / self._std).permute(0, 3, 1, 2).to(self._device)
        if not self.fixed:
            return self._network(batch, layers)
        squares = [
            [self._network(square, layers) for square in row.split(self.cell, dim=3)]
            for row in batch.split(self.cell, dim=2)
        ]
        return [
            torch.cat([torch.cat([maps[layer] for maps in row], dim=2) for row in squares], dim=1)
            for layer in range(len(layers))
        ]


def _library_network(folder: BackboneFolder, depth: int, device: torch.device) -> LibraryNetwork:
    """Build it with timm or `transformers`. Either takes seconds to import, so only one is loaded."""
    if folder.is_timm:
        from engine.learning.backbone_timm import TimmBackbone

        return TimmBackbone(folder, depth, device)
    from engine.learning.backbone_transformers import TransformersBackbone

    return TransformersBackbone(folder, depth, device)


def load_backbone(name: str, layer: int, *, exact: bool = False) -> Backbone:
    """The backbone with this hub name or folder. The last two stay loaded."""
    with _loading:
        return _loaded(open_backbone(require_backbone(name)), layer, exact)


@lru_cache(maxsize=2)
def _loaded(folder: BackboneFolder, layer: int, exact: bool) -> Backbone:
    return Backbone(folder.path, layer, exact=exact)


_loading = threading.Lock()
