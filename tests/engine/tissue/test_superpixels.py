import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure, segmentation

from engine.tissue.pooling import centres_of, mean_by_label, mean_of_coarse_map, touching_pairs
from engine.tissue.superpixels import lab_planes, superpixels
from engine.tissue.synthetic import draw_tile


def colour_error(pixels, labels):
    lab = lab_planes(pixels)
    means = mean_by_label(lab, labels.astype(np.int32), labels.max() + 1)
    return np.sqrt(((means[labels] - lab.transpose(1, 2, 0)) ** 2).sum(axis=-1).mean())


def test_follows_colour_as_well_as_scikit_image():
    pixels = draw_tile(1, True).pixels
    ours = superpixels(pixels, 1200)
    reference = segmentation.slic(pixels, ours.max() + 1, compactness=18, sigma=1.2, start_label=0)
    assert 200 <= ours.max() + 1 <= 400
    assert colour_error(pixels, ours) <= 1.05 * colour_error(pixels, reference)


def test_no_superpixel_crosses_a_sharp_edge():
    pixels = np.full((90, 120, 3), 240, np.uint8)
    pixels[:, 47:] = (90, 30, 130)
    labels = superpixels(pixels, 400)
    assert not set(labels[:, :46].ravel()) & set(labels[:, 48:].ravel())


@given(st.integers(1, 70), st.integers(1, 70), st.integers(50, 2000), st.integers(0, 99))
def test_any_image_is_covered_by_connected_superpixels(height, width, size, seed):
    noise = np.random.default_rng(seed).integers(0, 256, (height // 3 + 1, width // 3 + 1, 3), np.uint8)
    labels = superpixels(noise.repeat(3, 0).repeat(3, 1)[:height, :width].copy(), size)
    assert labels.shape == (height, width)
    assert np.array_equal(np.unique(labels), np.arange(labels.max() + 1))
    assert measure.label(labels + 1, connectivity=1).max() == labels.max() + 1


def test_pooling_by_hand():
    labels = np.array([[0, 0, 0, 1], [0, 1, 1, 1]], np.int32)
    plane = np.arange(8, dtype=np.float32).reshape(1, 2, 4)
    assert mean_by_label(plane, labels, 2)[:, 0] == pytest.approx([7 / 4, 21 / 4])
    coarse = np.array([[[0.0], [8.0]]], np.float32)
    assert mean_of_coarse_map(coarse, labels, 2)[:, 0] == pytest.approx([2, 6])


@given(st.integers(1, 50), st.integers(1, 50), st.integers(1, 20), st.integers(0, 99))
def test_pooling_equals_plain_numpy(height, width, run, seed):
    rng = np.random.default_rng(seed)
    drawn = rng.integers(0, 9, (height, width)).repeat(run, axis=1)[:, :width]
    labels = np.unique(drawn, return_inverse=True)[1].astype(np.int32)
    count, planes, coarse = labels.max() + 1, rng.random((2, height, width)), rng.random((3, 7, 5))
    y, x = np.indices(labels.shape)

    def means(values):
        return np.array([values[labels == label].mean(axis=0) for label in range(count)])

    assert np.allclose(mean_by_label(planes, labels, count), means(planes.transpose(1, 2, 0)))
    assert np.allclose(
        mean_of_coarse_map(coarse, labels, count), means(coarse[y * 3 // height, x * 7 // width])
    )
    # Less one, the first superpixel is left out.
    centres = means(np.dstack([(x + 0.5) / width, (y + 0.5) / height]))
    assert np.allclose(centres_of(labels - 1), centres[1:])
    sides = [(labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])]
    pairs = {(min(pair), max(pair)) for one, two in sides for pair in zip(one.flat, two.flat, strict=True)}
    assert touching_pairs(labels - 1).tolist() == sorted([a - 1, b - 1] for a, b in pairs if 0 < a < b)
