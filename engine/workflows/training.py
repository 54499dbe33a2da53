"""Training a tissue model and writing its card."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

import engine
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.backbone_files import backbone_digest, fetch_backbone
from engine.learning.card import HASH_LENGTH, About, ModelCard
from engine.learning.model_folder import ModelFolder, check_target, save_model
from engine.learning.verdict import SURE_FROM
from engine.tissue.settings import TissueSettings
from engine.workflows.training_data import load_dataset


@dataclass(frozen=True)
class TrainingRequest:
    data: Path
    out: Path
    settings: TissueSettings
    about: About
    positive: str | None = None
    cross_validate: bool = True


@dataclass(frozen=True)
class Trained:
    model: ModelFolder
    notes: tuple[str, ...]
    errors: tuple[str, ...]  # Files that could not be read; the model learned from the rest.


def train(job: Job, request: TrainingRequest) -> Trained:
    """Emits an `Epoch` after each epoch of each network. Nothing is written unless it finishes."""
    check_target(request.out)
    dataset, settings, about = load_dataset(request.data), request.settings, request.about
    positive = dataset.positive(request.positive)
    if len(dataset.classes) < 2 and dataset.notes:
        raise EvidiaError(f"{dataset.name}: training needs two classes or more. {dataset.notes[0]}")
    job.begin("Starting the engine")
    from engine.learning.metrics import measure
    from engine.tissue.graph_set import build_graph_set, usual_flaws
    from engine.tissue.training import Trainer, plan_folds

    graphs = build_graph_set(job, dataset, settings, positive, about.assumed_mpp)
    design, notes = plan_folds(dataset.name, graphs.examples)
    flaws = usual_flaws(job, graphs.examples)
    trainer, everything = Trainer(job, graphs.examples, design, settings), np.arange(len(graphs.examples))
    measuring = trainer.epochs_to_cross_validate() if request.cross_validate else 0
    job.begin("Training", measuring + trainer.epochs_to_fit(everything))
    figures = measure(trainer.cross_validate()[0], design.classes, SURE_FROM) if measuring else None
    classifier, curves = trainer.fit(everything)

    card = ModelCard(
        engine="tissue",
        evidia_version=engine.__version__,
        created=date.today(),
        about=about.model_copy(
            update={"name": about.name or request.out.name, "data": about.data or dataset.name}
        ),
        synthetic=graphs.synthetic,
        classes=design.classes,
        positive=positive if positive in design.classes else None,
        sure_from=SURE_FROM,
        scale=graphs.scale,
        settings=settings.model_dump(),
        backbone_digest=backbone_digest(settings.backbone) if settings.features == "backbone" else None,
        counts=dict(sorted(Counter(example.item.label for example in graphs.examples).items())),
        figures=figures,
        curves=curves,
        training_hashes=sorted({example.content[:HASH_LENGTH] for example in graphs.examples}),
        usual_flaws=flaws,
    )
    return Trained(save_model(request.out, card, classifier.weights()), graphs.notes + notes, graphs.errors)


def fetch(job: Job, name: str) -> Path:
    job.begin(f"Fetching {name}")
    return fetch_backbone(name)
