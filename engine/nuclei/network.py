"""The network that finds, outlines and types nuclei.

A small U-Net draws a map whose peaks are the nuclei's centres. Its features are then read at each peak. They
give the type, and the outline as distances along rays (Schmidt et al., 2018), which a second look at the
edge refines. Points are (x, y) in the pixels of the input.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from engine.learning.layers import block
from engine.learning.onnx_graph import OnnxGraph
from engine.nuclei.table import DIRECTIONS, RAYS, TYPES

MAP_STRIDE = 2
FEATURES = 96

_WIDTHS = (16, 32, 64, 96)
_USUAL_RADIUS = 6.0
_ACROSS_EDGE = (-3.0, -1.0, 1.0, 3.0)
# The root of the optical density, in which pale and dark stains both keep their contrast.
_LEVELS = (2.5 * np.sqrt(-np.log((np.arange(256) + 1) / 256)) - 2).astype(np.float32)


@dataclass(frozen=True)
class Maps:
    """What the network makes of a batch of images."""

    image: Tensor
    fine: Tensor
    middle: Tensor
    coarse: Tensor
    context: Tensor
    centres: Tensor  # Logits, with one value for every MAP_STRIDE pixels.
    inside: Tensor  # Logits of lying in a nucleus. Only training uses them.


def as_input(pixels: NDArray[np.uint8]) -> Tensor:
    """(batch, height, width, 3) RGB as the network takes it."""
    return torch.from_numpy(_LEVELS.take(pixels)).permute(0, 3, 1, 2)


def as_planes(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """`as_input` of one image, with each colour in one piece, as ONNX Runtime takes it."""
    planes = np.empty((1, 3, *pixels.shape[:2]), np.float32)
    for colour, plane in zip(cv2.split(pixels), planes[0], strict=True):
        cv2.LUT(colour, _LEVELS, plane)
    return planes


def _perceptron(before: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(before, 128), nn.GELU(), nn.Linear(128, width), nn.GELU())


class NucleiNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse, context = _WIDTHS
        self.down_fine = nn.Sequential(block(3, fine, stride=2, size=4), block(fine, fine))
        self.down_middle = nn.Sequential(block(fine, middle, stride=2), block(middle, middle))
        self.down_coarse = nn.Sequential(
            block(middle, coarse, stride=2), block(coarse, coarse), block(coarse, coarse)
        )
        # Only the type sees the context. So a centre depends on no pixel beyond a tile's margin.
        self.down_context = nn.Sequential(
            block(coarse, context, stride=2), block(context, context), block(context, context, dilation=2)
        )
        self.to_middle, self.up_middle = nn.Conv2d(coarse, middle, 1), block(middle, middle)
        self.to_fine, self.up_fine = nn.Conv2d(middle, fine, 1), block(fine, fine)
        self.maps = nn.Conv2d(fine, 2, 1)
        self.rays = nn.Sequential(_perceptron(fine + middle + coarse, 96), nn.Linear(96, RAYS))
        self.edge = nn.Sequential(
            nn.Linear((fine + 3) * len(_ACROSS_EDGE) + 1, 24), nn.GELU(), nn.Linear(24, 16), nn.GELU()
        )
        self.edge_shift = nn.Linear(3 * 16, 1)
        self.describe = _perceptron(sum(_WIDTHS), FEATURES)
        self.types = nn.Linear(FEATURES, len(TYPES))
        self.directions: Tensor
        self.register_buffer("directions", torch.from_numpy(DIRECTIONS), persistent=False)
        nn.init.constant_(self.maps.get_parameter("bias"), -2.5)

    def forward(self, image: Tensor) -> Maps:
        fine = self.down_fine(image)
        middle = self.down_middle(fine)
        coarse = self.down_coarse(middle)
        middle = self.up_middle(middle + _doubled(self.to_middle(coarse)))
        fine = self.up_fine(fine + _doubled(self.to_fine(middle)))
        centres, inside = self.maps(fine).unbind(1)
        return Maps(image, fine, middle, coarse, self.down_context(coarse), centres, inside)

    def converted(self) -> bytes:
        """`forward` as an ONNX model, from the `image` to the other `Maps` with their channels last."""
        graph = OnnxGraph(image=(np.float32, (1, 3, "height", "width")))
        through = graph.add_layers

        def joined(level: str, coarser: str) -> str:
            doubled = graph.add("Resize", coarser, "", np.array([1, 1, 2, 2], np.float32), mode="linear")
            return graph.add("Add", level, doubled)

        fine = through(self.down_fine, "image")
        middle = through(self.down_middle, fine)
        coarse = through(self.down_coarse, middle)
        middle = through(self.up_middle, joined(middle, through(self.to_middle, coarse)))
        fine = through(self.up_fine, joined(fine, through(self.to_fine, middle)))
        context, logits = through(self.down_context, coarse), through(self.maps, fine)
        levels = {"fine": fine, "middle": middle, "coarse": coarse, "context": context, "logits": logits}
        return graph.serialised(
            {name: graph.add("Transpose", level, perm=(0, 2, 3, 1)) for name, level in levels.items()}
        )

    def features(self, maps: Maps, points: Tensor) -> Tensor:
        """(batch, points, FEATURES): what the type is told from."""
        levels = (maps.fine, maps.middle, maps.coarse, maps.context)
        return self.describe(torch.cat([read_at(maps, level, points) for level in levels], -1))

    def radii(self, maps: Maps, points: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, points, RAYS): the first guess at the outlines, and the refined ones."""
        seen = torch.cat(
            [read_at(maps, level, points) for level in (maps.fine, maps.middle, maps.coarse)], -1
        )
        first = _USUAL_RADIUS * self.rays(seen).clamp(-2, 2).exp()
        guess = first.detach()[..., None]
        along = (guess + guess.new_tensor(_ACROSS_EDGE))[..., None] * self.directions[:, None]
        places = (points[:, :, None, None] + along).flatten(1, 3)
        profiles = [
            read_at(maps, level, places).reshape(*first.shape, -1) for level in (maps.fine, maps.image)
        ]
        edge = self.edge(torch.cat([*profiles, guess / _USUAL_RADIUS - 1], -1))
        shift = self.edge_shift(torch.cat([edge.roll(1, 2), edge, edge.roll(-1, 2)], -1))
        return first, (guess + 2 * shift).squeeze(-1).clamp(min=0.5)


def read_at(maps: Maps, level: Tensor, points: Tensor) -> Tensor:
    """(batch, points, channels): one of the maps, interpolated at the points."""
    grid = 2 * points / points.new_tensor(maps.image.shape[:1:-1]) - 1
    values = functional.grid_sample(level, grid[:, :, None], padding_mode="border", align_corners=False)
    return values.squeeze(3).transpose(1, 2)


def _doubled(level: Tensor) -> Tensor:
    return functional.interpolate(level, scale_factor=2, mode="bilinear")
