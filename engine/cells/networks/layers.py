"""What the cell networks share: their blocks, varied stains to learn from, and a training loop.

They all compute in float32. Half precision would be quicker on some processors, and change their verdicts.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from engine.errors import EvidiaError
from engine.jobs import Job


def restained(batch: Tensor, strength: float) -> Tensor:
    """The densities that other dyes, lamps and cameras might give."""
    count = len(batch)
    depth = torch.exp(strength * 0.3 * torch.randn(count, 1, 1).clamp(-2, 2))
    hues = depth * (torch.eye(3) + strength * 0.08 * torch.randn(count, 3, 3))
    lamp = strength * 0.04 * torch.randn(count, 1, 1, 3)
    return (batch.permute(0, 2, 3, 1) @ hues[:, None] + lamp).permute(0, 3, 1, 2)


class RingBlock(nn.Sequential):
    """A convolution on a polar view, whose last angle lies beside its first."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, 3, stride, (1, 0), bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )

    def forward(self, views: Tensor) -> Tensor:
        wrapped = torch.cat([views[..., -1:], views, views[..., :1]], dim=-1)
        return super().forward(wrapped.contiguous(memory_format=torch.channels_last))


def optimise(job: Job, network: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    """Train in place, on a fresh batch each step."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps + 10, pct_start=0.15)
    network.train()
    for _ in range(steps):
        optimiser.zero_grad()
        value = loss()
        if not value.isfinite():
            raise EvidiaError("Training diverged. Try another seed.")
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        job.step()
    network.eval()
