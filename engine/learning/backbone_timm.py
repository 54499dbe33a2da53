"""A network of timm, from a folder as `timm.models.save_for_hf` writes it, in eager float32."""

import math
import re
from collections.abc import Sequence
from typing import Any

import timm
import torch
from safetensors import safe_open
from timm.layers import Mlp, SwiGLUPacked
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from engine.errors import EvidiaError
from engine.learning.backbone_folder import BackboneFolder

# No patch's features pass through these, or they are tables that the network now computes itself.
_IDLE = re.compile(
    r"^(head|head_dist|fc|classifier|norm|fc_norm|attn_pool)\.|mask_token|relative_position_index|attn_mask"
)
# Its config.json names an architecture of another size. The number of heads shows in no weight's shape.
_UNI2_H = {"embed_dim": 1536, "depth": 24, "num_heads": 24}
_CNN_STRIDE = 32


class TimmBackbone:
    """The first `depth` layers, numbered from 1: a transformer's blocks, or a CNN's last four stages."""

    def __init__(self, folder: BackboneFolder, depth: int, device: torch.device) -> None:
        with torch.device("meta"):  # It takes no memory, and draws no billion random numbers.
            arguments = _arguments(folder)
            network = _built(folder, arguments)
        _check_fit(folder, network)
        if not hasattr(network, "forward_intermediates"):
            raise EvidiaError(f"{folder.path}: timm gives no maps of features for this architecture.")
        count = len(network.feature_info)
        self._last = min(depth, folder.depth)
        self._first = count - folder.depth  # timm's index of layer 1.
        if "dynamic_img_size" in arguments:
            self.fixed, self.cell = False, network.patch_embed.feat_ratio()
        elif network.pretrained_cfg.get("fixed_input_size"):
            size = arguments.get("img_size", network.pretrained_cfg["input_size"][-1])
            self.fixed, self.cell = True, size if isinstance(size, int) else size[0]
        else:
            self.fixed, self.cell = False, _CNN_STRIDE
        if type(network) is VisionTransformer:
            network.prune_intermediate_layers([self._index(depth)], prune_norm=True)
            network.attn_pool = None
        else:  # Others compute tables as they are built.
            network = _built(folder, arguments)
        network.load_state_dict(_weights(folder, network.state_dict()), strict=False, assign=True)
        self._network = network.eval().to(device)

    def __call__(self, batch: Tensor, layers: Sequence[int]) -> list[Tensor]:
        """For each layer, (windows, rows, columns, channels). The windows are whole cells."""
        indices = sorted({self._index(layer) for layer in layers})
        maps = self._network.forward_intermediates(batch, indices, stop_early=True, intermediates_only=True)
        return [maps[indices.index(self._index(layer))].permute(0, 2, 3, 1) for layer in layers]

    def _index(self, layer: int) -> int:
        return max(0, self._first + min(max(layer, 1), self._last) - 1)


def _built(folder: BackboneFolder, arguments: dict[str, Any]) -> Any:
    """Build the network, but not by `timm.create_model`, which may take a name for an address."""
    name = folder.config["architecture"].partition(".")[0]
    if not timm.is_model(name):
        raise EvidiaError(
            f"{folder.path}: timm does not know the architecture “{name[:100]}”, and Evidia never runs a "
            "folder's own code."
        )
    return timm.models.model_entrypoint(name)(pretrained=False, **arguments)


def _arguments(folder: BackboneFolder) -> dict[str, Any]:
    """The network's arguments: those that config.json states, and those that its weights imply."""
    stated = dict(folder.config.get("model_args") or {}) | {"num_classes": 0}
    if "swiglu" in str(stated.get("mlp_layer")).casefold():  # JSON can only name the class.
        stated |= {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU}
    network = _built(folder, stated)
    is_vit = isinstance(network, VisionTransformer)
    size = folder.config.get("pretrained_cfg", folder.config).get("input_size")
    implied = {"img_size": size[1:]} if size and network.pretrained_cfg.get("fixed_input_size") else {}
    if is_vit:
        implied |= _of_the_blocks(folder, network)
        implied |= _of_the_positions(folder, _built(folder, implied | stated))
    any_size = {"dynamic_img_size": True} if type(network) is VisionTransformer else {}
    return implied | {key: value for key, value in stated.items() if key != "dynamic_img_size"} | any_size


def _of_the_blocks(folder: BackboneFolder, network: Any) -> dict[str, Any]:
    """Layer scale, register tokens and SwiGLU, which show in the weights."""
    shapes, implied = folder.shapes, dict[str, Any]()
    if "blocks.0.ls1.gamma" in shapes:
        implied["init_values"] = 1.0  # The weights replace it.
    if "reg_token" in shapes:
        implied["reg_tokens"] = shapes["reg_token"][1]
    up, down = (shapes.get(f"blocks.0.mlp.{name}.weight") for name in ("fc1", "fc2"))
    if up and down and up[0] == 2 * down[1] and isinstance(network.blocks[0].mlp, Mlp):
        # timm rounds the width down.
        implied |= {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU, "mlp_ratio": (up[0] + 0.5) / up[1]}
        if folder.config["architecture"] == "vit_giant_patch14_224" and implied.get("reg_tokens") == 8:
            implied |= _UNI2_H
    return implied


def _of_the_positions(folder: BackboneFolder, network: Any) -> dict[str, Any]:
    """Whether class and register tokens have positions, and the size of image that those were learned at."""
    shape = folder.shapes.get("pos_embed")
    if shape is None or network.pos_embed is None or shape == network.pos_embed.shape:
        return {}
    for side in (network.patch_embed.grid_size[0], math.isqrt(shape[1])):
        if (others := shape[1] - side**2) in (0, network.num_prefix_tokens):
            return {"no_embed_class": not others, "img_size": side * network.patch_embed.feat_ratio()}
    return {}


def _check_fit(folder: BackboneFolder, network: nn.Module) -> None:
    wanted = {
        name: tuple(each.shape) for name, each in network.state_dict().items() if not _IDLE.search(name)
    }
    found = {name: shape for name, shape in folder.shapes.items() if not _IDLE.search(name)}
    if misfit := folder.misfit(
        [name for name in wanted if name not in found and not name.endswith("num_batches_tracked")],
        [name for name, shape in wanted.items() if found.get(name, shape) != shape],
        [name for name in found if name not in wanted],
    ):
        raise misfit


def _weights(folder: BackboneFolder, wanted: dict[str, Tensor]) -> dict[str, Tensor]:
    weights = {}
    for file in folder.files:
        with safe_open(file, "pt") as stored:
            for name in stored.keys() & wanted.keys():
                if not _IDLE.search(name):
                    weights[name] = stored.get_tensor(name).to(wanted[name].dtype)
    return weights
