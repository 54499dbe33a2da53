"""Making a tissue model from a data set: training it, measuring it, and writing its folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from datetime import date
from pathlib import Path

import numpy as np

import engine
from engine.jobs import Job
from engine.learning.backbone_files import backbone_digest
from engine.learning.card import HASH_LENGTH, About, ModelCard
from engine.learning.design import Design
from engine.learning.metrics import Predictions, false_alarms_of, measure
from engine.learning.model_folder import ModelFolder, keep_other_model, save_model
from engine.learning.trials import HeldOut, tightened
from engine.learning.verdict import SURE_FROM
from engine.tissue.classifier import Classifier
from engine.tissue.dataset import Dataset
from engine.tissue.exemplars import MOST, Exemplars, image_number, remember_images
from engine.tissue.graph_set import Example, build_graph_set, usual_flaws
from engine.tissue.opinion import accuracy_for_rules
from engine.tissue.settings import TissueSettings
from engine.tissue.training import Trainer, plan_folds
from engine.tissue.verdicts import TileJudge


def train_model(
    job: Job,
    dataset: Dataset,
    out: Path,
    settings: TissueSettings,
    about: About,
    *,
    positive: str | None,
    field: float | None,
    cross_validate: bool,
    replace: bool,
) -> tuple[ModelFolder, tuple[str, ...], tuple[str, ...]]:
    """Train and save a model. Returns it, notes for the user, and why some files could not be read."""
    graphs = build_graph_set(job, dataset, settings, positive, about.assumed_mpp, field)
    design, notes = plan_folds(dataset.name, graphs.examples)
    flaws = usual_flaws(job, graphs.examples, settings)
    card = ModelCard(
        engine="tissue",
        evidia_version=engine.__version__,
        created=date.today(),
        about=about.model_copy(update={"name": about.name or out.name, "data": about.data or dataset.name}),
        synthetic=graphs.synthetic,
        classes=design.classes,
        positive=positive if positive in design.classes else None,
        sure_from=SURE_FROM,
        scale=graphs.scale,
        settings=settings.model_dump(),
        backbone_digest=backbone_digest(settings.backbone) if settings.reads_backbone else None,
        counts=dict(sorted(Counter(example.item.label for example in graphs.examples).items())),
        figures=None,
        curves=[],
        training_hashes=sorted({example.content[:HASH_LENGTH] for example in graphs.examples}),
        usual_flaws=flaws,
    )
    fixed = ("classes", "positive", "scale", "counts", "training_hashes", "about")
    keep_other_model(out, replace, **{name: getattr(card, name) for name in fixed})

    trainer = Trainer(job, graphs.examples, design, settings, positive)
    everything = np.arange(len(graphs.examples))
    measuring = (
        trainer.epochs_to_cross_validate() + trainer.epochs_across_laboratories() if cross_validate else 0
    )
    job.begin("Training", measuring + trainer.epochs_to_fit(everything))
    held_out = trainer.cross_validate()[0] if measuring else None
    classifier, curves = trainer.fit(everything)

    card = card.model_copy(update={"curves": curves})
    if held_out:
        card = card.model_copy(update={"figures": measure(held_out, design.classes, card.sure_from)})
        rules = None if (accuracy := accuracy_for_rules(card)) is None else TileJudge.default(accuracy)
        own = trainer.fused(HeldOut(held_out), everything, rules)
        card = tightened(card, trainer.across_laboratories(rules) or [own])
        figures = measure(held_out, design.classes, card.sure_from)
        card = card.model_copy(update={"figures": figures, "false_alarms": false_alarms_of(card, held_out)})
    exemplars = _exemplars(classifier, graphs.examples, design, held_out)
    finder = graphs.finder.weights() if graphs.finder else {}
    model = save_model(out, card, classifier.weights() | exemplars.weights() | finder)
    remember_images({image_number(example.content): example.item.path for example in graphs.examples})
    return model, (*graphs.notes, *notes, card.assurance_sentence()), graphs.errors


def _exemplars(
    classifier: Classifier, examples: Sequence[Example], design: Design, held_out: Predictions | None
) -> Exemplars:
    """Choose the tiles that the model records. Each class, and then each patient, gets an even share."""
    turns = np.zeros(len(examples), int)
    order = np.random.default_rng(0).permutation(len(examples))
    for keys in (design.groups, design.labels):
        for key in np.unique(keys):
            own = order[keys[order] == key]
            turns[own] = np.arange(len(own))
        order = np.argsort(turns, kind="stable")
    kept = np.sort(order[:MOST])
    return Exemplars(
        np.array([classifier.embed(examples[i].graph()) for i in kept]),
        np.array([image_number(examples[i].content) for i in kept], np.uint64),
        np.array([astuple(examples[i].tile.box) for i in kept], np.int64),
        design.labels[kept].astype(np.int32),
        design.groups[kept].astype(np.int32),
        (held_out.probabilities[kept] if held_out else np.zeros((len(kept), 0))).astype(np.float32),
    )
