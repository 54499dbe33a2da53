"""Teaches the atlas's reader from drawings alone: python -m scripts.atlas OUT.safetensors

Stored models depend on resources/atlas.safetensors, so a new atlas needs a new file and a new setting.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import nn

from engine.imaging.source import Pixels
from engine.imaging.tissue_mask import tile_tissue
from engine.learning.backbone import load_backbone
from engine.learning.backbone_files import DEFAULT_BACKBONE
from engine.tissue.atlas import LAYERS, new_reader
from engine.tissue.graph import BACKBONE_SCALE
from engine.tissue.superpixels import random_holes
from scripts.atlas.drawings import drawing

DRAWINGS, STEPS, BATCH, PATCHES = 1200, 500, 32, 32
# Each drawing's features are shifted at random, by this many times their spread between drawings, so that
# the reader survives the step to real tissue.
SHIFT = 1.5
# They are also shifted by what white holes do to another drawing, or a tear would count as malignant.
TORN, TEAR = range(DRAWINGS, DRAWINGS + 400), 8.0


def patches_of(pixels: Pixels) -> NDArray[np.float16]:
    """(patches, channels), without those of glass."""
    backbone = load_backbone(DEFAULT_BACKBONE, max(LAYERS))
    grid = np.concatenate(backbone.batch_maps(pixels[None], LAYERS, BACKBONE_SCALE), axis=-1)[0]
    tissue = cv2.resize(
        tile_tissue(pixels).astype(np.float32), grid.shape[1::-1], interpolation=cv2.INTER_AREA
    )
    return grid[tissue >= min(0.5, tissue.max())].astype(np.float16)


def tear_of(number: int) -> NDArray[np.float32]:
    """What white holes do to a drawing's mean features."""
    pixels, rng = drawing(number), np.random.default_rng([number, 1])
    torn = pixels.copy()
    torn[random_holes(pixels, rng)] = rng.integers(245, 256)
    after, before = (patches_of(each).mean(axis=0, dtype=np.float32) for each in (torn, pixels))
    return after - before


def teach(drawings: list[NDArray[np.float16]], tears: NDArray[np.float32]) -> nn.Module:
    torch.manual_seed(0)
    patches = [torch.from_numpy(each) for each in drawings]
    spread, mean = torch.std_mean(torch.cat(patches[::3]).float(), dim=0)
    between = torch.stack([each.float().mean(dim=0) for each in patches]).std(dim=0)
    reader = new_reader()
    optimiser = torch.optim.AdamW(reader.parameters(), 1e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        numbers = torch.randint(len(patches), (BATCH,))
        seen = torch.stack([patches[n][torch.randint(len(patches[n]), (PATCHES,))] for n in numbers]).float()
        seen += SHIFT * between * torch.randn(BATCH, 1, len(mean))
        seen += (
            TEAR * torch.randn(BATCH, 1, 1) * torch.from_numpy(tears)[torch.randint(len(tears), (BATCH, 1))]
        )
        logits = reader(nn.functional.dropout((seen - mean) / spread, 0.2)).mean(dim=(1, 2))
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, 0.05 + 0.9 * (numbers % 2)).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():  # The first layer takes over the standardising.
        reader[0].weight /= spread
        reader[0].bias -= reader[0].weight @ mean
    return reader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    drawings = [patches_of(drawing(number)) for number in range(DRAWINGS)]
    save_file(teach(drawings, np.array([tear_of(number) for number in TORN])).state_dict(), out)


if __name__ == "__main__":
    main()
