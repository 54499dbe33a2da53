"""What a TIFF holds: which of its pages are scenes, which their smaller copies, and which are labels."""

import itertools
import math
import re
import struct
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging import header
from engine.imaging.channels import Channel, views
from engine.imaging.colours import profile_name
from engine.imaging.header import SYNTHETIC_MARK, Contents, Scene, check_bytes, check_scenes, upright_info
from engine.imaging.resample import on_level, resized
from engine.imaging.tiff.metadata import Stack, stacks_of
from engine.imaging.tiff.pixels import Level, TiffPyramid

MAX_PAGES = 10_000

_ROLES = {
    "label": "label",
    "barcode": "label",
    "macro": "overview",
    "overview": "overview",
    "preview": "overview",
    "thumbnail": "thumbnail",
}
_FILLERS = {"slide", "image", "img"}
_DESCRIPTION = 270
_MOST_COMPARED = 4
_OVERVIEW_COARSENESS = 3.5
_OVERVIEW_MPP = 2.0  # Scanners take their overviews at this pixel size or a coarser one.
_COARSEST_SCAN_MPP = 4.0  # Of a 2.5× objective.
# What converters put before an image's own name: “S1.vsi - label”, “S1.czi label image”, “S1 [macro]”.
_NAME_PREFIX = re.compile(r".*(\.[a-z][a-z0-9]{1,6}\b| - |[\[(])", re.IGNORECASE)


@dataclass
class TiffImage:
    """A scene or an associated image."""

    stack: Stack
    smaller: list[Level] = field(default_factory=list)
    role: str = ""  # Empty for a scene.
    is_guessed: bool = False  # Its role is not certain, so it may be a scene.
    view: str = ""  # The name of its one channel, where that is an image of its own.
    channels: tuple[int, ...] = ()  # Those to read, unless the page's tags say it all.
    profile: bytes = b""
    orientation: object = 1

    @property
    def level(self) -> Level:
        return self.stack.level

    @property
    def is_slide(self) -> bool:
        has_pyramid = any(level.page.is_tiled for level in self.smaller)
        return self.level.page.is_tiled and (has_pyramid or self.level.area > header.MAX_PIXELS)

    def open(self, path: Path) -> TiffPyramid:
        if not self.is_slide:
            header.check_size(path, upright_info(self.level.size))
            header.check_tile(path, self.level.page.tilewidth, self.level.page.tilelength)
            check_bytes(path, self.level.decoded_bytes(math.prod(self.level.grid)))
        levels = [self.level, *self.smaller] if self.is_slide else [self.level]
        return TiffPyramid(path, levels, self.channels, self.stack.bits, self.profile)


def read_contents(path: Path) -> Contents:
    images = read_images(path)
    synthetic = any(SYNTHETIC_MARK in image.level.page.description for image in images)

    def scene(image: TiffImage) -> Scene:
        stack, space = image.stack, image.level.space(image.channels)
        info = upright_info(
            image.level.size,
            stack.mpp,
            image.orientation,
            image.is_slide,
            synthetic=synthetic,
            focal_plane=stack.focal_plane,
            time_point=stack.time_point,
            scene_name=", ".join(filter(None, (stack.name, stack.plane, image.view))) if count > 1 else "",
            profile=profile_name(image.profile, space) if space else "",
            guessed=guessed if not image.role else (),
            is_guessed=image.is_guessed,
        )
        return Scene(info, partial(image.open, path))

    count = sum(not image.role for image in images)
    guessed = tuple(image.role for image in images if image.is_guessed)
    scenes = [scene(image) for image in images if not image.role]
    return Contents(scenes, {image.role: scene(image) for image in images if image.role})


def read_images(path: Path) -> list[TiffImage]:
    """The scenes and associated images, in the order of the file. No two have the same role."""
    with ExitStack() as files:
        stacks, _ = _stacks(path, files)
        check_scenes(path, sum(not stack.is_reduced for stack in stacks))
        images = [_image(stack) for stack in stacks]
        _name_roles(images)
        images = _with_pyramids(path, images)
    _guess_roles([image for image in images if not image.role])
    images = [view for image in images for view in _views(image)]
    check_scenes(path, len(images))
    for role in {image.role for image in images} - {""}:
        for number, image in enumerate([image for image in images if image.role == role][1:], 2):
            image.role = f"{role}-{number}"
    return images


def channel_files(path: Path) -> list[Path]:
    """The other files that hold channels of an OME-TIFF's images."""
    with ExitStack() as files:
        return _stacks(path, files)[1]


def _stacks(path: Path, files: ExitStack) -> tuple[list[Stack], list[Path]]:
    """The file's stacks, and the other files that they need. All stay open as long as `files`."""
    others = []

    @cache
    def pages_of(name: str) -> list[TiffPage]:
        other = path.parent / name
        if not other.is_file():
            raise EvidiaError(f"{path}: some of its channels lie in {name}, which is not beside it.")
        others.append(other)
        with header.decoding(other):
            return _pages(other, files.enter_context(TiffFile(other)))

    file = files.enter_context(TiffFile(path))
    return stacks_of(path, file, _pages(path, file), pages_of), others


def _pages(path: Path, file: TiffFile) -> list[TiffPage]:
    pages = [page.aspage() for page in itertools.islice(file.pages, MAX_PAGES + 1)]
    if len(pages) + sum(len(page.subifds or ()) for page in pages) > MAX_PAGES:
        raise EvidiaError(f"{path}: it is over the limit of {MAX_PAGES:,} pages and levels.")
    # A half-copied file would otherwise pass for its first pages.
    file.filehandle.seek(file.pages.next_page_offset or 0)
    (following,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    if following >= file.filehandle.size:
        raise EOFError("the pages run past the end of the file")
    # OME's description is written last, and tifffile drops a tag whose value is cut short.
    if _DESCRIPTION not in pages[0].tags and _DESCRIPTION in _tag_codes(file, pages[0]):
        raise EOFError("the description runs past the end of the file")
    return [_whole(page) for page in pages if not page.is_mask]


def _tag_codes(file: TiffFile, page: TiffPage) -> list[int]:
    form, handle = file.tiff, file.filehandle
    handle.seek(page.offset)
    (count,) = struct.unpack(form.tagnoformat, handle.read(form.tagnosize))
    return [struct.unpack_from(f"{form.byteorder}H", handle.read(form.tagsize))[0] for _ in range(count)]


def _whole(page: TiffPage) -> TiffPage:
    """The page, unless the file ends before its pixels do."""
    if np.max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
        raise EOFError("the pixels run past the end of the file")
    return page


def _image(stack: Stack) -> TiffImage:
    page = stack.level.page
    image = TiffImage(
        stack, profile=bytes(page.iccprofile or b""), orientation=page.tags.valueof("Orientation", 1)
    )
    for inner in zip(*map(_inner_pages, stack.level.pages), strict=False):
        if _could_be_copy(image, Level(inner)):
            image.smaller.append(Level(inner))
    return image


def _inner_pages(page: TiffPage) -> list[TiffPage]:
    """The pages in its sub-directories, the largest first."""
    inner = []
    for number, offset in enumerate(page.subifds or ()):
        page.parent.filehandle.seek(offset)
        inner.append(_whole(TiffPage(page.parent, (page.index, number))))
    return sorted((each for each in inner if not each.is_mask), key=lambda each: -each.imagewidth)


def _name_roles(images: Sequence[TiffImage]) -> None:
    """Tell labels, overviews and thumbnails by their names.

    “S1.vsi - label” is a label, whatever its size. “Ki67 label index” is a scene.
    """
    has_scan = any(_is_at_scan_scale(image) for image in images)
    for image in images:
        words = _words(image.stack.name)
        own = _words(_NAME_PREFIX.sub("", image.stack.name)) or words
        if own and set(own) <= set(_ROLES):
            # Converters copy the scan's pixel size to its label, but people also call a field “overview”.
            image.role = _ROLES[own[0]]
            image.is_guessed = (image.stack.mpp or math.inf) < _OVERVIEW_MPP
        elif words and words[-1] in _ROLES and has_scan and not _is_at_scan_scale(image):
            image.role, image.is_guessed = _ROLES[words[-1]], True
    if all(image.role for image in images):  # It is what the user has, and so what is meant.
        meant = max(images, key=lambda image: (image.role != "label", image.level.area))
        meant.role, meant.is_guessed = "", False


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\d+x\d+", "", name))
    return [word for word in re.findall(r"[^\W\d_]+", spaced.casefold()) if word not in _FILLERS]


def _is_at_scan_scale(image: TiffImage) -> bool:
    return (image.stack.mpp or math.inf) <= _COARSEST_SCAN_MPP


def _with_pyramids(path: Path, images: Sequence[TiffImage]) -> list[TiffImage]:
    """Make each page that is a smaller copy of another a level of it, or else its thumbnail."""
    originals: list[TiffImage] = []
    levels = set()
    for image in sorted((each for each in images if not each.role), key=lambda each: -each.level.area):
        fitting = [each for each in originals if _could_be_copy(each, image.level)]
        if not (original := _original(path, image, fitting)):
            originals.append(image)
        elif image.level.page.is_tiled and original.level.page.is_tiled:
            original.smaller.append(image.level)
            levels.add(id(image))
        else:
            image.role = "thumbnail"
    return [image for image in images if id(image) not in levels]


def _could_be_copy(image: TiffImage, level: Level) -> bool:
    last = (image.smaller or [image.level])[-1]
    (width, height), (full_width, full_height) = level.size, image.level.size
    # Each side may have been rounded either way.
    keeps_shape = abs(width * full_height - height * full_width) <= max(
        full_width + full_height, 0.02 * width * full_height
    )
    is_alike = (level.channels, level.page.dtype) == (last.channels, last.page.dtype)
    return 0 < level.area < last.area and keeps_shape and is_alike


def _original(path: Path, copy: TiffImage, fitting: Sequence[TiffImage]) -> TiffImage | None:
    """The image of which `copy` is a smaller copy, if any.

    Unless the file says that it is a copy, and of which, its pixels must show it: it may be a scene.
    """
    if copy.stack.is_reduced and len(fitting) == 1:
        return fitting[0]
    nearest = sorted(fitting, key=lambda each: abs(each.level.page.index - copy.level.page.index))
    unlike = [(_unlikeness(path, each, copy), number) for number, each in enumerate(nearest[:_MOST_COMPARED])]
    least, number = min(unlike, default=(math.inf, 0))
    return nearest[number] if least < 0.5 or (copy.stack.is_reduced and least < 1) else None


def _unlikeness(path: Path, image: TiffImage, copy: TiffImage) -> float:
    """How much they differ where `copy` has most to show, as a share of its contrast there."""
    levels = ((image.smaller or [image.level])[-1], copy.level)
    large, small = (TiffPyramid(path, [level], _views(image)[0].channels) for level in levels)
    (width, height), shrink = copy.level.size, levels[0].size[0] / copy.level.size[0]
    side = min(width, height, max(8, min(64, round(512 / shrink))))
    corners = itertools.product(*({(length - side) * n // 4 for n in range(5)} for length in (height, width)))
    boxes = (Box(x, y, side, side) for y, x in sorted(corners))
    probes = {box: resized(small.read(0, box), (8, 8)).astype(float) for box in boxes}
    contrasts = {box: float(probe.std(axis=(0, 1)).mean()) for box, probe in probes.items()}
    difference = contrast = 0.0
    for box in sorted(probes, key=contrasts.__getitem__)[-4:]:
        place = on_level(box, 1 / shrink, levels[0].size)
        if place.area > header.MAX_TILE_PIXELS:
            return math.inf
        difference += float(np.abs(resized(large.read(0, place), (8, 8)) - probes[box]).mean())
        contrast += contrasts[box]
    return (difference + 2) / contrast if contrast else math.inf  # Blank glass proves nothing.


def _guess_roles(images: Sequence[TiffImage]) -> None:
    """Guess roles from size and scale. Scanners often leave the label and the overview unnamed."""
    main = max(images, key=lambda each: (not each.stack.is_reduced, _is_at_scan_scale(each), each.level.area))
    fine = main.stack.mpp
    for image in (image for image in images if image is not main):
        mpp, (width, height) = image.stack.mpp, image.level.size
        coarseness = mpp / fine if mpp and fine else 0
        surrounds = width * coarseness >= 0.99 * main.level.size[0]
        surrounds &= height * coarseness >= 0.99 * main.level.size[1]
        is_beside_scan = main.level.page.is_tiled and not image.level.page.is_tiled and mpp is None
        is_stray = image.stack.is_reduced and not image.smaller
        if surrounds and coarseness >= _OVERVIEW_COARSENESS and not _is_at_scan_scale(image):
            image.role, image.is_guessed = "overview", True
        elif image.level.area < main.level.area and (
            is_stray or (is_beside_scan and (fine or main.is_slide))
        ):
            image.role, image.is_guessed = "other", True


def _views(image: TiffImage) -> list[TiffImage]:
    """The images that its channels make."""
    level, stated = image.level, image.stack.channels
    is_grey = (
        level.page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE) and not level.has_alpha
    )
    if level.channels == 1 or not (is_grey or len(level.pages) > 1 or len(stated) == level.channels == 3):
        return [image]
    if len(level.pages) > 1 and level.page.samplesperpixel > 1:  # Each channel is itself in colour.
        return [
            replace(
                image,
                stack=replace(image.stack, level=Level((page,))),
                view=f"channel {n + 1}",
                smaller=[Level((each.pages[n],)) for each in image.smaller],
            )
            for n, page in enumerate(level.pages)
        ]
    found = views(stated if len(stated) == level.channels else [Channel()] * level.channels)
    if found == [("", (0, 1, 2))] and not is_grey and len(level.pages) == 1:
        return [image]
    shown = found[:1] if image.role and not image.is_guessed else found
    return [replace(image, view=name, channels=channels) for name, channels in shown]
