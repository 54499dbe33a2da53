"""CA-GAT: causal attention (Sui et al., KDD 2022) on superpixel graphs.

H          = GAT(A, X)
(αc, αt)ᵢ  = softmax(MLP_node(hᵢ))
(βc, βt)ᵢⱼ = softmax(MLP_edge(hᵢ ‖ hⱼ))
h_c        = mean(GCN_c(A ⊙ βc, H ⊙ αc))      z_c = Φ_c(h_c)
h_t        = mean(GCN_t(A ⊙ βt, H ⊙ αt))      z_t = Φ_t(h_t)
z'         = Φ(h_c + h_t')                    h_t' from another graph

An `adjusted` network has a linear path ℓ = W · X beside these, and looks twice. Its first look, with no
attention, gives each node the logits e. Attention rises with a node's support s for the class they lean to:

e          = ℓ + Φ_e(H)
sᵢ         = (softmax(2 · ē) − uniform) · (eᵢ − ē) / spread(e)
αcᵢ        = sigmoid(MLP_node(hᵢ) + 3 · sᵢ − 1.5)
z_c        = Φ_c(h_c) + mean(αc ⊙ ℓ)

The loss is cross-entropy + λ1 · uniformity + λ2 · intervention + focus.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from engine.tissue.graph_layers import GCNConv
from engine.tissue.network import Batch, GraphNetwork, perceptron, zero_head
from engine.tissue.settings import TissueSettings

_ATTENTION_WIDTH = 16
_CAUSAL_SHARE = 0.3
# Attention must cross most of 0..1 in the few hundred small steps that suit the rest of the network.
_ATTENTION_GAIN = 8.0
# With support to go by, the learned part has less to do.
_ADJUSTED_GAIN, _SUPPORT_GAIN, _SUPPORT_NEEDED = 2.0, 3.0, 0.5


@dataclass(frozen=True)
class Attention:
    """The causal attention on nodes and edges. The trivial attention is 1 minus it."""

    masked: Tensor  # What the shares multiply: H, or X in the `paper` preset.
    alpha: Tensor  # (nodes, 1)
    beta: Tensor  # (directed edges,)
    linear: Tensor | None = None  # (nodes, classes): ℓ.
    first: Tensor | None = None  # (graphs, classes): ē.


class CAGAT(GraphNetwork):
    def __init__(self, channels: int, classes: int, settings: TissueSettings) -> None:
        super().__init__(channels, classes, settings)
        width = settings.width
        masked = channels if settings.mask_input else width
        self.node_attention = perceptron(width, _ATTENTION_WIDTH, 2)
        # A linear layer on hᵢ ‖ hⱼ is the sum of one on each, which runs a node at a time, not an edge.
        self.edge_from = nn.Linear(width, _ATTENTION_WIDTH)
        self.edge_to = nn.Linear(width, _ATTENTION_WIDTH, bias=False)
        self.edge_attention = nn.Linear(_ATTENTION_WIDTH, 2)
        # Without a bias, a node without attention gives no evidence. X, which may be a single number a
        # node, needs one for the layer to have any thresholds.
        self.causal = GCNConv(masked, width, bias=settings.mask_input)
        self.trivial = GCNConv(masked, width, bias=settings.mask_input)
        # Linear, so that evidence adds up exactly.
        self.causal_head = (zero_head if settings.adjusted else nn.Linear)(width, classes)
        self.trivial_head = perceptron(width, width, classes)
        self.mixed_head = perceptron(width, width, classes)
        if settings.adjusted:
            self.first_head = zero_head(width, classes)

    @property
    def bias(self) -> Tensor:
        return self.causal_head.bias

    def attend(self, batch: Batch) -> Attention:
        x = self.standardise(batch.x)
        h = self.encoder(x, batch)
        masked, scores = x if self.settings.mask_input else h, self.node_attention(h)
        beta = self.edge_shares(h, batch)
        if self.linear is None:
            return Attention(masked, (_ATTENTION_GAIN * scores).softmax(dim=1)[:, :1], beta)
        linear = self.linear(batch.x)
        first = linear + self.first_head(h)
        lift = _SUPPORT_GAIN * (support(first.detach(), batch) - _SUPPORT_NEEDED)
        alpha = (_ADJUSTED_GAIN * (scores[:, :1] - scores[:, 1:]) + lift).sigmoid()
        return Attention(masked, alpha, beta, linear, batch.mean(first))

    def edge_shares(self, h: Tensor, batch: Batch) -> Tensor:
        """βc of each directed edge."""
        source, target = batch.edge_index
        pairs = self.edge_from(h).index_select(0, source) + self.edge_to(h).index_select(0, target)
        return (_ATTENTION_GAIN * self.edge_attention(pairs.relu())).softmax(dim=1)[:, 0]

    def causal_nodes(self, batch: Batch, attention: Attention) -> Tensor:
        return _branch(self.causal, batch, attention.masked * attention.alpha, attention.beta)

    def evidence(self, batch: Batch, attention: Attention, causal: Tensor) -> Tensor:
        """Each node's logits, as (nodes, classes). Their mean plus `bias` is z_c."""
        evidence = causal @ self.causal_head.weight.T
        return evidence if attention.linear is None else evidence + attention.alpha * attention.linear

    def logits(self, batch: Batch) -> Tensor:
        attention = self.attend(batch)
        return self._logits(batch, attention, self.causal_nodes(batch, attention))

    def _logits(self, batch: Batch, attention: Attention, causal: Tensor) -> Tensor:
        return batch.mean(self.evidence(batch, attention, causal)) + self.bias

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        settings, attention = self.settings, self.attend(batch)
        nodes = self.causal_nodes(batch, attention)
        loss = cross_entropy(self._logits(batch, attention, nodes), labels)
        if attention.first is not None:
            loss = loss + cross_entropy(attention.first, labels)
        if settings.focus:
            loss = loss + settings.focus * focus(attention.alpha, batch)
        if settings.lambda1 or settings.lambda2:
            causal, rest = batch.mean(nodes), attention.masked * (1 - attention.alpha)
            trivial = batch.mean(_branch(self.trivial, batch, rest, 1 - attention.beta))
            others = trivial[None] if settings.every_pair else trivial[other_graphs(batch.graphs), None]
            loss = loss + settings.lambda1 * uniformity(self.trivial_head(trivial))
            loss = loss + settings.lambda2 * intervention(self.mixed_head, causal, others, labels)
        return loss


def support(logits: Tensor, batch: Batch) -> Tensor:
    """Each node's support s for its graph's class, as (nodes, 1). It fades to 0 at a toss-up."""
    logits = logits - logits.mean(dim=1, keepdim=True)
    mean = batch.mean(logits)
    leaning = (2 * mean).softmax(dim=1) - 1 / mean.shape[1]
    own = logits - mean[batch.graph_of]
    spread = (batch.mean(own**2).mean(dim=1, keepdim=True) + 1e-6).sqrt()
    return (own * (leaning / spread)[batch.graph_of]).sum(dim=1, keepdim=True)


def _branch(layer: GCNConv, batch: Batch, nodes: Tensor, share: Tensor) -> Tensor:
    return batch.convolve(layer, layer.out_channels, nodes, batch.edge_weight * share).relu()


def other_graphs(count: int) -> Tensor:
    """A partner for each graph, never itself. Batches are drawn at random, so the next one will do."""
    return torch.arange(count).roll(1)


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
    """The mean over graphs of 5 · (mean αc − 0.3)² + 0.3 · mean αc(1 − αc).

    Nothing in the published loss stops the causal branch from taking every node. The first part gives
    it a budget, and the second makes it choose instead of spreading the budget evenly.
    """
    return (5 * (batch.mean(alpha) - _CAUSAL_SHARE) ** 2 + 0.3 * batch.mean(alpha * (1 - alpha))).mean()
