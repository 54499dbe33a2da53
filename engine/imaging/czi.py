"""Zeiss CZI files, through Zeiss's own library, which decodes the JPEG XR of its scanners."""

import itertools
import math
import threading
import weakref
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree
from numpy.typing import NDArray
from pylibCZIrw.czi import CacheOptions, CziReader

from engine.box import Box
from engine.imaging import header, scanners
from engine.imaging.channels import Channel, views
from engine.imaging.colours import Colours, Space, full_scale
from engine.imaging.header import Contents, Pyramid, Scene, check_scenes, check_tile, upright_info
from engine.imaging.resample import resized
from engine.imaging.scale import square_mpp
from engine.imaging.source import Pixels

_CACHE_BYTES = 64 * 2**20
_SAMPLED_SIDE = 256
_PLANES = {"T": "time", "Z": "focal plane", "R": "rotation", "I": "illumination", "H": "phase", "V": "view"}


class CziPyramid(Pyramid):
    def __init__(
        self,
        path: Path,
        scene: int | None,
        box: Box,
        shrinks: Sequence[int],
        plane: Mapping[str, int],
        channels: Sequence[int],
        bits: int,
    ) -> None:
        self.sizes = [(max(1, box.width // shrink), max(1, box.height // shrink)) for shrink in shrinks]
        self._file = CziReader(str(path), cache_options=CacheOptions(max_memory_usage=_CACHE_BYTES))
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._scene, self._box, self._shrinks = scene, box, shrinks
        self._planes = [{**plane, "C": channel} for channel in channels]
        pixel_type = self._file.get_channel_pixel_type(channels[0])
        space = Space.RGB if len(channels) == 3 or pixel_type.startswith("Bgr") else Space.GREY
        self._colours = Colours(space, 255 if pixel_type in ("Bgr24", "Gray8") else self._white(bits))

    @property
    def downsamples(self) -> Sequence[float]:
        return self._shrinks

    def read(self, level: int, box: Box) -> Pixels:
        pixels = self._colours.to_rgb(self._samples(level, box))
        is_exact = pixels.shape[:2] == (box.height, box.width)  # The library rounds a zoomed size down.
        return pixels if is_exact else resized(pixels, (box.width, box.height))

    def _samples(self, level: int, box: Box) -> NDArray[Any]:
        shrink = self._shrinks[level]
        place = (
            self._box.x + box.x * shrink,
            self._box.y + box.y * shrink,
            box.width * shrink,
            box.height * shrink,
        )
        read = partial(self._file.read, place, scene=self._scene, zoom=1 / shrink, background_pixel=(1, 1, 1))
        with self._lock:
            return np.concatenate([read(plane=plane)[..., ::-1] for plane in self._planes], axis=2)

    def _white(self, bits: int) -> int:
        width, height = (min(side, _SAMPLED_SIDE) for side in self.sizes[0])
        spare = (self.sizes[0][0] - width, self.sizes[0][1] - height)
        corners = itertools.product(*({room * step // 4 for step in range(5)} for room in spare))
        return full_scale(np.stack([self._samples(0, Box(x, y, width, height)) for x, y in corners]), bits)


def read_contents(path: Path) -> Contents:
    shrinks: dict[int | None, set[int]] = defaultdict(lambda: {1})
    largest = (0, 0)

    def note(_: int, block: Any) -> bool:
        nonlocal largest
        stored = (block.physicalSize.w, block.physicalSize.h)
        largest = max(largest, stored, key=math.prod)
        if min(stored) >= 64:  # The sides of a smaller block are too coarsely rounded.
            shrinks[block.coordinate.to_dict().get("S")].add(max(1, round(block.logicalRect.w / stored[0])))
        return True

    with closing(CziReader(str(path))) as file:
        file.enumerate_subblocks(note)
        places = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        counts = {
            axis: end for axis, (_, end) in file.total_bounding_box_no_pyramid.items() if axis not in "XY"
        }
        check_scenes(path, len(places) * math.prod(counts.values()))
        types, described = file.pixel_types, ElementTree.fromstring(file.raw_metadata)
    check_tile(path, *largest)

    sizes = (described.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
    mpp = square_mpp(*(float(size or 0) * 1e6 for size in sizes))
    bits = int(described.findtext(".//Information/Image/ComponentBitCount") or 0)
    objective = (
        float(described.findtext(".//Instrument/Objectives/Objective/NominalMagnification") or 0) or None
    )
    axes = [axis for axis in _PLANES if counts.get(axis, 1) > 1]
    planes = [dict(zip(axes, at, strict=True)) for at in itertools.product(*(range(counts[a]) for a in axes))]
    scenes = []
    for (number, place), plane, (view, channels) in itertools.product(
        sorted(places.items()), planes, _views(described, types)
    ):
        box, levels = Box(*place), sorted(shrinks[number])
        named = described.find(f".//Scenes/Scene[@Index='{number}']")
        names = ["" if named is None else named.get("Name", "")[:100]]
        names += [*(f"{_PLANES[axis]} {at + 1}" for axis, at in plane.items()), view]
        info = upright_info(
            (box.width, box.height),
            mpp,
            is_slide=len(levels) > 1 or box.area > header.MAX_PIXELS,
            objective=objective,
            focal_plane=plane.get("Z", 0),
            time_point=plane.get("T", 0),
            scene_name=", ".join(filter(None, names)),
        )
        scenes.append(Scene(info, partial(CziPyramid, path, number, box, levels, plane, channels, bits)))
    return Contents(scenes, scanners.associated_images(path))


def _views(described: Element, types: Mapping[int, str]) -> list[tuple[str, tuple[int, ...]]]:
    stated = described.findall(".//Information/Image/Dimensions/Channels/Channel")
    channels = list(map(_channel, stated)) if len(stated) == len(types) else [Channel()] * len(types)
    if len(types) > 1 and (len(set(types.values())) > 1 or types[0].startswith("Bgr")):
        return [(each.name or f"channel {n + 1}", (n,)) for n, each in enumerate(channels)]
    return views(channels)


def _channel(stated: Element) -> Channel:
    colour = bytes.fromhex(stated.findtext("Color", "").removeprefix("#"))[-3:]  # Written #AARRGGBB.
    return Channel(
        stated.get("Name", "")[:100], (colour[0], colour[1], colour[2]) if len(colour) == 3 else None
    )
