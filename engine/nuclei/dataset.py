"""Images with marked nuclei, to train and to evaluate on.

A set is a manifest of images. Each image has a mask with one number a nucleus, or points in a `points.csv`
beside the manifest, or both.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.errors import EvidiaError
from engine.imaging.fingerprint import fingerprint
from engine.imaging.reader import read_info
from engine.imaging.scale import checked_mpp
from engine.learning.manifest import Cells, read_columns
from engine.nuclei.table import TYPES
from engine.words import listed

MANIFEST, POINTS = "manifest.csv", "points.csv"
UNTYPED = -1
MOST_PIXELS = 50_000_000

_STAINING = ("negative", "positive")


@dataclass(frozen=True)
class MarkedImage:
    path: Path
    collection: str  # The name of its manifest's folder.
    patient: str | None
    site: str | None
    fold: int | None
    mpp: float
    area_um2: float
    points: NDArray[np.float32]  # (nuclei, 2), in the image's pixels.
    types: NDArray[np.int64]  # An index into TYPES, or UNTYPED.
    positive: NDArray[np.bool_] | None  # Only in an immunostain.
    mask: NDArray[np.int32] | None  # 0 outside the nuclei.

    @property
    def group(self) -> str:
        return self.patient or str(self.path)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.path)


def read_marked(data: Sequence[Path], mpp: float | None = None) -> list[MarkedImage]:
    """Each of `data` is a manifest, its folder, or a folder of such folders. `mpp` overrides all others."""
    manifests = dict.fromkeys(manifest for path in data for manifest in _manifests(path))
    return [image for manifest in manifests for image in _read_set(manifest, mpp)]


def _manifests(path: Path) -> list[Path]:
    if not path.exists():
        raise EvidiaError(f"{path}: the file or folder does not exist.")
    if path.is_file():
        return [path]
    if found := list(path.glob(MANIFEST)) or sorted(path.glob(f"*/{MANIFEST}")):
        return found
    raise EvidiaError(f"{path}: the folder holds no {MANIFEST}.")


def _read_set(manifest: Path, mpp: float | None) -> list[MarkedImage]:
    rows = {row.path: row for row in read_columns(manifest, ("path",))}
    marks = defaultdict(list)
    if (file := manifest.with_name(POINTS)).is_file():
        for mark in read_columns(file, ("path", "x", "y")):
            marks[mark.path].append(mark)
    # Points of an image that exists but is not listed are those of another subset. A mistyped name is not.
    for path, (first, *_) in marks.items():
        if path not in rows and not path.exists():
            raise first.wrong("path", "an image of this set")
    if not marks.keys() & rows.keys() and not any("mask" in row.given for row in rows.values()):
        raise EvidiaError(
            f"{manifest}: none of its images has marked nuclei. Add a column mask, or a {POINTS} beside it."
        )
    return [_image(row, marks[path], mpp) for path, row in rows.items()]


def _image(row: Cells, marks: list[Cells], mpp: float | None) -> MarkedImage:
    info, fold = read_info(row.path), row.number("fold")
    if info.width * info.height > MOST_PIXELS:
        raise EvidiaError(f"{row.path}: a marked image may have at most {MOST_PIXELS:,} pixels.")
    mpp = mpp or row.number("mpp") or info.mpp
    if mpp is None:
        raise EvidiaError(f"{row.path}: its pixel size is not known. Add a column mpp, or give --mpp.")
    if fold is not None and not (fold.is_integer() and fold >= 0):
        raise row.wrong("fold", "a whole number")
    mask = _mask(row.file_named("mask"), (info.height, info.width)) if "mask" in row.given else None
    points = np.array([(mark.number("x"), mark.number("y")) for mark in marks], np.float32).reshape(-1, 2)
    for mark, (x, y) in zip(marks, points, strict=True):
        if not (0 <= x <= info.width and 0 <= y <= info.height):
            raise EvidiaError(f"{mark.file}, line {mark.line}: the point lies outside {row.path.name}.")
    names = [_type(mark) for mark in marks]
    if mask is not None and not marks:
        numbers = np.arange(1, mask.max() + 1)
        points = np.array(ndimage.center_of_mass(mask > 0, mask, numbers), np.float32).reshape(-1, 2)[:, ::-1]
        names = [""] * len(points)
    is_immunostain = not set(names).isdisjoint(_STAINING)
    for mark, name in zip(marks, names, strict=False):
        if is_immunostain and name not in _STAINING:
            raise EvidiaError(
                f"{mark.file}, line {mark.line}: in an immunostain, each type must be positive or negative."
            )
    return MarkedImage(
        path=row.path,
        collection=row.file.resolve().parent.name,
        patient=row.given.get("patient") or row.given.get("group"),
        site=row.given.get("site") or row.given.get("laboratory"),
        fold=None if fold is None else int(fold),
        mpp=checked_mpp(mpp),
        area_um2=info.bounds.area * mpp**2,
        points=points + np.float32(0.5),
        types=np.array([TYPES.index(name) if name in TYPES else UNTYPED for name in names], np.int64),
        positive=np.array([name == "positive" for name in names]) if is_immunostain else None,
        mask=mask,
    )


def _type(mark: Cells) -> str:
    name = mark.given.get("type", "").casefold()
    if name not in ("", *TYPES, *_STAINING):
        raise mark.wrong("type", f"one of {listed([*TYPES, *_STAINING])}")
    return name


def _mask(path: Path, shape: tuple[int, int]) -> NDArray[np.int32]:
    """The nuclei are numbered anew from 1. In a mask of two values, each patch is a nucleus."""
    info = read_info(path)
    if (info.height, info.width) != shape:
        raise EvidiaError(f"{path}: the mask is not the size of its image.")
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.ndim != 2:
        raise EvidiaError(
            f"{path}: a mask is a grey PNG or TIFF with one number a nucleus, and 0 around them."
        )
    numbers = np.union1d(values, [0])
    if len(numbers) == 2:
        return np.asarray(ndimage.label(values)[0], np.int32)
    return np.searchsorted(numbers, values).astype(np.int32)
