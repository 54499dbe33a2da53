"""The Wisconsin Diagnostic Breast Cancer records of scikit-learn, parted for the starter model."""

import csv
from pathlib import Path

from engine.files import replacing

_HELD_OUT_EVERY = 10


def write_wdbc(path: Path, *, held_out: bool) -> Path:
    """Every tenth record is held out for the demo; the starter model learns from the rest."""
    from sklearn.datasets import load_breast_cancer  # The window imports this module.

    data = load_breast_cancer()
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "diagnosis", *data.feature_names])
        for number, (values, label) in enumerate(zip(data.data, data.target, strict=True), 1):
            if (number % _HELD_OUT_EVERY == 0) == held_out:
                writer.writerow([f"WDBC-{number:03}", data.target_names[label], *(f"{v:g}" for v in values)])
    return path
