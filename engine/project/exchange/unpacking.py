"""The text of an annotation file, which may be zipped or gzipped."""

import gzip
import json
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from engine.project.exchange import PLAIN_SUFFIXES
from engine.project.exchange.reading import BadFile

MAX_BYTES = 500_000_000

FORMATS = "GeoJSON, labelme JSON, NDPA, or ASAP, ImageScope or HALO XML"

_DECLARED = re.compile(
    rb"""<\?xml[^>]{0,50} encoding=["']((?:iso|windows|cp|latin|gb|big5|euc|shift|koi8)[\w-]{0,20})["']""",
    re.IGNORECASE,
)


def read_text(path: Path) -> str:
    """Read a file as text. Its content, not its extension, says whether it is packed."""
    if path.exists() and not path.is_file():
        raise BadFile("this is not a file")
    _check_size(path.stat().st_size, "it is")
    with path.open("rb") as file:
        data = _unpacked(file)
    if not data:
        raise BadFile("the file is empty")
    if data.startswith(b"\xac\xed"):
        raise BadFile("this is QuPath's own data file. In QuPath, choose File ▸ Export objects as GeoJSON")
    # JSON is Unicode, and so is XML unless it declares otherwise. A guess would misread a short class name.
    encoding = declared[1].decode() if (declared := _DECLARED.match(data)) else json.detect_encoding(data)
    try:
        return data.decode(encoding, "surrogatepass").lstrip()
    except (UnicodeError, LookupError):
        raise BadFile(f"it is not {encoding.upper()} text. Import {FORMATS}, saved as UTF-8") from None


def _unpacked(file: IO[bytes]) -> bytes:
    start = file.read(4)
    try:
        if start.startswith(b"\x1f\x8b"):
            return _from_gzip(file)
        if start.startswith(b"PK"):
            return _from_zip(file)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError):
        raise BadFile("the archive is damaged or incomplete") from None
    return start + file.read()


def _from_gzip(file: IO[bytes]) -> bytes:
    """Unpack gzip. The size is measured first, so that a file past the limit takes no memory."""
    file.seek(0)
    with gzip.open(file) as packed:
        _check_size(packed.seek(MAX_BYTES + 1), "unpacked, it is")
        packed.seek(0)
        return packed.read()


def _from_zip(file: IO[bytes]) -> bytes:
    with zipfile.ZipFile(file) as archive:
        members = [each for each in archive.infolist() if _is_annotation_file(PurePosixPath(each.filename))]
        if not members:
            raise BadFile(f"the archive holds no annotation file ({', '.join(PLAIN_SUFFIXES)})")
        if len(members) > 1:
            first, second = (each.filename[:60] for each in members[:2])
            raise BadFile(
                f"the archive holds {len(members):,} annotation files, such as {first} and {second}. "
                "Unpack it, and import this image's"
            )
        (member,) = members
        if member.flag_bits & 1:
            raise BadFile("the archive has a password. Unpack it first")
        # The other methods unpack without a bound, whatever size the archive states.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadFile("the archive is compressed in an unusual way. Unpack it first")
        _check_size(member.file_size, "unpacked, it is")
        with archive.open(member) as packed:
            return packed.read(member.file_size)


def _is_annotation_file(name: PurePosixPath) -> bool:
    """Whether a member holds annotations, and is not the hidden twin that macOS adds."""
    return name.suffix.lower() in PLAIN_SUFFIXES and not name.name.startswith("._")


def _check_size(size: int, it_is: str) -> None:
    if size > MAX_BYTES:
        raise BadFile(f"{it_is} larger than {MAX_BYTES // 10**6} MB. Export fewer objects at a time")
