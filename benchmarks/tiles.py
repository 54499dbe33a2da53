"""Real tiles for the benchmarks of single steps."""

from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from threadpoolctl import threadpool_limits

from engine.imaging.source import Pixels


def read_tile(file: Path) -> Pixels:
    with Image.open(file) as image:
        return np.array(image.convert("RGB"))


def some_tiles(data: Path, count: int) -> list[Pixels]:
    """Evenly spaced through the BreaKHis sample."""
    files = sorted((data / "breakhis").glob("*.jpg"))
    return [read_tile(files[(2 * number + 1) * len(files) // (2 * count)]) for number in range(count)]


def one_thread() -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    threadpool_limits(1)
