"""torch-geometric's GAT and GCN layers, with their weighted sum over neighbours in one sparse product.

    out[i] = Σⱼ w[i, j] · x[j]

The stock layers first copy a feature vector to every edge, and on a CPU those copies are most of training.
"""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import GATConv, GCNConv


def weighted_sum(x: Tensor, edge_index: Tensor, weights: Tensor) -> Tensor:
    """`x` is (nodes, heads, channels), and `weights` (edges, heads)."""
    nodes, heads, channels = x.shape
    target, order = edge_index[1].sort(stable=True)
    head = torch.arange(heads, device=x.device)[:, None]
    rows = edge_index[0][order] * heads + head
    starts = torch.searchsorted(target, torch.arange(nodes, device=x.device)) + head * len(order)
    sums = torch.nn.functional.embedding_bag(
        rows.flatten(),
        x.reshape(-1, channels),
        starts.flatten(),
        mode="sum",
        per_sample_weights=weights.index_select(0, order).T.flatten(),
    )
    return sums.view(heads, nodes, channels).transpose(0, 1).contiguous()


class FusedGAT(GATConv):
    def propagate(self, edge_index: Tensor, x: tuple[Tensor, Tensor], alpha: Tensor, size: Any) -> Tensor:
        return weighted_sum(x[0], edge_index, alpha)

    def edge_updater(self, *arguments: Any, **options: Any) -> Tensor:
        # Unless it is overridden, torch-geometric compiles it to a temporary file that it never removes.
        return super().edge_updater(*arguments, **options)


class FusedGCN(GCNConv):
    def propagate(self, edge_index: Tensor, x: Tensor, edge_weight: Tensor) -> Tensor:
        return weighted_sum(x[:, None], edge_index, edge_weight[:, None])[:, 0]
