import math

import numpy as np
import pytest
import transformers
from skimage.graph import RAG

from engine.errors import EvidiaError
from engine.imaging.stain import restain, stain_densities
from engine.tissue.graph import build_graph, similarity
from engine.tissue.pooling import touching_pairs
from engine.tissue.settings import PRESETS, TissueSettings
from engine.tissue.superpixels import lab_planes, superpixels
from engine.tissue.synthetic import draw_tile
from engine.tissue.texture import texture_features

TEXTURE = TissueSettings(features="texture")


@pytest.fixture(scope="module")
def pixels():
    return draw_tile(2, True, (350, 230)).pixels


def test_edges_are_scikit_images(pixels):
    labels = superpixels(pixels, 600)
    reference = {tuple(sorted(edge)) for edge in RAG(labels, connectivity=1).edges}
    assert sorted(map(tuple, touching_pairs(labels).tolist())) == sorted(reference)


def test_edge_weights_by_hand():
    colours = np.array([[0, 0, 0], [3, 4, 0], [3, 4, 15]], np.float32)
    weights = similarity(colours, np.array([[0, 1], [1, 2]]))  # Distances 5 and 15, so σ = 10.
    assert weights == pytest.approx([math.exp(-25 / 200), math.exp(-225 / 200)])


def test_the_paper_preset_has_small_superpixels_of_one_number(pixels):
    graph, labels = build_graph(pixels, PRESETS["paper"])
    assert graph.features.shape == (labels.max() + 1, 1)
    assert labels.size / len(graph.features) == pytest.approx(300, rel=0.2)
    assert graph.features[0, 0] == pytest.approx(lab_planes(pixels)[0][labels == 0].mean() / 100, abs=1e-3)


def test_texture_does_not_depend_on_orientation(pixels):
    labels = superpixels(pixels, 1200)
    turned, count = np.rot90(pixels).copy(), labels.max() + 1
    one = texture_features(pixels, lab_planes(pixels), labels, count)
    other = texture_features(turned, lab_planes(turned), np.rot90(labels).copy(), count)
    assert one.shape == (count, 36)
    np.testing.assert_allclose(one, other, atol=0.02)


def test_glass_and_what_lies_outside_a_region_get_no_node(pixels):
    half_glass = pixels.copy()
    half_glass[:, 175:] = (215, 225, 205)
    inside = np.zeros(pixels.shape[:2], bool)
    inside[:115] = True
    graph, labels = build_graph(half_glass, TEXTURE, inside)
    assert (labels[:, 215:] == -1).all() and (labels[155:] == -1).all()
    assert (labels[:90, :150] >= 0).mean() > 0.8
    assert graph.edges.min() >= 0 and graph.edges.max() == labels.max() == len(graph.features) - 1


@pytest.mark.parametrize(
    "config",
    [
        transformers.Dinov2Config(hidden_size=24, num_hidden_layers=3, num_attention_heads=2, patch_size=14),
        transformers.ViTConfig(
            hidden_size=24, num_hidden_layers=2, num_attention_heads=2, intermediate_size=8
        ),
        transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1]),
    ],
    ids=lambda config: config.model_type,
)
def test_any_backbone_in_a_folder_serves(config, pixels, tmp_path):
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    graph, labels = build_graph(pixels, TissueSettings(backbone=str(tmp_path), backbone_layer=2))
    assert graph.features.shape == (labels.max() + 1, 24)
    assert graph.features.astype(float).std(axis=0).mean() > 0.01


def test_a_missing_backbone_says_how_to_get_it(pixels):
    with pytest.raises(EvidiaError, match="evidia models fetch facebook/dinov2-small"):
        build_graph(pixels, TissueSettings())


def test_stains_are_unmixed_and_restaining_keeps_the_structure(pixels):
    haematoxylin = np.round(256 * np.exp(-np.array([[[0.65, 0.70, 0.29]]])) - 1).astype(np.uint8)
    assert stain_densities(haematoxylin)[0, 0] == pytest.approx([1, 0], abs=0.02)
    other = restain(pixels, np.random.default_rng(3))
    assert np.abs(other.astype(int) - pixels).mean() > 3
    assert np.corrcoef(other[..., 1].ravel(), pixels[..., 1].ravel())[0, 1] > 0.95
