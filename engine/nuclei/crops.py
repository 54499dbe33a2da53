"""Training examples: turned, scaled and restained crops of marked images, with the right answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.reader import open_image
from engine.imaging.source import Pixels
from engine.nuclei.dataset import UNTYPED, MarkedImage
from engine.nuclei.network import MAP_STRIDE
from engine.nuclei.simulation import immunostained, rescanned, restained, rough_mask
from engine.nuclei.table import DIRECTIONS, RAYS, WORKING_MPP

SIDE = 160
MOST_POINTS = 48

_MAP_SIDE = SIDE // MAP_STRIDE
_PEAK_SIGMA = 3.2  # Lengths are in the crop's pixels.
_RAY_STEPS = np.arange(0.25, 30, 0.5, dtype=np.float32)
_IMMUNOSTAINED = 0.25
_ZOOM = 0.2  # The most, as a logarithm.


@dataclass(frozen=True)
class Crop:
    pixels: Pixels
    centres: NDArray[np.float32]  # This and the next two are maps.
    inside: NDArray[np.float32]  # NaN where the image has no mask.
    marked: NDArray[np.bool_]  # False beyond the image.
    points: NDArray[np.float32]  # MOST_POINTS of them, near the centres.
    types: NDArray[np.int64]  # UNTYPED where not known, and for the points that only fill up.
    radii: NDArray[np.float32]  # NaN likewise.


class Crops:
    """Draws crops at random. Each collection is drawn from by the root of its number of nuclei."""

    def __init__(self, images: Sequence[MarkedImage], rng: np.random.Generator) -> None:
        self._images, self._rng = images, rng
        self._pixels = [_at_working_scale(image) for image in images]
        self._nuclei = [_numbered(image, pixels) for image, pixels in zip(images, self._pixels, strict=True)]
        _, collection = np.unique(
            [(image.collection, image.mask is None) for image in images], axis=0, return_inverse=True
        )
        counts = np.array([len(image.points) + 50.0 for image in images])
        weights = np.sqrt(counts) / np.bincount(collection, np.sqrt(counts))[collection]
        weights *= np.sqrt(np.bincount(collection, counts))[collection]
        weights *= [1.5 if (image.types != UNTYPED).any() else 1 for image in images]
        self._chances = weights / weights.sum()

    def draw(self) -> Crop:
        rng = self._rng
        index = rng.choice(len(self._images), p=self._chances)
        image, whole = self._images[index], self._pixels[index]
        zoom = np.exp(rng.uniform(-_ZOOM, _ZOOM))
        size = np.array(whole.shape[1::-1])
        linear = zoom * _turn(rng)
        inset = np.minimum(0.3 * SIDE / zoom, size / 2)
        shift = SIDE / 2 - linear @ rng.uniform(inset, size - inset)
        matrix = _between_centres(linear, shift)
        pixels = np.asarray(
            cv2.warpAffine(whole, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT), np.uint8
        )
        if image.positive is None and rng.uniform() < _IMMUNOSTAINED:
            nuclei = _warped(self._nuclei[index], matrix, SIDE, cv2.BORDER_REFLECT)
            positive = rng.uniform(size=self._nuclei[index].max() + 1) < rng.uniform() ** 1.5
            pixels = immunostained(pixels, nuclei, positive, rng)
        elif rng.uniform() < 0.9:
            pixels = restained(pixels, rng)

        on_map = _between_centres(linear / MAP_STRIDE, shift / MAP_STRIDE)
        marked = _warped(np.ones(whole.shape[:2], np.int32), on_map, _MAP_SIDE) > 0
        linear = linear * image.mpp / WORKING_MPP  # From here on, from the image's own pixels.
        points = image.points @ linear.T + shift
        near = np.flatnonzero((np.abs(points - SIDE / 2) < SIDE / 2 + 8).all(axis=1))
        within = near[(np.abs(points[near] - SIDE / 2) < SIDE / 2 - 3).all(axis=1)]
        chosen = rng.permutation(within)[:MOST_POINTS]
        spots, types = np.zeros((MOST_POINTS, 2), np.float32), np.full(MOST_POINTS, UNTYPED)
        spots[: len(chosen)] = points[chosen] + rng.normal(0, 0.9, (len(chosen), 2))
        types[: len(chosen)] = image.types[chosen]
        radii = np.full((MOST_POINTS, RAYS), np.nan, np.float32)
        inside = np.full((_MAP_SIDE, _MAP_SIDE), np.nan, np.float32)
        if image.mask is not None:
            radii[: len(chosen)] = _radii(image.mask, spots[: len(chosen)], linear, shift)
            covered = _warped(image.mask, _between_centres(linear, shift), SIDE) > 0
            inside[:] = cv2.resize(covered.astype(np.float32), inside.shape, interpolation=cv2.INTER_AREA)
        return Crop(rescanned(pixels, rng), _peaks(points[near]), inside, marked, spots, types, radii)


def _at_working_scale(image: MarkedImage) -> Pixels:
    with open_image(image.path) as source:
        box, scale = source.info.bounds, image.mpp / WORKING_MPP
        return source.read(box, (max(1, round(box.width * scale)), max(1, round(box.height * scale))))


def _numbered(image: MarkedImage, pixels: Pixels) -> NDArray[np.int32]:
    if image.mask is None:
        return rough_mask(pixels, image.points * np.float32(image.mpp / WORKING_MPP))
    return np.asarray(
        cv2.resize(image.mask, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.int32
    )


def _turn(rng: np.random.Generator) -> NDArray[np.float64]:
    """Any turn, perhaps mirrored, and a little stretched."""
    angle, stretch = rng.uniform(0, 2 * np.pi), np.exp(rng.uniform(-0.07, 0.07))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return turn * [stretch * rng.choice([-1, 1]), 1 / stretch]


def _between_centres(linear: NDArray, shift: NDArray) -> NDArray[np.float64]:
    """OpenCV counts from the middle of a pixel, and Evidia from its corner."""
    return np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])


def _warped(
    numbers: NDArray, matrix: NDArray, side: int, border: int = cv2.BORDER_CONSTANT
) -> NDArray[np.int32]:
    return np.asarray(
        cv2.warpAffine(numbers, matrix, (side, side), None, cv2.INTER_NEAREST, border), np.int32
    )


def _peaks(points: NDArray) -> NDArray[np.float32]:
    places = (np.arange(_MAP_SIDE) + 0.5) * MAP_STRIDE
    across, down = np.exp(-0.5 * ((places - points.T[..., None]) / _PEAK_SIGMA) ** 2).astype(np.float32)
    return np.asarray((down[:, :, None] * across[:, None]).max(axis=0, initial=0))


def _radii(mask: NDArray[np.int32], spots: NDArray, linear: NDArray, shift: NDArray) -> NDArray[np.float32]:
    """How far each ray runs before it leaves the nucleus that it starts in. NaN if it starts in none."""
    back = np.linalg.inv(linear).T
    starts, steps = ((spots - shift) @ back).astype(np.float32), (DIRECTIONS @ back).astype(np.float32)
    x, y = (
        np.floor(starts[:, axis, None, None] + steps[:, axis, None] * _RAY_STEPS).astype(np.int32)
        for axis in (0, 1)
    )
    is_on_image = (x >= 0) & (x < mask.shape[1]) & (y >= 0) & (y < mask.shape[0])
    numbers = mask.take(y * mask.shape[1] + x, mode="clip") * is_on_image
    own = numbers[:, :1, :1]
    radii = np.logical_and.accumulate(numbers == own, axis=2).sum(axis=2) * np.float32(0.5)
    return np.where(own[:, 0] > 0, radii, np.nan).astype(np.float32)
