"""Evidia's public Python API. Every other module is private, and may change.

>>> import evidia
>>> for result in evidia.predict_tissue("biopsy.png"):  # doctest: +SKIP
...     print(result["status"], result["label"], result["probabilities"])
"""

from os import PathLike
from pathlib import Path
from typing import Any

from engine import __version__
from engine.errors import EvidiaError

__all__ = ["EvidiaError", "__version__", "predict_tissue"]


def predict_tissue(
    *paths: str | PathLike[str], model: str | PathLike[str] | None = None, mpp: float | None = None
) -> list[dict[str, Any]]:
    """Diagnose images, slides or folders of them.

    Returns one dictionary an image, with the keys of `evidia tissue predict --json`. A file that cannot be
    read gets the status `error`; a wrong model or pixel size raises `EvidiaError`.
    """
    from engine.jobs import Job
    from engine.workflows.prediction import predict

    found = predict(Job(), [Path(path) for path in paths], None if model is None else Path(model), mpp)
    return [diagnosis.as_row() for diagnosis in found]
