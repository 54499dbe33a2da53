"""Testing a model on labelled cells, pooling what several folds found, and the trials that earn `ok`."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from engine.cells.fields import candidates, read_field
from engine.cells.networks.finder import match
from engine.cells.networks.model import Anatomy
from engine.cells.networks.targets import Spots
from engine.cells.outlines import Outlines
from engine.cells.perceived import ScaleTrust
from engine.cells.reading import SceneReader, outline_cells
from engine.cells.samples import Samples, by_scene
from engine.cells.scene import Scene
from engine.cells.verdicts import Judge, Verdict
from engine.imaging.resample import resized
from engine.jobs import Job
from engine.learning.assurance import Assurance, Trial
from engine.learning.splits import Ints
from ontology.knowledge import KnowledgeBase


@dataclass(frozen=True)
class HeldOut:
    """Test cells, outlined as the product would: a single cell's nucleus is found without its mask."""

    items: Ints
    outlines: Outlines
    spots: Spots
    trusts: list[ScaleTrust]


def hold_out(job: Job, anatomy: Anatomy, samples: Samples, items: Ints) -> HeldOut:
    """Outline the samples numbered `items` for testing."""
    chosen = samples.pick(items)
    job.begin("Outlining test cells", len(chosen))
    places = [None if sample.single else sample.place for sample in chosen]
    outlines, spots = outline_cells(
        job, anatomy, [(sample.scene, sample.single) for sample in chosen], places
    )
    trusts = [ScaleTrust.STATED if sample.scale_known else ScaleTrust.ASSUMED for sample in chosen]
    for held in by_scene(chosen):
        first = chosen[held[0]]
        if first.scale_known and not first.single and not anatomy.gauge.read([first.scene]).fits:
            for at in held:
                trusts[at] = ScaleTrust.IMPLAUSIBLE
    return HeldOut(items, outlines, spots, trusts)


@dataclass
class Assessment:
    """What was said of each sample that has been tested so far."""

    samples: Samples
    knowledge: KnowledgeBase
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    by_rules: dict[int, int] = field(default_factory=dict)  # A rank; -1 where no rule fires.
    tallies: dict[str, Counter[str]] = field(default_factory=dict)  # Of whole fields, by data set.

    @property
    def classes(self) -> list[str]:
        return [outcome.name for outcome in self.knowledge.schema.outcomes]

    def add(self, job: Job, reader: SceneReader, held_out: HeldOut) -> None:
        """Record the verdicts on test cells, fused and by the rules alone."""
        job.begin("Testing")
        cells = reader.describe(job, held_out.spots, held_out.outlines, held_out.trusts)
        judge = Judge.of(self.knowledge, reader.card)
        self.verdicts.update(zip(held_out.items.tolist(), judge.verdicts(cells), strict=True))
        # Alone, the rules must answer for every cell, so each is put to them as a squamous one in plain view.
        alone = judge.verdicts([replace(cell, kind=None) for cell in cells])
        ranks = [self.classes.index(each.rr) if each.rr else -1 for each in alone]
        self.by_rules.update(zip(held_out.items.tolist(), ranks, strict=True))

    def add_fields(self, job: Job, reader: SceneReader, held_out: HeldOut) -> None:
        """Analyse the test cells' whole fields, and count what the finder and the gauge got right."""
        chosen, judge = self.samples.pick(held_out.items), Judge.of(self.knowledge, reader.card)
        for held in job.each("Finding cells", [h for h in by_scene(chosen) if not chosen[h[0]].single]):
            labelled = [chosen[at] for at in held]
            scene, ranks = labelled[0].scene, np.array([self.classes.index(s.item.label) for s in labelled])
            places, severest = np.array([s.place for s in labelled]), ranks == len(self.classes) - 1
            proposed = candidates(reader, scene)[0]
            hit = match(places, proposed) >= 0
            cells = read_field(job, reader, scene, held_out.trusts[held[0]])
            verdicts = judge.verdicts([cell for cell in cells if not cell.set_aside])
            found = scene.from_image(np.array([(v.cell.x, v.cell.y) for v in verdicts]).reshape(-1, 2))
            lost = np.array([at < 0 or passed_as_normal(verdicts[at]) for at in match(places, found)])
            tally = self.tallies.setdefault(labelled[0].source, Counter())
            tally.update(fields=1, nuclei=len(held), candidates=len(proposed), hit=hit.sum())
            tally.update(
                severest=severest.sum(), severest_hit=hit[severest].sum(), severest_lost=lost[severest].sum()
            )
            tally.update(abnormal=(ranks > 0).sum(), abnormal_lost=lost[ranks > 0].sum())
            if not ranks.any():
                alarms = [verdict.is_sure for verdict in verdicts if verdict.rank > 0]
                tally.update(normal=1, judged=len(verdicts), alarms=len(alarms), sure=sum(alarms))
                tally.update(aside=len(cells) - len(verdicts))
            for name, factor in (("right", 1), ("half", 0.5), ("twice", 2)):
                size = (round(scene.pixels.shape[1] * factor), round(scene.pixels.shape[0] * factor))
                zoomed = Scene(resized(scene.pixels, size))
                tally[name] += not reader.networks.anatomy.gauge.read([zoomed]).fits


def passed_as_normal(verdict: Verdict) -> bool:
    """Whether a cell was called normal without a doubt."""
    return verdict.rank == 0 and verdict.is_sure


def own_assurance(assessment: Assessment) -> Assurance | None:
    """The trial of a cross-validation. A field or a group of crops does not count as a patient."""
    if not assessment.verdicts:
        return None
    samples = assessment.samples
    known = samples.synthetic or all(sample.item.patient or sample.item.in_case for sample in samples.all)
    return Assurance(basis="own", trials=[trial_of(assessment, np.array(sorted(assessment.verdicts)), known)])


def trial_of(assessment: Assessment, items: Ints, patients_apart: bool, laboratory: str = "") -> Trial:
    """What the fused verdicts of `items` were worth, where only the lack of a trial kept them from `ok`."""
    verdicts = [assessment.verdicts[at] for at in items]
    labels = assessment.samples.labels(assessment.classes)[items]
    ranks = np.array([verdict.rank for verdict in verdicts])
    return Trial.of(
        ok=[verdict.is_sure for verdict in verdicts],
        right=ranks == labels,
        severe=labels == len(assessment.classes) - 1,
        called_normal=ranks == 0,
        patients=len(np.unique(assessment.samples.groups()[0][items])) if patients_apart else 0,
        laboratory=laboratory,
    )
