import cv2
import numpy as np
import pytest
import tifffile


@pytest.fixture(scope="session")
def clean():
    """A small oblong image in which every pixel, and every channel, differs."""
    pixels = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    pixels[0, 0] = 255
    return pixels


@pytest.fixture(scope="session")
def smooth():
    """A larger image that survives lossy compression and resampling."""
    knots = np.random.default_rng(1).integers(40, 250, (9, 12, 3), np.uint8)
    return cv2.resize(knots, (2304, 1536), interpolation=cv2.INTER_LINEAR)


@pytest.fixture(scope="session")
def write_pyramid():
    def write(path, pixels, shrinks=(1, 4), **options):
        with tifffile.TiffWriter(path) as file:
            for shrink in shrinks:
                level = cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
                file.write(level, tile=(256, 256), subfiletype=int(shrink > 1), metadata=None, **options)
        return path

    return write
