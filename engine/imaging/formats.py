"""Telling a file's format, and what to do about one that Evidia does not read."""

import re
from enum import Enum
from pathlib import Path

_START_BYTES = 132

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp"),
    *(".jp2", ".jpx", ".jpf", ".j2k", ".j2c"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".czi"),
    *(".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".svslide", ".avs", ".dcm"),
)


class Format(Enum):
    """A file format, whose value is the pattern with which such a file starts."""

    PNG = rb"\x89PNG"
    JPEG = rb"\xff\xd8\xff"
    BMP = rb"BM.{13}\0"
    GIF = rb"GIF8[79]a"
    WEBP = rb"RIFF.{4}WEBP"
    JPEG_2000 = rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"
    TIFF = rb"II[*+]\0|MM\0[*+]"
    CZI = rb"ZISRAWFILE"
    HEIF = rb".{4}ftyp(hei[cxms]|hev[cx]|mif1|msf1|avi[fs])"
    DICOM = rb".{128}DICM"


_QUPATH = "Open it in QuPath, and choose File > Export images > OME-TIFF."
_PHOTO = "Open it in a photo program, and save it as JPEG or PNG."
_VENDOR = "Export it from the scanner's viewer as SVS or TIFF."
_HEIF = (
    "a HEIF or AVIF photograph",
    "Save it as JPEG from a photo program, or set an iPhone's camera to “Most Compatible”.",
)
# Several of these start as a TIFF that holds only a preview, so it is their extension that counts.
_UNREAD = {
    ".vsi": ("an Olympus VSI slide", _QUPATH),
    ".lif": ("a Leica LIF file", _QUPATH),
    ".nd2": ("a Nikon ND2 file", _QUPATH),
    ".zvi": ("a Zeiss ZVI file", _QUPATH),
    ".zarr": ("an OME-Zarr image", _QUPATH),
    **dict.fromkeys((".oib", ".oif", ".oir"), ("an Olympus FluoView file", _QUPATH)),
    **dict.fromkeys(
        (".isyntax", ".i2syntax"),
        ("a Philips iSyntax slide", "Export it as TIFF from Philips's image management system."),
    ),
    **dict.fromkeys(
        (".kfb", ".sdpc", ".mds", ".mdsx", ".tmap", ".zif", ".ibl"),
        ("a slide in its scanner's own format", _VENDOR),
    ),
    **dict.fromkeys((".heic", ".heif", ".hif", ".avif"), _HEIF),
    **dict.fromkeys((".jxl", ".jxr", ".psd", ".tga", ".ppm", ".pgm"), ("a picture in a rare format", _PHOTO)),
    **dict.fromkeys(
        (".dng", ".nef", ".cr2", ".cr3", ".arw", ".orf", ".rw2", ".raf"), ("a camera's raw file", _PHOTO)
    ),
}
UNREAD_SUFFIXES = tuple(_UNREAD)


def start_of(path: Path) -> bytes:
    """Enough of a file's start to tell its format by."""
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def format_of(start: bytes) -> Format | None:
    return next((kind for kind in Format if re.match(kind.value, start, re.DOTALL)), None)


def why_unread(path: Path, kind: Format | None) -> str | None:
    """For a known format that is not read, a sentence that says how to convert it."""
    known = _UNREAD.get(path.suffix.lower()) if kind in (None, Format.TIFF) else None
    what, advice = _HEIF if kind is Format.HEIF else known or (None, None)
    return what and f"{path}: this is {what}, which Evidia does not read. {advice}"
