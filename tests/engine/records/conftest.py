import numpy as np
import pytest

from engine.jobs import Job
from engine.tables.reader import read_table


@pytest.fixture
def table_of(tmp_path):
    def read(text, name="table.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return read_table(Job(), tmp_path / name, **options)

    return read


@pytest.fixture(scope="session")
def clinic():
    """A table's text: `size` and `stain` tell the classes apart, `noise` does not. Two rows a patient."""

    def make(count=120, seed=0, classes=("benign", "malignant"), shares=None, gap=3.0):
        rng, lines = np.random.default_rng(seed), ["patient,size,noise,stain,diagnosis"]
        for row, label in enumerate(np.repeat(rng.choice(len(classes), count // 2, p=shares), 2)):
            stain = "dark" if rng.random() < (0.8 if label else 0.2) else "pale"
            size = 12 + gap * label + rng.normal()
            lines.append(f"P{row // 2},{size:.3f},{rng.normal():.3f},{stain},{classes[label]}")
        return "\n".join(lines)

    return make
