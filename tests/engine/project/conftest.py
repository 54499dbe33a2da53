import numpy as np
import pytest
from PIL import Image

from engine.project.project import Project


@pytest.fixture
def picture(tmp_path):
    """Writes a 64 × 48 image whose content follows from `seed`. All have the same size in bytes."""

    def write(name="a.bmp", seed=0):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (48, 64, 3), np.uint8)).save(path)
        return path

    return write


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "study") as project:
        yield project


@pytest.fixture
def image(project, picture):
    return project.images.add(picture())
