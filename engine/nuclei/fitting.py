"""The training loop of the nuclei network."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import fields

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.device import best_device
from engine.nuclei.crops import Crop, Crops
from engine.nuclei.dataset import UNTYPED, MarkedImage
from engine.nuclei.network import NucleiNetwork, as_input

BATCH = 6
_WARM_UP_STEPS = 50
_TYPE_WEIGHTS = (1.0, 1.35, 1.25)  # Epithelial nuclei are the most common.


def fit(
    job: Job, network: NucleiNetwork, images: Sequence[MarkedImage], steps: int, rate: float, seed: int
) -> None:
    """Train in place. Each step is one of `job`."""
    device, crops = best_device(), Crops(images, np.random.default_rng(seed))
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    matrices = [weight for weight in network.parameters() if weight.ndim > 1 and len(weight) >= 16]
    others = [weight for weight in network.parameters() if weight.ndim == 1 or len(weight) < 16]
    optimisers = [_Muon(matrices, rate), torch.optim.AdamW(others, rate, weight_decay=0.0, fused=True)]
    for step in range(steps):
        pace = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / 0.7)
        batch = [crops.draw() for _ in range(BATCH)]
        loss = _loss(network, batch, device)
        if not math.isfinite(loss.item()):
            raise EvidiaError("Training diverged. Lower the learning rate and try again.")
        network.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()
        job.step()
    network.cpu().eval()


def _loss(network: NucleiNetwork, batch: Sequence[Crop], device: torch.device) -> Tensor:
    stacked = {field.name: np.stack([getattr(crop, field.name) for crop in batch]) for field in fields(Crop)}
    maps = network(as_input(stacked.pop("pixels")).to(device))
    truth = {name: torch.from_numpy(values).to(device) for name, values in stacked.items()}

    def map_loss(logits: Tensor, wanted: Tensor) -> Tensor:
        losses = functional.binary_cross_entropy_with_logits(logits, wanted.nan_to_num(), reduction="none")
        return (losses * (truth["marked"] & wanted.isfinite())).mean()

    logits = network.types(network.features(maps, truth["points"]))
    types = functional.cross_entropy(
        logits.flatten(0, 1),
        truth["types"].flatten(),
        logits.new_tensor(_TYPE_WEIGHTS),
        ignore_index=UNTYPED,
        reduction="sum",
        label_smoothing=0.05,
    )
    is_known, wanted = truth["radii"].isfinite(), truth["radii"].nan_to_num()
    # An error counts by its share of the nucleus, as it does in the overlap of two outlines.
    weight = is_known / (wanted.mean(2, keepdim=True) + 2)
    radii = sum(
        ((guess - wanted).abs() * weight).mean(2).sum() for guess in network.radii(maps, truth["points"])
    )
    return (
        12 * map_loss(maps.centres, truth["centres"])
        + 2 * map_loss(maps.inside, truth["inside"])
        + (0.6 * types + 2 * radii) / (10 * BATCH)
    )


class _Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan et al., 2024).

    PyTorch's own takes no convolutions, and computes in bfloat16, which is slow on most processors.
    """

    def __init__(self, matrices: Iterable[nn.Parameter], rate: float) -> None:
        super().__init__(matrices, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.08), 0.92).reshape(len(weight), -1)
            update = update / (update.norm() + 1e-12)
            for _ in range(4):
                square = update @ update.T
                update = 3.4445 * update + (2.0315 * square @ square - 4.775 * square) @ update
            weight.mul_(1 - 0.05 * rate)
            weight.sub_(update.view(weight.shape), alpha=0.2 * rate * math.sqrt(max(update.shape)))
