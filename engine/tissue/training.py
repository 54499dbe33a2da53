"""Training and cross-validating graph classifiers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.calibration import calibrate
from engine.learning.card import Epoch
from engine.learning.design import LEAST_GROUPS, Design, make_design
from engine.learning.device import best_device
from engine.learning.familiarity import learn_familiarity
from engine.learning.grouping import group_items, leave_laboratories_out
from engine.learning.loop import Validation, train_network
from engine.learning.metrics import Predictions
from engine.learning.splits import Floats, Ints, balanced_weights, fewest_groups
from engine.learning.trials import HeldOut
from engine.tissue.adjustment import Confounders
from engine.tissue.classifier import Classifier, mean_features, mean_logits, new_network
from engine.tissue.fallback import Fallback
from engine.tissue.findings import LEAST_EPITHELIAL
from engine.tissue.graph_set import Example, read_graph
from engine.tissue.morphology import CAUSAL, epithelial_count, epithelial_mean
from engine.tissue.morphology_network import MorphologyNetwork
from engine.tissue.network import Batch, GraphNetwork
from engine.tissue.novelty import learn_novelty
from engine.tissue.settings import TissueSettings
from engine.tissue.verdicts import TileJudge

# A patient with n tiles weighs √n: a large one cannot dominate, nor a single tile be drawn endlessly.
EVENNESS = 0.5
_LEAST_BATCHES = 8  # In an epoch, so that a few annotations still make enough steps.
_GRAPHS_FOR_STATISTICS, _GRAPHS_FOR_SPREAD = 128, 512
_ENOUGH_EPITHELIAL, _LEAST_WEIGHT = 150, 0.2
# Confounders average out over a backbone's many channels, but would swamp a network on a few statistics.
_CHANNELS_FOR_CONFOUNDERS = 384
# A fallback's depth rises between these shares of the model's skill that the atlas has alone. Classes that it
# cannot tell apart, such as stroma and necrosis, have nothing to fall back on.
_USELESS, _AS_GOOD = 0.5, 0.85


def plan_folds(
    name: str, examples: Sequence[Example], *, by_image: bool = False
) -> tuple[Design, tuple[str, ...]]:
    """Split by patient where that can be done. Where it cannot, a note says so."""
    items = [example.item for example in examples]
    classes = sorted({item.label for item in items}, key=str.casefold)
    if len(classes) < 2:
        found = f"only “{classes[0]}”" if classes else "none"
        raise EvidiaError(
            f"{name}: training needs usable examples of two classes or more, and it has {found}."
        )
    labels = np.array([classes.index(item.label) for item in items])
    contents = [example.content for example in examples]
    groups, split = group_items([item.patient for item in items], [item.group for item in items], contents)
    places = [f"{example.content}{example.tile.box}" for example in examples]
    tiles = np.unique(places, return_inverse=True)[1]
    if fewest_groups(labels, tiles) < LEAST_GROUPS:
        count, rarest = min((len(np.unique(tiles[labels == at])), each) for at, each in enumerate(classes))
        raise EvidiaError(
            f"{name}: “{rarest}” has too few usable tiles: {count}, where each class needs {LEAST_GROUPS} or "
            "more. Mark more of it or, for small regions, choose a narrower field of view (--field)."
        )
    if by_image or fewest_groups(labels, groups) < LEAST_GROUPS:
        design = make_design(name, classes, labels, groups if by_image else tiles, "image", [None])
        cause = "As asked" if by_image else f"A class has fewer than {LEAST_GROUPS} patients or slides, so"
        note = f"{cause} the split is by tile, not by patient. The figures flatter the model."
        return design.by_image(tiles), (note,)
    design = make_design(name, classes, labels, groups, split, [item.fold for item in items])
    if split == "patient":
        return design, ()
    return design, (
        f"Patients are not known for every image, so the split is by {split}, not by patient. "
        "The figures may flatter the model.",
    )


@dataclass(frozen=True)
class Trainer:
    """Fits and cross-validates classifiers on one set of graphs."""

    job: Job
    examples: Sequence[Example]
    design: Design
    settings: TissueSettings
    positive: str | None = None  # Morphology needs it.

    def epochs_to_fit(self, items: Ints) -> int:
        return len(self._validations(items)) * self.settings.epochs

    def epochs_to_cross_validate(self) -> int:
        return sum(self.epochs_to_fit(learn) for learn, _ in self.design.tests())

    def cross_validate(self) -> tuple[Predictions, list[Epoch]]:
        """Out-of-fold predictions. A test fold has no say in epochs, scaling or calibration."""
        probabilities, curves = np.empty((len(self.examples), len(self.design.classes))), []
        for learn, test in self.design.tests():
            classifier, curve = self.fit(learn)
            probabilities[test] = classifier.probabilities(self.examples[i].graph() for i in test)
            curves += curve
        return self.design.predictions(probabilities), curves

    def epochs_across_laboratories(self) -> int:
        return sum(
            self.epochs_to_fit(learn) for _, learn, _ in self._laboratories() if self._can_learn(learn)
        )

    def across_laboratories(self, rules: TileJudge | None = None) -> list[HeldOut]:
        """Each laboratory judged by a classifier that learned from the others. Empty unless there are two."""
        design, found = self.design, []
        for name, learn, test in self._laboratories():
            probabilities, known = np.zeros((len(test), len(design.classes))), np.zeros(len(test), bool)
            if self._can_learn(learn):
                classifier = self.fit(learn)[0]
                probabilities = classifier.probabilities(self.examples[i].graph() for i in test)
                known = np.array([classifier.knows_features(self._means[i]) for i in test])
            predictions = Predictions(probabilities, design.labels[test], design.groups[test], design.split)
            found.append(self.fused(HeldOut(predictions, name, ~known), test, rules))
        return found

    def fused(self, held_out: HeldOut, items: Ints, rules: TileJudge | None) -> HeldOut:
        """The results as users get them: the verdict of both opinions, and as sure as CA-GAT was."""
        if rules is None:
            return held_out
        alone = held_out.predictions
        both = rules.fused(alone.probabilities[:, 1], [self.examples[i].measurements() for i in items])
        overruled = (both.label != alone.guesses)[:, None]
        probabilities = np.where(overruled, alone.probabilities[:, ::-1], alone.probabilities)
        predictions = Predictions(probabilities, alone.labels, alone.groups, alone.split)
        return replace(held_out, predictions=predictions, doubted=held_out.doubted | both.review)

    def _laboratories(self) -> Iterator[tuple[str, Ints, Ints]]:
        return leave_laboratories_out([each.item.laboratory for each in self.examples], self.design.units)

    def _can_learn(self, items: Ints) -> bool:
        labels = self.design.labels[items]
        every_class = len(np.unique(labels)) == len(self.design.classes)
        return every_class and fewest_groups(labels, self.design.units[items]) >= 2

    def fit(self, items: Ints) -> tuple[Classifier, list[Epoch]]:
        """Train an ensemble. Each network holds out other patients, whose predictions calibrate it."""
        splits = self._validations(items)
        networks, logits, curves = zip(
            *(self._train(number, *split) for number, split in enumerate(splits)), strict=True
        )
        held_out = np.concatenate([check for _, check in splits])
        pooled, labels = np.concatenate(logits), self.design.labels[held_out]
        weights = self._weights(held_out)
        calibration = calibrate(pooled, labels, weights)
        # On morphology, another laboratory's stain does not make a tile unfamiliar.
        familiarity = learn_familiarity(self._means[items], CAUSAL if self.settings.reads_nuclei else None)
        novelty = fallback = None
        if self.settings.features == "backbone":  # Among a few statistics it finds usual tiles new.
            patients = len(np.unique(self.design.units[items]))
            novelty = learn_novelty(self._means, familiarity, splits, patients)
        if novelty and self.settings.reads_atlas:
            fallback = learn_fallback(self._means[held_out], calibration(pooled), labels, weights)
        classifier = Classifier(networks, calibration, familiarity, novelty=novelty, fallback=fallback)
        return classifier, [point for curve in curves for point in curve]

    @cached_property
    def _means(self) -> Floats:
        return np.array([mean_features(example.graph()) for example in self.examples])

    @cached_property
    def _shifts(self) -> dict[int, Floats]:
        """What relighting did to the mean features of the tiles that have a relit copy."""
        copies = {place: example.relit for place, example in enumerate(self.examples) if example.relit}
        return {place: mean_features(read_graph(file)) - self._means[place] for place, file in copies.items()}

    def _adjust(self, network: GraphNetwork, learn: Ints, weights: Floats) -> Confounders | None:
        """Solve for the network's linear path, if it has one."""
        if network.linear is None:
            return None
        means, shifts = self._means[learn], np.array([self._shifts[i] for i in learn if i in self._shifts])
        lambda2 = self.settings.lambda2 if self.settings.architecture == "cagat" else 0.0
        confounders = Confounders.of(means, weights, shifts, lambda2, atlas=self.settings.reads_atlas)
        network.linear.fit(
            *confounders.regress(means, self.design.labels[learn], weights, len(self.design.classes))
        )
        return confounders

    def _validations(self, items: Ints) -> list[tuple[Ints, Ints]]:
        return self.design.validations(items, self.settings.networks, self.settings.seed)

    def _weights(self, items: Ints) -> Floats:
        labels, units = self.design.labels[items], self.design.units[items]
        if not self.settings.reads_nuclei:
            return balanced_weights(labels, units, EVENNESS)
        # Each class of each laboratory weighs the same, so that the largest does not decide. A tile's
        # label says the less of it, the less epithelium it holds.
        names = [f"{self.examples[i].item.laboratory} {self.design.labels[i]}" for i in items]
        weights = balanced_weights(np.unique(names, return_inverse=True)[1], units, EVENNESS)
        weights *= np.interp(self._epithelial[items], (0, _ENOUGH_EPITHELIAL), (_LEAST_WEIGHT, 1))
        weights /= np.bincount(labels, weights)[labels]
        return weights / weights.sum()

    @cached_property
    def _epithelial(self) -> Ints:
        return np.array([epithelial_count(example.graph().features) for example in self.examples])

    def _train(self, number: int, learn: Ints, check: Ints) -> tuple[GraphNetwork, Floats, list[Epoch]]:
        settings, labels, device = self.settings, self.design.labels, best_device()
        rng = np.random.default_rng([settings.seed, number])
        torch.manual_seed(int(rng.integers(2**31)))
        weights = self._weights(learn)

        def draw(count: int) -> tuple[Batch, torch.Tensor]:
            drawn = rng.choice(learn, count, p=weights)
            graphs = [self.examples[i].graph(int(rng.integers(settings.restained_copies + 1))) for i in drawn]
            return Batch.of(graphs, device), torch.from_numpy(labels[drawn]).to(device)

        sample = draw(_GRAPHS_FOR_STATISTICS)[0].x
        network = new_network(sample.shape[1], len(self.design.classes), settings)
        network.standardise.fit(sample)
        if settings.reads_nuclei:  # Its weights start from how much tiles differ, not single superpixels.
            chances = weights * (self._epithelial[learn] >= LEAST_EPITHELIAL) + 1e-9
            drawn = rng.choice(learn, _GRAPHS_FOR_SPREAD, p=chances / chances.sum())
            means = np.array([epithelial_mean(self.examples[i].graph().features) for i in drawn])
            network.standardise.fit(torch.from_numpy(means).to(device))
        if isinstance(network, MorphologyNetwork) and self.design.classes[0] == self.positive:
            network.sides.neg_()
        confounders = self._adjust(network, learn, weights)
        strength = min(1.0, sample.shape[1] / _CHANNELS_FOR_CONFOUNDERS)

        def losses() -> Iterator[torch.Tensor]:
            for _ in range(max(_LEAST_BATCHES, len(learn) // settings.batch_size)):
                batch, wanted = draw(settings.batch_size)
                if confounders:
                    shifts = torch.tensor(strength * confounders.draw(batch.graphs, rng)).float().to(device)
                    batch = replace(batch, x=shifts.index_select(0, batch.graph_of).add_(batch.x))
                yield network.loss(batch, wanted)

        validation = Validation(
            lambda: mean_logits([network], (self.examples[i].graph() for i in check)),
            labels[check],
            self._weights(check),
        )
        logits, curve = train_network(
            self.job,
            network,
            losses,
            validation,
            epochs=settings.epochs,
            learning_rate=settings.learning_rate,
            number=number,
        )
        return network, logits, curve


def learn_fallback(means: Floats, probabilities: Floats, labels: Ints, weights: Floats) -> Fallback:
    """Fit it to validation tiles: their mean features, and their out-of-fold probabilities."""

    def skill(label: int, scores: Floats) -> float:
        return float(roc_auc_score(labels == label, scores, sample_weight=weights)) - 0.5

    alone = sum(abs(skill(label, means[:, -1])) for label in np.unique(labels))
    whole = sum(skill(label, probabilities[:, label]) for label in np.unique(labels))
    return Fallback(weights @ means, float(np.interp(alone / max(whole, 1e-6), (_USELESS, _AS_GOOD), (0, 1))))
