"""How epithelial nuclei lie together: round a lumen, in single file or in sheets. Points are in µm."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from engine.imaging.source import Pixels
from engine.nuclei.table import NEIGHBOURHOOD_UM

_MAP_UM = 2.0  # A pixel of the map of lumens.
# A lumen holds less than these shares of the dye in the nuclei, and in the cytoplasm, which may be clear.
_PALE, _CLEAR = 0.25, 0.5
_LINING_UM, _WALL_UM, _FILE_UM, _SHEET_UM = 14, 24, 15, 25
_LEAST_LINING, _LEAST_LINED = 5, 0.5
_NEAREST = 10


def neighbours(points: NDArray) -> NDArray:
    return np.asarray(KDTree(points).query_ball_point(points, NEIGHBOURHOOD_UM, return_length=True) - 1)


def arranged(points: NDArray, pixels: Pixels, mpp: float) -> list[NDArray[np.bool_]]:
    """Whether each nucleus is in a gland, in a file, and in a sheet. Several may hold."""
    distances, nearest = (each[:, 1:] for each in KDTree(points).query(points, _NEAREST + 1))
    offsets = points[np.minimum(nearest, len(points) - 1)] - points[:, None]
    angles = np.arctan2(offsets[..., 1], offsets[..., 0])
    shares = points / (np.array(pixels.shape[1::-1]) * mpp)
    return [_in_glands(shares, pixels, mpp), _in_files(distances, angles), _in_sheets(distances, angles)]


def _in_sheets(distances: NDArray, angles: NDArray) -> NDArray[np.bool_]:
    """Whether each nucleus has epithelial neighbours on every side."""
    around = np.sort(np.where(distances < _SHEET_UM, angles, angles[:, :1]), axis=1)
    gaps = np.diff(around, axis=1, append=around[:, :1] + 2 * np.pi)
    return np.asarray(gaps.max(axis=1) < 2 * np.pi / 3)


def _in_files(distances: NDArray, angles: NDArray) -> NDArray[np.bool_]:
    """Whether all of a nucleus's close neighbours, and at least two, lie on one line through it."""
    close = distances < _FILE_UM
    count = close.sum(axis=1)
    return np.asarray((count >= 2) & (np.abs((np.exp(2j * angles) * close).sum(axis=1)) > 0.85 * count))


def _in_glands(shares: NDArray, pixels: Pixels, mpp: float) -> NDArray[np.bool_]:
    """Whether each nucleus is in the wall of a lumen: a pale space that epithelium lines all round."""
    if len(shares) < _LEAST_LINING:
        return np.zeros(len(shares), bool)
    size = np.maximum(np.round(np.array(pixels.shape[1::-1]) * mpp / _MAP_UM), 1).astype(int)
    green = (
        cv2.resize(np.ascontiguousarray(pixels[..., 1]), size.tolist(), interpolation=cv2.INTER_AREA) + 1.0
    )
    density, places = np.log(np.quantile(green, 0.998) / green), shares * size
    columns, rows = np.clip(places.astype(int), 0, size - 1).T
    square = np.ones((3, 3), np.uint8)
    cytoplasm = cv2.erode(density, square, iterations=2)  # At a nucleus, the palest spot within 4 µm or so.
    limit = min(_PALE * np.median(density[rows, columns]), _CLEAR * np.median(cytoplasm[rows, columns]))
    pale = (density < limit).astype(np.uint8)
    spaces = cv2.morphologyEx(pale, cv2.MORPH_OPEN, square)
    count, labels = cv2.connectedComponents(spaces)
    rim_rows, rim_columns = np.nonzero(spaces > cv2.erode(spaces, square))
    if not len(rim_rows):
        return np.zeros(len(shares), bool)
    rim, owners = (
        np.stack([rim_columns, rim_rows], axis=1) + 0.5,
        labels[rim_rows, rim_columns].astype(np.intp),
    )
    # For each point of a rim, the nucleus that lines it; and from which side.
    reach, lining = KDTree(places).query(rim, distance_upper_bound=_LINING_UM / _MAP_UM)
    lined = np.isfinite(reach)
    towards = (rim[lined] - places[lining[lined]]) @ np.array([1, 1j])
    sides = np.zeros(count, complex)
    np.add.at(sides, owners[lined], towards / np.maximum(np.abs(towards), 1e-6))
    length, lined_length = np.bincount(owners, minlength=count), np.bincount(owners[lined], minlength=count)
    nuclei = np.bincount(
        np.unique(owners[lined] * len(shares) + lining[lined]) // len(shares), minlength=count
    )
    is_lumen = (lined_length >= _LEAST_LINED * length) & (nuclei >= _LEAST_LINING)
    is_lumen &= np.abs(sides) < 0.5 * lined_length
    return np.asarray(KDTree(rim[is_lumen[owners]]).query(places)[0] < _WALL_UM / _MAP_UM)
