"""A vision transformer or CNN that `transformers` knows, in eager float32."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from engine.errors import EvidiaError
from engine.learning.backbone_folder import LAYER, BackboneFolder

_OFFLINE = {"local_files_only": True, "trust_remote_code": False}
# No patch's features pass through these, or they are tables that the network now computes itself.
_IDLE = re.compile(r"^(pooler|head)\.|mask_token|position_ids|relative_position_index|num_batches_tracked")
_CNN_STRIDE = 32


class TransformersBackbone:
    """The first `depth` layers. Layer 0 is the embedding of the patches, or a CNN's stem."""

    def __init__(self, folder: BackboneFolder, depth: int, device: torch.device) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        config = _config(folder)
        has_stages = hasattr(config, "depths")
        self._patch: int | None = None if has_stages else getattr(config, "patch_size", None)
        # Swin's windows of attention are those that it learned only at its own size.
        self.fixed = has_stages and hasattr(config, "window_size")
        self.cell: int = config.image_size if self.fixed else self._patch or _CNN_STRIDE
        if self._patch:
            if config.num_hidden_layers != folder.depth:
                raise folder.unfit(f"they are of {folder.depth} layers, not {config.num_hidden_layers}")
            config.num_hidden_layers = min(depth, config.num_hidden_layers)  # Later ones would idle.
        self._masks = config.model_type == "vit_mae"
        if self._masks:
            config.mask_ratio = 0.0
        network, report = transformers.AutoModel.from_pretrained(
            folder.path,
            config=config,
            use_safetensors=True,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,  # So that they are reported.
            output_loading_info=True,
            **_OFFLINE,
        )
        _check_fit(folder, network, report, config.num_hidden_layers if self._patch else None)
        self._network = network.eval().to(device)
        any_size = "interpolate_pos_encoding"
        takes = not self.fixed and any_size in inspect.signature(network.forward).parameters
        self._options: dict[str, Any] = {any_size: True} if takes else {}

    def __call__(self, batch: Tensor, layers: Sequence[int]) -> list[Tensor]:
        """For each layer, (windows, rows, columns, channels). The windows are whole cells."""
        rows, columns = (side // self.cell for side in batch.shape[2:])
        options = self._options
        if self._masks:  # MAE sorts the patches by this noise, even when it masks none.
            options = options | {"noise": torch.arange(rows * columns).expand(len(batch), -1).to(batch)}
        outputs = self._network(pixel_values=batch, output_hidden_states=True, **options)
        states = outputs.get("reshaped_hidden_states") or outputs.hidden_states
        states = [states[min(layer, len(states) - 1)] for layer in layers]
        if not self._patch:
            return [state.permute(0, 2, 3, 1) for state in states]
        # A transformer puts its class and register tokens before the patches.
        return [state[:, -rows * columns :].unflatten(1, (rows, columns)) for state in states]


def _config(folder: BackboneFolder) -> Any:
    """The configuration of the part that takes images."""
    if (kind := folder.config["model_type"]) not in transformers.CONFIG_MAPPING:
        raise EvidiaError(
            f"{folder.path}: transformers does not know the model type “{kind[:100]}”, and Evidia never runs "
            "a folder's own code."
        )
    if registers := folder.unnamed_registers:
        stated = {key: value for key, value in folder.config.items() if key not in ("model_type", "auto_map")}
        return transformers.Dinov2WithRegistersConfig(**{"num_register_tokens": registers} | stated)
    if kind == "dinov2" and folder.config.get("num_register_tokens"):
        raise folder.unfit("they lack the register tokens")
    config = transformers.AutoConfig.from_pretrained(folder.path, **_OFFLINE)
    return getattr(config, "vision_config", config)


def _check_fit(folder: BackboneFolder, network: Any, report: dict[str, Any], depth: int | None) -> None:
    """Refuse weights that do not fit. `transformers` would make up missing ones, and drop the rest."""
    if network.main_input_name != "pixel_values":
        raise EvidiaError(f"{folder.path}: this is not a network for images.")
    parts = {name.partition(".")[0] for name in network.state_dict()}

    def would_be_used(name: str) -> bool:
        """Not those of a head, a decoder, a text tower or the layers that were left off."""
        name, layer = name.removeprefix(f"{network.base_model_prefix}."), LAYER.search(name)
        is_later = layer and depth is not None and int(layer[1]) >= depth
        return name.partition(".")[0] in parts and not is_later and not _IDLE.search(name)

    if misfit := folder.misfit(
        [name for name in report["missing_keys"] if not _IDLE.search(name)],
        [name for name, *_ in report["mismatched_keys"] if not _IDLE.search(name)],
        [name for name in report["unexpected_keys"] if would_be_used(name)],
    ):
        raise misfit
