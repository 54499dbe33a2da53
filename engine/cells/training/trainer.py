"""Training every network of a cell model on some of the samples."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

import engine
from engine.cells.card import CellCard, MapCell, SubFeature
from engine.cells.dataset import TooFewCells
from engine.cells.library import CellModel, choose_model
from engine.cells.networks.head import MOST_CELLS, BackboneFeatures, Head, fit_head
from engine.cells.networks.model import Anatomy, CellMap, Networks, backbone_for, load_anatomy
from engine.cells.networks.subfeatures import share
from engine.cells.networks.targets import NETWORKS, Spots, Target, Vae, class_logits, train_target
from engine.cells.outlines import Outlines
from engine.cells.reading import SceneReader, appearance, outline_cells
from engine.cells.samples import Samples, balance
from engine.cells.settings import CLASSIFIER_NAMES, CellSettings, Classifier
from engine.cells.training.anatomy import fit_finder, fit_gauge, fit_outliner, seeded
from engine.jobs import Job
from engine.learning.backbone_files import backbone_digest
from engine.learning.calibration import calibrate
from engine.learning.card import HASH_LENGTH, About, Epoch
from engine.learning.familiarity import learn_familiarity
from engine.learning.loop import Validation
from engine.learning.splits import Floats, Ints
from engine.learning.verdict import SURE_FROM
from ontology.schema import Schema

_ON_MAP = 200  # Training cells of each class.


@dataclass(frozen=True)
class Prepared:
    """A training set, outlined. Any number of classifiers can be fitted to it."""

    items: Ints  # Among all samples. What follows is in their order.
    checking: np.ndarray  # True for a validation cell.
    anatomy: Anatomy
    sub_features: list[SubFeature]
    outlines: Outlines
    spots: Spots

    def spots_of(self, some: Ints) -> Spots:
        return [self.spots[at] for at in some.tolist()]


class Trainer:
    """Fits cell models to subsets of the same samples, such as the folds of a cross-validation."""

    def __init__(self, job: Job, samples: Samples, schema: Schema, settings: CellSettings) -> None:
        self._job, self._samples, self._schema, self._settings = job, samples, schema, settings
        self.classes = [outcome.name for outcome in schema.outcomes]
        self._labels, self._groups = samples.labels(self.classes), samples.groups()[0]
        self._outputs = np.where([s.item.columnar for s in samples.all], len(self.classes), self._labels)
        self._learns_finder = settings.from_scratch and not all(s.single for s in samples.all)
        self._learns_outliner = settings.from_scratch and any(s.mask is not None for s in samples.all)
        self._trained = 0

    @cached_property
    def starter(self) -> CellModel | None:
        """The model that lends the finder or the outliner, unless both are trained here."""
        if self._learns_finder and self._learns_outliner:
            return None
        return choose_model(None, synthetic=self._samples.synthetic).model

    @cached_property
    def _backbone(self) -> BackboneFeatures:
        return backbone_for(self._settings, cached=True)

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
        counts = np.bincount(self._labels[items], minlength=len(self.classes)).tolist()
        return {
            "counts": dict(zip(self.classes, counts, strict=True)),
            "training_hashes": sorted(seen.union(self.starter.card.training_hashes if self.starter else ())),
        }

    def prepare(self, items: Ints) -> Prepared:
        """Train or borrow the networks that find and measure cells, and outline the samples in `items`."""
        job, settings, samples = self._job, self._settings, self._samples
        learn, check = map(samples.pick, parted := samples.validation(items))
        parts, described = {}, []
        if self.starter:
            parts, described = dict(vars(load_anatomy(self.starter))), self.starter.card.sub_features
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
        anatomy, chosen = Anatomy(**parts), samples.pick(items)
        job.begin("Outlining cells", len(chosen))
        outlines, spots = outline_cells(
            job, anatomy, [(s.scene, s.single) for s in chosen], [sample.place for sample in chosen]
        )
        return Prepared(items, np.isin(items, parted[1]), anatomy, described, outlines, spots)

    def fit(
        self, prepared: Prepared, kind: Classifier, size: int | None = None, *, mapped: bool = False
    ) -> SceneReader:
        """Fit the classifier C to at most `size` cells; each larger set holds the smaller.

        With `mapped`, the map of similar cells is made too.
        """
        settings, classes = self._settings.changed(classifier=kind), self.classes
        check = np.flatnonzero(prepared.checking)
        learn = np.sort(
            np.random.default_rng(settings.seed).permutation(np.flatnonzero(~prepared.checking))[:size]
        )
        backbone = self._backbone if kind == "backbone" else None
        target: Target | Head
        if kind in NETWORKS:
            target, curve = self._network(prepared, learn, settings)
            judged, scores = check, target.logits(prepared.spots_of(check))
        else:
            judged = np.arange(len(prepared.items)) if size is None else learn
            target, judged, scores = self._head(prepared, judged, backbone)
            curve = []
        items = prepared.items[judged]
        calibration = calibrate(scores, self._outputs[items], balance(self._samples.pick(items)))
        familiarity = learn_familiarity(appearance(prepared.outlines))
        networks = Networks(prepared.anatomy, target, backbone, calibration, familiarity, None)
        if size is not None and kind not in NETWORKS:
            judged, spots = check, prepared.spots_of(check)
            probabilities = networks.probabilities(self._job.silent(), spots, prepared.outlines.some(check))
        else:
            probabilities = calibration(scores)
        guesses = class_logits(np.log(probabilities + 1e-12)).argmax(axis=1)
        right = (guesses == self._labels[prepared.items[judged]])[prepared.checking[judged]]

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
            **self.provenance(prepared.items),
            accuracy=share(right),
            validated_on=len(right),
            sub_features=prepared.sub_features,
            map=cells,
        )
        return SceneReader(networks, card)

    def _network(self, prepared: Prepared, learn: Ints, settings: CellSettings) -> tuple[Target, list[Epoch]]:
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

    def _head(
        self, prepared: Prepared, among: Ints, backbone: BackboneFeatures | None
    ) -> tuple[Head, Ints, Floats]:
        """Fit a head. Of too many cells, those of the rarer classes are kept first."""
        draws = np.random.default_rng(0).exponential(size=len(among))
        among = np.sort(
            among[np.argsort(draws / balance(self._samples.pick(prepared.items[among])))[:MOST_CELLS]]
        )
        items = prepared.items[among]
        self._job.begin("Describing cells", len(among))
        features = backbone(self._job, prepared.spots_of(among)) if backbone else None
        weights, outputs = balance(self._samples.pick(items)), len(self.classes) + 1
        head, scores = fit_head(
            prepared.outlines.some(among),
            features,
            self._outputs[items],
            weights,
            self._groups[items],
            outputs,
        )
        return head, among, scores

    def _map(self, prepared: Prepared, vae: Vae) -> tuple[CellMap, list[MapCell]]:
        """The first two principal components of the codes, turned so that severity rises to the right."""
        rng, labels = np.random.default_rng(0), self._labels[prepared.items]
        shown = np.concatenate(
            [rng.permutation(np.flatnonzero(labels == c))[:_ON_MAP] for c in np.unique(labels)]
        )
        codes = vae.codes(prepared.spots_of(shown))
        centred = codes - codes.mean(axis=0)
        axes = np.linalg.svd(centred)[2][:2].T
        angle = np.arctan2(*(labels[shown] @ centred @ axes)[::-1])
        axes = axes @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        cell_map = CellMap(vae, np.vstack([axes, -codes.mean(axis=0) @ axes]))
        placed = zip(cell_map.places(codes).round(2).tolist(), labels[shown], strict=True)
        return cell_map, [MapCell(x=x, y=y, label=self.classes[label]) for (x, y), label in placed]
