"""Testing a model on labelled cells, and pooling what several folds found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from engine.cells.figures import Count, FinderFigures, Opinion, SetFigures, Trial
from engine.cells.finder import match
from engine.cells.measure import dice
from engine.cells.networks import Anatomy
from engine.cells.outliner import Outlines
from engine.cells.perceived import ScaleTrust
from engine.cells.reading import Reader, outlined
from engine.cells.samples import CYTOPLASM, NUCLEUS, Sample, Samples, by_scene
from engine.cells.scene import Scene, filled
from engine.cells.targets import Spots
from engine.cells.verdicts import Judge, Verdict
from engine.jobs import Job
from engine.learning.metrics import Predictions, macro_f1, measure
from engine.learning.splits import Floats, Ints
from engine.learning.verdict import SURE_FROM
from engine.status import Status
from ontology.knowledge import KnowledgeBase


@dataclass(frozen=True)
class Exam:
    """Test cells, outlined as the product would: a single cell's nucleus is found, not taken from its mask."""

    items: Ints
    outlines: Outlines
    spots: Spots
    trusts: list[ScaleTrust]


def set_exam(job: Job, anatomy: Anatomy, samples: Samples, items: Ints) -> Exam:
    chosen = samples.pick(items)
    job.begin("Outlining test cells", len(chosen))
    places = [None if sample.single else sample.place for sample in chosen]
    outlines, spots = outlined(job, anatomy, [(sample.scene, sample.single) for sample in chosen], places)
    trusts = [ScaleTrust.STATED if sample.scale_known else ScaleTrust.ASSUMED for sample in chosen]
    for held in by_scene(chosen):
        first = chosen[held[0]]
        if first.scale_known and not first.single and not anatomy.gauge.read([first.scene]).fits:
            for at in held:
                trusts[at] = ScaleTrust.IMPLAUSIBLE
    return Exam(items, outlines, spots, trusts)


@dataclass
class Marks:
    """What was said of each sample that has been tested so far."""

    samples: Samples
    knowledge: KnowledgeBase
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    by_rules: dict[int, int] = field(default_factory=dict)  # A rank; -1 where no rule fires.
    tallies: dict[str, Counter[str]] = field(default_factory=dict)  # Of whole fields, by data set.

    @property
    def classes(self) -> list[str]:
        return [outcome.name for outcome in self.knowledge.schema.outcomes]

    def add(self, job: Job, reader: Reader, exam: Exam) -> None:
        job.begin("Testing")
        cells, judge = (
            reader.describe(job, exam.spots, exam.outlines, exam.trusts),
            Judge.of(self.knowledge, reader.card),
        )
        self.verdicts.update(zip(exam.items.tolist(), judge.verdicts(cells), strict=True))
        # That a cell is columnar is C's opinion, which the rules alone do not have.
        alone = judge.verdicts([replace(cell, kind=None) for cell in cells])
        ranks = [self.classes.index(each.rr) if each.rr else -1 for each in alone]
        self.by_rules.update(zip(exam.items.tolist(), ranks, strict=True))

    def add_fields(self, job: Job, reader: Reader, exam: Exam) -> None:
        chosen, judge = self.samples.pick(exam.items), Judge.of(self.knowledge, reader.card)
        for held in job.each("Finding cells", [h for h in by_scene(chosen) if not chosen[h[0]].single]):
            labelled = [chosen[at] for at in held]
            scene, ranks = labelled[0].scene, np.array([self.classes.index(s.item.label) for s in labelled])
            places, severest = np.array([s.place for s in labelled]), ranks == len(self.classes) - 1
            candidates = reader.candidates(scene)[0]
            hit = match(places, candidates) >= 0
            cells = reader.field(job, scene, exam.trusts[held[0]])
            verdicts = judge.verdicts([cell for cell in cells if not cell.set_aside])
            found = scene.from_image(np.array([(v.cell.x, v.cell.y) for v in verdicts]).reshape(-1, 2))
            lost = np.array([at < 0 or _passed(verdicts[at]) for at in match(places, found)])
            tally = self.tallies.setdefault(labelled[0].source, Counter())
            tally.update(fields=1, nuclei=len(held), candidates=len(candidates), hit=hit.sum())
            tally.update(
                severest=severest.sum(), severest_hit=hit[severest].sum(), severest_lost=lost[severest].sum()
            )
            tally.update(abnormal=(ranks > 0).sum(), abnormal_lost=lost[ranks > 0].sum())
            if not ranks.any():
                alarms = [verdict.status is Status.OK for verdict in verdicts if verdict.rank > 0]
                tally.update(normal=1, judged=len(verdicts), alarms=len(alarms), sure=sum(alarms))
                tally.update(aside=len(cells) - len(verdicts))
            for name, factor in (("right", 1), ("half", 0.5), ("twice", 2)):
                pixels = cv2.resize(
                    scene.pixels,
                    None,
                    fx=factor,
                    fy=factor,
                    interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR,
                )
                tally[name] += not reader.networks.anatomy.gauge.read(
                    [Scene(np.asarray(pixels, np.uint8))]
                ).fits

    def sets(self) -> dict[str, Ints]:
        tested = np.array(list(self.verdicts))
        held = {name: np.intersect1d(items, tested) for name, items in self.samples.sources.items()}
        return {name: items for name, items in held.items() if len(items)}

    def figures(self, name: str, items: Ints) -> SetFigures:
        labels, verdicts = self.samples.labels(self.classes)[items], [self.verdicts[at] for at in items]
        pairs = list(zip(verdicts, labels, strict=True))
        severest = [_passed(verdict) for verdict, label in pairs if label == len(self.classes) - 1]
        normal = [verdict.status is Status.REVIEW for verdict, label in pairs if label == 0]
        masked = [
            (s, v) for s, v in zip(self.samples.pick(items), verdicts, strict=True) if s.mask is not None
        ]
        classifier, rules, fused = (self._opinion(items, *each) for each in self._opinions(items))
        return SetFigures(
            name=name,
            classifier=classifier,
            rules=rules,
            fused=fused,
            severest_passed=Count(count=sum(severest), of=len(severest)),
            normal_reviewed=Count(count=sum(normal), of=len(normal)),
            nucleus_dice=fmean(_dice(s, v.cell.nucleus, NUCLEUS) for s, v in masked) if masked else None,
            cell_dice=fmean(_dice(s, v.cell.cytoplasm, CYTOPLASM) for s, v in masked) if masked else None,
            finder=_finder_figures(self.tallies[name]) if name in self.tallies else None,
        )

    def trial(self, classifier: str, size: int, name: str, items: Ints) -> Trial:
        labels, values = self.samples.labels(self.classes)[items], {}
        alone, (rules, _), fused = self._opinions(items)
        for prefix, (probabilities, scores) in (("", alone), ("fused_", fused)):
            guesses = probabilities.argmax(axis=1)
            values |= {
                f"{prefix}accuracy": np.mean(guesses == labels),
                f"{prefix}macro_f1": macro_f1(labels, guesses),
                f"{prefix}balanced_accuracy": fmean(np.mean(guesses[labels == c] == c) for c in set(labels)),
                f"{prefix}auc": roc_auc_score(labels > 0, scores) if _both(labels) else None,
            }
        right = np.mean(rules.argmax(axis=1) == labels)
        return Trial(
            classifier=classifier, size=size, data=name, n=len(items), rules_accuracy=right, **values
        )

    def _opinions(self, items: Ints) -> list[tuple[Floats, Floats]]:
        """Of C, the rules and their fusion: the probabilities of the classes, and a score of abnormality."""
        verdicts, certain = [self.verdicts[at] for at in items], np.eye(len(self.classes))
        own = np.array([[v.cell.probabilities[name] for name in self.classes] for v in verdicts])
        ranks, labels = (
            np.array([self.by_rules[at] for at in items]),
            self.samples.labels(self.classes)[items],
        )
        # No answer is a wrong answer.
        answers = np.where(ranks < 0, labels == 0, ranks)
        fused = certain[[verdict.rank for verdict in verdicts]], np.array([v.score for v in verdicts])
        return [(own, 1 - own[:, 0]), (certain[answers], answers / (len(certain) - 1)), fused]

    def _opinion(self, items: Ints, probabilities: Floats, scores: Floats) -> Opinion:
        labels, (groups, split) = self.samples.labels(self.classes)[items], self.samples.groups()
        figures = measure(Predictions(probabilities, labels, groups[items], split), self.classes, SURE_FROM)
        ill, called = labels > 0, probabilities.argmax(axis=1) > 0
        two = Predictions(np.column_stack([-scores, scores]), ill.astype(np.int64), groups[items], split)
        binary = measure(two, ["normal", "abnormal"], SURE_FROM)
        false, true, _ = roc_curve(ill, scores) if _both(labels) else (None, None, None)
        return Opinion(
            figures=figures.model_copy(
                update={"auc": binary.auc, "roc": {k: v for k, v in binary.roc.items() if k == "abnormal"}}
            ),
            sensitivity=called[ill].mean() if ill.any() else None,
            specificity=1 - called[~ill].mean() if not ill.all() else None,
            sensitivity_at_90=None if true is None else true[false <= 0.1].max(),
        )


def _both(labels: Ints) -> bool:
    return 0 < np.count_nonzero(labels) < len(labels)


def _passed(verdict: Verdict) -> bool:
    return verdict.rank == 0 and verdict.status is Status.OK


def _dice(sample: Sample, outline: Sequence[tuple[float, float]], part: int) -> float:
    assert sample.mask is not None
    return dice(filled(np.array(outline), sample.mask.shape) > 0, sample.mask >= part)


def _finder_figures(tally: Counter[str]) -> FinderFigures:
    def count(name: str, of: str) -> Count:
        return Count(count=int(tally[name]), of=int(tally[of]))

    return FinderFigures(
        hit=count("hit", "nuclei"),
        severest_hit=count("severest_hit", "severest"),
        candidates_a_nucleus=tally["candidates"] / tally["nuclei"],
        abnormal_lost=count("abnormal_lost", "abnormal"),
        severest_lost=count("severest_lost", "severest"),
        judged_a_normal_field=count("judged", "normal").share,
        alarms_a_normal_field=count("alarms", "normal").share,
        sure_alarms_a_normal_field=count("sure", "normal").share,
        set_aside_a_normal_field=count("aside", "normal").share,
        doubted_if_right=count("right", "fields"),
        doubted_if_half=count("half", "fields"),
        doubted_if_twice=count("twice", "fields"),
    )
