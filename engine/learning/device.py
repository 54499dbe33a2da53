"""Which processor runs the networks, and in which arithmetic."""

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def backbone_device() -> torch.device:
    """Apple's GPU too, which suits the backbone's large, dense products but not small graphs."""
    return torch.device("mps") if torch.backends.mps.is_available() else best_device()


def backbone_arithmetic() -> str:
    """Features differ slightly between the two, so whatever caches them has this in its key.

    PyTorch multiplies 8-bit matrices quickly only with AVX-512 VNNI.
    """
    quick = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_vnni")
    return "int8" if quick and backbone_device().type == "cpu" else "float32"
