"""Telling a Pap preparation, a section in H&E and an immunostain from each other and from anything else.

The engines find "cells" and "nuclei" in anything. A small network of its own therefore first reads the
colour and structure of windows 64 µm across, and together they decide for the whole image.
`python -m scripts.preparations` trains it, and `python -m benchmarks.preparations` measures it.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from scipy.special import expit, logit
from torch import Tensor, nn

import resources
from engine.box import Box
from engine.imaging.counterstain import is_only_blue, with_dab
from engine.imaging.source import ImageSource, Pixels
from engine.learning.layers import block, densities
from engine.learning.preparation import Preparation
from engine.learning.splits import Floats

WEIGHTS = resources.FOLDER / "preparations.safetensors"
LEARNED = (Preparation.PAP, Preparation.SECTION, Preparation.IMMUNOSTAIN, Preparation.OTHER)
SIDE = 64
"""Of a window, in its pixels, each of which is about a µm."""

_PIXEL_SIZES = (0.125, 1.0)  # µm. A stated size beyond these is more likely wrong than right.
_USUAL_MPP = 0.25
_BLOCK = 4  # Windows along the side of a piece that is read at once.
_MOST_BLOCKS = 24
_OVERVIEW, _OVERVIEW_CONTRAST = 2048, 15  # Pixels, and grey levels within a block that holds anything.
_FLAT = 4.0  # Grey levels of deviation, below which a window shows nothing.
_COLOURLESS = 3  # Grey levels between the channels.
_ENOUGH = 16  # Windows, for a part of an image to speak for itself.
# The pooled probability of Pap below which an image is refused, by its number of windows. A single cell says
# little, and has the benefit of the doubt.
_WINDOWS, _LEAST_PAP = (1, 4), (0.05, 0.4)
_PLAINLY_PAP = 0.75  # Fields of fat reach about a half.
_IMMUNOSTAIN_WITH_DAB = 0.8  # Smears without any pink reach about 0.7.
_SUREST = 1e-4  # How near to certain one window may be.
# Training images are of another stain if their mean probability of Pap is below the first. They then stand
# for each kind that has the second.
_ALL_PAP, _SOME = 0.7, 0.05


class PreparationNetwork(nn.Sequential):
    """A logit for each of `LEARNED`."""

    def __init__(self) -> None:
        blocks = (block(3, 16, 2), block(16, 32, 2), block(32, 32), block(32, 64, 2), block(64, 64, 2))
        super().__init__(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, len(LEARNED)))

    def logits(self, batch: Tensor) -> Tensor:
        """The logits of densities, less their mean, which says more of the lamp than of the stain."""
        return self(batch - batch.mean(dim=(1, 2, 3), keepdim=True))


def preparation_of(source: ImageSource, mpp: float | None, part: Box | None = None) -> Preparation | None:
    """What `part` shows or, if that is too little to tell, the whole image. None for bare glass."""
    is_wide = part is not None and min(part.width, part.height) >= _side(mpp)
    windows = windows_of(source, mpp, part) if part and is_wide else []
    return judge_windows(windows if len(windows) >= _ENOUGH else windows_of(source, mpp, source.info.bounds))


def preparations_among(images: Sequence[Sequence[Pixels]]) -> tuple[Preparation, ...]:
    """What a model must be given, if it learned from images with these windows."""
    shown = [windows for windows in images if windows]
    judged = [judge_windows(windows) for windows in shown]
    kinds = {Preparation.PAP, *(kind for kind in Preparation if judged.count(kind) > _SOME * len(shown))}
    # One cell is given the benefit of the doubt, but a whole field in the same stain would not be.
    shares = np.mean([probabilities(windows).mean(axis=0) for windows in shown] or [[1, 0, 0, 0]], axis=0)
    if shares[0] < _ALL_PAP:
        kinds.update(kind for kind, share in zip(LEARNED, shares, strict=True) if share > _SOME)
    return tuple(kind for kind in Preparation if kind in kinds)


def judge_windows(windows: Sequence[Pixels]) -> Preparation | None:
    if not windows:
        return None
    if np.quantile(np.ptp(np.array(windows), axis=-1), 0.99) < _COLOURLESS:
        return Preparation.GREY
    pap, other = _pooled(windows)
    seen = Preparation.PAP if pap >= np.interp(len(windows), _WINDOWS, _LEAST_PAP) else other
    return Preparation.IMMUNOSTAIN if _is_counterstain(windows, seen) else seen


def is_plainly_pap(windows: Sequence[Pixels]) -> bool:
    """Whether it is a Pap preparation without any benefit of the doubt."""
    is_plain = len(windows) >= _WINDOWS[-1] and _pooled(windows)[0] >= _PLAINLY_PAP
    return is_plain and not _is_counterstain(windows, Preparation.PAP)


def _is_counterstain(windows: Sequence[Pixels], seen: Preparation) -> bool:
    """Whether it is an immunostain with hardly any DAB, which the network takes for H&E or for a smear.

    H&E is never only blue. A smear may be, but is still a smear once some of its nuclei are made brown.
    """
    pixels = np.concatenate(windows)
    if len(windows) < _WINDOWS[-1] or not is_only_blue(pixels):
        return False
    if seen is not Preparation.PAP:
        return seen is Preparation.SECTION
    said = probabilities(np.vsplit(with_dab(pixels), len(windows)))
    return bool(said[:, LEARNED.index(Preparation.IMMUNOSTAIN)].mean() >= _IMMUNOSTAIN_WITH_DAB)


def _pooled(windows: Sequence[Pixels]) -> tuple[float, Preparation]:
    """The probability of Pap, and the likeliest other kind."""
    # A window that is nearly all glass could be anything, and must not outvote those that show much.
    said, weights = probabilities(windows).clip(_SUREST, 1 - _SUREST), [*map(_contrast, windows)]
    pap = float(expit(np.average(logit(said[:, 0]), weights=weights)))
    return pap, LEARNED[1 + int((weights @ said)[1:].argmax())]


@torch.inference_mode()
def probabilities(windows: Sequence[Pixels]) -> Floats:
    """For each window, the probability of each of `LEARNED`."""
    return _network().logits(densities(windows)).softmax(dim=1).double().numpy()


def windows_of(source: ImageSource, mpp: float | None, box: Box) -> list[Pixels]:
    """The windows that show anything, from all over `box`. In a small image they are as large as fits."""
    side = min(_side(mpp), box.width, box.height)
    windows: list[Pixels] = []
    for piece in _pieces(source, box, side * _BLOCK):
        columns, rows = (max(1, round(length / side)) for length in (piece.width, piece.height))
        pixels = source.read(piece, (columns * SIDE, rows * SIDE))
        windows += [window for row in np.vsplit(pixels, rows) for window in np.hsplit(row, columns)]
    return [window for window in windows if shows_something(window)]


def shows_something(window: Pixels) -> bool:
    return _contrast(window) >= _FLAT


def _contrast(window: Pixels) -> float:
    return float(cv2.meanStdDev(window)[1].max())


def _side(mpp: float | None) -> float:
    """A window's side in the image's pixels."""
    return SIDE / float(np.clip(mpp or _USUAL_MPP, *_PIXEL_SIZES))


def _pieces(source: ImageSource, box: Box, side: float) -> list[Box]:
    """`box` cut into squares of about `side`. Of many, an even sample of those that are not bare glass."""
    columns, rows = (
        int(np.clip(round(length / side), 1, _OVERVIEW // 4)) for length in (box.width, box.height)
    )
    chosen = np.arange(columns * rows)
    if len(chosen) > _MOST_BLOCKS:
        fine = min(16, _OVERVIEW // max(columns, rows))
        overview = source.read(box, (columns * fine, rows * fine)).reshape(rows, fine, columns, fine, 3)
        chosen = np.flatnonzero(np.ptp(overview, axis=(1, 3)).max(axis=-1) >= _OVERVIEW_CONTRAST)
        chosen = np.random.default_rng(0).permutation(chosen)[:_MOST_BLOCKS]
    width, height = box.width // columns, box.height // rows
    return [
        Box(box.x + column * box.width // columns, box.y + row * box.height // rows, width, height)
        for row, column in (divmod(at, columns) for at in chosen.tolist())
    ]


@cache
def _network() -> PreparationNetwork:
    network = PreparationNetwork()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval()
