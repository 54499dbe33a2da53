"""Opening any image. The file's content, not its extension, decides how it is read.

The decoders are imported when first needed: the window opens without them.
"""

from pathlib import Path

from engine.errors import EvidiaError
from engine.imaging.discovery import IMAGE_SUFFIXES, find_images
from engine.imaging.header import check_sides, decoding
from engine.imaging.source import ImageInfo, ImageSource

__all__ = ["IMAGE_SUFFIXES", "find_images", "open_image", "read_info"]


def open_image(path: Path) -> ImageSource:
    """Raises EvidiaError, with the file's name and the cause, if it cannot be read."""
    from engine.imaging.photograph import Photograph

    return _slide(path) if _is_slide(path) else Photograph(path)


def read_info(path: Path) -> ImageInfo:
    """What `open_image(path).info` would be. No pixel is decoded, so damage among them goes unseen."""
    from engine.imaging.photograph import read_header

    if not _is_slide(path):
        return read_header(path).info
    with _slide(path) as slide:
        return slide.info


def _slide(path: Path) -> ImageSource:
    from engine.imaging.slide import Slide

    slide = Slide(path)
    check_sides(path, slide.info.width, slide.info.height)
    return slide


def _is_slide(path: Path) -> bool:
    from engine.imaging import photograph, tiff
    from engine.imaging.slide import GENERIC_TIFF, slide_format

    start = _first_bytes(path)
    vendor = slide_format(path)
    if vendor is not None and start.startswith(tiff.SIGNATURES):
        tiff.check_tiles(path)
    if vendor == GENERIC_TIFF:
        with decoding(path):
            header = tiff.read_header(path)
            return header.width * header.height > photograph.MAX_PIXELS or tiff.is_pyramid(path)
    if vendor is not None:
        return True
    # The .mrxs file is itself a JPEG preview, which must not pass for the slide.
    if path.suffix.lower() == ".mrxs":
        raise EvidiaError(
            f"{path}: an MRXS slide needs its folder {path.stem} beside it, and a lower-case extension."
        )
    if start.startswith(photograph.SIGNATURES):
        return False
    if start[128:] == b"DICM":
        raise EvidiaError(f"{path}: this DICOM file is incomplete, or is not a whole-slide image.")
    raise EvidiaError(f"{path}: this is not a PNG, JPEG, TIFF or BMP image, nor a slide that can be read.")


def _first_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            is_empty = find_images([path]) == [path]
            cause = "the folder holds no images" if is_empty else "this is a folder, not an image"
            raise EvidiaError(f"{path}: {cause}.")
        if path.exists() and not path.is_file():  # A pipe or a device would be waited for without end.
            raise EvidiaError(f"{path}: this is not a file.")
        with path.open("rb") as file:
            start = file.read(132)
    except FileNotFoundError as error:
        raise EvidiaError(f"{path}: the file does not exist.") from error
    except OSError as error:
        raise EvidiaError(f"{path}: the file cannot be read ({error.strerror}).") from error
    if not start:
        raise EvidiaError(f"{path}: the file is empty.")
    return start
