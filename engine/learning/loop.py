"""The training loop: it keeps the epoch that does best on validation items."""

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.card import Epoch
from engine.learning.metrics import macro_f1
from engine.learning.splits import Floats, Ints

_WEIGHT_DECAY = 0.05


@dataclass(frozen=True)
class Validation:
    logits: Callable[[], Floats]  # Runs the network as it is now.
    labels: Ints
    weights: Floats  # They sum to 1.


def train_network(
    job: Job,
    network: nn.Module,
    losses: Callable[[], Iterable[Tensor]],
    validation: Validation,
    *,
    epochs: int,
    learning_rate: float,
    number: int,
) -> tuple[Floats, list[Epoch]]:
    """Train in place; `losses` yields one epoch, a batch at a time. Each epoch is one step of `job`.

    Returns the kept epoch's validation logits, and the curve, whose points are also emitted.
    """
    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    curve, lowest = [], math.inf
    for epoch in range(1, epochs + 1):
        network.train()
        seen = []
        for loss in losses():
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step()
            seen.append(loss.item())
            job.check()
        schedule.step()
        network.eval()
        logits = validation.logits()
        if not np.isfinite(logits).all():
            raise EvidiaError("Training diverged. Lower the learning rate and try again.")
        guesses = logits.argmax(axis=1)
        point = Epoch(
            network=number,
            epoch=epoch,
            training_loss=round(float(np.mean(seen)), 4),
            validation_loss=round(_scaled_loss(logits, validation), 4),
            micro_f1=round(float(np.mean(guesses == validation.labels)), 4),
            macro_f1=round(macro_f1(validation.labels, guesses), 4),
        )
        # In the first third the network is barely formed, and on a few patients can win by luck.
        if 3 * epoch > epochs and point.validation_loss <= lowest:
            lowest, best_logits = point.validation_loss, logits
            best_state = copy.deepcopy(network.state_dict())
        curve.append(point)
        job.emit(point)
        job.step()
    network.load_state_dict(best_state)
    return best_logits, curve


def _scaled_loss(logits: Floats, validation: Validation) -> float:
    """Cross-entropy at the best temperature.

    Calibration mends overconfidence afterwards. Judged without it, the first and least sure epoch would
    win on new patients, before attention has learned anything.
    """
    rows = np.arange(len(logits))
    return min(
        -float(validation.weights @ log_softmax(logits * scale, axis=1)[rows, validation.labels])
        for scale in (1, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1)
    )
