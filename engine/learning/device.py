"""Which processor runs the networks, and in which arithmetic."""

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def backbone_device() -> torch.device:
    """Apple's GPU too, which suits the backbone's large, dense products but not small graphs."""
    return torch.device("mps") if torch.backends.mps.is_available() else best_device()


def backbone_arithmetic() -> str:
    """Features differ slightly between the two, so whatever caches them has this in its key."""
    return "int8" if vnni_bits() and backbone_device().type == "cpu" else "float32"


def vnni_bits() -> int:
    """The width of the processor's 8-bit multiplier, or 0. Without one, integers gain little and overflow."""
    has = torch.cpu.get_capabilities() if torch.backends.mkldnn.is_available() else {}
    return 512 if has.get("avx512_vnni") else 256 if has.get("avx_vnni") else 0
