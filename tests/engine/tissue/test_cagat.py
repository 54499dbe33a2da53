import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch_geometric.nn import GATConv, GCNConv

from engine.learning.calibration import Calibration
from engine.learning.familiarity import learn_familiarity
from engine.tissue.cagat import CAGAT, focus, intervention, uniformity
from engine.tissue.classifier import Classifier, new_network
from engine.tissue.graph import Graph
from engine.tissue.network import Batch
from engine.tissue.settings import TissueSettings

CPU = torch.device("cpu")
LN3 = math.log(3)


def square(seed):
    """Four nodes in a ring."""
    rng = np.random.default_rng(seed)
    edges = np.array([[0, 1], [1, 2], [2, 3], [0, 3]], np.int32)
    return Graph(rng.normal(size=(4, 5)).astype(np.float16), edges, rng.uniform(0.1, 1, 4).astype(np.float32))


def trained_looking(settings):
    """A new network's heads and linear path are all zeros, which would pass any test."""
    network = new_network(5, 3, settings).eval()
    for values in network.state_dict().values():
        if not values.any():
            values.normal_(0, 0.3)
    return network


def constant(layer, logits):
    with torch.no_grad():
        layer.weight.zero_()
        layer.bias.copy_(torch.tensor(logits))


def test_uniformity_by_hand():
    # (1/4, 3/4): ½·ln 2 + ½·ln ⅔ = 0.143841. The uniform row adds nothing.
    assert uniformity(torch.tensor([[0, LN3], [2.0, 2.0]])).item() == pytest.approx(0.143841 / 2, abs=1e-6)


def test_intervention_by_hand():
    causal, trivial = torch.tensor([[LN3, 0], [0, 0]]), torch.tensor([[0, 0], [0, LN3]])
    labels = torch.tensor([0, 1])
    # With the other's trivial part, both come out at ½.
    swapped = intervention(lambda h: h, causal, trivial[[1, 0], None], labels)
    assert swapped.item() == pytest.approx(math.log(2))
    # With every trivial part: ¾ and ½ for the first graph, ½ and ¾ for the second.
    every = intervention(lambda h: h, causal, trivial[None], labels)
    assert every.item() == pytest.approx(0.490415, abs=1e-6)


def test_focus_by_hand():
    alpha = torch.tensor([[1.0], [0], [0], [0], [0.5], [0.5], [0.5], [0.5]])
    # 5·0.05² = 0.0125 for the decided graph, and 5·0.2² + 0.3·0.25 = 0.275 for the flat one.
    assert focus(alpha, Batch.of([square(0), square(1)], CPU)).item() == pytest.approx(0.14375)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"lambda1": 0, "lambda2": 0, "focus": 0}, 0.287682),  # −ln ¾
        ({"focus": 0}, 0.287682 + 0.8 * 0.143841 + 0.5 * 1.386294),  # The mixed head gives ¼.
        ({"focus": 0, "every_pair": True, "mask_input": True}, 0.287682 + 0.8 * 0.143841 + 0.5 * 1.386294),
        ({"lambda1": 0, "lambda2": 0}, 0.287682 + 0.275),
    ],
)
def test_the_whole_loss_by_hand(changes, expected):
    network = CAGAT(5, 2, TissueSettings(adjusted=False, **changes))
    constant(network.causal_head, [LN3, 0])
    constant(network.trivial_head[-1], [0, LN3])
    constant(network.mixed_head[-1], [0, LN3])
    constant(network.node_attention[-1], [0.0, 0.0])
    loss = network.loss(Batch.of([square(0), square(1)], CPU), torch.tensor([0, 0]))
    assert loss.item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("kind", "options"), [(GATConv, {"heads": 2}), (GCNConv, {})])
@pytest.mark.parametrize("width", [3, 2**16, 2**20])  # All graphs at once, two at a time, and one by one.
def test_a_layer_run_in_parts_gives_the_whole_batchs_results_and_gradients(kind, options, width):
    lone = Graph(np.ones((1, 5), np.float16), np.zeros((0, 2), np.int32), np.zeros(0, np.float32))
    batch, results = Batch.of([square(0), lone, square(1), square(2), square(3)], CPU), []
    for in_parts in (True, False):
        torch.manual_seed(0)
        x, weights = batch.x.float().requires_grad_(), batch.edge_weight.clone().requires_grad_()
        layer, more = kind(5, 3, **options), [] if options else [weights]
        out = batch.convolve(layer, width, x, *more) if in_parts else layer(x, batch.edge_index, *more)
        out.square().sum().backward()
        results.append([out, x.grad, weights.grad, *(p.grad for p in layer.parameters())])
    torch.testing.assert_close(*results)


def test_torch_geometrics_layers_diagnose_and_leave_no_temporary_file(tmp_path, monkeypatch):
    script = (
        "from engine.tissue import library, model\n"
        "folder = library.choose_model(library.SYNTHETIC).model\n"
        "print(*{type(layer) for layer in model.load_classifier(folder).networks[0].modules()})"
    )
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    kinds = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert str(GATConv) in kinds and str(GCNConv) in kinds
    assert not list(tmp_path.glob("*.py"))


@pytest.mark.parametrize("architecture", ["cagat", "gcn", "gat", "gin"])
def test_a_verdict_depends_on_neither_its_batch_nor_the_node_count(architecture):
    network, one = trained_looking(TissueSettings(architecture=architecture)).cpu(), square(0)
    doubled = Graph(
        np.tile(one.features, (2, 1)), np.vstack([one.edges, one.edges + 4]), np.tile(one.weights, 2)
    )
    together = network.logits(Batch.of([square(1), one, doubled], CPU))
    alone = network.logits(Batch.of([one], CPU))[0]
    torch.testing.assert_close(together[1], alone)
    torch.testing.assert_close(together[2], alone)
    assert not torch.allclose(together[0], alone)


def test_evidence_adds_up_to_the_verdict_and_survives_storage():
    settings, graph = TissueSettings(), square(0)
    networks = tuple(trained_looking(settings) for _ in range(2))
    made = Classifier(networks, Calibration(1.7, np.array([0.2, 0, -0.2])), learn_familiarity(np.eye(5)))
    reading = Classifier.from_weights(made.weights(), 3, settings).read(graph)
    assert reading.probabilities == pytest.approx(made.probabilities([graph])[0], abs=1e-6)
    bias = np.mean([network.causal_head.bias.detach().cpu().numpy() for network in networks], axis=0)
    logits = reading.logits.sum(axis=0) + 1.7 * bias + [0.2, 0, -0.2]
    assert np.exp(logits) / np.exp(logits).sum() == pytest.approx(reading.probabilities, abs=1e-6)
    assert reading.attention.shape == reading.edge_attention.shape == (4,)
