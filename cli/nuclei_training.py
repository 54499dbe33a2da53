"""`evidia nuclei train` and `evaluate`."""

from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from pydantic_core import to_jsonable_python
from typer import Argument, Option

from cli.options import ModelOption
from cli.output import JsonFlag, ReplaceFlag, close_batch, running, show
from engine.learning.card import About, read_about
from engine.learning.model_folder import find_model
from engine.learning.settings import with_changes
from engine.nuclei.evaluation import Figures, figures_text
from engine.project.entries import Kind
from engine.terminal import in_lines
from engine.workflows.core.service import service_of

Data = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="Manifests of images with masks or points, or their folders."),
]
Mpp = Annotated[float | None, Option(metavar="U", help="µm a pixel, overriding the manifests' and files'.")]


def train(
    data: Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write the model to.")],
    from_scratch: Annotated[bool, Option("--from-scratch", help="Do not begin from the starter.")] = False,
    epochs: Annotated[int | None, Option(help="How often it goes over the images' area.")] = None,
    learning_rate: Annotated[float | None, Option(help="The optimiser's largest step.")] = None,
    seed: Annotated[int | None, Option(help="The same seed and data give the same result.")] = None,
    test_fold: Annotated[
        int | None, Option(metavar="N", help="Measure it on this fold; by default 0.")
    ] = None,
    test_site: Annotated[str | None, Option(metavar="SITE", help="Measure it on this site too.")] = None,
    mpp: Mpp = None,
    about: Annotated[Path | None, Option(metavar="JSON", help="Name, credit and terms for the card.")] = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Train a model on images with marked nuclei."""
    from engine.nuclei import training

    changes = {"epochs": epochs, "learning_rate": learning_rate, "seed": seed}
    settings = with_changes(
        training.NucleiSettings(), changes | {"test_fold": test_fold, "test_site": test_site}
    )
    start = None if from_scratch else service_of(Kind.NUCLEI).serving_model(None)
    told = read_about(about) if about else About()
    with running() as job:
        model, tested = training.train(job, data, out, settings, told, start, mpp, replace)
    row = {"model": out, "classes": model.card.classes, "n": tested.n, **_row(tested.figures)}
    show(as_json, row | {"notes": tested.notes}, f"Saved {out}. {model.card.accuracy_sentence()}")
    close_batch(tested.notes)


def evaluate(
    data: Data,
    model: ModelOption = None,
    baseline: Annotated[
        bool, Option("--baseline", help="Also tune and measure stain and watershed.")
    ] = False,
    mpp: Mpp = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure a model on images with marked nuclei."""
    from engine.nuclei import training

    chosen = service_of(Kind.NUCLEI).choose_model(find_model(model) if model else None, synthetic=False)
    with running() as job:
        result = training.evaluate(job, data, chosen, mpp, baseline)
    row = {
        "model": chosen.name,
        "n": result.n,
        **_row(result.figures),
        "seen_in_training": result.seen_in_training,
    }
    lines = [f"{chosen.name}: {figures_text(result.figures)}"]
    if result.baseline:
        row["baseline"] = _row(result.baseline)
        lines.append(f"Stain and watershed: {figures_text(result.baseline)}")
    show(as_json, row | {"notes": result.notes}, in_lines(lines))
    close_batch(result.notes)


def _row(figures: Figures) -> dict[str, Any]:
    """Each figure's mean over the collections that have it; and each collection's own, with intervals."""
    values: dict[str, list[float]] = {}
    for named in figures.values():
        for name, figure in named.items():
            values.setdefault(name, []).append(figure.value)
    return {
        **{name: round(fmean(each), 4) for name, each in values.items()},
        "collections": to_jsonable_python(figures),
    }
