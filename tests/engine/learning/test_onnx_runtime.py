import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from engine.folders import cache_folder
from engine.learning import onnx_runtime
from engine.learning.onnx_graph import OnnxGraph
from engine.learning.onnx_runtime import OnnxNetwork, cached_model
from engine.learning.quantisation import Affine, IntegerLayers, quantised
from engine.nuclei.detection import Detector, weights_of
from engine.nuclei.network import NucleiNetwork, as_input


def test_telemetry_is_off_before_the_library_loads():
    program = """
import os, sys
from unittest.mock import MagicMock
sys.modules["torch"] = MagicMock()
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            sys.exit(f"switched off: {os.environ['ORT_DISABLE_TELEMETRY']}")
sys.meta_path.insert(0, Watch())
import engine.learning.onnx_runtime
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stderr.strip() == "switched off: 1"


def test_a_model_is_converted_once_for_each_recipe():
    assert cached_model(("a",), lambda: b"first") == cached_model(("a",), pytest.fail) == b"first"
    assert cached_model(("b",), lambda: b"second") == b"second"


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: bytes(4), lambda whole: whole[:-1] + b"?"])
def test_a_damaged_model_is_converted_again(damage):
    cached_model((), lambda: b"first")
    (file,) = (cache_folder() / "networks").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert cached_model((), lambda: b"again") == cached_model((), pytest.fail) == b"again"


def test_a_cache_that_cannot_be_written_costs_only_time():
    cache_folder().mkdir(exist_ok=True)
    (cache_folder() / "networks").touch()
    assert cached_model((), lambda: b"model") == b"model"


def test_a_network_runs_on_the_threads_that_torch_has(monkeypatch):
    graph, made, before = OnnxGraph(x=(np.float32, (1,))), [], torch.get_num_threads()
    network, session = OnnxNetwork(graph.serialised({"y": graph.add("Neg", "x")})), onnx_runtime._session
    monkeypatch.setattr(onnx_runtime, "_session", lambda *given: made.append(session(*given)) or made[-1])
    for threads in (1, 3, 1):
        with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(threads,)) as pool:
            assert pool.submit(network, x=np.ones(1, np.float32)).result() == [-1]
    torch.set_num_threads(before)
    assert [each.get_session_options().intra_op_num_threads for each in made] == [1, 3]


def test_the_largest_products_are_not_clipped():
    """With plain 8-bit weights they are, on a processor without VNNI."""
    weight = np.random.default_rng(0).choice([-1, 1], (32, 128)).astype(np.float32)
    weight[0], weight[1] = 1, -1
    assert np.abs(quantised(weight)[0].reshape(-1, 2).sum(axis=1)).max() * 255 < 2**15
    graph = OnnxGraph(x=(np.float32, (1, 40, 128)))
    y = IntegerLayers(graph).after_gelu("x", Affine(weight, np.ones(32, np.float32)))
    x = np.full((1, 40, 128), 5, np.float32)
    assert np.allclose(OnnxNetwork(graph.serialised({"y": y}))(x=x)[0], x @ weight.T + 1, atol=0.05)


def test_the_converted_nuclei_network_equals_that_of_torch():
    torch.manual_seed(0)
    network, pixels = NucleiNetwork(), np.random.default_rng(0).integers(0, 256, (1, 48, 80, 3), np.uint8)
    with torch.no_grad():
        for _ in range(20):  # So that the batch norms have something to fuse.
            network(as_input(pixels))
        expected, found = network.eval()(as_input(pixels)), Detector(weights_of(network)).look(pixels[0])
    for name, level in vars(expected).items():
        torch.testing.assert_close(getattr(found, name).cpu(), level, atol=1e-3, rtol=1e-3)
