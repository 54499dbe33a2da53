"""Seeded drawings of Pap smears, for the demo and for tests. No patient is in them."""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from engine.files import replacing
from engine.imaging.header import SYNTHETIC_MARK
from engine.imaging.scale import MICRONS_IN
from engine.imaging.source import Pixels

MPP = 0.25

Plane = NDArray[np.float32]

# What each dye takes from red, green and blue.
_PINK, _ORANGE, _GREEN = (0.03, 0.42, 0.3), (0.0, 0.36, 0.62), (0.52, 0.22, 0.17)
_HAEMATOXYLIN = np.array((0.85, 1.05, 0.55), np.float32)


@dataclass(frozen=True)
class _Type:
    label: str
    cell: tuple[float, float]  # The range of its radius, in µm.
    nucleus: tuple[float, float]
    stain: tuple[float, float]  # Of the nucleus.
    dyes: tuple[tuple[float, float, float], ...]
    depth: float  # Of the cytoplasm's stain.
    stretch: float = 1.15


_TYPES = {
    "superficial": _Type("NILM", (22, 29), (2.2, 3.1), (1.4, 1.9), (_PINK, _ORANGE), 0.8),
    "intermediate": _Type("NILM", (18, 26), (3.2, 4.6), (0.6, 1.0), (_GREEN, _GREEN, _PINK), 0.8),
    "columnar": _Type("NILM", (6.5, 8), (3.2, 4.1), (0.5, 0.8), (_GREEN,), 0.7, 1.7),
    "LSIL": _Type("LSIL", (13, 21), (5.2, 8.0), (0.7, 1.3), (_GREEN, _PINK, _ORANGE), 1.1),
    "HSIL": _Type("HSIL", (8, 11), (5.3, 7.0), (0.9, 1.6), (_GREEN,), 1.5),
}


@dataclass(frozen=True)
class SyntheticCell:
    x: float  # Of its nucleus, in pixels.
    y: float
    label: str  # A Bethesda term.
    diagnosis: str


@dataclass(frozen=True)
class SyntheticField:
    pixels: Pixels
    cells: tuple[SyntheticCell, ...]  # Leucocytes and debris are drawn too, and not listed.
    mask: NDArray[np.uint8]  # 1 cytoplasm, 2 nucleus; where cells overlap, the last drawn.


def draw_field(seed: int, abnormal: int = 4, size: tuple[int, int] = (1280, 960)) -> SyntheticField:
    """Normal cells and `abnormal` others, HSIL and LSIL by turns, as far as there is room."""
    rng, area = np.random.default_rng(seed), size[0] * size[1] * MPP**2
    normal = rng.choice(list(_TYPES)[:3], round(area / 3300), p=(0.42, 0.48, 0.1)).tolist()
    placed: list[tuple[str, NDArray]] = []
    for name in [("HSIL", "LSIL")[turn % 2] for turn in range(abnormal)] + normal:
        for at in rng.uniform(32, np.subtract(size, 32), (40, 2)):
            gaps = (np.hypot(*(at - there)) * MPP - _TYPES[other].cell[1] * 0.6 for other, there in placed)
            if min(gaps, default=np.inf) > _TYPES[name].cell[1] * 0.6:
                placed.append((name, at))
                break
    return _drawn(rng, size, placed, round(area / rng.uniform(1500, 4000)))


def draw_cell(seed: int, diagnosis: str) -> SyntheticField:
    """One cell, cropped tightly, as in a data set of single cells."""
    field = _drawn(np.random.default_rng(seed), (360, 360), [(diagnosis, np.array([180.0, 180.0]))], 2)
    x, y, width, height = cv2.boundingRect(cv2.dilate(field.mask, np.ones((9, 9))))
    crop = np.s_[y : y + height, x : x + width]
    cell = SyntheticCell(180 - x, 180 - y, _TYPES[diagnosis].label, diagnosis)
    return SyntheticField(field.pixels[crop], (cell,), field.mask[crop])


def save_field(field: SyntheticField, path: Path) -> None:
    """Write a PNG that states its pixel size, and that it is synthetic."""
    text = PngInfo()
    text.add_text("Description", SYNTHETIC_MARK)
    dpi = MICRONS_IN["inch"] / MPP
    with replacing(path) as draft:
        Image.fromarray(field.pixels).save(draft, "PNG", pnginfo=text, dpi=(dpi, dpi), compress_level=1)


def save_dataset(folder: Path, fields: int, cells: int, seed: int = 0, side: int = 800) -> Path:
    """Labelled fields and masked single cells, drawn from `seed` onward. Returns the manifest."""
    rows: list[tuple[object, ...]] = [("path", "label", "group", "x", "y", "mask", "diagnosis")]
    for number in range(seed, seed + fields):
        field, name = draw_field(number, 4 if number % 3 else 0, (side, side)), f"field-{number}.png"
        save_field(field, folder / name)
        rows += [(name, c.label, name, round(c.x, 1), round(c.y, 1), "", c.diagnosis) for c in field.cells]
    for number in range(seed + fields, seed + fields + cells):
        one, name = draw_cell(number, list(_TYPES)[number % len(_TYPES)]), f"cell-{number}"
        save_field(one, folder / f"{name}.png")
        Image.fromarray(one.mask).save(folder / f"{name}-mask.png")
        rows.append(
            (f"{name}.png", one.cells[0].label, name, "", "", f"{name}-mask.png", one.cells[0].diagnosis)
        )
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as manifest:
        csv.writer(manifest).writerows(rows)
    return folder / "manifest.csv"


def _drawn(
    rng: Generator, size: tuple[int, int], placed: list[tuple[str, NDArray]], leucocytes: int
) -> SyntheticField:
    shape = size[::-1]
    density, mask = np.zeros((*shape, 3), np.float32), np.zeros(shape, np.uint8)
    fine, clumps, broad = (_noise(rng, shape, grain) for grain in (2, 5, 40))
    for name, at in placed:
        kind, turn = _TYPES[name], rng.uniform(0, np.pi)
        radius, core = rng.uniform(*kind.cell), rng.uniform(*kind.nucleus)
        middle = at + rng.normal(0, 0.09 * (radius - core) / MPP, 2)
        corners = int(rng.integers(6, 10)) if radius > 17 else 0
        box, within = _blob(rng, shape, middle, radius, kind.stretch, turn, 0.05, corners)
        body = np.clip(within * radius * 3, 0, 1)
        folds = np.exp(-((broad[box] * 9 + rng.normal(0, 5)) ** 2)) * (radius > 17)
        thickness = (
            1
            + 0.14 * broad[box]
            + 0.07 * fine[box]
            + 0.3 * folds
            + 0.4 * np.exp(-np.abs(within) * radius * 2)
        )
        dye = (
            np.array(kind.dyes[rng.integers(len(kind.dyes))], np.float32) * kind.depth * rng.uniform(0.7, 1.3)
        )
        density[box] += (body * thickness)[..., None] * dye
        mask[box] = np.maximum(mask[box], body > 0.5)

        ragged = 0.015 if kind.label == "NILM" else 0.04
        box, within = _blob(rng, shape, at, core, rng.uniform(1, 1.18), turn, ragged)
        body = np.clip(within * core * 3, 0, 1)
        chromatin = (
            1 + 0.08 * fine[box] + 4 * ragged * clumps[box] + 0.25 * np.exp(-np.abs(within) * core * 2)
        )
        density[box] += (body * chromatin * rng.uniform(*kind.stain))[..., None] * _HAEMATOXYLIN
        mask[box][body > 0.5] = 2
    for at in rng.uniform(0, size, (leucocytes, 2)):
        if all(np.hypot(*(at - there)) * MPP > 14 for _, there in placed):
            _leucocyte(rng, density, at)
    for at in rng.uniform(0, size, (leucocytes // 3, 2)):
        box, within = _blob(rng, shape, at, rng.uniform(0.6, 1.5), 1.4, rng.uniform(0, np.pi), 0.15)
        density[box] += np.clip(within * 2, 0, 1)[..., None] * rng.uniform(0.6, 1.4)
    density = density * rng.uniform(0.85, 1.15, 3).astype(np.float32) + (0.008 * (2 + broad))[..., None]
    light = cv2.GaussianBlur(np.exp(-density), (0, 0), 0.9) * rng.uniform(238, 250, 3).astype(np.float32)
    light = light + rng.standard_normal(light.shape, np.float32)
    cells = tuple(SyntheticCell(float(x), float(y), _TYPES[name].label, name) for name, (x, y) in placed)
    return SyntheticField(np.clip(light, 0, 255).astype(np.uint8), cells, mask)


def _leucocyte(rng: Generator, density: Plane, at: NDArray) -> None:
    """A neutrophil: three dark lobes in faint cytoplasm."""
    box, within = _blob(rng, density.shape[:2], at, 4.6, 1.1, 0, 0.05)
    density[box] += np.clip(within * 6, 0, 1)[..., None] * np.array(_GREEN, np.float32) * 0.4
    for angle in rng.uniform(0, 7) + np.arange(3) * rng.uniform(1.4, 2.1):
        lobe = at + 1.9 / MPP * np.array([np.cos(angle), np.sin(angle)])
        box, within = _blob(rng, density.shape[:2], lobe, rng.uniform(1.3, 1.8), 1.2, angle, 0.05)
        density[box] += np.clip(within * 4, 0, 1)[..., None] * _HAEMATOXYLIN * 1.6


def _blob(
    rng: Generator,
    shape: tuple[int, ...],
    at: NDArray,
    radius: float,
    stretch: float,
    turn: float,
    ragged: float,
    corners: int = 0,
) -> tuple[tuple[slice, slice], Plane]:
    """A box on the image, and in it a plane that falls from 1 at `at` through 0 at the blob's edge."""
    reach = 1.5 * radius * stretch / MPP
    (left, top), (right, bottom) = (
        np.clip(at + side, 0, shape[::-1]).astype(int) for side in (-reach, reach)
    )
    spots = (
        np.arange(left, right) + 0.5 - at[0] + 1j * (np.arange(top, bottom)[:, None] + 0.5 - at[1])
    ) * np.exp(-1j * turn)
    spots = spots.real / stretch + 1j * spots.imag * stretch
    angles = np.linspace(-np.pi, np.pi, 91)
    edge = 1 + sum(
        ragged * rng.normal(0, 2 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 8)
    )
    if corners:
        side = 2 * np.pi / corners
        edge *= 0.96 / np.cos((angles + 0.2 * np.sin(2 * angles + turn)) % side - side / 2)
    within = 1 - np.abs(spots) * MPP / (radius * np.interp(np.angle(spots), angles, edge))
    return np.s_[top:bottom, left:right], within.astype(np.float32)


def _noise(rng: Generator, shape: tuple[int, ...], grain: int) -> Plane:
    coarse = rng.standard_normal((shape[0] // grain + 2, shape[1] // grain + 2), np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)
