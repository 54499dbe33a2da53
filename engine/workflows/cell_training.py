"""Training a cell model and writing its card."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.cells.dataset import Dataset, read_dataset
from engine.cells.library import CellModel, open_cell_model
from engine.cells.settings import CellSettings, missing_backbone
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.card import About
from engine.learning.model_folder import check_target, save_model
from engine.project.project import is_project
from engine.workflows.cells.labels import labelled_cells
from ontology.knowledge import load
from ontology.schema import Schema

if TYPE_CHECKING:
    from engine.cells.samples import Samples
    from engine.learning.design import Design


@dataclass(frozen=True)
class CellTrainingRequest:
    data: Sequence[Path]  # Manifests, folders or projects.
    out: Path
    settings: CellSettings
    about: About
    cross_validate: bool = True
    knowledge: str | Path = "default"  # It names the classes and the sub-features.


@dataclass(frozen=True)
class TrainedCells:
    model: CellModel
    notes: tuple[str, ...]
    errors: tuple[str, ...]  # Files that could not be read; the model learned from the rest.


def train(job: Job, request: CellTrainingRequest) -> TrainedCells:
    """Emits an `Epoch` whenever a CNN, VAE or VGG19 is validated. Nothing is written unless it finishes."""
    check_target(request.out)
    knowledge, settings, about = load(request.knowledge), request.settings, request.about
    datasets = load_datasets(request.data, knowledge.schema)
    if missing := missing_backbone(settings):
        raise EvidiaError(
            f"The backbone {missing} is not on this machine. Fetch it in the Models workspace or with "
            f"`evidia models fetch {missing}`, or use the measures head, which needs none."
        )
    job.begin("Starting the engine")
    import numpy as np

    from engine.cells.assessment import Marks, set_exam
    from engine.cells.samples import read_samples
    from engine.cells.scoring import scores_of
    from engine.cells.training import Trainer

    samples = read_samples(job, datasets, about.assumed_mpp)
    design, notes = plan_folds(samples, knowledge.schema)
    trainer, marks = Trainer(job, samples, knowledge.schema, settings), Marks(samples, knowledge)
    for learn, test in design.tests() if request.cross_validate else ():
        reader = trainer.fit(trainer.prepare(learn), settings.classifier)
        exam = set_exam(job, reader.networks.anatomy, samples, test)
        marks.add(job, reader, exam)
        if settings.from_scratch:
            marks.add_fields(job, reader, exam)
    reader = trainer.fit(trainer.prepare(np.arange(len(samples.all))), settings.classifier, mapped=True)

    sets = tuple(each.figures() for each in scores_of(marks))
    named = {"name": about.name or request.out.name, "data": about.data or " and ".join(samples.sources)}
    largest = max((each.fused.figures for each in sets), key=lambda figures: figures.n, default=None)
    card = reader.card.model_copy(
        update={"about": about.model_copy(update=named), "figures": largest, "sets": sets}
    )
    save_model(request.out, card, reader.networks.weights())
    return TrainedCells(
        open_cell_model(request.out), (*samples.notes, *notes, *trainer.notes()), samples.errors
    )


def load_datasets(paths: Sequence[Path], schema: Schema) -> list[Dataset]:
    datasets: dict[str, Dataset] = {}
    for path in paths:
        if is_project(path):
            items, notes = labelled_cells(path)
            dataset = Dataset.of(f"the project {path.resolve().name}", items, schema, notes)
        else:
            dataset = read_dataset(path, schema)
        if datasets.setdefault(dataset.name, dataset) is not dataset:
            raise EvidiaError(
                f"{path}: two of the data sets are named {dataset.name}. Rename one, or give it once."
            )
    return list(datasets.values())


def plan_folds(samples: "Samples", schema: Schema) -> tuple["Design", list[str]]:
    import numpy as np

    from engine.learning.design import LEAST_GROUPS, make_design

    name, classes = " and ".join(samples.sources), [outcome.name for outcome in schema.outcomes]
    labels, (groups, split) = samples.labels(classes), samples.groups()
    for rank, label in enumerate(classes):
        if (count := len(np.unique(groups[labels == rank]))) < LEAST_GROUPS:
            unit = {"patient": "patients", "group": "fields or cases", "image": "images"}[split]
            cause = f" {samples.errors[0]}" if samples.errors else ""
            raise EvidiaError(
                f"{name}: each class needs cells from {LEAST_GROUPS} or more {unit}, "
                f"and {label} has {count}. Label more.{cause}"
            )
    design = make_design(name, classes, labels, groups, split, [sample.item.fold for sample in samples.all])
    unknown = "No patient or group is given, so images of one patient may be on both sides of a split."
    return design, [unknown] * (split == "image")
