import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.review.queue import doubt_of, order


def test_doubt_is_the_closeness_of_the_two_likeliest_classes():
    assert doubt_of([[0.5, 0.5, 0], [0, 1, 0], [0.2, 0.1, 0.7]]) == pytest.approx([1, 0, 0.5])


def test_disagreements_come_before_doubt():
    chosen = order([0.9, 0.1, 0.5, 0.2], 4, disagreement=[0, 1, 0, 1], random_share=0)
    assert chosen.items.tolist() == [3, 1, 0, 2]


def test_near_copies_wait_for_what_is_unlike_them_or_the_reviewed():
    places = np.array([[0.0], [0.01], [0.02], [10], [20]])
    doubt = [0.9, 0.89, 0.88, 0.5, 0.4]
    assert set(order(doubt, 3, embeddings=places, random_share=0).items) == {0, 3, 4}
    assert set(order(doubt, 2, embeddings=places, seen=[[0.0]], random_share=0).items) == {3, 4}


def test_one_large_image_does_not_fill_the_queue():
    images = np.r_[np.zeros(20_000, int), 1:21]
    chosen = order(np.where(images, 0.7, 0.9), 20, images=images, random_share=0)
    assert len(set(images[chosen.items])) > 15


def test_the_random_share_has_its_stated_chance_whatever_the_doubt():
    drawn = np.zeros(20)
    for seed in range(600):
        chosen = order(np.linspace(0, 1, 20), 10, seed=seed)
        drawn[chosen.items[chosen.random]] += 1 / 600
    assert chosen.chance == 0.1
    assert (drawn[:10].mean(), drawn[10:].mean()) == pytest.approx((0.1, 0.1), abs=0.012)
    assert chosen.random[:5].sum() == 1


@given(st.integers(0, 40), st.integers(1, 60), st.sampled_from([0, 0.2, 1]), st.integers(0, 3))
def test_no_item_comes_twice(total, count, share, width):
    rng = np.random.default_rng(total)
    chosen = order(
        rng.integers(0, 2, total),
        count,
        embeddings=rng.integers(0, 2, (total, width)).astype(float),
        images=rng.integers(0, 3, total),
        random_share=share,
    )
    assert len(set(chosen.items)) == len(chosen.items) == min(count, total)
