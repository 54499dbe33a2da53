"""Which processor runs the networks, and in which arithmetic."""

import warnings
from functools import cache

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if _usable("cuda") else "cpu")


def backbone_device() -> torch.device:
    """The device for the backbone. Apple's GPU suits its dense products, though not small graphs."""
    return torch.device("mps") if _usable("mps") else best_device()


def gpu_faults() -> list[str]:
    """Why each GPU that PyTorch finds is not used."""
    return [fault for kind in ("cuda", "mps") if (fault := _trial(kind)[1])]


def _usable(kind: str) -> bool:
    return _trial(kind)[0]


@cache
def _trial(kind: str) -> tuple[bool, str]:
    """Whether a GPU of this kind computes, and otherwise the cause, if there is such a GPU.

    PyTorch calls a GPU available although it has no code for it, so only running some tells.
    """
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            found = (torch.cuda if kind == "cuda" else torch.backends.mps).is_available()
            if found:
                _compute(kind)
                return True, ""
            causes = []
        except Exception as error:
            causes = [str(error) or type(error).__name__]
    # A warning names the GPU or the driver that is too old, which the error does not.
    lines = (text.strip().partition("\n")[0] for text in [*(str(each.message) for each in said[:1]), *causes])
    return False, " ".join(lines)


def _compute(kind: str) -> None:
    """Run one operation from each library of kernels, as they give up old GPUs at different times."""
    ones = torch.ones(1, 1, 8, 8, device=kind)
    (torch.conv2d(ones, ones) * (ones @ ones)).sum().item()


def backbone_arithmetic() -> str:
    """“int8” or “float32”. Features differ slightly between them, so caches have this in their key."""
    return "int8" if backbone_device().type == "cpu" else "float32"
