"""Any vision transformer or CNN that `transformers` knows, in eager float32."""

import inspect
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray


class AnyBackbone:
    """`colours` are the mean and deviation of each, in grey levels."""

    def __init__(
        self, folder: Path, depth: int, colours: Sequence[NDArray[np.float32]], device: torch.device
    ) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        offline = {"local_files_only": True, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(folder, **offline)
        self._patch: int | None = getattr(config, "patch_size", None)
        if self._patch:
            config.num_hidden_layers = min(depth, config.num_hidden_layers)  # Later ones would idle.
        network = transformers.AutoModel.from_pretrained(
            folder, config=config, use_safetensors=True, dtype=torch.float32, **offline
        )
        self.cell = self._patch or 32
        self._network, self._device, (self._mean, self._std) = network.eval().to(device), device, colours
        any_size = "interpolate_pos_encoding"
        self._options = {any_size: True} if any_size in inspect.signature(network.forward).parameters else {}

    def __call__(self, windows: NDArray[np.uint8], layers: Sequence[int]) -> list[torch.Tensor]:
        """For each layer, (windows, rows, columns, channels). The windows are whole cells."""
        batch = torch.from_numpy((windows - self._mean) / self._std).permute(0, 3, 1, 2).to(self._device)
        states = self._network(pixel_values=batch, output_hidden_states=True, **self._options).hidden_states
        states = [states[min(layer, len(states) - 1)] for layer in layers]
        if not self._patch:
            return [state.permute(0, 2, 3, 1) for state in states]
        # A transformer puts its class and register tokens before the patches.
        rows, columns = (side // self.cell for side in windows.shape[1:3])
        return [state[:, -rows * columns :].unflatten(1, (rows, columns)) for state in states]
