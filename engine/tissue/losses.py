"""The terms that CA-GAT adds to cross-entropy: L = CE + λ1 · uniformity + λ2 · intervention + focus."""

import math
from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import cross_entropy

from engine.tissue.network import Batch

_CAUSAL_SHARE = 0.3


def uniformity(trivial_logits: Tensor) -> Tensor:
    """KL(uniform ‖ z_t): the trivial part must say nothing of the class."""
    return -trivial_logits.log_softmax(dim=1).mean() - math.log(trivial_logits.shape[1])


def intervention(head: Callable[[Tensor], Tensor], causal: Tensor, others: Tensor, labels: Tensor) -> Tensor:
    """CE(Φ(h_c + h_t'), y): the class must survive any trivial part.

    `causal` is (graphs, width). `others` is (graphs, 1, width) for one partner each, or
    (1, graphs, width) to average over all of them.
    """
    logits = head(causal[:, None] + others)
    return cross_entropy(logits.flatten(0, 1), labels.repeat_interleave(logits.shape[1]))


def focus(alpha: Tensor, batch: Batch) -> Tensor:
    """5 · (mean αc − 0.3)² + 0.3 · mean αc(1 − αc), a graph.

    Nothing in the published loss stops the causal branch from taking every node. The first part gives
    it a budget, and the second makes it choose instead of spreading the budget evenly.
    """
    return (5 * (batch.mean(alpha) - _CAUSAL_SHARE) ** 2 + 0.3 * batch.mean(alpha * (1 - alpha))).mean()
