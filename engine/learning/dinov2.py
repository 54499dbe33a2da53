"""DINOv2 (Oquab et al., 2023) on the processor, from its weights file and without `transformers`."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from scipy.fft import dct, idct
from torch import Tensor
from torch.nn import functional

from engine.learning.backbone_files import weights_digest
from engine.learning.backbone_folder import BackboneFolder
from engine.learning.dinov2_onnx import QKV, converted
from engine.learning.onnx_runtime import OnnxNetwork, cached_model
from engine.learning.quantisation import Floats

_MOST_BYTES = 2**31 - 2**24  # Of an ONNX model that is held in one piece.
_USUAL = {"model_type": "dinov2", "hidden_act": "gelu", "qkv_bias": True, "use_swiglu_ffn": False}
_SIZES = {
    "hidden_size",
    "patch_size",
    "image_size",
    "num_hidden_layers",
    "num_attention_heads",
    "layer_norm_eps",
}
_IDLE = ("embeddings.mask_token", "layernorm.weight", "layernorm.bias")


def is_plain_dinov2(folder: BackboneFolder) -> bool:
    """Whether it is laid out as the small, base and large networks are."""
    config = folder.config
    if any(config.get(key) != value for key, value in _USUAL.items()) or config.get("num_register_tokens"):
        return False
    if len(folder.files) > 1 or not config.keys() >= _SIZES:
        return False
    width, patch, image = config["hidden_size"], config["patch_size"], config["image_size"]
    linears: dict[str, tuple[int, ...]] = dict.fromkeys((*QKV, "attention.output.dense"), (width, width))
    linears |= {
        "mlp.fc1": (4 * width, width),
        "mlp.fc2": (width, 4 * width),
        "norm1": (width,),
        "norm2": (width,),
    }
    block = {f"{name}.weight": shape for name, shape in linears.items()}
    block |= {f"{name}.bias": shape[:1] for name, shape in linears.items()}
    block |= {"layer_scale1.lambda1": (width,), "layer_scale2.lambda1": (width,)}
    expected = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 1 + (image // patch) ** 2, width),
        "embeddings.patch_embeddings.projection.weight": (width, 3, patch, patch),
        "embeddings.patch_embeddings.projection.bias": (width,),
    }
    for number in range(config["num_hidden_layers"]):
        expected |= {f"encoder.layer.{number}.{name}": shape for name, shape in block.items()}
    found = {name: shape for name, shape in folder.shapes.items() if name not in _IDLE}
    fits = 4 * sum(map(math.prod, expected.values())) < _MOST_BYTES
    return fits and width % 2 == width % config["num_attention_heads"] == 0 and found == expected


class Dinov2:
    """The first `depth` layers. `colours` are their mean and deviation, in grey levels."""

    def __init__(
        self, folder: BackboneFolder, depth: int, colours: tuple[Floats, Floats], integers: bool
    ) -> None:
        config, read = folder.config, partial(_read, folder.files[0])
        self.cell: int = config["patch_size"]
        self._depth, self._integers = min(depth, config["num_hidden_layers"]), integers
        design = self._depth, config["num_attention_heads"], float(config["layer_norm_eps"])
        recipe = weights_digest(folder.path), design, np.array(colours).tolist(), integers
        self._network = OnnxNetwork(cached_model(recipe, lambda: converted(read, *design, colours, integers)))
        self._learned = torch.tensor(read("embeddings.position_embeddings")[0])
        self._learned[0] += torch.from_numpy(read("embeddings.cls_token")[0, 0])
        self._positions = lru_cache(maxsize=8)(self._stretched_positions)

    def __call__(self, windows: NDArray[np.uint8], layers: Sequence[int]) -> list[Tensor]:
        """For each layer, (windows, rows, columns, channels), centred. The windows are whole patches."""
        count, side = len(windows), self.cell
        rows, columns = windows.shape[1] // side, windows.shape[2] // side
        patches = windows.reshape(count, rows, side, columns, -1).swapaxes(2, 3)
        patches = np.ascontiguousarray(patches).reshape(count, rows * columns, -1)
        names, positions = [str(min(layer, self._depth)) for layer in layers], self._positions(rows, columns)
        batches = patches[:, None] if self._integers else [patches]
        found = [self._network(names, patches=batch, positions=positions) for batch in batches]
        states = (idct(np.concatenate(each)[:, 1:], norm="ortho") for each in zip(*found, strict=True))
        return [torch.from_numpy(state).unflatten(1, (rows, columns)) for state in states]

    def _stretched_positions(self, rows: int, columns: int) -> Floats:
        """The class token, then each patch's position, stretched from the square that was learned."""
        side = round((len(self._learned) - 1) ** 0.5)
        square = self._learned[1:].view(1, side, side, -1).permute(0, 3, 1, 2)
        grid = functional.interpolate(square, (rows, columns), mode="bicubic")[0].flatten(1).T
        tokens = np.concatenate([self._learned[:1], grid])
        return dct(tokens - tokens.mean(axis=1, keepdims=True), norm="ortho")


def _read(file: Path, name: str) -> Floats:
    with safe_open(file, "pt") as weights:  # Unlike numpy, torch knows bfloat16.
        return weights.get_tensor(name).float().numpy()
