import numpy as np

from engine.jobs import Job
from engine.learning.adaptation import Answers, Lessons
from engine.workflows.retraining.measuring import compare, unseen_folds

GROUPS = np.repeat(np.arange(8), 3)
LABELS = np.tile([0, 1, 2], 8)


def lessons(seen=(), normal=("normal",)):
    return Lessons(["normal", "low", "high"], normal, LABELS, GROUPS, [], [i in seen for i in range(24)])


class Parrot:
    """It is right on patients that it has learned from, and calls everyone else normal."""

    def __init__(self, lessons, learned=()):
        self.lessons, self.learned = lessons, learned

    def active(self, items):
        return Answers(np.eye(3)[np.minimum(LABELS[items], 1)], np.minimum(LABELS[items], 1))

    def fit(self, job, items):
        return Parrot(self.lessons, GROUPS[items])

    def answers(self, items):
        calls = np.where(np.isin(GROUPS[items], self.learned), LABELS[items], 0)
        return Answers(np.eye(3)[calls], calls)


def compared(taught):
    return compare(Job(), Parrot(taught), unseen_folds(taught, np.array([7])), "patient").comparison


def test_patients_that_the_active_model_knows_in_any_way_are_left_out():
    folds = unseen_folds(lessons(seen=[0]), np.array([7]))
    assert sorted(np.concatenate(folds)) == list(range(3, 21))
    assert unseen_folds(lessons(seen=range(21)), np.array([], int)) == []


def test_learning_patients_by_heart_earns_nothing_and_missing_more_is_warned_of():
    comparison = compared(lessons())
    assert comparison.candidate.confusion == [[7, 0, 0]] * 3
    # High grade called low grade is an error, but it has not been passed as normal.
    assert (comparison.active.missed, comparison.candidate.missed, comparison.abnormal) == (0, 14, 14)
    assert "misses more abnormal cases: 14 of 14" in comparison.warnings()[0]
    assert comparison.headline() == "The candidate is less accurate"
    assert comparison.active.accuracy.low < 2 / 3 < comparison.active.accuracy.high
    assert comparison.active.sensitivity.low < 0.8


def test_without_an_abnormal_class_nothing_is_counted_as_missed():
    comparison = compared(lessons(normal=()))
    assert [row.name for row in comparison.rows()] == ["Balanced accuracy", "Accuracy", "AUC"]
    assert "not counted" in comparison.notes()[0]
