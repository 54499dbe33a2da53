"""The atlas: a feature that scores how much more a patch looks like drawn carcinoma than a benign lesion.

A small network reads the default backbone. It learned from drawings alone (`python -m scripts.atlas`), whose
stain, lamp and focus say nothing of their class. Stored models depend on its weights, so these never change.
"""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load
from torch import nn

import resources

WEIGHTS = resources.FOLDER / "atlas.safetensors"
LAYERS = (6, 12)  # Of the backbone, side by side.
_CHANNELS, _HIDDEN = 768, 128


def new_reader() -> nn.Sequential:
    return nn.Sequential(nn.Linear(_CHANNELS, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 1))


@torch.inference_mode()
def atlas_scores(patches: NDArray[np.float32]) -> NDArray[np.float32]:
    """Score patches of (..., channels) as (..., 1). A drawing's mean is its logit of malignancy."""
    return _reader()(torch.from_numpy(patches)).numpy()


@cache
def _reader() -> nn.Module:
    with torch.device("meta"):  # Which draws no random numbers, so a training run repeats.
        reader = new_reader()
    reader.load_state_dict(load(WEIGHTS.read_bytes()), assign=True)
    return reader
