"""Reading and checking a backbone's folder: its configuration, its weights' shapes and its colours.

The folder may be a stranger's, so it is checked before any library acts on it. This loads no torch.
"""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from engine.errors import EvidiaError

CONFIG = "config.json"
WEIGHTS = "model.safetensors"  # Never a pickle, which could run code.
SHARDS = "model.safetensors.index.json"  # Names the files of weights that are split.

MOST_CONFIG_BYTES = 8 * 2**20  # ImageNet-21k's class names take 2 MB.
MOST_WEIGHT_BYTES = 16 * 2**30

# A network is built at the size that the configuration states, before its weights are compared with it.
_MOST = {
    "num_hidden_layers": 200,
    "depths": 200,
    "hidden_size": 8192,
    "hidden_sizes": 8192,
    "embed_dim": 8192,
    "embedding_size": 8192,
    "intermediate_size": 32_768,
    "mlp_ratio": 16,
    "image_size": 4096,
    "patch_size": 128,
    "num_channels": 3,
    "num_register_tokens": 256,
    "num_labels": 100_000,
    # The names that timm has for these.
    "depth": 200,
    "layers": 200,
    "img_size": 4096,
    "input_size": 4096,
    "reg_tokens": 256,
}
# Each makes a library load code or weights by name, from the hub or from another file.
_FETCHING = (
    "quantization_config",
    "backbone",
    "use_pretrained_backbone",
    "transformers_weights",
    "configuration_files",
    "checkpoint_path",
)
_BUILT_IN = (None, "eager", "sdpa")

Colours = tuple[tuple[float, ...], tuple[float, ...]]
"""The mean and the deviation of red, green and blue, where white is 1."""

IMAGENET: Colours = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
PREPROCESSOR = "preprocessor_config.json"
LAST_LAYER = 100  # A layer past the last stands for the last.

_TIMM_STAGES = 4
_TIMM_LAYER = re.compile(r"^blocks\.(\d+)\.attn\.")
LAYER = re.compile(r"(?:^|\.)(?:layers?|stages)\.(\d+)\.")
"""Finds the number of the layer, or of a CNN's stage, in the name of a weight of `transformers`."""
_NOT_OF_THE_ENCODER = re.compile(r"^(\w+\.)?(text_model|decoder)\.")
_TRIPLE = r"\s*=\s*([(\[][\d\s.,]{5,100}[)\]])"
_IN_A_MODEL_CARD = re.compile(rf"Normalize\(\s*mean{_TRIPLE}\s*,\s*std{_TRIPLE}")


@dataclass(frozen=True, eq=False)
class BackboneFolder:
    path: Path
    config: dict[str, Any]
    files: tuple[Path, ...]  # Of its weights.
    shapes: dict[str, tuple[int, ...]]
    colours: Colours | None  # None if it states none.

    @property
    def is_timm(self) -> bool:
        return "architecture" in self.config

    @property
    def depth(self) -> int:
        """The number of its layers or, if its maps shrink, of its stages."""
        pattern = _TIMM_LAYER if self.is_timm else LAYER
        names = (name for name in self.shapes if not _NOT_OF_THE_ENCODER.match(name))
        numbers = {found[1] for name in names if (found := pattern.search(name))}
        return len(numbers) or (_TIMM_STAGES if self.is_timm else LAST_LAYER)

    @property
    def unnamed_registers(self) -> int:
        """The register tokens of one that, like Hibou, calls itself DINOv2 and adds them by its own code."""
        if self.config.get("model_type") != "dinov2":
            return 0
        shapes = (shape for name, shape in self.shapes.items() if name.endswith("embeddings.register_tokens"))
        return next((shape[1] for shape in shapes if len(shape) == 3), 0)

    def misfit(self, missing: list[str], misshapen: list[str], unused: list[str]) -> EvidiaError | None:
        """The error for weights that do not fit, or None if all three lists are empty."""
        kinds = {"of another shape": misshapen, "missing": missing, "left over": unused}
        causes = [
            f"{len(names)} {kind}, such as {min(names)[:100]}" for kind, names in kinds.items() if names
        ]
        return self.unfit("; ".join(causes)) if causes else None

    def unfit(self, cause: str) -> EvidiaError:
        return EvidiaError(f"{self.path}: its weights do not fit its {CONFIG} ({cause}).")


def open_backbone(path: Path) -> BackboneFolder:
    """Read a folder, but only the headers of its weights. It is cached until a file changes."""
    states = ((file.name, file.stat()) for file in path.iterdir() if file.is_file())
    return _opened(path, frozenset((name, state.st_size, state.st_mtime_ns) for name, state in states))


@lru_cache(maxsize=8)
def _opened(path: Path, _state: object) -> BackboneFolder:
    check_backbone(path)
    config, files = read_json(path / CONFIG), weight_files(path)
    shapes: dict[str, tuple[int, ...]] = {}
    if not isinstance(config.get("architecture", config.get("model_type")), str):
        raise EvidiaError(
            f"{path / CONFIG}: it names neither a model_type of transformers nor an architecture of timm."
        )
    for file in files:
        try:
            with safe_open(file, "np") as weights:
                shapes |= {name: tuple(weights.get_slice(name).get_shape()) for name in weights.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise EvidiaError(f"{file}: it is damaged or was not wholly downloaded ({error}).") from None
    return BackboneFolder(path, config, tuple(files), shapes, _colours(path, config))


def _colours(folder: Path, config: dict[str, Any]) -> Colours | None:
    """Read them from the file that its library uses or, failing that, from its model card."""
    stated = config.get("pretrained_cfg", config)
    if "architecture" in config and isinstance(stated, dict) and {"mean", "std"} <= stated.keys():
        return _checked(folder / CONFIG, stated["mean"], stated["std"])
    for file in (folder / PREPROCESSOR, folder / "processor_config.json"):
        if file.is_file() and (colours := _of_a_processor(file)):
            return colours
    if (card := folder / "README.md").is_file() and card.stat().st_size <= MOST_CONFIG_BYTES:
        pairs = _IN_A_MODEL_CARD.findall(card.read_text("ascii", "replace"))
        try:
            found = {_checked(card, *map(ast.literal_eval, pair)) for pair in pairs}
        except SyntaxError:
            return None
        return found.pop() if len(found) == 1 else None
    return None


def _of_a_processor(file: Path) -> Colours | None:
    stated = read_json(file)
    if isinstance(stated.get("image_processor"), dict):
        stated = stated["image_processor"]
    if stated.get("do_normalize") is False:
        stated |= {"image_mean": 0, "image_std": 1}
    if not {"image_mean", "image_std"} <= stated.keys():
        return None
    if turned := [key for key in ("do_flip_channel_order", "rescale_offset") if stated.get(key)]:
        raise EvidiaError(f"{file}: Evidia cannot prepare colours as its {turned[0]} asks.")
    factor = 1 if stated.get("do_rescale") is False else stated.get("rescale_factor", 1 / 255)
    return _checked(file, stated["image_mean"], stated["image_std"], factor)


def _checked(file: Path, mean: object, std: object, factor: Any = 1 / 255) -> Colours:
    """Refuse impossible colours. `mean` and `std` are in grey levels times `factor`."""
    try:
        white = round(255 * float(factor), 6)
        means, stds = (np.broadcast_to(np.array(each, float), 3) * (1 / white) for each in (mean, std))
        if np.isfinite([means, stds]).all() and ((means >= 0) & (means <= 1) & (stds > 0)).all():
            return tuple(means.tolist()), tuple(stds.tolist())
    except (ArithmeticError, TypeError, ValueError):
        pass
    raise EvidiaError(
        f"{file}: its colours' mean and deviation must each be three numbers from 0 to 1, not "
        f"{json.dumps(mean)[:60]} and {json.dumps(std)[:60]}."
    )


def check_backbone(folder: Path) -> None:
    """Refuse a folder that is too large, or that would make a library load anything from elsewhere."""
    if sum(file.stat().st_size for file in weight_files(folder)) > MOST_WEIGHT_BYTES:
        raise EvidiaError(f"{folder}: its weights are over the limit of {MOST_WEIGHT_BYTES // 2**30} GB.")
    if (folder / "adapter_config.json").exists():
        raise EvidiaError(f"{folder}: this is an adapter, not a whole backbone. Merge it into its model.")
    if not (folder / CONFIG).is_file():
        raise EvidiaError(f"{folder}: it has no {CONFIG}. Copy its maker's there.")
    for key, value in _settings(read_json(folder / CONFIG)):
        _check(folder / CONFIG, key, value)


def weight_files(folder: Path) -> list[Path]:
    if (folder / WEIGHTS).is_file():
        return [folder / WEIGHTS]
    files = [folder / name for name in shard_names(folder / SHARDS)]
    if missing := [file for file in files if not file.is_file()]:
        raise EvidiaError(f"{missing[0]}: this part of the backbone's weights is missing.")
    return files


def shard_names(index: Path) -> list[str]:
    places = read_json(index).get("weight_map")
    names = {str(name) for name in places.values()} if isinstance(places, dict) else set()
    if not names or not all(re.fullmatch(r"\w[\w.-]{0,200}\.safetensors", name) for name in names):
        raise EvidiaError(f"{index}: it may name only safetensors files in its own folder.")
    return sorted(names)


def read_json(file: Path) -> dict[str, Any]:
    if file.stat().st_size > MOST_CONFIG_BYTES:
        raise EvidiaError(f"{file}: it is over the limit of {MOST_CONFIG_BYTES // 2**20} MB.")
    try:
        stated = json.loads(file.read_bytes())
    except json.JSONDecodeError as error:
        raise EvidiaError(
            f"{file}: this is not a readable configuration (line {error.lineno}: {error.msg})."
        ) from None
    except (ValueError, RecursionError):
        stated = None
    if not isinstance(stated, dict):
        raise EvidiaError(f"{file}: this is not a readable configuration.")
    return stated


def _settings(config: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Every key with its value, at any depth."""
    nodes: list[object] = [config]
    for node in nodes:
        if isinstance(node, dict):
            yield from node.items()
            nodes += node.values()
        elif isinstance(node, list):
            nodes += node


def _check(file: Path, key: str, value: object) -> None:
    is_kernel = "_implementation" in key and not key.endswith("_autoset") and value not in _BUILT_IN
    if is_kernel or (key in _FETCHING and value not in (None, False)):
        raise EvidiaError(f"{file}: its {key} would load something from outside the folder. Remove it.")
    for number in value if isinstance(value, list) else [value]:
        if key in _MOST and isinstance(number, int | float) and number > _MOST[key]:
            raise EvidiaError(f"{file}: its {key} is over the limit of {_MOST[key]:,}.")
