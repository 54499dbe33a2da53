"""A frozen pretrained network that turns a tile into a map of features."""

import inspect
import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from engine.errors import EvidiaError
from engine.learning.backbone_files import require_backbone
from engine.learning.device import best_device

_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


class Backbone:
    """A vision transformer or a CNN from `transformers`, read at one hidden layer."""

    def __init__(self, folder: Path, layer: int) -> None:
        import transformers  # Two seconds that models without a backbone need not pay.

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        offline = {"local_files_only": True, "trust_remote_code": False}
        try:
            config = transformers.AutoConfig.from_pretrained(folder, **offline)
            self._patch: int | None = getattr(config, "patch_size", None)
            if self._patch:
                config.num_hidden_layers = min(layer, config.num_hidden_layers)  # Later ones would idle.
            network = transformers.AutoModel.from_pretrained(
                folder, config=config, use_safetensors=True, dtype=torch.float32, **offline
            )
        except Exception as error:
            raise EvidiaError(f"{folder}: this backbone cannot be loaded ({error})") from error
        self._device = best_device()
        self._network = network.eval().to(self._device)
        self._layer = layer
        any_size = "interpolate_pos_encoding"
        self._options = {any_size: True} if any_size in inspect.signature(network.forward).parameters else {}
        stated = folder / "preprocessor_config.json"
        colours = _IMAGENET | (json.loads(stated.read_bytes()) if stated.is_file() else {})
        self._mean, self._std = (np.array(colours[key], np.float32) * 255 for key in _IMAGENET)

    def feature_map(self, pixels: NDArray[np.uint8], scale: float) -> NDArray[np.float32]:
        """(rows, columns, channels) for RGB pixels resized by `scale`; each vector is standardised."""
        return self.batch_maps(pixels[None], [self._layer], scale)[0][0]

    @torch.inference_mode()
    def batch_maps(
        self, windows: NDArray[np.uint8], layers: Sequence[int], scale: float = 1.0
    ) -> list[NDArray[np.float32]]:
        """For each layer, (windows, rows, columns, channels). The windows are resized to whole patches."""
        cell = self._patch or 32
        rows, columns = (max(1, round(side * scale / cell)) for side in windows.shape[1:3])
        size = (columns * cell, rows * cell)
        resized = np.stack([cv2.resize(window, size, interpolation=cv2.INTER_AREA) for window in windows])
        batch = torch.from_numpy((resized - self._mean) / self._std).permute(0, 3, 1, 2).to(self._device)
        states = self._network(pixel_values=batch, output_hidden_states=True, **self._options).hidden_states
        maps = []
        for state in (states[min(layer, len(states) - 1)] for layer in layers):
            if self._patch:  # A transformer puts its class and register tokens before the patches.
                grid = state[:, -rows * columns :].unflatten(1, (rows, columns))
            else:
                grid = state.permute(0, 2, 3, 1)
            maps.append(torch.nn.functional.layer_norm(grid, grid.shape[-1:]).float().cpu().numpy())
        return maps


def load_backbone(name: str, layer: int) -> Backbone:
    return _loaded(require_backbone(name), layer)


_loaded = lru_cache(maxsize=2)(Backbone)
