"""What the small convolutional networks share: their input and their building block."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from engine.imaging.source import Pixels

GLASS = 245
"""The grey that bare glass is given, whatever the lamp."""

_FLARE = 12  # Grey levels added before the logarithm, which would otherwise magnify noise in the dark.


def densities(views: Sequence[Pixels] | Pixels) -> Tensor:
    """Natural optical densities, as (views, 3, height, width). Glass is 0, and layers of cells add up."""
    pixels = torch.from_numpy(np.array(views)).permute(0, 3, 1, 2).float()
    return -torch.log((pixels + _FLARE) / (GLASS + _FLARE))


def block(inputs: int, outputs: int, stride: int = 1, dilation: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, dilation * (size - 1) // 2, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
