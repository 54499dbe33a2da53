"""What a backbone's folder may say, before `transformers` acts on it. The folder may be a stranger's."""

import json
from collections.abc import Iterator
from pathlib import Path

from engine.errors import EvidiaError

MOST_CONFIG_BYTES = 8 * 2**20  # ImageNet-21k's class names take 2 MB.
MOST_WEIGHT_BYTES = 16 * 2**30

# Layers that the weights lack are made up at the size that the configuration states.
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
}
# Each makes `transformers` load code or weights by name, from the hub or from another file.
_FETCHING = ("quantization_config", "backbone", "use_pretrained_backbone", "transformers_weights")
_BUILT_IN = (None, "eager", "sdpa")


def check_backbone(folder: Path) -> None:
    if (folder / "model.safetensors").stat().st_size > MOST_WEIGHT_BYTES:
        raise EvidiaError(f"{folder}: its weights are over the limit of {MOST_WEIGHT_BYTES // 2**30} GB.")
    if (folder / "adapter_config.json").exists():
        raise EvidiaError(f"{folder}: this is an adapter, not a whole backbone. Merge it into its model.")
    for file in (folder / "config.json", folder / "preprocessor_config.json"):
        if file.is_file():
            for key, value in _settings(file):
                _check(file, key, value)


def _settings(file: Path) -> Iterator[tuple[str, object]]:
    """Every key with its value, at any depth."""
    if file.stat().st_size > MOST_CONFIG_BYTES:
        raise EvidiaError(f"{file}: it is over the limit of {MOST_CONFIG_BYTES // 2**20} MB.")
    pairs: list[tuple[str, object]] = []

    def gather(node: dict[str, object]) -> dict[str, object]:
        pairs.extend(node.items())
        return node

    try:
        stated = json.loads(file.read_bytes(), object_hook=gather)
    except (ValueError, RecursionError):
        stated = None
    if not isinstance(stated, dict):
        raise EvidiaError(f"{file}: this is not a readable configuration.")
    return iter(pairs)


def _check(file: Path, key: str, value: object) -> None:
    is_kernel = "_implementation" in key and not key.endswith("_autoset") and value not in _BUILT_IN
    if is_kernel or (key in _FETCHING and value not in (None, False)):
        raise EvidiaError(f"{file}: its {key} would load something from outside the folder. Remove it.")
    for number in value if isinstance(value, list) else [value]:
        if key in _MOST and isinstance(number, int | float) and number > _MOST[key]:
            raise EvidiaError(f"{file}: its {key} is over the limit of {_MOST[key]:,}.")
