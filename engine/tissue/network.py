"""What CA-GAT and its baselines share: batches of graphs, the encoder, and the baselines themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from engine.tissue.graph import Graph
from engine.tissue.graph_layers import GATConv, GCNConv, GINConv, MessagePassing, global_mean_pool
from engine.tissue.settings import Architecture, TissueSettings

_HEADS = 4
_MOST_MESSAGE_VALUES = 2**20  # 4 MB of float32.


@dataclass(frozen=True)
class Batch:
    """Graphs side by side. `edge_index` holds each graph's edges one way, and then the other way."""

    x: Tensor
    edge_index: Tensor
    edge_weight: Tensor
    graph_of: Tensor
    node_counts: Sequence[int]
    edge_counts: Sequence[int]

    @classmethod
    def of(cls, graphs: Sequence[Graph], device: torch.device) -> "Batch":
        sizes = [len(graph.features) for graph in graphs]
        edges = [
            np.concatenate([graph.edges, graph.edges[:, ::-1]]) + first
            for graph, first in zip(graphs, np.cumsum([0, *sizes[:-1]]), strict=True)
        ]
        return cls(
            torch.from_numpy(np.concatenate([graph.features for graph in graphs])).to(device),
            torch.from_numpy(np.concatenate(edges).T).to(device).long().contiguous(),
            torch.from_numpy(np.concatenate([np.tile(graph.weights, 2) for graph in graphs])).to(device),
            torch.from_numpy(np.repeat(np.arange(len(graphs)), sizes)).to(device),
            sizes,
            [len(each) for each in edges],
        )

    @property
    def graphs(self) -> int:
        return len(self.node_counts)

    def mean(self, values: Tensor) -> Tensor:
        """Average over each graph's nodes. A sum would make the node count a shortcut."""
        return global_mean_pool(values, self.graph_of, self.graphs)

    def convolve(self, layer: MessagePassing, width: int, x: Tensor, *edge_weight: Tensor) -> Tensor:
        """Run a layer whose messages have `width` channels, on a few graphs at a time.

        A layer copies a vector to every edge. While those copies fit the processor's cache, training is
        several times as fast.
        """
        at_once = max(1, _MOST_MESSAGE_VALUES * self.graphs // max(1, width * sum(self.edge_counts)))
        starts = range(0, self.graphs, at_once)
        nodes = [sum(self.node_counts[start : start + at_once]) for start in starts]
        edges = [sum(self.edge_counts[start : start + at_once]) for start in starts]
        parts = zip(
            accumulate(nodes[:-1], initial=0),
            x.split(nodes),
            self.edge_index.split(edges, dim=1),
            *(weights.split(edges) for weights in edge_weight),
            strict=True,
        )
        return torch.cat([layer(own, index - first, *weights) for first, own, index, *weights in parts])


class Standardise(nn.Module):
    """Scales features by the training nodes' statistics, which are stored with the weights."""

    mean: Tensor
    spread: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))

    def fit(self, x: Tensor) -> None:
        spread, self.mean = torch.std_mean(x.float(), dim=0, correction=0)
        self.spread = spread + 1e-3

    def forward(self, x: Tensor) -> Tensor:
        return x.to(torch.float32, copy=True).sub_(self.mean).div_(self.spread)


class LinearPath(nn.Module):
    """Each node's logits straight from its features. It is solved for (see `adjustment`), not trained."""

    slopes: Tensor
    offsets: Tensor

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("slopes", torch.zeros(channels, classes))
        self.register_buffer("offsets", torch.zeros(classes))

    def fit(self, slopes: np.ndarray, offsets: np.ndarray) -> None:
        self.slopes.copy_(torch.from_numpy(slopes))
        self.offsets.copy_(torch.from_numpy(offsets))

    def forward(self, x: Tensor) -> Tensor:
        return x.float() @ self.slopes + self.offsets


class Encoder(nn.Module):
    """H = a linear embedding of X, then residual graph layers of one kind."""

    def __init__(self, kind: Architecture, channels: int, settings: TissueSettings) -> None:
        super().__init__()
        width = settings.width
        self.embed = nn.Linear(channels, width)
        self.dropout = nn.Dropout(settings.dropout)
        self.layers = nn.ModuleList(_layer(kind, width) for _ in range(settings.layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(settings.layers))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        h = self.embed(x).relu()
        for layer, norm in zip(self.layers, self.norms, strict=True):
            weights = (batch.edge_weight,) if isinstance(layer, GCNConv) else ()
            h = norm(h + batch.convolve(layer, h.shape[1], self.dropout(h), *weights).relu())
        return h


def _layer(kind: Architecture, width: int) -> MessagePassing:
    if kind == "gcn":
        return GCNConv(width, width)
    if kind == "gin":
        return GINConv(perceptron(width, width, width))
    return GATConv(width, width // _HEADS, heads=_HEADS)


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def zero_head(inputs: int, classes: int) -> nn.Linear:
    """A linear layer that starts at zero, and so adds nothing to the linear path."""
    head = nn.Linear(inputs, classes)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    return head


class GraphNetwork(nn.Module):
    """A classifier of graphs."""

    def __init__(self, channels: int, classes: int, settings: TissueSettings) -> None:
        super().__init__()
        self.settings = settings
        self.standardise = Standardise(channels)
        self.encoder = Encoder(settings.architecture, channels, settings)
        self.linear = (
            LinearPath(channels, classes) if settings.adjusted and not settings.reads_nuclei else None
        )

    def logits(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.logits(batch), labels)


class Baseline(GraphNetwork):
    """GCN, GAT or GIN. A plain layer stands where CA-GAT has its causal branch, to match its depth."""

    def __init__(self, channels: int, classes: int, settings: TissueSettings) -> None:
        super().__init__(channels, classes, settings)
        self.last = nn.Linear(settings.width, settings.width)
        self.head = (zero_head if settings.adjusted else nn.Linear)(settings.width, classes)

    def logits(self, batch: Batch) -> Tensor:
        h = self.encoder(self.standardise(batch.x), batch)
        logits = self.head(batch.mean(self.last(h).relu()))
        return logits if self.linear is None else logits + batch.mean(self.linear(batch.x))
