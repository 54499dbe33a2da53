"""The jobs that train, evaluate and compare cell models.

Each refuses a bad request first, and only then loads torch. The window imports this module without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.cells.card import Trial
from engine.cells.dataset import Dataset, read_dataset
from engine.cells.library import CellModel, choose_model, open_cell_model
from engine.cells.settings import CLASSIFIER_NAMES, CellSettings, Classifier, missing_backbone
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.card import About
from engine.learning.model_folder import check_target, keep_other_model, save_model
from engine.project.project import is_project
from engine.workflows.cells.labels import labelled_cells
from ontology.knowledge import load
from ontology.schema import Schema

if TYPE_CHECKING:
    from engine.cells.training.experiments import Evaluation


@dataclass(frozen=True)
class CellTrainingRequest:
    data: Sequence[Path]  # Manifests, folders or projects.
    out: Path
    settings: CellSettings
    about: About
    cross_validate: bool = True
    knowledge: str | Path = "default"  # It names the classes and the sub-features.
    replace: bool = False  # Whatever model is in `out`.


@dataclass(frozen=True)
class TrainedCells:
    model: CellModel
    notes: tuple[str, ...]
    errors: tuple[str, ...]  # Files that could not be read; the model learned from the rest.


@dataclass(frozen=True)
class Comparison:
    trials: list[Trial]
    notes: list[str]
    errors: tuple[str, ...]


def train(job: Job, request: CellTrainingRequest) -> TrainedCells:
    """Train a model, which is written only if it finishes. Emits an `Epoch` for each validation."""
    check_target(request.out)
    knowledge, settings, about = load(request.knowledge), request.settings, request.about
    keep_other_model(request.out, request.replace, engine="cells", settings=settings)
    datasets = load_datasets(request.data, knowledge.schema)
    if missing := missing_backbone(settings):
        raise EvidiaError(
            f"The backbone {missing} is not on this machine. Fetch it in the Models workspace or with "
            f"`evidia models fetch {missing}`, or use the measures head, which needs none."
        )
    job.begin("Starting the engine")
    from engine.cells.training import experiments

    experiment = experiments.Experiment(job, datasets, knowledge, settings, about.assumed_mpp)
    samples = experiment.samples
    named = {"name": about.name or request.out.name, "data": about.data or " and ".join(samples.sources)}
    about, provenance = about.model_copy(update=named), experiment.trainer.provenance(experiment.everything)
    if lender := experiment.trainer.starter:
        about = about.bound_by(lender.card.about)
    keep_other_model(request.out, request.replace, about=about, **provenance)
    save_model(request.out, *experiment.train(about, request.cross_validate))
    return TrainedCells(open_cell_model(request.out), tuple(experiment.notes()), samples.errors)


def evaluate(job: Job, data: Path, model: str | Path | None, knowledge: str, finder: bool) -> "Evaluation":
    base = load(knowledge)
    datasets = load_datasets([data], base.schema)
    choose_model(model)
    job.begin("Starting the engine")
    from engine.cells.training import experiments

    return experiments.evaluate(job, datasets, model, base, finder)


def compare(
    job: Job,
    data: Sequence[Path],
    out: Path,
    settings: CellSettings,
    *,
    classifiers: Sequence[str],
    folds: int | None,
    knowledge: str,
) -> Comparison:
    """Cross-validate each classifier before and after fusion, and write tables and figures to `out`."""
    if unknown := [name for name in classifiers if name not in CLASSIFIER_NAMES]:
        raise EvidiaError(
            f"There is no classifier “{unknown[0]}”. Choose from {', '.join(CLASSIFIER_NAMES)}."
        )
    kinds: list[Classifier] = [kind for kind in CLASSIFIER_NAMES if kind in classifiers]
    base, notes = load(knowledge), []
    if "backbone" in kinds and (missing := missing_backbone(settings.changed(classifier="backbone"))):
        kinds.remove("backbone")
        notes.append(f"The backbone head was not run: it needs `evidia models fetch {missing}`.")
    if not kinds:
        raise EvidiaError(notes[0] if notes else "No classifier was chosen.")
    datasets = load_datasets(data, base.schema)
    out.mkdir(parents=True, exist_ok=True)
    from engine.cells.training import experiments
    from engine.reports.cell_comparison import write_cell_comparison

    experiment = experiments.Experiment(job, datasets, base, settings)
    trials, more = experiment.compare(kinds, folds)
    notes += more
    write_cell_comparison(out, trials, settings, notes)
    return Comparison(trials, notes, experiment.samples.errors)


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
