"""What 200 simulated verdicts on CRIC teach a model that was trained on Herlev alone.

    python -m benchmarks.review_cells DATA WORK [--seeds 10]

DATA holds `herlev` and `cric`. WORK keeps the model and its features, and gets the figure.
"""

import argparse
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from benchmarks.review_cells_data import HERLEV_TEST_FOLD, Cells, cells_of, herlev_model
from benchmarks.review_cells_findings import findings_table
from benchmarks.review_cells_rounds import ROUND, VERDICTS, Habit, Workstation, review
from benchmarks.review_curves import Curve, draw, table
from engine.cells.networks.model import load_networks
from engine.jobs import Job
from engine.learning.splits import Floats, Ints
from engine.review.replay import replay

REVIEWED_FOLDS, HELD_OUT_FOLDS = (1, 2, 3), (0, 4)

QUEUE, RANDOM = "Queue", "Random order"
HABITS = {
    QUEUE: Habit(queue=True, evolves=True, retrains=True),
    RANDOM: Habit(queue=False, evolves=True, retrains=True),
    "Queue, parameters and rules only": Habit(queue=True, evolves=True, retrains=False),
    "Queue, retraining only": Habit(queue=True, evolves=False, retrains=True),
}
_RESAMPLES = 2000


def said(now: Workstation, cells: Cells) -> Ints:
    """(3, cells): the fused verdict, C's class, and whether the cell goes to review."""
    opinions = now.opinions(now.perceive(cells))
    replayed = replay(opinions, now.tuning)
    return np.array([replayed.label, opinions.rc, replayed.review])


def balanced_error(calls: Ints, labels: Ints, weights: Floats | None = None) -> Floats:
    """Along the last axis."""
    weights = np.ones(len(labels)) if weights is None else weights
    errors = [np.average(calls != c, -1, weights * (labels == c)) for c in np.unique(labels[weights > 0])]
    return np.mean(errors, axis=0)


# Each takes (3, seeds, points, cells) of what was said, and the labels.
MEASURES: dict[str, Callable[[Ints, Ints], Floats]] = {
    "balanced error of the verdict": lambda said, labels: balanced_error(said[0], labels),
    "balanced error of C alone": lambda said, labels: balanced_error(said[1], labels),
    "sent to review": lambda said, _: said[2].mean(axis=-1),
    "abnormal passed as normal": lambda said, labels: (said[0] + said[2] == 0)[..., labels > 0].mean(axis=-1),
    "high-grade passed as normal": lambda said, labels: (said[0] + said[2] == 0)[..., labels == 2].mean(-1),
}


def conclusions(curves: Mapping[str, Curve], calls: Ints, cells: Cells) -> list[str]:
    """`calls` are the queue's verdicts, (seeds, points, cells)."""
    first, last, rng = curves[QUEUE].mean[0], curves[QUEUE].mean[-1], np.random.default_rng(0)
    fields = np.unique(cells.groups, return_inverse=True)[1]
    count, removed = fields.max() + 1, []
    for times in rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES):
        before, after = balanced_error(calls[:, [0, -1]], cells.labels, times[fields]).mean(axis=0)
        removed.append(1 - after / before)
    low, high = np.quantile(removed, (0.025, 0.975))
    lines = [f"The queue removes {1 - last / first:.1%} of the error ({low:.0%} to {high:.0%} by field)."]
    for words, error in (
        ("Half the first error", first / 2),
        ("Random order's last", curves[RANDOM].mean[-1]),
    ):
        needs = (f"{name}: {curves[name].reaches(error) or 'never'}" for name in (QUEUE, RANDOM))
        lines.append(f"{words}, {error:.1%}, is reached at: {'; '.join(needs)}.")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    asked = parser.parse_args()
    model = herlev_model(Job(), asked.data / "herlev", asked.work)
    cric, herlev = (cells_of(Job(), model, asked.data / name, asked.work) for name in ("cric", "herlev"))
    tests = {"CRIC": cric.in_folds(*HELD_OUT_FOLDS), "Herlev": herlev.in_folds(HERLEV_TEST_FOLD)}
    pool, networks = cric.in_folds(*REVIEWED_FOLDS), load_networks(model)
    for name, cells in {"Reviewed from": pool, **tests}.items():
        print(f"{name}: {np.bincount(cells.labels)} cells by class, in {len(set(cells.groups))} fields")

    answers: dict[str, dict[str, Ints]] = {name: {} for name in tests}
    for title, habit in HABITS.items():
        runs = [
            [Workstation.fresh(model, networks), *review(model, networks, pool, habit, seed)]
            for seed in range(asked.seeds)
        ]
        for name, cells in tests.items():
            answers[name][title] = np.moveaxis([[said(now, cells) for now in run] for run in runs], 2, 0)
        for run in runs:
            changed = "changed" if run[-1].rules != run[0].rules else "unchanged"
            print(f"{title}: Acc {run[-1].card.accuracy:.2f}, {run[-1].tuning}, rules {changed}", flush=True)

    points, panels = range(0, VERDICTS + 1, ROUND), {}
    for name, cells in tests.items():
        for words, of in MEASURES.items():
            curves = {
                title: Curve(points, of(a, cells.labels).tolist()) for title, a in answers[name].items()
            }
            panels[f"{name}: {words}"] = curves
            print(f"\n{name}: {words}\n\n{table(curves)}")
    drawn = {title: curves for title, curves in panels.items() if title.endswith("of the verdict")}
    title, curves = next(iter(drawn.items()))
    print("", *conclusions(curves, answers["CRIC"][QUEUE][0], tests["CRIC"]), sep="\n")
    print("\nHerlev: wrong findings\n", *findings_table(model, tests["Herlev"]), sep="\n")
    draw(
        asked.work / "review-cells.png", "Simulated review of CRIC", drawn, {title: curves[QUEUE].mean[0] / 2}
    )


if __name__ == "__main__":
    main()
