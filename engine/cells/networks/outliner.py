"""The outliner: along each spoke from a nucleus, where the nucleus ends and where its cell does."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from engine.cells.details import details
from engine.cells.networks.layers import RingBlock
from engine.cells.outlines import (
    ANGLES,
    Outlines,
    edge_seen,
    measure,
    radii_of,
    texture,
)
from engine.cells.scene import RADII, Scene, rays, spokes
from engine.jobs import Job
from engine.learning.layers import densities
from engine.learning.splits import Floats

TRUNK = 64

_BATCH = 32


class Outliner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = RingBlock(7, 16)
        self.fine = nn.Sequential(RingBlock(16, 32, 2), RingBlock(32, 32))
        self.coarse = nn.Sequential(RingBlock(32, TRUNK, 2), RingBlock(TRUNK, TRUNK))
        self.whole = nn.Linear(TRUNK * len(RADII) // 4, TRUNK)
        self.deep = nn.Sequential(RingBlock(TRUNK, 48), RingBlock(48, 32))
        self.up = nn.Sequential(RingBlock(32, 32), nn.Conv2d(32, 16, 1))
        self.out = nn.Sequential(RingBlock(16, 16), nn.Conv2d(16, 2, 1))

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of being inside (views, 2, rings, angles), and the trunk's summary of the whole view."""
        # Against the nucleus's own stain, a pale slide looks like a dark one.
        core = views[:, :, :6].mean(dim=(2, 3), keepdim=True)
        relative = (views - core) / (core.mean(dim=1, keepdim=True).abs() + 0.2)
        ring = torch.linspace(-1, 1, len(RADII))[:, None].expand(len(views), 1, -1, views.shape[3])
        stem = self.stem(torch.cat([views, 2 * relative, ring], dim=1))
        fine = self.fine(stem)
        coarse = self.coarse(fine)
        whole = self.whole(coarse.mean(dim=3).flatten(1))
        fine = fine + interpolate(self.deep(coarse + whole[..., None, None]), scale_factor=2)
        return self.out(stem + interpolate(self.up(fine), scale_factor=2)), whole

    @torch.inference_mode()
    def read(self, views: Tensor) -> tuple[Floats, Floats, Floats]:
        """Radii, measures and summaries of polar views; the mean of each view and its mirror image."""
        # Shifted too, so that the strides fall on other spokes.
        (logits, whole), (mirrored, other) = self(views), self(views.flip(3).roll(1, 3))
        within = (logits.sigmoid() + mirrored.roll(-1, 3).flip(3).sigmoid()) / 2
        depths = within.sum(dim=2).double().numpy()
        depths[:, 1] = np.minimum(depths[:, 1], _glass_depth(views.numpy(), depths[:, 0]))
        depths = (np.roll(depths, 1, axis=2) + 2 * depths + np.roll(depths, -1, axis=2)) / 4
        radii = np.maximum.accumulate(radii_of(depths), axis=1)
        blur = (within * (1 - within)).sum(dim=2).mean(dim=2)
        return (
            radii,
            measure(views.numpy(), radii),
            torch.cat([(whole + other) / 2, blur], 1).double().numpy(),
        )

    def outline(self, scenes: Sequence[Scene], places: Floats, job: Job | None = None) -> Outlines:
        """Outline the cell at each place, then again from that outline's middle, as a click is off centre."""
        if not len(places):  # Each array still has its width.
            return self.outline([Scene(np.zeros((8, 8, 3), np.uint8))], np.ones((1, 2))).some(np.arange(0))
        angles, parts = spokes(ANGLES), []
        for start in range(0, len(places), _BATCH):
            some, near = scenes[start : start + _BATCH], places[start : start + _BATCH]
            with torch.inference_mode():
                first = self(densities([s.polar(c, angles) for s, c in zip(some, near, strict=True)]))[0]
            radii = radii_of(first[:, 0].sigmoid().sum(dim=1).double().numpy())
            edges = rays(np.zeros(2), angles, radii)
            centres = near + (edges * radii[..., None] ** 2).sum(1) / (radii**2).sum(1, keepdims=True) * 2 / 3
            views = densities([s.polar(c, angles) for s, c in zip(some, centres, strict=True)])
            radii, measures, summary = self.read(views)
            stain = views.numpy()
            looks = (texture(stain, radii), edge_seen(stain, radii), *details(some, centres, radii, stain))
            parts.append(Outlines(centres, radii, measures, summary, *looks))
            if job:
                job.step(len(near))
        return Outlines.joined(parts)


def _glass_depth(views: np.ndarray, nucleus: Floats) -> Floats:
    """On each spoke, the first ring of bare glass, where a cell ends at the latest.

    It is sought only round stained cytoplasm, and beyond any pale ring at the nucleus.
    """
    stain, beyond = views.max(axis=1), np.arange(len(RADII))[:, None] - nucleus[:, None]
    body = (beyond > 2) & (beyond < 10)
    level = (stain * body).sum(axis=(1, 2), keepdims=True) / (body.sum(axis=(1, 2), keepdims=True) + 1)
    bare = (stain < np.minimum(0.3 * level, 0.15)) & (beyond > 6) & (level > 0.25)
    bare = bare & np.roll(bare, -1, axis=1)
    return np.where(bare.any(axis=1), bare.argmax(axis=1), len(RADII))
