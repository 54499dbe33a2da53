"""Trained networks, averaged and calibrated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray

from engine.learning.calibration import Calibration
from engine.learning.device import best_device
from engine.learning.familiarity import Familiarity
from engine.learning.splits import Floats
from engine.tissue.cagat import CAGAT
from engine.tissue.graph import Graph
from engine.tissue.network import Baseline, Batch, GraphNetwork
from engine.tissue.settings import TissueSettings

_BATCH = 16


def new_network(channels: int, classes: int, settings: TissueSettings) -> GraphNetwork:
    kind = CAGAT if settings.architecture == "cagat" else Baseline
    return kind(channels, classes, settings).to(best_device())


@torch.inference_mode()
def mean_logits(networks: Sequence[GraphNetwork], graphs: Iterable[Graph]) -> Floats:
    parts, remaining = [], iter(graphs)
    while chunk := list(islice(remaining, _BATCH)):
        batch = Batch.of(chunk, best_device())
        parts.append(torch.stack([network.logits(batch) for network in networks]).mean(dim=0))
    return torch.cat(parts).cpu().numpy().astype(np.float64)


def mean_features(graph: Graph) -> Floats:
    return graph.features.mean(axis=0, dtype=np.float64)


@dataclass(frozen=True)
class Reading:
    """What CA-GAT makes of one graph."""

    probabilities: Floats
    attention: Floats  # (nodes,): αc.
    edge_attention: Floats  # (edges,): βc, the mean of both directions.
    logits: Floats  # (nodes, classes): each node's part of the calibrated logits, their offsets aside.


@dataclass(frozen=True)
class Classifier:
    networks: tuple[GraphNetwork, ...]
    calibration: Calibration
    familiarity: Familiarity

    def probabilities(self, graphs: Iterable[Graph]) -> Floats:
        return self.calibration(mean_logits(self.networks, graphs))

    @torch.inference_mode()
    def read(self, graph: Graph) -> Reading:
        batch, readings = Batch.of([graph], best_device()), []
        for network in self.networks:
            assert isinstance(network, CAGAT)
            attention, head = network.attend(batch), network.causal_head
            parts = network.causal_nodes(batch, attention) @ head.weight.T / len(graph.features)
            readings.append((attention.alpha[:, 0], attention.beta.view(2, -1).mean(dim=0), parts, head.bias))
        alpha, beta, logits, bias = (
            torch.stack(values).mean(dim=0).cpu().numpy() for values in zip(*readings, strict=True)
        )
        probabilities = self.calibration(logits.sum(axis=0, dtype=np.float64) + bias)
        return Reading(probabilities, alpha, beta, logits * self.calibration.scale)

    def weights(self) -> dict[str, NDArray]:
        tensors = torch.nn.ModuleList(self.networks).state_dict(prefix="networks.")
        return {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors.items()} | {
            "calibration.scale": np.array([self.calibration.scale]),
            "calibration.offsets": self.calibration.offsets,
            "familiarity.mean": self.familiarity.mean,
            "familiarity.spread": self.familiarity.spread,
            "familiarity.limit": np.array([self.familiarity.limit]),
        }

    @classmethod
    def from_weights(
        cls, weights: dict[str, NDArray], classes: int, settings: TissueSettings
    ) -> "Classifier":
        count = sum(name.endswith(".standardise.mean") for name in weights)
        channels = len(weights["networks.0.standardise.mean"])
        networks = [new_network(channels, classes, settings).eval() for _ in range(count)]
        torch.nn.ModuleList(networks).load_state_dict(
            {
                name.removeprefix("networks."): torch.tensor(array)
                for name, array in weights.items()
                if name.startswith("networks.")
            }
        )
        return cls(
            tuple(networks),
            Calibration(weights["calibration.scale"].item(), weights["calibration.offsets"].reshape(classes)),
            Familiarity(
                weights["familiarity.mean"].reshape(channels),
                weights["familiarity.spread"].reshape(channels),
                weights["familiarity.limit"].item(),
            ),
        )
