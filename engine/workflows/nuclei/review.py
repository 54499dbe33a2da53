"""An image's nuclei as items of review, and retraining their types from the verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.errors import EvidiaError
from engine.imaging.specimen import open_specimen
from engine.jobs import Job
from engine.learning.adaptation import Adapter, Lessons
from engine.learning.card import HASH_LENGTH
from engine.learning.model_folder import ModelFolder
from engine.nuclei.adaptation import Described, NucleiAdapter, neighbours_of
from engine.nuclei.table import centres, no_nuclei
from engine.project.anchor import Anchor
from engine.project.entries import FileState, ImageEntry
from engine.project.project import Project
from engine.review.consensus import Judgement
from engine.review.queue import doubt_of
from engine.workflows.core.retraining import Material, Retrainer, Reviewed, Target
from engine.workflows.core.review import Item, NotFound, Review, Signals, Source, Where
from engine.workflows.nuclei import corrections, runs
from engine.workflows.nuclei.analysis import Plan, loaded
from engine.workflows.nuclei.count import LABELS

MOST_OFFERED = 2000
"""Of one image's nuclei, a random sample of this many comes up in rounds. A slide may have a million."""


class NucleusSource(Source):
    choices = LABELS

    def __init__(self, project: Project, entry: ImageEntry) -> None:
        super().__init__(project, entry)
        self._count = count = runs.read_count(project, entry)
        self._nuclei, found = no_nuclei(), 0
        if count:
            self._nuclei, self.model_id = count.nuclei, count.run.model_id
            self.current = project.images.state(entry) is FileState.PRESENT and not count.stale
            found = len(count.nuclei if count.model_types is None else count.model_types)
        self.judged = np.sort(np.random.default_rng(0).choice(found, min(found, MOST_OFFERED), replace=False))

    def signals(self) -> Signals:
        nuclei = self._nuclei[self.judged]
        doubt = np.maximum(doubt_of(nuclei["probabilities"]), 1 - nuclei["score"].astype(float))
        return Signals(doubt, np.zeros(len(nuclei), bool))

    def find(self, where: Where, add: bool = False) -> Anchor:
        entry = self.entry
        if where.x is None or where.y is None or not entry.info.bounds.contains(where.x, where.y):
            raise EvidiaError(f"{entry.name}: give the x and y of a nucleus, inside the image.")
        asked = Anchor(entry.id, entry.kind, float(where.x), float(where.y))
        if (row := self._match([asked]).get(asked)) is not None:
            return self.anchor(row)
        if add:
            return asked
        raise NotFound(f"{entry.name}: no nucleus was found at x {where.x:g}, y {where.y:g}.")

    def _match(self, anchors: list[Anchor]) -> dict[Anchor, int]:
        known = self._count.anchors if self._count else {}
        found = corrections.match(self._nuclei, [anchor for anchor in anchors if anchor not in known])
        asked = set(anchors)
        return {anchor: row for anchor, row in known.items() if anchor in asked} | found

    def _new_anchor(self, number: int) -> Anchor:
        assert self._count is not None
        return corrections.anchor_of(self._count, self._nuclei[number])

    def _item(self, anchor: Anchor, number: int) -> Item:
        assert self._count is not None
        return replace(
            Item.bare(anchor, self.entry, LABELS),
            place=self._new_anchor(number).at,
            said=corrections.said_of(self._count, number, self.version),
            values=corrections.values_of(self._count, self._nuclei[number]),
        )


class NucleusReview(Review):
    source = NucleusSource
    disagreement = "The model is unsure of it."


class NucleiRetrainer(Retrainer):
    title = "Types of nuclei"
    judges_alone = False  # The verdicts say nothing of the nuclei that it misses, or of its outlines.
    needs_two_classes = False

    def classes(self, project: Project, model: ModelFolder, target: Target) -> dict[str, str]:
        return {label: label for label in LABELS}

    def reviewed(
        self,
        job: Job,
        project: Project,
        model: ModelFolder,
        target: Target,
        judged: Mapping[ImageEntry, Sequence[Judgement]],
        notes: list[str],
    ) -> Iterator[Reviewed]:
        for entry, own in judged.items():
            run = runs.standing_run(project, entry)
            if run is None or Plan.of(run).section is None or runs.why_stale(project, entry, run):
                notes.append(f"{entry.name}: left out, as it has no count that is up to date.")
            else:
                yield from (Reviewed(entry, each, each.label) for each in own if _vouches_for_type(each))

    def adapter(self, job: Job, project: Project, material: Material) -> Adapter:
        model, items, by_image = loaded(material.model), material.items, dict[ImageEntry, list[int]]()
        for number, item in enumerate(items):
            by_image.setdefault(item.entry, []).append(number)
        parts = []
        for entry, numbers in job.each("Reading the nuclei", by_image.items()):
            count = runs.read_count(project, entry)
            assert count is not None and count.plan.section is not None
            points = np.array([items[number].judgement.anchor.at for number in numbers])
            others = neighbours_of(points, centres(count.nuclei)[count.kept & ~count.corrected])
            with open_specimen(entry.path) as source:
                features, logits = model.describe(source, count.plan.section, np.vstack([points, others]))
            parts.append(Described(np.array(numbers), features, logits))
        hashes = [item.entry.fingerprint[:HASH_LENGTH] for item in items]
        labels, learned = (
            [LABELS.index(item.label) for item in items],
            self.learned(material.model, material.target),
        )
        lessons = Lessons(
            LABELS, (), np.array(labels), material.groups, hashes, [each in learned for each in hashes]
        )
        adapter = NucleiAdapter(material.model, lessons, parts)
        adapter.lessons = replace(lessons, notes=[adapter.fit(job, np.arange(len(items))).note])
        return adapter


def _vouches_for_type(judgement: Judgement) -> bool:
    """A call of positive or negative only repeats the model's type."""
    is_a_call = corrections.DAB in judgement.findings and not any(
        each.round_id for each in judgement.verdicts
    )
    return not (is_a_call and judgement.said and judgement.said.label == judgement.label)
