"""Which backbone a model is trained with, and whether the one on this machine is still that one."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import EvidiaError
from engine.learning.backbone_files import DEFAULT_BACKBONE, backbone_digest, require_backbone, weights_digest
from engine.learning.backbone_folder import (
    IMAGENET,
    LAST_LAYER,
    PREPROCESSOR,
    BackboneFolder,
    open_backbone,
    read_json,
)


def backbone_settings(name: str | None, layer: int | None = None) -> dict[str, Any]:
    """The changes to an engine's settings that choose a backbone, by its hub name or its folder.

    Without a `layer`, another than the default backbone is read at its last, as its makers read it.
    """
    if name in (None, DEFAULT_BACKBONE) and layer is None:
        return {}
    name = name or DEFAULT_BACKBONE
    folder = open_backbone(require_backbone(name))
    if folder.colours is None:
        raise EvidiaError(
            f"{folder.path}: it does not say how to normalise colours. Copy its maker's {PREPROCESSOR} "
            "there, or write one with the numbers from its model card, such as "
            '{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}.'
        )
    last = min(max(folder.depth, 2), LAST_LAYER)  # The cell engine reads two layers.
    if layer is not None and layer > last:
        raise EvidiaError(f"{folder.path}: it has no layer {layer}, but only {folder.depth}.")
    if folder.path == Path(name):
        name = os.path.realpath(name)  # The card must find it from any folder.
    return {"backbone": name, "backbone_layer": layer or last}


def require_same_backbone(model: Path, name: str, digest: str | None) -> None:
    """Refuse a model whose backbone would not give it the features that it learned from."""
    path, (weights, _, reading) = require_backbone(name), (digest or "").partition("-")
    if weights != weights_digest(path):
        raise EvidiaError(
            f"{model}: the backbone {name} on this machine is not the one that this model was trained with."
        )
    if reading and digest != backbone_digest(name):
        raise EvidiaError(
            f"{model}: the configuration or the colours of the backbone {name} have changed since this "
            "model was trained. Put them back, or train it again."
        )
    if not reading and name != DEFAULT_BACKBONE and (fault := _earlier_misreading(open_backbone(path))):
        raise EvidiaError(
            f"{model}: the release that trained this model {fault} of the backbone {name}. Train it again."
        )


def _earlier_misreading(folder: BackboneFolder) -> str | None:
    """What the releases whose cards have a digest of the weights alone did wrong with this folder."""
    if folder.unnamed_registers:
        return "dropped the register tokens"
    if folder.config.get("model_type") == "vit_mae":
        return "shuffled the patches"
    stated = read_json(file) if (file := folder.path / PREPROCESSOR).is_file() else {}
    taken = [stated.get(key, usual) for key, usual in zip(("image_mean", "image_std"), IMAGENET, strict=True)]
    if not all(map(np.allclose, taken, folder.colours or IMAGENET)):
        return "misread the colours"
    return None
