"""Choosing the decoder of a file. This loads the image libraries, which the window opens without."""

from pathlib import Path

from engine.errors import EvidiaError
from engine.imaging import bitmap, scanners
from engine.imaging.formats import Format, why_unread
from engine.imaging.header import Contents, decoding
from engine.imaging.tiff import images


def count_scenes(path: Path, kind: Format | None) -> int:
    is_one = kind in (None, Format.JPEG) or (kind is not Format.CZI and scanners.is_scanners_slide(path))
    return 1 if is_one else len(read_contents(path, kind).scenes)


def read_contents(path: Path, kind: Format | None, as_openslide: bool = False) -> Contents:
    is_mrxs = path.suffix.lower() == ".mrxs"
    if advice := why_unread(path, kind):
        raise EvidiaError(advice)
    with decoding(path):
        if kind in bitmap.OPENERS and not is_mrxs:
            return bitmap.read_contents(path, kind)
        if kind is Format.CZI and not as_openslide:
            from engine.imaging import czi  # Zeiss's library is loaded only for its own files.

            return czi.read_contents(path)
        if as_openslide or scanners.is_scanners_slide(path):
            return scanners.read_contents(path, kind)
        if kind is Format.TIFF and not is_mrxs:
            return images.read_contents(path)
    # The .mrxs file is itself a JPEG preview, which must not pass for the slide.
    if is_mrxs:
        raise EvidiaError(
            f"{path}: an MRXS slide needs its folder {path.stem} beside it, and a lower-case extension."
        )
    if kind is Format.DICOM:
        raise EvidiaError(f"{path}: this DICOM file is incomplete, or is not a whole-slide image.")
    raise EvidiaError(f"{path}: this is not a PNG, JPEG, TIFF or other image, nor a slide that can be read.")
