"""A cell as another laboratory might show it: in another stain, scale, focus and setting."""

from collections.abc import Sequence

import cv2
import numpy as np

from engine.cells.scene import MPP, Scene, random_turn, white_balanced
from engine.imaging.source import Pixels
from engine.learning.layers import GLASS
from engine.learning.splits import Floats

_SIDE = 320
_ZOOM, _STRETCH = 0.12, 0.05  # Deviations of their logarithms.
_CROPPED, _LAID = (
    0.3,
    0.6,
)  # The share that is cropped as one cell; of the other single cells, laid in a field.
DENSITIES = -np.log((np.arange(256, dtype=np.float32) + 4) / (GLASS + 4))
_HUES = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])  # The plane of colours without grey.


def varied(
    scene: Scene, centre: Floats, edge: Floats, single: bool, fields: Sequence[Scene], seed: int
) -> tuple[Scene, Floats, bool]:
    """A new scene, the place of the nucleus in it, and whether it is an image of one cell.

    `edge` is the cell's outline. A single cell may be laid into one of `fields`, and a cell of a field may
    be cropped, so that neither its setting nor its laboratory's look tells its class.
    """
    rng, middle = np.random.default_rng(seed), np.full(2, _SIDE * MPP / 2)
    turn = random_turn(rng) * np.exp(rng.normal(0, _ZOOM) + rng.normal(0, _STRETCH, 2))
    cropped = rng.random() < _CROPPED
    laid = single and not cropped and bool(fields) and rng.random() < _LAID
    stain = cv2.LUT((scene.isolated(edge) if laid else scene).window(centre, _SIDE, MPP, turn), DENSITIES)
    if laid:
        field = fields[int(rng.integers(len(fields)))]
        around = field.window(rng.uniform(0, field.size), _SIDE, MPP, random_turn(rng))
        stain = stain * rng.uniform(1, 1.6) + cv2.LUT(around, DENSITIES) * rng.uniform(0.3, 0.8)
    pixels = _photographed(_restained(stain, rng), rng)
    if not cropped:
        return Scene(pixels), middle, False
    ring = np.linalg.solve(turn, (edge - centre).T).T + middle
    low = (np.minimum(ring.min(axis=0), middle - 4) / MPP - rng.uniform(0, 16, 2)).clip(0).astype(int)
    high = (np.maximum(ring.max(axis=0), middle + 4) / MPP + rng.uniform(0, 16, 2)).astype(int)
    return Scene(white_balanced(pixels[low[1] : high[1], low[0] : high[0]])), middle - low * MPP, True


def _restained(stain: np.ndarray, rng: np.random.Generator) -> Pixels:
    angle = rng.uniform(-np.pi, np.pi) if rng.random() < 0.25 else rng.normal(0, 0.5)
    hues = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * rng.uniform(0.3, 1.4)
    grey = np.outer(1 + rng.normal(0, 0.14, 2) @ _HUES, np.full(3, 1 / 3))
    dyes = (grey + _HUES.T @ hues @ _HUES) * np.exp(rng.normal(0.05, 0.3))
    lamp = rng.normal(0.02, 0.04) + rng.normal(0, 0.02, 3)
    light = (GLASS + 4) * cv2.exp(cv2.transform(stain, -np.column_stack([dyes, lamp]))) - 4
    flare = rng.uniform(0, 0.1)
    return np.asarray((light * (1 - flare) + GLASS * flare).clip(0, 255), np.uint8)


def _photographed(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Blurred or sharpened, taken at up to 0.55 µm a pixel, and compressed."""
    soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.2, 0.7) / MPP)
    blur = rng.choice([0, rng.uniform(0.4, 1), -rng.uniform(0.3, 1.5)], p=[0.35, 0.35, 0.3])
    side = _SIDE if rng.random() < 0.5 else round(_SIDE * MPP / rng.uniform(0.3, 0.55))
    taken = cv2.resize(
        cv2.addWeighted(pixels, 1 - blur, soft, blur, 0), (side, side), None, 0, 0, cv2.INTER_AREA
    )
    file = cv2.imencode(".jpg", taken, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 98))])[1]
    return np.asarray(cv2.resize(np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR)), (_SIDE, _SIDE)), np.uint8)
