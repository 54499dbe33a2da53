"""What CA-GAT and its baselines share: batches of graphs, the encoder, and the baselines themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from engine.tissue.graph import Graph
from engine.tissue.layers import FusedGAT, FusedGCN
from engine.tissue.settings import Architecture, TissueSettings

_HEADS = 4


@dataclass(frozen=True)
class Batch:
    """Graphs side by side. `edge_index` holds every edge one way, then every edge the other way."""

    x: Tensor
    edge_index: Tensor
    edge_weight: Tensor
    graph_of: Tensor
    graphs: int

    @classmethod
    def of(cls, graphs: Sequence[Graph], device: torch.device) -> "Batch":
        sizes = [len(graph.features) for graph in graphs]
        firsts = np.cumsum([0, *sizes[:-1]])
        edges = np.concatenate([graph.edges + first for graph, first in zip(graphs, firsts, strict=True)]).T
        weights = np.concatenate([graph.weights for graph in graphs])
        return cls(
            torch.from_numpy(np.concatenate([graph.features for graph in graphs])).to(device),
            torch.from_numpy(np.concatenate([edges, edges[::-1]], axis=1)).to(device).long().contiguous(),
            torch.from_numpy(np.tile(weights, 2)).to(device),
            torch.from_numpy(np.repeat(np.arange(len(graphs)), sizes)).to(device),
            len(graphs),
        )

    def mean(self, values: Tensor) -> Tensor:
        """Average over each graph's nodes. A sum would make the node count a shortcut."""
        sums = values.new_zeros(self.graphs, values.shape[1]).index_add(0, self.graph_of, values)
        return sums / torch.bincount(self.graph_of, minlength=self.graphs)[:, None]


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
            weights = (batch.edge_weight,) if isinstance(layer, FusedGCN) else ()
            h = norm(h + layer(self.dropout(h), batch.edge_index, *weights).relu())
        return h


def _layer(kind: Architecture, width: int) -> nn.Module:
    if kind == "gcn":
        return FusedGCN(width, width)
    if kind == "gin":
        from torch_geometric.nn import GINConv  # Seconds that diagnosing need not pay.

        return GINConv(perceptron(width, width, width))
    return FusedGAT(width, width // _HEADS, heads=_HEADS)


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def silent_head(inputs: int, classes: int) -> nn.Linear:
    """It starts by adding nothing to the linear path."""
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
        self.linear = LinearPath(channels, classes) if settings.adjusted else None

    def logits(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.logits(batch), labels)


class Baseline(GraphNetwork):
    """GCN, GAT or GIN. A plain layer stands where CA-GAT has its causal branch, to match its depth."""

    def __init__(self, channels: int, classes: int, settings: TissueSettings) -> None:
        super().__init__(channels, classes, settings)
        self.last = nn.Linear(settings.width, settings.width)
        self.head = (silent_head if settings.adjusted else nn.Linear)(settings.width, classes)

    def logits(self, batch: Batch) -> Tensor:
        h = self.encoder(self.standardise(batch.x), batch)
        logits = self.head(batch.mean(self.last(h).relu()))
        return logits if self.linear is None else logits + batch.mean(self.linear(batch.x))
