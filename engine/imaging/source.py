"""What every image, photograph or slide, looks like to the rest of Evidia."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.box import Box

Pixels = NDArray[np.uint8]
"""An (height, width, 3) RGB array."""
Plane = NDArray[np.uint8]
"""An (height, width) array of one channel."""
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class ImageInfo:
    width: int
    height: int
    bounds: Box  # The scanned part. It is the whole image except in formats such as MRXS and SCN.
    mpp: float | None  # µm a pixel as the file states it; None if absent or absurd.
    is_slide: bool
    objective: float | None = None  # The scanner's nominal magnification.
    synthetic: bool = False  # Drawn by Evidia's generator, which says so in the file.
    orientation: int = 1  # The EXIF or TIFF orientation, 1 to 8, that was applied to the stored pixels.
    # From the middle of the glass to the middle of the scan, in nm, as Hamamatsu states it.
    offset_x_nm: float | None = None
    offset_y_nm: float | None = None
    scene: int = 1  # Which of the file's scenes this is; 0 for an associated image.
    scenes: int = 1
    scene_name: str = ""
    focal_plane: int = 0  # The scene's place in a stack, from 0.
    time_point: int = 0
    pixel_aspect: float = 1.0  # A pixel's height over its width, where `mpp` is their mean.
    associated: tuple[str, ...] = ()  # The names of the file's label, overview and thumbnail.
    guessed: tuple[str, ...] = ()  # Those of them that may be scenes after all.
    is_guessed: bool = False  # This is one of those.
    has_unread_planes: bool = False  # It is the one plane that can be read of a focus stack.
    profile: str = ""  # The name of the colour profile that is applied, if it changes any colour.

    @property
    def is_associated(self) -> bool:
        """A label, an overview or a thumbnail. It can be shown, but is never judged.

        One that was only guessed to be so is judged if it is asked for by name.
        """
        return self.scene == 0 and not self.is_guessed


class ImageSource(ABC):
    """An open image. Safe to read from several threads."""

    path: Path
    info: ImageInfo

    @abstractmethod
    def read(self, box: Box, size: tuple[int, int] | None = None) -> Pixels:
        """The pixels of `box`, resampled to `size` (width, height). What lies outside is white.

        Memory follows `size`, not `box`.
        """

    @abstractmethod
    def close(self) -> None: ...

    def thumbnail(self, longest_side: int) -> Pixels:
        """The part within `info.bounds`, never enlarged."""
        box = self.info.bounds
        scale = min(1.0, longest_side / max(box.width, box.height))
        return self.read(box, (max(1, round(box.width * scale)), max(1, round(box.height * scale))))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
