"""Rounds by a simulated reviewer, who answers from the public labels and accepts all that is offered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.review_cells_data import Cells
from engine.cells.adaptation.target import TargetAdapter, corrected
from engine.cells.card import CellCard
from engine.cells.library import CellModel
from engine.cells.networks.correction import Correction, by_class
from engine.cells.networks.model import Networks
from engine.cells.perceived import COLUMNAR, Perceived
from engine.cells.reading import _UNFAMILIAR, appearance
from engine.cells.verdicts import Judge, Verdict, outputs_of
from engine.jobs import Job
from engine.learning.familiarity import Familiarity
from engine.learning.splits import Ints
from engine.project.entries import Kind
from engine.reasoning.tuning import Tuning, tuned
from engine.review.answers import UNSEEN, Answers, answers_of
from engine.review.grid import grid_of
from engine.review.proposals import accepting, propose
from engine.review.queue import order
from engine.review.replay import Batch, Opinions, opinions_of
from engine.workflows.cells.review import cell_signals
from engine.workflows.core.retraining import Target
from engine.workflows.retraining.material import why_too_few
from ontology.concluding import conclude
from ontology.knowledge import KnowledgeBase, load_content, locate

ROUND, VERDICTS = 25, 200


@dataclass(frozen=True)
class Workstation:
    """All that a review can change."""

    card: CellCard
    rules: bytes
    knowledge: KnowledgeBase
    tuning: Tuning
    familiarity: Familiarity
    corrections: tuple[Correction, ...] = ()

    @classmethod
    def fresh(cls, model: CellModel, networks: Networks) -> "Workstation":
        rules = locate("default").read_bytes()
        return cls(model.card, rules, load_content(rules, "default"), {}, networks.familiarity)

    def perceive(self, cells: Cells) -> list[Perceived]:
        """As `SceneReader.describe` would, from the arrays that are kept."""
        outputs, familiarity = corrected(cells.reviewed, self.corrections), self.familiarity
        strange = familiarity.distance(appearance(cells.reviewed.outlines)) > familiarity.limit
        columnar = outputs.argmax(axis=1) == len(self.card.classes)
        return [
            replace(
                cell,
                kind=COLUMNAR if columnar[at] else cell.kind,
                probabilities=dict(zip(self.card.classes, shares, strict=True)),
                doubts=tuple({*cell.doubts} - {_UNFAMILIAR}) + ((_UNFAMILIAR,) if strange[at] else ()),
            )
            for at, (cell, shares) in enumerate(zip(cells.perceived, by_class(outputs).tolist(), strict=True))
        ]

    def verdicts(self, perceived: list[Perceived]) -> list[Verdict]:
        measured = Judge.of(self.knowledge, self.card).parameters
        return Judge(self.knowledge, tuned(measured, self.knowledge.schema, self.tuning)).verdicts(perceived)

    def opinions(self, perceived: list[Perceived]) -> Opinions:
        held, measured = [bool(each.doubts) for each in perceived], Judge.of(self.knowledge, self.card)
        return opinions_of(
            self.knowledge, Batch(outputs_of(perceived), measured.parameters, held), noun="cell"
        )

    def evolved(self, perceived: list[Perceived], answers: Answers) -> "Workstation":
        """With every rule that the verdicts support, and then every value that is proposed."""
        now, opinions = self, self.opinions(perceived)
        offers = [square.offer for square in grid_of(opinions, answers).squares]
        if ranks := {each.combination: each.to for each in offers if each and each.supported}:
            rules = conclude(self.rules, ranks)
            now = replace(self, rules=rules, knowledge=load_content(rules, "default"))
            opinions = now.opinions(perceived)
        return replace(now, tuning=accepting(now.tuning, propose(opinions, answers, now.tuning).proposals))

    def retrained(self, model: CellModel, networks: Networks, pool: Cells, answers: Answers) -> "Workstation":
        """Every candidate is promoted, unless the product refuses to make one."""
        taught = pool.reviewed.some(answers.at)
        labels, groups = [each.label or "" for each in taught.lessons], pool.groups[answers.at].tolist()
        if why_too_few(Target(Kind.CELLS), labels, groups, "group"):
            return self
        weights = answers.weight if answers.weight.any() else np.ones(len(answers))
        lessons = [replace(each, weight=w) for each, w in zip(taught.lessons, weights, strict=True)]
        adapter = TargetAdapter(model, networks, replace(taught, lessons=lessons), [])
        adapted = adapter.fit(Job(), np.arange(len(answers)))
        card = model.card.model_copy(update=adapted.card_changes())
        return replace(self, card=card, familiarity=adapted.familiarity(), corrections=adapted.corrections)


@dataclass(frozen=True)
class Habit:
    """What the reviewer does in each round."""

    queue: bool  # Otherwise the cells come in random order.
    evolves: bool
    retrains: bool


def review(
    model: CellModel, networks: Networks, pool: Cells, habit: Habit, seed: int
) -> Iterator[Workstation]:
    """The workstation after each round. CRIC has no masks, so no finding is confirmed or corrected."""
    rng, now = np.random.default_rng(seed), Workstation.fresh(model, networks)
    perceived = now.perceive(pool)
    shuffled, reviewed, random = rng.permutation(len(perceived)), np.zeros(0, np.int64), np.zeros(0, bool)
    said: dict[int, tuple[int, float]] = {}
    for done in range(0, VERDICTS, ROUND):
        chosen, drawn = shuffled[done : done + ROUND], np.ones(ROUND, bool)
        if habit.queue:
            chosen, drawn = queued(now.verdicts(perceived), pool.groups, reviewed, int(rng.integers(2**31)))
        reviewed, random = np.r_[reviewed, chosen], np.r_[random, drawn]
        findings = np.full((len(reviewed), len(model.card.sub_features)), UNSEEN)
        answers = answers_of(len(perceived), reviewed, pool.labels[reviewed], findings, random, ~random)
        if habit.evolves:
            opinions = now.opinions(perceived)
            now = now.evolved(perceived, replace(answers, earlier=said if now.corrections else {}))
            said = said | {int(at): (int(opinions.rc[at]), float(opinions.arc[at])) for at in chosen}
        if habit.retrains:
            now = now.retrained(model, networks, pool, answers)
            perceived = now.perceive(pool) if habit.queue or habit.evolves else perceived
        yield now


def queued(verdicts: list[Verdict], images: Ints, reviewed: Ints, seed: int) -> tuple[Ints, np.ndarray]:
    signals, free = cell_signals(verdicts), np.setdiff1d(np.arange(len(verdicts)), reviewed)
    assert signals.embeddings is not None
    chosen = order(
        signals.doubt[free],
        ROUND,
        disagreement=signals.disagreement[free],
        embeddings=signals.embeddings[free],
        seen=signals.embeddings[reviewed],
        images=images[free],
        seed=seed,
    )
    return free[chosen.items], chosen.random
