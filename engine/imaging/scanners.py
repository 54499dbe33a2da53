"""Slides in scanners' own formats, through OpenSlide."""

import re
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import openslide
from PIL import ImageCms
from tifffile import COMPRESSION, TiffFile

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.colours import Colours, Space, profile_name
from engine.imaging.formats import Format
from engine.imaging.header import SYNTHETIC_MARK, Contents, Pyramid, Scene, Whole, check_tile, upright_info
from engine.imaging.scale import square_mpp
from engine.imaging.source import ImageInfo, Pixels
from engine.imaging.tiff.pixels import Level, TiffPyramid

CACHE_BYTES = 64 * 2**20
LEAST_VERSION = (4, 0, 1)


class ScannerPyramid(Pyramid):
    def __init__(self, path: Path, slide: openslide.OpenSlide) -> None:
        self.sizes = slide.level_dimensions
        self._downsamples = slide.level_downsamples
        self._path, self._slide = path, slide
        self._colours = Colours(Space.RGB, alpha=True, profile=_profile(slide))
        self._is_aperio = slide.properties["openslide.vendor"] == "aperio"
        self._lock = threading.Lock()

    @property
    def downsamples(self) -> tuple[float, ...]:
        return tuple(self._downsamples)

    def read(self, level: int, box: Box) -> Pixels:
        if level == 0 and self._jpeg_tiles:
            with suppress(ValueError):  # Whatever is unusual or damaged is left to OpenSlide to judge.
                return self._jpeg_tiles.read(0, box)
        downsample = self._downsamples[level]
        corner = (round(box.x * downsample), round(box.y * downsample))
        slide, size = self._slide, (box.width, box.height)
        try:
            region = slide.read_region(corner, level, size)
        except openslide.OpenSlideError:
            # One bad tile spoils a handle for every thread, for good. A private one shows whose it was.
            with self._lock:
                if self._slide is slide:
                    self._slide = _open(self._path)
            region = _open(self._path).read_region(corner, level, size)
        return self._colours.to_rgb(np.asarray(region))

    @cached_property
    def _jpeg_tiles(self) -> TiffPyramid | None:
        """The finest level of an Aperio slide in JPEG, which tifffile reads several times as fast."""
        if not self._is_aperio:
            return None
        with suppress(Exception), TiffFile(self._path) as file:  # It may be a dialect of OpenSlide's only.
            page = file.pages.first
            if page.compression == COMPRESSION.JPEG and page.shape == (*self.sizes[0][::-1], 3):
                return TiffPyramid(self._path, [Level((page,))], profile=self._colours.profile)
        return None


def is_scanners_slide(path: Path) -> bool:
    """Whether OpenSlide is to read the file.

    A Leica slide whose regions differ in scale is not one, as OpenSlide cannot lay them out together.
    """
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor == "leica":
        _check_tiles(path)
        try:
            openslide.OpenSlide(path).close()
        except openslide.OpenSlideError:
            return False
    return vendor not in (None, "generic-tiff")


def read_contents(path: Path, kind: Format | None) -> Contents:
    """A slide's one scene. OpenSlide lays all of a slide's scanned regions out as one image."""
    if kind is Format.TIFF:
        _check_tiles(path)
    slide = _open(path)
    is_stack = _states_planes(slide) or (kind is Format.TIFF and _stores_planes(path))
    info = replace(_info(slide), has_unread_planes=is_stack)
    return Contents([Scene(info, partial(ScannerPyramid, path, slide))], _associated(slide))


def associated_images(path: Path) -> dict[str, Scene]:
    """The label and overview of a slide whose scenes another library reads, if OpenSlide can open it."""
    try:
        return _associated(_open(path))
    except EvidiaError:
        return {}


@cache
def _tile_cache() -> openslide.OpenSlideCache:
    """The process's one cache, so that memory does not grow with the number of open slides."""
    return openslide.OpenSlideCache(CACHE_BYTES)


def _open(path: Path) -> openslide.OpenSlide:
    version = openslide.__library_version__
    if tuple(map(int, re.findall(r"\d+", version))) < LEAST_VERSION:
        least = ".".join(map(str, LEAST_VERSION))
        raise EvidiaError(
            f"{path}: slides need OpenSlide {least} or newer, and this is {version}. "
            "Run `pip install --upgrade openslide-bin`."
        )
    try:
        slide = openslide.OpenSlide(path)
    except openslide.OpenSlideError as error:
        cause = str(error).removeprefix(f"Reading {path}: ")
        raise EvidiaError(
            f"{path}: the slide is damaged or of a kind that cannot be read ({cause})."
        ) from error
    slide.set_cache(_tile_cache())
    return slide


def _check_tiles(path: Path) -> None:
    """Refuse huge tiles.

    OpenSlide decodes a tile whole, and ends the process if there is no memory for it.
    """
    tiles = []
    # Damage is for OpenSlide to judge: it reads dialects of TIFF that tifffile may not.
    with suppress(Exception), TiffFile(path) as file:
        for page in (each.aspage() for each in file.pages):
            tiles.append((int(page.tilewidth), int(page.tilelength)))
    for width, height in tiles:
        check_tile(path, width, height)


def _states_planes(slide: openslide.OpenSlide) -> bool:
    """Whether the properties of an MRXS, VMS or DICOM slide show a focus stack."""
    stated = dict(slide.properties)
    keys = ["hamamatsu.NoLayers", "dicom.TotalPixelMatrixFocalPlanes"]
    keys += [key.replace("_NAME", "_COUNT") for key in stated if stated[key] == "Microscope focus level"]
    return any(stated.get(key, "").isdecimal() and int(stated[key]) > 1 for key in keys)


def _stores_planes(path: Path) -> bool:
    """Whether a TIFF holds a focus stack.

    SVS and NDPI repeat their largest page, BIF gives it a depth, and SCN numbers its planes.
    """
    with suppress(Exception), TiffFile(path) as file:  # OpenSlide reads dialects that tifffile may not.
        if file.is_scn:
            return bool(re.search(r'<dimension\b[^>]*\sz="[1-9]', file.pages.first.description))
        pages = [each.aspage() for each in file.pages]
        largest = max(pages, key=lambda page: page.imagewidth * page.imagelength)
        return largest.imagedepth > 1 or sum(page.shape == largest.shape for page in pages) > 1
    return False


def _profile(slide: openslide.OpenSlide) -> bytes:
    try:
        profile = slide.color_profile
    except ImageCms.PyCMSError:
        return b""
    return profile.tobytes() if profile else b""


def _info(slide: openslide.OpenSlide) -> ImageInfo:
    stated = dict(slide.properties)
    width, height = slide.dimensions
    whole = {"x": 0, "y": 0, "width": width, "height": height}
    bounds = {side: int(stated.get(f"openslide.bounds-{side}", value)) for side, value in whole.items()}
    x, y = (stated.get(f"hamamatsu.{axis}OffsetFromSlideCentre") for axis in "XY")
    across, down = (stated.get(f"openslide.mpp-{axis}", "") for axis in "xy")
    mpp = square_mpp(across, down)
    return ImageInfo(
        width,
        height,
        Box(**bounds),
        mpp,
        is_slide=True,
        objective=float(stated.get("openslide.objective-power", 0)) or None,
        synthetic=SYNTHETIC_MARK in stated.get("openslide.comment", ""),
        offset_x_nm=None if x is None else float(x),
        offset_y_nm=None if y is None else float(y),
        pixel_aspect=float(down) / float(across) if mpp else 1.0,
        profile=profile_name(_profile(slide), Space.RGB),
    )


def _associated(slide: openslide.OpenSlide) -> dict[str, Scene]:
    def decode(name: str) -> Pixels:
        image = slide.associated_images[name]
        colours = Colours(Space.RGB, alpha=True, profile=image.info.get("icc_profile", b""))
        return colours.to_rgb(np.asarray(image))

    found = {}
    for name in slide.associated_images:
        width, height = (
            int(slide.properties[f"openslide.associated.{name}.{side}"]) for side in ("width", "height")
        )
        scene = Scene(upright_info((width, height)), partial(Whole, (width, height), partial(decode, name)))
        found["overview" if name == "macro" else name] = scene
    return found
