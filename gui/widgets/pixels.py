"""From arrays to Qt's pictures."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QImage


def to_image(pixels: NDArray[np.uint8]) -> QImage:
    """An RGB or RGBA array as an image that owns its memory, in the format that Qt draws fastest."""
    pixels = np.ascontiguousarray(pixels)
    height, width, channels = pixels.shape
    given = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGBA8888
    wanted = QImage.Format.Format_RGB32 if channels == 3 else QImage.Format.Format_ARGB32_Premultiplied
    return QImage(pixels.data, width, height, width * channels, given).convertToFormat(wanted)
