import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import EvidiaError
from engine.learning.design import make_design
from engine.learning.grouping import group_items
from engine.learning.splits import balanced_weights

SIZES = st.lists(st.integers(1, 30), min_size=3, max_size=12)


@given(st.lists(SIZES, min_size=2, max_size=4), st.integers(1, 5))
def test_no_patient_is_on_two_sides_and_every_class_is_learned(sizes, networks):
    patients = [(label, size) for label, of_class in enumerate(sizes) for size in of_class]
    counts = [size for _, size in patients]
    labels, groups = (
        np.repeat([label for label, _ in patients], counts),
        np.repeat(range(len(counts)), counts),
    )
    design = make_design("x", list("abcd")[: len(sizes)], labels, groups, "patient", [None])
    assert sorted(np.concatenate([test for _, test in design.tests()])) == list(range(len(labels)))
    for rest, test in design.tests():
        for learn, check in design.validations(rest, networks, 0):
            parts = [set(groups[items]) for items in (learn, check, test)]
            assert sum(map(len, parts)) == len(set.union(*parts)) == len(patients)
            assert len(set(labels[learn])) == len(set(labels[check])) == len(sizes)


def test_stated_folds_that_split_a_patient_are_refused():
    labels, groups = np.array([0, 1] * 4), np.array([0, 1, 2, 3, 4, 5, 6, 1])
    with pytest.raises(EvidiaError, match="fold 0 shares a patient"):
        make_design("x", ["a", "b"], labels, groups, "patient", [0, 0, 1, 1, 2, 2, 3, 3])


def test_weights_by_hand():
    weights = balanced_weights(np.array([0, 0, 0, 1]), np.array([7, 7, 8, 9]))
    assert weights == pytest.approx([1 / 8, 1 / 8, 1 / 4, 1 / 2])


def test_identical_images_stay_together_and_the_split_is_named():
    groups, split = group_items(["p", "P", None, None], [None] * 4, ["1", "2", "2", "3"])
    assert (groups.tolist(), split) == ([0, 0, 0, 1], "image")
    assert group_items(["p", None], [None, "batch"], ["1", "2"])[1] == "group"
    assert group_items(["p", "q"], [None, None], ["1", "2"])[1] == "patient"
