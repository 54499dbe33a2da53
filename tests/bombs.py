"""Small files that ask for far more memory than a computer has, and the reader of each.

    python -m tests.bombs FOLDER

reads them all under a memory cap, and prints what each reader said.
"""

import json
import re
import resource
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
import tifffile
from pylibCZIrw.czi import create_czi

from engine.box import Box
from engine.cells.perceived import Perception
from engine.errors import EvidiaError
from engine.imaging.reader import open_image
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.learning.backbone_folder import check_backbone
from engine.learning.manifest import read_columns, read_manifest
from engine.learning.model_folder import open_model
from engine.project.exchange.importing import read_annotations
from engine.tables.reader import read_table
from ontology.reader import read_document

SPARE_BYTES = 300 * 2**20
LAUGHS = '<!ENTITY a0 "ha">' + "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(11))


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(999))) + chunk(b"IEND", b"")


def jpeg(side):
    data = imagecodecs.jpeg_encode(np.zeros((16, 16, 3), np.uint8))
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", side, side) + data[at + 4 :]


def jpeg_2000(side, form="j2k"):
    data = imagecodecs.jpeg2k_encode(np.zeros((16, 16, 3), np.uint8), codecformat=form)
    at = data.index(b"\xff\x4f\xff\x51") + 8
    return data[:at] + struct.pack(">6I", side, side, 0, 0, side, side) + data[at + 24 :]


def webp(side):
    data = imagecodecs.webp_encode(np.zeros((16, 16, 3), np.uint8), lossless=True)
    return data[:21] + struct.pack("<I", (side - 1) * (2**14 + 1)) + data[25:]


def pages(count):
    return lambda path: tifffile.imwrite(path, np.zeros((count, 1, 1), np.uint8), metadata=None)


def czi(side):
    def write(path):
        with create_czi(str(path)) as file:
            file.write(np.zeros((16, 16, 3), np.uint8))
        path.write_bytes(re.sub(rb"(?s)([XY]\0{7}).{4}(.{4}).{4}", claim, path.read_bytes()))

    def claim(match):
        return match[1] + struct.pack("<i", side) + match[2] + struct.pack("<i", side)

    return write


def tiff(tags, channels=3, pages=1, strip=None, **options):
    """A 16 × 16 image whose header then claims something else."""

    def write(path):
        with tifffile.TiffWriter(path) as file:
            for page in range(pages):
                data = iter([strip]) if strip else np.zeros((16, 16, channels), np.uint8)
                form = {
                    "shape": (16, 16, channels),
                    "dtype": np.uint8,
                    "compression": "zlib",
                    "metadata": None,
                }
                file.write(data, subfiletype=min(page, 1), planarconfig="contig", **form | options)
        with tifffile.TiffFile(path, mode="r+") as file:
            for name, value in tags.items():
                file.pages.first.tags[name].overwrite(value)

    return write


def workbook(sheet, strings="", start="", name="xl/worksheets/sheet1.xml"):
    def write(path):
        links = f'<Relationships><Relationship Id="r" Target="/{name}"/></Relationships>'
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
            book.writestr(
                "xl/workbook.xml", '<workbook><sheets><sheet name="a" r:id="r"/></sheets></workbook>'
            )
            book.writestr("xl/_rels/workbook.xml.rels", links)
            book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{strings}</t></si></sst>")
            book.writestr(name, f"{start}<worksheet><sheetData>{sheet}</sheetData></worksheet>")

    return write


def sparse(size, start=b""):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def packed_zeros(path):
    packer = zlib.compressobj()
    block = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    path.write_bytes(block + (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)) * 4000)


def backbone(path):
    (path.parent / "model.safetensors").touch()
    check_backbone(path.parent)


READERS = {
    "image": open_image,
    "table": lambda path: read_table(Job(), path),
    "manifest": read_manifest,
    "points": lambda path: read_columns(path, ("path", "x", "y")),
    "outlines": lambda path: read_annotations(Job(), path, ImageInfo(9, 9, Box(0, 0, 9, 9), None, False), []),
    "model": lambda path: open_model(path.parent),
    "backbone": backbone,
    "knowledge": read_document,
    "cells": lambda path: Perception.from_bytes(path.read_bytes()),
}
_NEAR, _FAR = '<c r="A1"><v>1</v></c>', '<c s="1" r="XFD1000000"><v>1</v></c>'
_WIDE, _TILED = {"ImageWidth": 12_000, "ImageLength": 12_000, "RowsPerStrip": 12_000}, {"tile": (16, 16)}
_HUGE_TILES = {"TileWidth": 60_000, "TileLength": 60_000}
# By reader and name: the content or what writes it, and words of the refusal.
BOMBS = {
    "image/a.png": (png(60_000, 60_000), "150 megapixels"),
    "image/thread.png": (png(1, 140_000_000), "pixels a side"),
    "image/a.jpg": (jpeg(65_000), "150 megapixels"),
    "image/a.bmp": (
        b"BM" + struct.pack("<3I3i2H6I", 99, 0, 54, 40, 60_000, 60_000, 1, 24, *[0] * 6),
        "150 mega",
    ),
    "image/channels.tif": (tiff(_WIDE, 200, photometric="minisblack"), "1.2 GB"),
    "image/tiles.tif": (tiff(_HUGE_TILES, **_TILED), "smaller tiles"),
    "image/slide.tif": (tiff(_HUGE_TILES, pages=2, **_TILED), "smaller tiles"),
    "image/strip.tif": (tiff({}, strip=jpeg(65_000), compression="jpeg"), "damaged"),
    "image/a.webp": (webp(16_000), "150 megapixels"),
    "image/a.j2k": (jpeg_2000(60_000), "150 megapixels"),
    "image/a.jp2": (jpeg_2000(60_000, "jp2"), "damaged"),
    "image/a.gif": (
        b"GIF89a" + struct.pack("<2H3x", 60_000, 60_000) + b"," + struct.pack("<4H", 0, 0, 1, 1) + b"\0\2\0;",
        "150 mega",
    ),
    "image/a.czi": (czi(60_000), "smaller tiles"),
    "image/webp.tif": (tiff({}, strip=webp(16_000), compression="webp"), "damaged"),
    "image/j2k.tif": (tiff({}, strip=jpeg_2000(60_000), compression="jpeg2000"), "damaged"),
    "image/pages.tif": (pages(1001), "1,000 scenes"),
    "image/long.tif": (tiff({"ImageWidth": 2_000_000, "ImageLength": 16}, pages=2, **_TILED), "a side"),
    "table/a.csv": (sparse(2**31), "at most 1 GB"),
    "table/far.xlsx": (workbook(f"<row>{_FAR}{_NEAR}</row>"), "column XFD"),
    "table/prefixed.xlsx": (
        workbook(f"<row>{_NEAR}{_FAR}</row>".replace("<c", "<x:c").replace("</c", "</x:c")),
        "XFD",
    ),
    "table/renamed.xlsx": (workbook(f"<row>{_NEAR}{_FAR}</row>", name="xl/media/a.png"), "column XFD"),
    "table/unnumbered.xlsx": (
        workbook(f'<row>{"<c><v>1</v></c>" * 9000}</row><row r="999999"><c><v>1</v></c></row>'),
        "stray",
    ),
    "table/text.xlsx": (workbook('<row><c t="s"><v>0</v></c></row>' * 9000, "a" * 10**6), "GB of text"),
    "table/laughs.xlsx": (workbook("&a11;", start=f"<!DOCTYPE a [{LAUGHS}]>"), "entities"),
    "manifest/a.csv": (sparse(2**31), "at most 64 MB"),
    "points/a.csv": ("path,x,y\n" + "a,1,1\n" * 3_000_000, "2,000,000 lines"),
    "outlines/big.geojson": (sparse(2**31), "500 MB"),
    "outlines/nested.geojson": ("[" * 10**6, "nested"),
    "outlines/objects.geojson": ("[" + "{}," * 10**7, "10,000,000 points"),
    "outlines/numbers.geojson": ("[" + "1," * 31_000_000, "30,000,000 values"),
    "outlines/laughs.xml": (f"<!DOCTYPE a [{LAUGHS}]><a>&a11;</a>", "entities"),
    "outlines/default.xml": (
        f'<!DOCTYPE a [<!ATTLIST b c CDATA "{"x" * 10**6}">]><a>{"<b/>" * 9000}</a>',
        "DOCTYPE",
    ),
    "outlines/tags.xml": ("<a>" * 3_000_000, "2,000,000 XML tags"),
    "model/card.json": (sparse(2**31), "32 MB"),
    "backbone/config.json": (json.dumps({"vision_config": {"hidden_size": 10**6}}), "hidden_size"),
    "knowledge/big.owl": (sparse(2**31), "8 MB"),
    "knowledge/laughs.owl": (f"<!DOCTYPE a [{LAUGHS}]><a>&a11;</a>", "abbreviation"),
    "knowledge/nested.owl": ("<a>" * 10**6, "nested"),
    "cells/stored": (packed_zeros, "damaged"),
}


def main(folder):
    cap = psutil.Process().memory_info().vms + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for name, (content, _) in BOMBS.items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        content(path) if callable(content) else path.write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        try:
            READERS[path.parent.name](path)
            said = "It was read."
        except (EvidiaError, MemoryError) as error:
            said = str(error)
        path.unlink()
        sys.stdout.write(json.dumps([name, said]) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
