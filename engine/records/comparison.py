"""The paper's study: SupCon-MLP beside its baselines on the same folds, also with few and uneven labels."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

import numpy as np

from engine.jobs import Job
from engine.learning.metrics import Predictions, difference, measure
from engine.learning.splits import Ints
from engine.learning.verdict import SURE_FROM
from engine.records.baselines import predict_fold_by
from engine.records.dataset import Dataset, Fold
from engine.records.fitting import Answers, cross_validate, predict_fold
from engine.records.settings import RecordsSettings
from engine.records.study import ALPHAS, FOLDS, LEAST_KEPT, METHODS, SCENARIOS, AlphaPoint, Score, Study

_DIFFERENCES = ("accuracy", "balanced_accuracy", "auc")


def run_study(
    job: Job,
    dataset: Dataset,
    settings: RecordsSettings,
    asked: Collection[str],
    notes: list[str],
    *,
    repeats: int,
    sweep: bool,
    scarce: bool,
) -> Study:
    """Cross-validate the `asked` methods in each scenario, and emit each `Score`."""
    designs, everything = _designs(dataset, repeats, scarce, notes), SCENARIOS[0].name
    methods = {name: _method(key, settings) for key, (name, _) in METHODS.items() if key in asked}
    swept = {alpha: settings.changed(alpha=alpha) for alpha in ALPHAS if sweep and "supcon" in asked}
    runs = {(scenario, method) for scenario in designs for method in methods.values()}
    runs |= {(everything, (None, changed)) for changed in swept.values()}
    job.begin("Comparing", len(runs) * len(designs[everything]))

    @cache  # The sweep repeats two of the methods.
    def run(scenario: str, classical: str | None, settings: RecordsSettings) -> Predictions:
        def predict(learn: Ints, test: Ints) -> Answers:
            given = (job.silent(), dataset, settings, learn, test)
            answers = predict_fold_by(classical, *given) if classical else predict_fold(*given)
            job.step()
            return answers

        return cross_validate(dataset, designs[scenario], predict)

    scores = []
    for scenario, folds in designs.items():
        first = run(scenario, *next(iter(methods.values())))
        for name, method in methods.items():
            pooled = run(scenario, *method)
            gaps = {
                f"{figure}_difference": None if pooled is first else difference(pooled, first, figure)
                for figure in _DIFFERENCES
            }
            score = Score(
                scenario=scenario,
                method=name,
                training_rows=round(np.mean([len(learn) for learn, _ in folds])),
                figures=measure(pooled, dataset.classes, SURE_FROM),
                **gaps,
            )
            scores.append(score)
            job.emit(score)
    return Study(
        data=Path(dataset.name).name,
        rows=len(dataset.labels),
        repeats=repeats,
        classes=dataset.classes,
        positive=dataset.positive,
        settings=settings.model_dump(),
        scores=scores,
        sweep=[
            AlphaPoint(
                alpha=alpha, figures=measure(run(everything, None, changed), dataset.classes, SURE_FROM)
            )
            for alpha, changed in swept.items()
        ],
        notes=notes,
    )


def _method(key: str, settings: RecordsSettings) -> tuple[str | None, RecordsSettings]:
    """The classical method, or None for a network, and the settings."""
    changes = METHODS[key][1]
    return (key, settings) if changes is None else (None, settings.changed(**changes))


def _designs(dataset: Dataset, repeats: int, scarce: bool, notes: list[str]) -> dict[str, list[Fold]]:
    """Each scenario's folds. They depend on the table alone, so every method and seed meets the same."""
    folds = [fold for repeat in range(repeats) for fold in dataset.folds(FOLDS, repeat)]
    labels, designs = dataset.labels, {}
    rare = dataset.classes.index(dataset.positive) if dataset.positive else int(np.bincount(labels).argmin())
    for scenario in SCENARIOS if scarce else SCENARIOS[:1]:
        rng, learn = np.random.default_rng(0), labels[folds[0][0]]
        if all(
            LEAST_KEPT <= kept < np.sum(learn == label) for label, kept in scenario.kept(learn, rare).items()
        ):
            designs[scenario.name] = [
                (scenario.thin(rows, labels, dataset.groups, rare, rng), test) for rows, test in folds
            ]
        else:
            notes.append(f"{scenario.name} was not run: the table has too few rows to be thinned to that.")
    return designs
