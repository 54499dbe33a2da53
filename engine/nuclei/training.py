"""Training a nuclei model, and measuring one on marked images."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field

from engine import __version__
from engine.errors import EvidiaError
from engine.imaging.specimen import open_specimen
from engine.jobs import Job
from engine.learning.card import HASH_LENGTH, About, ModelCard
from engine.learning.model_folder import ModelFolder, check_target, keep_other_model, save_model
from engine.nuclei import baseline
from engine.nuclei.crops import SIDE
from engine.nuclei.dataset import MarkedImage, read_marked
from engine.nuclei.detection import Detector, weights_of
from engine.nuclei.evaluation import Detections, Figures, detections_of, figures, figures_text
from engine.nuclei.fitting import BATCH, fit
from engine.nuclei.model import NucleiModel, checked_weights
from engine.nuclei.network import NucleiNetwork
from engine.nuclei.scores import DEFAULT_LIMITS
from engine.nuclei.stains import Stain
from engine.nuclei.survey import Unreadable, tiles_of
from engine.nuclei.table import TYPES, WORKING_MPP, no_nuclei
from engine.words import counted

_LAST_SHARE, _GENTLY = 0.25, 0.3  # Of the epochs, and of the learning rate, for a network that knows much.
_TEST_SHARE = 5
_BASELINE_IMAGES = 24


class NucleiSettings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    epochs: int = Field(default=60, ge=1, le=10_000)  # In each, the crops add up to the images' area.
    learning_rate: float = Field(default=0.004, gt=0, le=1)
    seed: int = Field(default=0, ge=0, lt=2**31)
    test_fold: int = Field(default=0, ge=0)
    test_site: str | None = None
    start: str | None = None  # The id of the model that training begins from.


@dataclass(frozen=True)
class Evaluation:
    n: int
    figures: Figures
    baseline: Figures | None
    seen_in_training: int
    notes: list[str]


def train(
    job: Job,
    data: Sequence[Path],
    out: Path,
    settings: NucleiSettings,
    about: About,
    start: ModelFolder | None = None,
    mpp: float | None = None,
    replace: bool = False,
) -> tuple[ModelFolder, Evaluation]:
    """Learn without the test images, measure on them, and then learn from them too."""
    check_target(out)
    images = read_marked(data, mpp)
    settings = settings.model_copy(update={"start": start and start.id})
    known = set(start.card.training_hashes) if start else set()
    hashes = sorted(known | {_hash(image) for image in images})
    keep_other_model(out, replace, engine="nuclei", settings=settings, training_hashes=hashes)
    learned, held_out = _split(images, settings)
    if start is None and not all(
        any((image.types == n).any() for image in learned) for n in range(len(TYPES))
    ):
        raise EvidiaError("To train from scratch, the points must include nuclei of all three types.")
    if start is None and all(image.mask is None for image in learned):
        raise EvidiaError("To train from scratch, some images must have masks, which teach the outlines.")

    torch.manual_seed(settings.seed)
    network = NucleiNetwork()
    if start:
        weights = checked_weights(start)
        network.load_state_dict(
            {key: torch.tensor(weights[f"networks.{key}"]) for key in network.state_dict()}
        )
    rate = settings.learning_rate * (_GENTLY if start else 1)
    _fit(job, "Training", network, learned, settings.epochs, rate, settings.seed)
    unseen = [image for image in held_out if _hash(image) not in known]
    measured = _figures(job, NucleiModel(Detector(weights_of(network))), unseen)
    if held_out:
        epochs, rate = settings.epochs * _LAST_SHARE, settings.learning_rate * _GENTLY
        _fit(job, "Learning from the test images too", network, images, epochs, rate, settings.seed + 1)

    where = "patients" if all(image.patient for image in unseen) else "images (patients were not known)"
    sentence = f"On unseen {where}: {figures_text(measured)}." if unseen else ""
    card = ModelCard(
        engine="nuclei",
        evidia_version=__version__,
        created=date.today(),
        about=_with_credit(about, start),
        synthetic=False,
        classes=list(TYPES),
        positive=None,
        sure_from=0.75,
        scale=None,
        settings=settings.model_dump(),
        backbone_digest=None,
        counts={name: sum(int((each.types == n).sum()) for each in images) for n, name in enumerate(TYPES)},
        figures=None,
        measured=sentence,
        curves=[],
        training_hashes=hashes,
    )
    notes = [] if unseen else ["No image could be held out that is new to the model, so it was not measured."]
    return save_model(out, card, weights_of(network)), Evaluation(len(unseen), measured, None, 0, notes)


def evaluate(
    job: Job, data: Sequence[Path], model: ModelFolder, mpp: float | None = None, with_baseline: bool = False
) -> Evaluation:
    """The baseline is tuned on some of these very images, which favours it."""
    images = read_marked(data, mpp)
    seen = sum(_hash(image) in model.card.training_hashes for image in images)
    notes = [f"The model learned from {counted(seen, 'image')} of these, which flatters it."] if seen else []
    plain = None
    if with_baseline:
        method = baseline.tuned(job, images[:: -(-len(images) // _BASELINE_IMAGES)])
        plain = figures(job.each("Measuring the baseline", images), method.find)
    return Evaluation(len(images), _figures(job, NucleiModel(model), images), plain, seen, notes)


def find(model: NucleiModel, image: MarkedImage) -> Detections:
    """As `nuclei detect` would. In an image that it refuses, it finds nothing."""
    with open_specimen(image.path) as source:
        try:
            section = model.section(source, image.mpp, Stain.HE if image.positive is None else Stain.HDAB)
            parts = [model.detect(source, section, box).nuclei for box in tiles_of(source, section)]
        except Unreadable:
            parts = []
        shape = (source.info.height, source.info.width)
    return detections_of(np.concatenate([no_nuclei(), *parts]), shape, DEFAULT_LIMITS[0])


def _figures(job: Job, model: NucleiModel, images: Sequence[MarkedImage]) -> Figures:
    return figures(job.each("Measuring", images), lambda image: find(model, image))


def _split(
    images: list[MarkedImage], settings: NucleiSettings
) -> tuple[list[MarkedImage], list[MarkedImage]]:
    """Those to learn from, and those to test on. No patient is on both sides, even across collections."""
    site = (settings.test_site or "").casefold()
    if site and not any((image.site or "").casefold() == site for image in images):
        raise EvidiaError(f"No image is from the site “{settings.test_site}”.")
    tested = {
        image.group
        for image in images
        if image.fold == settings.test_fold or (site and (image.site or "").casefold() == site)
    }
    unfolded = sorted({image.group for image in images if image.fold is None})
    if len(unfolded) > 1:
        tested.update(np.random.default_rng(settings.seed).permutation(unfolded)[::_TEST_SHARE].tolist())
    learned = [image for image in images if image.group not in tested]
    return (learned, [image for image in images if image.group in tested]) if learned else (images, [])


def _fit(
    job: Job,
    stage: str,
    network: NucleiNetwork,
    images: list[MarkedImage],
    epochs: float,
    rate: float,
    seed: int,
) -> None:
    area = sum(image.area_um2 for image in images) / WORKING_MPP**2
    steps = max(1, round(epochs * area / (BATCH * SIDE**2)))
    job.begin(stage, steps)
    fit(job, network, images, steps, rate, seed)


def _with_credit(about: About, start: ModelFolder | None) -> About:
    if start is None:
        return about
    data = ". ".join(filter(None, (about.data, f"It began from {start.name}")))
    return about.model_copy(update={"data": data}).bound_by(start.card.about)


def _hash(image: MarkedImage) -> str:
    return image.fingerprint[:HASH_LENGTH]
