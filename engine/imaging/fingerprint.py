"""Recognising an image by its content, whatever it is called and wherever it lies."""

import hashlib
import os
from pathlib import Path

from engine.errors import EvidiaError
from engine.imaging.address import split_address
from engine.imaging.discovery import slide_files

# Projects and model cards store fingerprints: changing any of these makes every large image a stranger.
WHOLE_FILE_BYTES = 64 * 2**20
_SAMPLES = 256
_SAMPLE_BYTES = 2**15


def fingerprint(path: Path) -> str:
    """A SHA-256, in hex. It covers the data files of an MRXS slide, and the whole series of a DICOM one.

    Of a large file it covers the size and evenly spread samples, the first and last bytes among them.
    That tells scans apart, but may miss a few changed bytes.
    """
    try:
        files = slide_files(path)
        # An MRXS slide is dozens of files, each of a moderate size.
        whole = sum(file.stat().st_size for file in files) <= WHOLE_FILE_BYTES
        digests = sorted({_digest(file, whole=whole) for file in files})
    except OSError as error:
        raise EvidiaError(f"{error.filename or path}: the file cannot be read ({error.strerror}).") from error
    of_file = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    return part_fingerprint(of_file, split_address(path)[1])


def part_fingerprint(of_file: str, part: str) -> str:
    """The fingerprint of one scene or associated image. The first scene has the file's."""
    return of_file if part in ("", "1") else hashlib.sha256(f"{of_file}#{part}".encode()).hexdigest()


def _digest(path: Path, *, whole: bool) -> str:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if whole or size <= _SAMPLES * _SAMPLE_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(size.to_bytes(8))
        for sample in range(_SAMPLES):
            file.seek((size - _SAMPLE_BYTES) * sample // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
        return digest.hexdigest()
