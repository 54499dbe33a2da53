import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from engine.errors import EvidiaError
from engine.folders import data_folder
from engine.learning import backbone as module
from engine.learning.backbone import Backbone
from engine.learning.backbone_files import DEFAULT_BACKBONE, fetch_backbone, find_backbone, require_backbone
from engine.learning.backbone_folder import open_backbone
from engine.learning.dinov2 import is_plain_dinov2
from engine.tissue.synthetic import draw_tile

WINDOWS = np.random.default_rng(0).integers(0, 256, (3, 60, 100, 3), np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A small DINOv2 in which no gain is 1 and no bias 0."""
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=128, num_hidden_layers=3, num_attention_heads=2, patch_size=14, image_size=56
    )
    network, folder = transformers.Dinov2Model(config), tmp_path_factory.mktemp("dinov2")
    for parameter in network.parameters():
        parameter.data += torch.randn_like(parameter) * (0.2 if parameter.dim() == 1 else 0.05)
    network.save_pretrained(folder)
    assert is_plain_dinov2(open_backbone(folder))
    return folder


@pytest.mark.parametrize(("arithmetic", "error"), [("float32", 1e-5), ("int8", 0.03)])
def test_dinov2_equals_that_of_transformers(folder, monkeypatch, arithmetic, error):
    monkeypatch.setattr(module, "backbone_arithmetic", lambda: arithmetic)
    layers = [3, 0, 2, 7]
    expected = Backbone(folder, 7, eager=True).batch_maps(WINDOWS, layers, 0.8)
    found = Backbone(folder, 7).batch_maps(WINDOWS, layers, 0.8)
    assert [each.shape for each in found] == [(3, 3, 6, 128)] * 4
    assert max(np.std(ours - theirs) for ours, theirs in zip(found, expected, strict=True)) < error


def test_integers_depend_on_neither_batch_nor_threads(folder, monkeypatch):
    monkeypatch.setattr(module, "backbone_arithmetic", lambda: "int8")
    backbone, threads = Backbone(folder, 3), torch.get_num_threads()
    together = backbone.batch_maps(WINDOWS, [3], 2)[0]
    torch.set_num_threads(threads + 2)
    try:
        alone = [backbone.feature_map(window, 2) for window in WINDOWS]
    finally:
        torch.set_num_threads(threads)
    assert np.array_equal(together, alone)


def test_the_real_backbone_stays_close(real_backbone):
    pixels, folder = draw_tile(3, True, (350, 230)).pixels, require_backbone(DEFAULT_BACKBONE)
    error = Backbone(folder, 6).feature_map(pixels, 0.5) - Backbone(folder, 6, eager=True).feature_map(
        pixels, 0.5
    )
    assert error.std() < 0.05 and error.mean(axis=(0, 1)).std() < 0.012


def test_weights_of_another_shape_are_refused(folder, tmp_path):
    weights = load_file(folder / "model.safetensors")
    weights["encoder.layer.1.mlp.fc1.weight"] = torch.zeros(16, 128)
    save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_bytes((folder / "config.json").read_bytes())
    with pytest.raises(EvidiaError, match="1 of another shape"):
        Backbone(tmp_path, 2)


@pytest.mark.parametrize("name", ["..", ".", "", "a/../..", "x" * 5000, "a\0b"], ids=range(6))
def test_a_name_that_is_no_backbones_deletes_nothing(name):
    kept = data_folder() / "backbones" / "other"
    kept.mkdir(parents=True)
    assert find_backbone(name) is None
    with pytest.raises(EvidiaError, match="neither a backbone's folder nor a name"):
        fetch_backbone(name)
    assert kept.is_dir()


def test_exact_features_are_in_float32_on_every_processor(folder, monkeypatch):
    monkeypatch.setattr(module, "backbone_arithmetic", lambda: "int8")
    exact, eager = (
        Backbone(folder, 3, **{way: True}).batch_maps(WINDOWS, [3])[0] for way in ("exact", "eager")
    )
    assert np.std(exact - eager) < 1e-5
