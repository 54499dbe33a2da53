"""CA-GAT: causal attention (Sui et al., KDD 2022) on superpixel graphs.

H          = GAT(A, X)
(αc, αt)ᵢ  = softmax(MLP_node(hᵢ))
(βc, βt)ᵢⱼ = softmax(MLP_edge(hᵢ ‖ hⱼ))
h_c        = mean(GCN_c(A ⊙ βc, H ⊙ αc))      z_c = Φ_c(h_c)
h_t        = mean(GCN_t(A ⊙ βt, H ⊙ αt))      z_t = Φ_t(h_t)
z'         = Φ(h_c + h_t')                    h_t' from another graph
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from engine.tissue import losses
from engine.tissue.layers import FusedGCN
from engine.tissue.network import Batch, GraphNetwork, perceptron
from engine.tissue.settings import TissueSettings

_ATTENTION_WIDTH = 16
# Attention must cross most of 0..1 in the few hundred small steps that suit the rest of the network.
_ATTENTION_GAIN = 8.0


@dataclass(frozen=True)
class Attention:
    """The causal shares; the trivial ones are 1 minus these."""

    masked: Tensor  # What the shares multiply: H, or X in the `paper` preset.
    alpha: Tensor  # (nodes, 1)
    beta: Tensor  # (directed edges,)


class CAGAT(GraphNetwork):
    def __init__(self, channels: int, classes: int, settings: TissueSettings) -> None:
        super().__init__(channels, settings)
        width = settings.width
        masked = channels if settings.mask_input else width
        self.node_attention = perceptron(width, _ATTENTION_WIDTH, 2)
        # A linear layer on hᵢ ‖ hⱼ is the sum of one on each, which runs a node at a time, not an edge.
        self.edge_from = nn.Linear(width, _ATTENTION_WIDTH)
        self.edge_to = nn.Linear(width, _ATTENTION_WIDTH, bias=False)
        self.edge_attention = nn.Linear(_ATTENTION_WIDTH, 2)
        # Without a bias, a node without attention gives no evidence. X, which may be a single number a
        # node, needs one for the layer to have any thresholds.
        self.causal = FusedGCN(masked, width, bias=settings.mask_input)
        self.trivial = FusedGCN(masked, width, bias=settings.mask_input)
        self.causal_head = nn.Linear(width, classes)  # Linear, so that evidence adds up exactly.
        self.trivial_head = perceptron(width, width, classes)
        self.mixed_head = perceptron(width, width, classes)

    def attend(self, batch: Batch) -> Attention:
        x = self.standardise(batch.x)
        h = self.encoder(x, batch)
        source, target = batch.edge_index
        pairs = self.edge_from(h).index_select(0, source) + self.edge_to(h).index_select(0, target)
        return Attention(
            x if self.settings.mask_input else h,
            (_ATTENTION_GAIN * self.node_attention(h)).softmax(dim=1)[:, :1],
            (_ATTENTION_GAIN * self.edge_attention(pairs.relu())).softmax(dim=1)[:, 0],
        )

    def causal_nodes(self, batch: Batch, attention: Attention) -> Tensor:
        return _branch(self.causal, batch, attention.masked * attention.alpha, attention.beta)

    def logits(self, batch: Batch) -> Tensor:
        return self.causal_head(batch.mean(self.causal_nodes(batch, self.attend(batch))))

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        settings, attention = self.settings, self.attend(batch)
        causal = batch.mean(self.causal_nodes(batch, attention))
        loss = nn.functional.cross_entropy(self.causal_head(causal), labels)
        if settings.focus:
            loss = loss + settings.focus * losses.focus(attention.alpha, batch)
        if settings.lambda1 or settings.lambda2:
            rest = attention.masked * (1 - attention.alpha)
            trivial = batch.mean(_branch(self.trivial, batch, rest, 1 - attention.beta))
            others = trivial[None] if settings.every_pair else trivial[_other_graphs(batch.graphs), None]
            loss = loss + settings.lambda1 * losses.uniformity(self.trivial_head(trivial))
            loss = loss + settings.lambda2 * losses.intervention(self.mixed_head, causal, others, labels)
        return loss


def _branch(layer: nn.Module, batch: Batch, nodes: Tensor, share: Tensor) -> Tensor:
    return layer(nodes, batch.edge_index, batch.edge_weight * share).relu()


def _other_graphs(count: int) -> Tensor:
    """A partner for each graph, never itself. Batches are drawn at random, so the next one will do."""
    return torch.arange(count).roll(1)
