"""What OME, ImageJ, QPTIFF, Leica and tifffile say of a TIFF's pages: which make one image, and of what."""

import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPage

from engine.errors import EvidiaError
from engine.imaging.channels import Channel
from engine.imaging.scale import MICRONS_IN, mpp_from_resolution, square_mpp
from engine.imaging.tiff.pixels import Level

_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_LONGEST_NAME = 100
_MOST_PLANES = 100_000

PagesOf = Callable[[str], Sequence[TiffPage]]
"""The pages of another file in the same folder, by its name."""


@dataclass(frozen=True)
class Stack:
    """The pages that hold one plane of one image."""

    level: Level
    name: str = ""
    plane: str = ""  # Its place in a focus stack or a time series, in words.
    mpp: float | None = None
    channels: tuple[Channel, ...] = ()
    bits: int = 0  # How many of a sample's bits are used, where that is stated.
    focal_plane: int = 0
    time_point: int = 0
    is_reduced: bool = False  # Stated to be a smaller copy of another.


def stacks_of(path: Path, file: TiffFile, pages: Sequence[TiffPage], pages_of: PagesOf) -> list[Stack]:
    """The pages grouped into stacks, in the order of the file."""
    ome, imagej = _xml(file.ome_metadata or ""), file.imagej_metadata or {}
    if imagej.get("images", 1) > len(pages):
        raise EvidiaError(
            f"{path}: ImageJ left all but the first of its images unlisted. Save it as OME-TIFF."
        )
    found = _leica_stacks(file, pages) if ome is None else _ome_stacks(path, ome, pages, pages_of)
    named = list(itertools.islice(found, len(pages)))
    taken = {page.offset for stack in named for page in stack.level.pages if page.parent is file}
    rest = [page for page in pages if page.offset not in taken and not (named and file.is_scn)]
    together = len(named[0].level.pages) if named else imagej.get("channels", 1)
    stacks = named + list(_plain_stacks(rest, together, imagej))
    if imagej and not named:
        places = (divmod(number, max(1, imagej.get("slices", 1))) for number in range(len(stacks)))
        stacks = [replace(s, time_point=t, focal_plane=z) for s, (t, z) in zip(stacks, places, strict=True)]
    # An OME description that no longer fits the pages still has the pixel size.
    if ome is not None and not named and (pixels := ome.find(".//{*}Pixels")) is not None:
        stacks[0] = replace(stacks[0], mpp=_ome_mpp(pixels))
    stacks = [replace(each, mpp=each.mpp or _mpp(each.level.page, imagej.get("unit"))) for each in stacks]
    return sorted(stacks, key=lambda stack: stack.level.page.index)


def _plain_stacks(pages: Sequence[TiffPage], together: int, imagej: dict[str, Any]) -> Iterator[Stack]:
    for (_, role), alike in itertools.groupby(
        pages, key=lambda page: (page.shape, _qptiff(page, "ImageType"))
    ):
        run = list(alike)
        count = together
        while run:
            described = _json(run[0].description)
            if described:
                count = described["shape"][-3] if str(described.get("axes")).endswith("CYX") else 1
            is_grey = run[0].samplesperpixel == 1
            wanted = len(run) if role else count
            own = tuple(run[: wanted if is_grey and 0 < wanted <= len(run) else 1])
            del run[: len(own)]
            yield Stack(
                Level(own),
                _name(own[0], role, described),
                channels=tuple(_channel(page, number, imagej) for number, page in enumerate(own)),
                bits=_stated_bits(own[0]),
                is_reduced=own[0].is_reduced or role == "ReducedResolution",
            )


def _name(page: TiffPage, role: str, described: dict[str, Any]) -> str:
    if role:
        return "" if role.endswith("Resolution") else role
    name = str(described.get("name") or page.tags.valueof("PageName") or "")
    is_brief = len(page.description) <= _LONGEST_NAME and not set(page.description) & set("\n{<")
    return (name or (page.description if is_brief else ""))[:_LONGEST_NAME]


def _channel(page: TiffPage, number: int, imagej: dict[str, Any]) -> Channel:
    name, colour = _qptiff(page, "Name"), None
    with suppress(ValueError):
        red, green, blue = map(int, _qptiff(page, "Color").split(","))
        colour = (red, green, blue)
    labels, tables = imagej.get("Labels"), imagej.get("LUTs")
    if isinstance(labels, list) and number < len(labels):
        name = labels[number]
    if isinstance(tables, list) and number < len(tables):
        red, green, blue = tables[number][:, -1].tolist()
        colour = (red, green, blue)
    return Channel(name[:_LONGEST_NAME], colour)


def _stated_bits(page: TiffPage) -> int:
    most = page.tags.valueof("MaxSampleValue", 0)
    most = most[0] if isinstance(most, tuple) else most
    # ImageJ and others store the brightest sample there, which says nothing of the depth.
    return most.bit_length() if isinstance(most, int) and most & (most + 1) == 0 else 0


def _qptiff(page: TiffPage, tag: str) -> str:
    described = (
        _xml(page.description) if "PerkinElmer-QPI-ImageDescription" in page.description[:200] else None
    )
    return "" if described is None else described.findtext(tag, "").strip()


def _leica_stacks(file: TiffFile, pages: Sequence[TiffPage]) -> Iterator[Stack]:
    root = _xml(file.pages.first.description) if file.is_scn else None
    for glass in () if root is None else root.iterfind("{*}collection"):
        for image in glass.iterfind("{*}image"):
            view = image.find("{*}view")
            is_overview = view is not None and all(view.get(s) == glass.get(s) for s in ("sizeX", "sizeY"))
            planes: dict[tuple[int, int], list[TiffPage]] = {}
            for part in sorted(
                image.iterfind("{*}pixels/{*}dimension"), key=lambda each: int(each.get("c", 0))
            ):
                place = (int(part.get("z", 0)), int(part.get("r", 0)))
                planes.setdefault(place, []).append(pages[int(part.attrib["ifd"])])
            for (_, level), own in planes.items():
                if not (is_overview and level):
                    name = "overview" if is_overview else image.get("name", "")[:_LONGEST_NAME]
                    yield Stack(Level(tuple(own)), "" if level else name, is_reduced=level > 0)


def _ome_stacks(path: Path, ome: Element, pages: Sequence[TiffPage], pages_of: PagesOf) -> Iterator[Stack]:
    for image in ome.iterfind("{*}Image"):
        pixels = image.find("{*}Pixels")
        try:
            planes = {} if pixels is None else _ome_planes(path, ome.get("UUID"), pixels, pages, pages_of)
        except (KeyError, ValueError):
            continue  # Its pages are still good, and are taken as they come.
        for (time, depth), own in sorted(planes.items()):
            assert pixels is not None
            if len(own) != _ome_counts(pixels, pages)["C"]:
                raise EvidiaError(f"{path}: some of its channels are missing. Export it again.")
            places = [f"focal plane {depth + 1}"] if pixels.get("SizeZ", "1") != "1" else []
            places += [f"time {time + 1}"] if pixels.get("SizeT", "1") != "1" else []
            bits = pixels.get("SignificantBits", "")
            yield Stack(
                Level(tuple(own[channel] for channel in sorted(own))),
                image.get("Name", "")[:_LONGEST_NAME],
                ", ".join(places),
                _ome_mpp(pixels),
                tuple(map(_ome_channel, pixels.iterfind("{*}Channel"))),
                int(bits) if bits.isdecimal() else 0,
                depth,
                time,
            )


def _ome_counts(pixels: Element, pages: Sequence[TiffPage]) -> dict[str, int]:
    """How many pages lie along each axis."""
    counts = {axis: max(1, int(pixels.get(f"Size{axis}", 1))) for axis in "ZCT"}
    channel, data = pixels.find("{*}Channel"), pixels.find("{*}TiffData")
    first = 0 if data is None else int(data.get("IFD", 0))
    # Writers often leave SamplesPerPixel out, or state it wrongly.
    samples = pages[first].samplesperpixel if 0 <= first < len(pages) else 1
    samples = max(samples, 1 if channel is None else int(channel.get("SamplesPerPixel", 1)))
    return counts | {"C": max(1, counts["C"] // samples)}


def _ome_planes(
    path: Path, uuid: str | None, pixels: Element, pages: Sequence[TiffPage], pages_of: PagesOf
) -> dict[tuple[int, int], dict[int, TiffPage]]:
    """The pages of an image's planes, by time and focal plane, and then by channel.

    A plane that has no channel in this file is left to the file that holds it.
    """
    counts, order = _ome_counts(pixels, pages), pixels.get("DimensionOrder", "XYCZT")[2:]
    steps = {axis: math.prod(counts[each] for each in order[: order.index(axis)]) for axis in "ZCT"}
    size = (int(pixels.attrib["SizeX"]), int(pixels.attrib["SizeY"]))
    stated: dict[tuple[int, int], dict[int, tuple[Element | None, int]]] = {}
    left = _MOST_PLANES
    for data in pixels.iterfind("{*}TiffData"):
        holder = data.find("{*}UUID")
        if holder is not None and (holder.text == uuid or holder.get("FileName", path.name) == path.name):
            holder = None
        start = sum(int(data.get(f"First{axis}", 0)) * steps[axis] for axis in "ZCT")
        first = int(data.get("IFD", 0))
        count = int(data.get("PlaneCount", data.get("NumPlanes", 1 if "IFD" in data.attrib else len(pages))))
        places = range(start, min(start + count, math.prod(counts.values())))
        if (left := left - len(places)) < 0 or (
            holder is None and not 0 <= first <= len(pages) - len(places)
        ):
            raise ValueError("more planes than pages")
        for number, place in enumerate(places, first):
            depth, channel, time = (place // steps[axis] % counts[axis] for axis in "ZCT")
            stated.setdefault((time, depth), {})[channel] = holder, number

    def page_at(holder: Element | None, number: int) -> TiffPage:
        if holder is not None:
            return _page_elsewhere(path, holder, number, size, pages_of)
        if (pages[number].imagewidth, pages[number].imagelength) != size:
            raise ValueError("not the page that is described")
        return pages[number]

    return {
        plane: {channel: page_at(*where) for channel, where in channels.items()}
        for plane, channels in stated.items()
        if any(holder is None for holder, _ in channels.values())
    }


def _page_elsewhere(
    path: Path, holder: Element, number: int, size: tuple[int, int], pages_of: PagesOf
) -> TiffPage:
    name = PureWindowsPath(holder.attrib["FileName"]).name  # It parts folders at either slash.
    for page in pages_of(name)[number : number + 1]:
        # Exports of different slides often have the same names.
        own = re.search(r'<[\w:]*OME\b[^>]*\sUUID="([^"]+)"', page.parent.pages.first.description)
        is_other_file = own and holder.text and own[1] != holder.text.strip()
        if (page.imagewidth, page.imagelength) == size and not is_other_file:
            return page
    raise EvidiaError(f"{path}: some of its channels lie in {name}, but that file is now another image.")


def _ome_channel(channel: Element) -> Channel:
    colour = None
    with suppress(ValueError):
        red, green, blue, _ = (int(channel.get("Color", "")) % 2**32).to_bytes(4)
        colour = (red, green, blue)
    return Channel(channel.get("Name", "")[:_LONGEST_NAME], colour)


def _ome_mpp(pixels: Element) -> float | None:
    try:
        across, down = (
            float(pixels.attrib[name]) * MICRONS_IN[pixels.get(f"{name}Unit", "µm")]
            for name in ("PhysicalSizeX", "PhysicalSizeY")
        )
    except (KeyError, ValueError):
        return None
    return square_mpp(across, down)


def _mpp(page: TiffPage, unit: object) -> float | None:
    across, down = (page.tags.valueof(name, (0, 1)) for name in ("XResolution", "YResolution"))
    if not across[1] or not down[1]:
        return None
    unit = unit or _UNITS.get(page.resolutionunit, "")
    return mpp_from_resolution(across[0] / across[1], down[0] / down[1], str(unit))


def _xml(text: str) -> Element | None:
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError):
        return None  # The pixels are still good.


def _json(text: str) -> dict[str, Any]:
    try:
        return json.loads(text) if text.startswith('{"') and '"shape":' in text else {}
    except ValueError:
        return {}
