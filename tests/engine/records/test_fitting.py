from dataclasses import replace

import numpy as np
import pytest

from engine.errors import Cancelled, EvidiaError
from engine.jobs import Job
from engine.learning.card import Epoch
from engine.records.baselines import predict_fold_by
from engine.records.dataset import make_dataset
from engine.records.explanation import shapley_values
from engine.records.features import Feature, fit_scaling
from engine.records.fitting import fit, predict_fold
from engine.records.preview import preview_table
from engine.records.roles import Setup
from engine.records.settings import PRESETS
from engine.records.study import METHODS, SCENARIOS

QUICK = PRESETS["default"].changed(epochs=8, strengths=(0.4,))


@pytest.fixture
def dataset_of(table_of, clinic):
    def make(*arguments, positive="malignant", **options):
        return make_dataset(preview_table(table_of(clinic(*arguments, **options)), Setup()), positive)[0]

    return make


def halves(dataset, learn):
    return np.arange(learn), np.arange(learn, len(dataset.labels))


@pytest.mark.parametrize("settings", [QUICK, PRESETS["paper"].changed(epochs=60)], ids=["default", "paper"])
def test_three_classes_are_learned_and_the_curve_is_emitted(dataset_of, settings):
    dataset, points = dataset_of(400, classes=("a", "b", "c"), gap=4, positive=None), []
    learn, test = halves(dataset, 200)
    _, calls = predict_fold(Job(on_partial=points.append), dataset, settings, learn, test)
    assert np.mean(calls == dataset.labels[test]) > 0.88
    assert isinstance(points[0], Epoch) and points[-1].validation_loss < points[0].validation_loss


def test_test_rows_have_no_say_and_a_seed_repeats(dataset_of):
    dataset = dataset_of()
    learn, test = halves(dataset, 80)
    values, labels = dataset.values.copy(), dataset.labels.copy()
    values[test, 0], labels[test] = 1e6, 1 - labels[test]
    settings = PRESETS["default"].changed(epochs=3, sensitivity=0.9)
    one, other = (
        fit(Job(), data, learn, settings)[0]
        for data in (dataset, replace(dataset, values=values, labels=labels))
    )
    assert np.array_equal(one.probabilities(dataset.values), other.probabilities(dataset.values))
    assert one.decision.threshold == other.decision.threshold
    reseeded = fit(Job(), dataset, learn, settings.changed(seed=1))[0]
    assert not np.array_equal(one.networks.values, reseeded.networks.values)


def test_a_rare_class_is_found_and_its_probabilities_mean_what_they_say(dataset_of):
    dataset = dataset_of(5000, shares=(0.9, 0.1), gap=1.5)
    learn, test = halves(dataset, 1500)
    probabilities, calls = predict_fold(Job(), dataset, QUICK, learn, test)
    ill = dataset.labels[test] == 1
    assert np.mean(calls[ill] == 1) > 0.72
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 1)):
        within = (low <= probabilities[:, 1]) & (probabilities[:, 1] < high)
        assert ill[within].mean() == pytest.approx(probabilities[within, 1].mean(), abs=0.07)


@pytest.mark.parametrize("wanted", [0.6, 0.97])
def test_the_threshold_gives_the_chosen_sensitivity_on_new_rows(dataset_of, wanted):
    dataset = dataset_of(4000, gap=1.5)
    learn, test = halves(dataset, 1500)
    _, calls = predict_fold(Job(), dataset, QUICK.changed(sensitivity=wanted), learn, test)
    assert np.mean(calls[dataset.labels[test] == 1] == 1) == pytest.approx(
        wanted, abs=0.12 * (1 - wanted) + 0.015
    )


def test_contributions_add_up_and_rank_what_matters_first(dataset_of):
    dataset = dataset_of(300)
    classifier = fit(Job(), dataset, np.arange(300), QUICK)[0]
    row = np.array([17.0, 1.0, np.nan])
    start, contributions = shapley_values(classifier, row, 1)
    benign, malignant = classifier.probabilities(row[None])[0]
    assert start + contributions.sum() == pytest.approx(np.log(malignant / benign), abs=1e-3)
    assert contributions[0] > 5 * abs(contributions[1]) and contributions[2] == pytest.approx(0, abs=1e-5)


def test_a_slip_in_training_does_not_blind_the_range_check():
    sizes = np.append(np.linspace(7, 28, 99), 28_000)
    scaling = fit_scaling([Feature(name="size")], sizes[:, None])
    tried = np.array([[0.014], [-1], [5], [14], [35], [14_000], [np.nan]])
    assert scaling.far(tried)[:, 0].tolist() == [True, True, False, False, False, True, False]


@pytest.mark.parametrize("method", [key for key, (_, changes) in METHODS.items() if changes is None])
def test_each_baseline_finds_a_rare_class_too(dataset_of, method):
    dataset = dataset_of(800, shares=(0.9, 0.1))
    learn, test = halves(dataset, 300)
    _, calls = predict_fold_by(method, Job(), dataset, QUICK, learn, test)
    assert min(np.mean(calls[dataset.labels[test] == label] == label) for label in (0, 1)) > 0.8


def test_scenarios_thin_only_the_rows_they_are_given():
    labels, rows = np.arange(600) % 3 // 2, np.arange(300)
    kept = [one.thin(rows, labels, np.arange(600), 1, np.random.default_rng(0)) for one in SCENARIOS]
    assert [np.bincount(labels[one]).tolist() for one in kept] == [[200, 100], [10, 10], [200, 20], [200, 10]]
    assert max(one.max() for one in kept) < 300


def test_training_can_be_cancelled_and_the_paper_preset_refuses_a_large_table(dataset_of):
    dataset = dataset_of(6000)
    with pytest.raises(Cancelled):
        fit(Job(is_cancelled=lambda: True), dataset, np.arange(100), QUICK)
    with pytest.raises(EvidiaError, match="at most 4,000"):
        fit(Job(), dataset, np.arange(6000), PRESETS["paper"])
