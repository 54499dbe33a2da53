"""Exact products of 8-bit matrices, by oneDNN."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from engine.learning.device import vnni_bits

Codes = NDArray[np.int8]
Sums = NDArray[np.int32] | NDArray[np.float32]


def multiplier(matrix: Codes) -> Callable[[Codes], Sums]:
    """From (..., inputs) to (..., outputs), for a matrix of (outputs, inputs)."""
    weight = torch.from_numpy(matrix)
    # PyTorch's plain product is the quicker, but without AVX-512 it falls back on a slow loop.
    product = _quantised(weight) if vnni_bits() == 256 else partial(torch._int_mm, mat2=weight.T)

    def multiply(codes: Codes) -> Sums:
        rows = torch.from_numpy(codes.reshape(-1, codes.shape[-1]))
        return product(rows).numpy().reshape(*codes.shape[:-1], -1)

    return multiply


def _quantised(weight: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    """This operator is quick only on unsigned inputs. They get 128 more, and the bias takes that back."""
    packed, bias = torch.ops.onednn.qlinear_prepack(weight, None), -128.0 * weight.sum(dim=1)
    ones, zeros = torch.ones(len(weight)), torch.zeros(len(weight), dtype=torch.long)
    return lambda rows: torch.ops.onednn.qlinear_pointwise(
        rows.view(torch.uint8) ^ 128, 1.0, 0, packed, ones, zeros, bias, 1.0, 0, torch.float32, "none", [], ""
    )
