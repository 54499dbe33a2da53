"""CA-GAT on morphology: it attends to epithelium, and weighs the criteria of carcinoma round each superpixel.

H      = GAT(A, X)                                   X: the causal features, without stain
α, β   = as in CA-GAT, with α taught to find epithelial nuclei
M      = the mean of [criteria ‖ H] over the graph's neighbours, weighted by α and β, once for each layer
eᵢ     = w · tanh(M_criteria) + v · relu(U · M_H)    each w keeps the sign that pathology gives it
z_c    = Σ πᵢ · eᵢ + π₀ · e₀                         πᵢ ∝ αᵢ · exp(τ · eᵢ)

The worst epithelium weighs most. π₀ is the weight of a few superpixels of normal tissue, so a tile with
little epithelium leans to benign. The trivial branch gets the rest of H, and the stain.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, cross_entropy

from engine.tissue.cagat import CAGAT, Attention, intervention, other_graphs, uniformity
from engine.tissue.graph_layers import scatter
from engine.tissue.morphology import CAUSAL, CRITERIA, EPITHELIUM, STAIN
from engine.tissue.network import Batch, Encoder
from engine.tissue.settings import TissueSettings

_SATURATES = 3.0  # Standard deviations between tiles.
_FIRST_SLOPE = 0.15
_WORST_FIRST = 0.5  # τ
_NORMAL_NODES, _NORMAL_SHARE, _NORMAL_LOGIT = 0.5, 0.0125, -3.0
# The weights of two penalties, without which a few dozen patients teach their own peculiarities.
_NEAR_FIRST_WEIGHTS, _SMALL_REST = 0.02, 0.1


@dataclass(frozen=True)
class _Pooled:
    local: Tensor  # (nodes, 1): e.
    shares: Tensor  # (nodes, 1): π.
    normal: Tensor  # (graphs, 1): π₀.


class MorphologyNetwork(CAGAT):
    """It tells two classes apart. `sides` is +½ for carcinoma, and −½ for the other."""

    sides: Tensor
    first_weights: Tensor

    def __init__(self, channels: int, classes: int, settings: TissueSettings) -> None:
        super().__init__(channels, classes, settings)
        width = settings.width
        self.encoder = Encoder("gat", CAUSAL, settings)
        self.causal, self.trivial = nn.Linear(width, width), nn.Linear(width + len(STAIN), width)
        self.rest = nn.Linear(width, 1, bias=False)
        self.mixed = nn.Linear(len(CRITERIA) + width, width)
        self.gains, self.offset = nn.Parameter(torch.zeros(len(CRITERIA))), nn.Parameter(torch.zeros(1))
        nn.init.zeros_(self.rest.weight)
        del self.causal_head
        self.register_buffer("first_weights", _FIRST_SLOPE * torch.tensor(list(CRITERIA.values())))
        self.register_buffer("sides", torch.tensor([-0.5, 0.5]))

    @property
    def bias(self) -> Tensor:
        return torch.zeros_like(self.sides)

    def attend(self, batch: Batch) -> Attention:
        x = self.standardise(batch.x)
        h = self.encoder(_saturated(x[:, :CAUSAL]) / _SATURATES, batch)
        # The count gives attention its start, so that it is right after few steps.
        scores, start = self.node_attention(h), 3 * batch.x[:, EPITHELIUM, None].float().log1p() - 3
        alpha = (scores[:, :1] - scores[:, 1:] + start).sigmoid()
        return Attention(torch.cat([x[:, : len(CRITERIA)], h], dim=1), alpha, self.edge_shares(h, batch))

    def causal_nodes(self, batch: Batch, attention: Attention) -> Tensor:
        mean = self._neighbourhood(batch, attention.masked, attention.alpha, attention.beta)
        criteria, h = mean[:, : len(CRITERIA)], mean[:, len(CRITERIA) :]
        return torch.cat([_saturated(criteria), self.causal(h).relu()], dim=1)

    def local_logits(self, causal: Tensor) -> Tensor:
        """e as each class's logit, (nodes, 2)."""
        return self._local(causal) * self.sides

    def evidence(self, batch: Batch, attention: Attention, causal: Tensor) -> Tensor:
        pooled = self._pooled(batch, attention, causal)
        counts = torch.tensor(batch.node_counts, device=causal.device)[batch.graph_of, None]
        return (
            pooled.shares * pooled.local * counts + _NORMAL_LOGIT * pooled.normal[batch.graph_of]
        ) * self.sides

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        settings, attention = self.settings, self.attend(batch)
        nodes = self.causal_nodes(batch, attention)
        epithelium = (batch.x[:, EPITHELIUM, None].float() / 2).clamp(max=1) ** 2
        rest = attention.alpha.detach() * self.rest(nodes[:, len(CRITERIA) :]) ** 2
        loss = (
            cross_entropy(batch.mean(self.evidence(batch, attention, nodes)), labels)
            + settings.focus * binary_cross_entropy(attention.alpha, epithelium)
            + _NEAR_FIRST_WEIGHTS * (self.gains**2).sum()
            + _SMALL_REST * rest.sum() / attention.alpha.detach().sum()
        )
        if settings.lambda1 or settings.lambda2:
            shares = self._pooled(batch, attention, nodes).shares
            causal = self.mixed(scatter(shares * nodes, batch.graph_of, dim_size=batch.graphs))
            seen = [attention.masked[:, len(CRITERIA) :], _saturated(self.standardise(batch.x)[:, CAUSAL:])]
            mean = self._neighbourhood(batch, torch.cat(seen, dim=1), 1 - attention.alpha, 1 - attention.beta)
            trivial = batch.mean(self.trivial(mean).relu())
            others = trivial[None] if settings.every_pair else trivial[other_graphs(batch.graphs), None]
            loss = loss + settings.lambda1 * uniformity(self.trivial_head(trivial))
            loss = loss + settings.lambda2 * intervention(self.mixed_head, causal, others, labels)
        return loss

    def _neighbourhood(self, batch: Batch, x: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
        """Graph convolutions of X ⊙ α over A ⊙ β, divided by those of α, so that no count dilutes a mean."""
        source, target = batch.edge_index
        sums = torch.cat([x, torch.ones_like(alpha)], dim=1) * (alpha + 1e-4)
        for _ in range(self.settings.layers):
            sums = sums.index_add(0, target, sums.index_select(0, source) * beta[:, None])
        return sums[:, :-1] / sums[:, -1:]

    def _local(self, causal: Tensor) -> Tensor:
        criteria = causal[:, : len(CRITERIA)] @ (self.first_weights * self.gains.exp())
        return criteria[:, None] + self.rest(causal[:, len(CRITERIA) :]) + self.offset

    def _pooled(self, batch: Batch, attention: Attention, causal: Tensor) -> _Pooled:
        local = self._local(causal)
        weights = attention.alpha * (_WORST_FIRST * local).exp()
        normal = _NORMAL_NODES + _NORMAL_SHARE * local.new_tensor(batch.node_counts)[:, None]
        total = scatter(weights, batch.graph_of, dim_size=batch.graphs) + normal
        return _Pooled(local, weights / total[batch.graph_of], normal / total)


def _saturated(x: Tensor) -> Tensor:
    return _SATURATES * (x / _SATURATES).tanh()
