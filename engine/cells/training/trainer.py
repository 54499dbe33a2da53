"""Training every network of a cell model on some of the samples."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

import engine
from engine.cells.card import CellCard, MapCell, SubFeature
from engine.cells.dataset import TooFewCells
from engine.cells.library import CellModel, choose_model
from engine.cells.networks.ensemble import MEMBERS, Ensemble
from engine.cells.networks.head import BackboneFeatures
from engine.cells.networks.model import (
    Anatomy,
    CellMap,
    Networks,
    as_cells,
    backbone_for,
    class_chances,
    load_anatomy,
    load_sorter,
)
from engine.cells.networks.subfeatures import share
from engine.cells.networks.targets import NETWORKS, Spots, Target, Vae, class_logits, train_target
from engine.cells.perceived import COLUMNAR, OTHER_KINDS
from engine.cells.reading import SceneReader, appearance
from engine.cells.samples import Sample, Samples, balance
from engine.cells.settings import CLASSIFIER_NAMES, CellSettings, Classifier
from engine.cells.training.anatomy import fit_finder, fit_gauge, fit_outliner, seeded
from engine.cells.training.examples import Examples, Teacher, labelled, twins
from engine.cells.training.survey import Survey
from engine.jobs import Job
from engine.learning.backbone_files import backbone_digest
from engine.learning.calibration import Calibration, calibrate
from engine.learning.card import HASH_LENGTH, About, Epoch
from engine.learning.familiarity import learn_familiarity
from engine.learning.loop import Validation
from engine.learning.splits import Floats, Ints
from engine.learning.verdict import SURE_FROM
from ontology.schema import Schema

_FIELDS_FOR_GAUGE = 100
_ON_MAP = 200  # Training cells of each class.


@dataclass(frozen=True)
class Prepared:
    """A training set. Any number of classifiers can be fitted to it."""

    items: Ints  # The labelled objects, among all samples.
    checking: np.ndarray  # True for a validation cell, in the order of `items`.
    fields: Ints  # The diagnosed fields.
    survey: Survey
    sub_features: list[SubFeature]
    cells: Examples  # In the order of `items`.

    def spots_of(self, some: Ints) -> Spots:
        return self.survey.spots(list(self.cells.views[some]))


class Trainer:
    """Fits cell models to subsets of the same samples, such as the folds of a cross-validation."""

    def __init__(self, job: Job, samples: Samples, schema: Schema, settings: CellSettings) -> None:
        self._job, self._samples, self._schema, self._settings = job, samples, schema, settings
        self.classes = [outcome.name for outcome in schema.outcomes]
        self._labels, self._groups = samples.labels(self.classes), samples.groups()[0]
        columnar = [s.item.kind == COLUMNAR for s in samples.all]
        self._outputs = np.where(columnar, len(self.classes), self._labels)  # Of the paper's networks.
        self._whole = np.array([s.item.whole for s in samples.all])
        self._learns_finder = settings.from_scratch and any(s.item.x is not None for s in samples.all)
        self._learns_outliner = settings.from_scratch and any(s.mask is not None for s in samples.all)
        self._backgrounds = [s.scene for s in samples.all if s.item.whole and s.item.label == self.classes[0]]
        # A model of several laboratories is meant for others. So it leans on morphology.
        self._for_others = len({s.item.laboratory for s in samples.all} - {None}) > 1
        self._trained = 0
        self.least_sure = (0.0, 0.0)  # For the cards. A trial across laboratories raises it.

    @cached_property
    def starter(self) -> CellModel | None:
        """The model that lends the finder or the outliner, unless both are trained here."""
        if self._learns_finder and self._learns_outliner:
            return None
        return choose_model(None, synthetic=self._samples.synthetic).model

    @cached_property
    def _backbone(self) -> BackboneFeatures:
        return backbone_for(self._settings, cached=False)

    @cached_property
    def _lent(self) -> Survey:
        assert self.starter is not None
        return Survey(self._job, load_anatomy(self.starter), self._backgrounds)

    def notes(self) -> list[str]:
        if self.starter is None:
            return []
        learns = {"finder": self._learns_finder, "outliner": self._learns_outliner}
        lent = [name for name, learned in learns.items() if not learned]
        note = f"The {' and the '.join(lent)} came from {self.starter.name}"
        known = set(self.starter.card.training_hashes)
        if seen := sum(sample.content[:HASH_LENGTH] in known for sample in self._samples.all):
            note += f", which learned from {seen} of these cells: the figures are a little too good"
        return [f"{note}."]

    def provenance(self, items: Ints) -> dict[str, Any]:
        """The fields of a card that say what it learned from."""
        seen = {sample.content[:HASH_LENGTH] for sample in self._samples.pick(items)}
        counts = np.bincount(self._labels[items[~self._whole[items]]], minlength=len(self.classes)).tolist()
        return {
            "counts": dict(zip(self.classes, counts, strict=True)),
            "training_hashes": sorted(seen.union(self.starter.card.training_hashes if self.starter else ())),
        }

    def prepare(self, items: Ints) -> Prepared:
        """Train or borrow the networks that find and measure cells."""
        job, settings, samples = self._job, self._settings, self._samples
        fields, items = items[self._whole[items]], items[~self._whole[items]]
        parted = samples.validation(items[[each.item.is_cell for each in samples.pick(items)]])
        learn, check = map(samples.pick, parted)
        parts, described = {}, []
        if self.starter:
            parts, described = dict(vars(self._lent.anatomy)), self.starter.card.sub_features
        if self._learns_outliner:
            if not all(any(s.mask is not None for s in part) for part in (learn, check)):
                raise TooFewCells("Too few cells have masks to train an outliner from scratch.")
            parts["outliner"], parts["sub_features"], described = fit_outliner(
                job, learn, check, self._schema, settings
            )
        if self._learns_finder:
            if any(all(s.single for s in part) for part in (learn, check)):
                raise TooFewCells("Too few fields have labelled nuclei to train a finder from scratch.")
            parts["finder"] = fit_finder(job, learn, check, settings)
            parts["gauge"] = fit_gauge(job, learn, settings)
        own = self._learns_finder or self._learns_outliner
        survey = Survey(job, Anatomy(**parts), self._backgrounds) if own else self._lent
        cells = labelled(samples.pick(items), self.classes, self._left_out_by(items))
        return Prepared(items, np.isin(items, parted[1]), fields, survey, described, cells)

    def _left_out_by(self, items: Ints) -> Ints:
        """Deal the groups to the members of an ensemble."""
        return self._groups[items] % MEMBERS

    def fit(
        self, prepared: Prepared, kind: Classifier, size: int | None = None, *, mapped: bool = False
    ) -> SceneReader:
        """Fit the classifier C to at most `size` cells; each larger set holds the smaller.

        With `mapped`, the map of similar cells is made too, and many diagnosed fields teach the gauge anew.
        """
        settings, classes = self._settings.changed(classifier=kind), self.classes
        check = np.flatnonzero(prepared.checking)
        learn = np.sort(
            np.random.default_rng(settings.seed).permutation(np.flatnonzero(~prepared.checking))[:size]
        )
        backbone = self._backbone if kind == "backbone" else None
        survey, curve, own_sorter, odds = prepared.survey, list[Epoch](), None, None
        target: Target | Ensemble
        if kind in NETWORKS:
            target, curve = self._network(prepared, learn, settings)
            logits, items = target.logits(prepared.spots_of(check)), prepared.items[check]
            calibration = calibrate(logits, self._outputs[items], balance(self._samples.pick(items)))
            guesses = class_logits(np.log(calibration(logits) + 1e-12)).argmax(axis=1)
        else:
            among = np.arange(len(prepared.items)) if size is None else np.r_[learn, check]
            weights = prepared.cells.weights * np.isin(
                np.arange(len(prepared.items)), learn if size else among
            )
            taught = replace(prepared.cells, weights=weights).some(among)
            target, own_sorter, logits = self._ensembles(
                prepared, taught, self._samples.pick(prepared.items[among]), backbone
            )
            odds = self._pointed_odds(prepared.items[among], logits) if len(prepared.fields) else None
            calibration = Calibration(1.0, np.zeros(logits.shape[1]))
            guesses = class_chances(calibration(logits)).argmax(axis=1)[prepared.checking[among]]
        right = guesses == self._labels[prepared.items[check]]
        familiarity = learn_familiarity(appearance(survey.outlines(list(prepared.cells.views))))
        anatomy, sorter = survey.anatomy, own_sorter
        if sorter is None and self.starter and not self._learns_outliner:
            sorter = load_sorter(self.starter.card, self.starter.weights())
        if mapped and len(prepared.fields) >= _FIELDS_FOR_GAUGE:
            scaled = [s for s in self._samples.pick(np.r_[prepared.items, prepared.fields]) if s.scale_known]
            anatomy = replace(anatomy, gauge=fit_gauge(self._job, scaled, settings)) if scaled else anatomy
        networks = Networks(anatomy, target, backbone, calibration, familiarity, None, sorter=sorter)
        networks = replace(networks, own_sorter=bool(own_sorter), pointed_odds=odds)

        cells: list[MapCell] = []
        if mapped:
            vae = target
            if not isinstance(vae, Vae):
                vae, more = self._network(prepared, learn, settings.changed(classifier="vae"))
                curve = curve + more
            assert isinstance(vae, Vae)
            cell_map, cells = self._map(prepared, vae)
            networks = replace(networks, map=cell_map)
        card = CellCard(
            engine="cells",
            evidia_version=engine.__version__,
            created=date.today(),
            about=About(),
            synthetic=self._samples.synthetic,
            classes=classes,
            positive=classes[-1],
            sure_from=SURE_FROM,
            scale=None,
            settings=settings.model_dump(mode="json"),
            backbone_digest=backbone_digest(settings.backbone) if backbone else None,
            figures=None,
            curves=curve,
            **self.provenance(np.r_[prepared.items, prepared.fields]),
            own_sorter=bool(own_sorter),
            least_sure=self.least_sure,
            accuracy=share(right),
            validated_on=len(right),
            sub_features=prepared.sub_features,
            map=cells,
        )
        return SceneReader(networks, card)

    def _network(self, prepared: Prepared, learn: Ints, settings: CellSettings) -> tuple[Target, list[Epoch]]:
        learn = learn[[each.item.is_cell for each in self._samples.pick(prepared.items[learn])]]
        job, items, checked = self._job, prepared.items[learn], prepared.items[prepared.checking]
        shape = (len(self.classes) + 1, settings.window, settings.width)
        network = seeded(NETWORKS[settings.classifier], settings.seed, *shape)
        spots, check = (prepared.spots_of(some) for some in (learn, np.flatnonzero(prepared.checking)))
        weights = balance(self._samples.pick(checked))
        validation = Validation(lambda: class_logits(network.logits(check)), self._labels[checked], weights)
        self._trained += 1
        settings = settings.changed(epochs=min(settings.epochs, settings.steps))
        job.begin(f"Training the {CLASSIFIER_NAMES[settings.classifier]}", settings.epochs)
        learning = (spots, self._outputs[items], balance(self._samples.pick(items)))
        curve = train_target(job, network, *learning, validation, settings, self._trained)
        return network, curve

    def _ensembles(
        self, prepared: Prepared, cells: Examples, samples: list[Sample], backbone: BackboneFeatures | None
    ) -> tuple[Ensemble, Ensemble | None, Floats]:
        """C, its own sorter if the data can teach one, and the held-out logits of the `samples`' `cells`."""
        noisy = self._for_others and backbone is not None  # The noise would drown the measures alone.
        seed = self._settings.seed
        teacher = Teacher(self._job, prepared.survey, self.classes, seed, self._for_others, noisy)
        count, sorter, normal = len(cells.views), None, cells.some(np.arange(0))
        if len(fields := prepared.fields):
            normal, chosen = teacher.from_fields(cells, self._samples.pick(fields), self._left_out_by(fields))
            cells += chosen
        cells = cells.with_variants()
        if self._for_others:
            cells += twins(cells.some(np.arange(count)), samples, prepared.survey, self.classes)
        sorts = len(normal.views) and not all(s.item.is_cell for s in self._samples.pick(prepared.items))
        if sorts or not backbone:
            target, logits = teacher.fit(cells + normal, None)
            sorter = target if sorts else None
        if backbone:
            target, logits = teacher.fit(cells, backbone)
        return target, sorter, logits[:count]

    def _pointed_odds(self, items: Ints, logits: Floats) -> Floats | None:
        """The odds at which the classes of the held-out cells of fields are found equally often."""
        pointed = np.array([s.item.is_cell and not s.single for s in self._samples.pick(items)])
        labels, count = self._labels[items[pointed]], len(self.classes)
        if len(np.unique(labels)) < count:
            return None
        chances, odds = class_chances(as_cells(softmax(logits[pointed], axis=1))) + 1e-9, np.ones(count)
        for _ in range(50):
            shares = chances * odds / (chances @ odds)[:, None]
            odds /= count * np.average(shares, axis=0, weights=1 / np.bincount(labels)[labels])
        return np.r_[odds / odds[0], np.ones(len(OTHER_KINDS))]

    def _map(self, prepared: Prepared, vae: Vae) -> tuple[CellMap, list[MapCell]]:
        """The first two principal components of the codes, turned so that severity rises to the right."""
        rng, labels = np.random.default_rng(0), self._labels[prepared.items]
        is_cell = np.array([each.item.is_cell for each in self._samples.pick(prepared.items)])
        shown = np.concatenate(
            [rng.permutation(np.flatnonzero(is_cell & (labels == c)))[:_ON_MAP] for c in np.unique(labels)]
        )
        codes = vae.codes(prepared.spots_of(shown))
        centred = codes - codes.mean(axis=0)
        axes = np.linalg.svd(centred)[2][:2].T
        angle = np.arctan2(*(labels[shown] @ centred @ axes)[::-1])
        axes = axes @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        cell_map = CellMap(vae, np.vstack([axes, -codes.mean(axis=0) @ axes]))
        placed = zip(cell_map.places(codes).round(2).tolist(), labels[shown], strict=True)
        return cell_map, [MapCell(x=x, y=y, label=self.classes[label]) for (x, y), label in placed]
