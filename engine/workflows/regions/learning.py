"""Features, examples and classifiers, as a worker makes them and keeps them between jobs."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import engine
from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.source import ImageSource
from engine.imaging.specimen import open_specimen
from engine.imaging.tiling import area_of, box_of
from engine.jobs import Job
from engine.learning.backbone_choice import require_same_backbone
from engine.learning.backbone_files import backbone_digest
from engine.learning.card import HASH_LENGTH, About, ModelCard
from engine.regions.classifier import SURE_FROM, Classifier, Examples, fit, held_out_agreement
from engine.regions.features import Superpixels, describe
from engine.regions.maps import ClassMap, covered
from engine.regions.settings import RegionSettings, tumour_among
from engine.workflows.regions.models import open_regions_model, settings_of
from engine.workflows.regions.strokes import TOO_FEW, Lesson, Section, Teaching

T = TypeVar("T")

_TILES_A_LESSON, _EXAMPLES_A_LESSON, _EXAMPLES = 16, 300, 3000
_PAINTED_FROM = 0.4  # The share of a superpixel that a lesson must cover.


class _Recent:
    """The results that were last used. Unlike `lru_cache`, it keeps the job and the file out of a key."""

    def __init__(self, most: int) -> None:
        self._most, self.kept = most, OrderedDict[Hashable, Any]()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        self.kept[key] = found = self.kept.pop(key) if key in self.kept else make()
        if len(self.kept) > self._most:
            self.kept.popitem(last=False)
        return found


_tiles, _lessons, _classifiers = _Recent(256), _Recent(500), _Recent(4)


@dataclass(frozen=True)
class Learned:
    classes: list[str]
    settings: RegionSettings
    classifier: Classifier
    notes: tuple[str, ...] = ()


class TileReader(ExitStack):
    """Gives tiles' superpixels. An image is opened only for a tile that is not remembered."""

    def __init__(self, opened: tuple[Section, ImageSource] | None = None) -> None:
        super().__init__()
        self._opened = opened

    def has(self, section: Section, settings: RegionSettings, box: Box) -> bool:
        return (section, settings, box) in _tiles.kept

    def superpixels(self, section: Section, settings: RegionSettings, box: Box) -> Superpixels:
        def make() -> Superpixels:
            if self._opened is None or self._opened[0] != section:
                self.close()
                self._opened = section, self.enter_context(open_specimen(section.path))
            return describe(self._opened[1], box, settings.downsample(section.mpp), settings)

        return _tiles.get((section, settings, box), make)

    def classified(self, section: Section, learned: Learned, box: Box) -> ClassMap:
        found = self.superpixels(section, learned.settings, box)
        return ClassMap(box, learned.classifier.codes(found.features)[found.labels])


def taught(job: Job, reader: TileReader, teaching: Teaching) -> Learned:
    def make() -> Learned:
        classes, examples, notes = _examples(job, reader, teaching)
        return Learned(classes, teaching.settings, fit(examples), notes)

    return _classifiers.get(teaching.digest, make)


def card_and_weights(job: Job, teaching: Teaching, name: str) -> tuple[ModelCard, dict[str, NDArray]]:
    with TileReader() as reader:
        classes, examples, _ = _examples(job, reader, teaching)
        learned, settings = taught(job.silent(), reader, teaching), teaching.settings
    sections = list(dict.fromkeys(lesson.section for lesson in teaching.lessons))
    images = np.array([sections.index(lesson.section) for lesson in teaching.lessons])[examples.lessons]
    measured = "Its accuracy has not been measured, as that needs two strokes or areas of each class."
    for groups, words in (
        (images, "images that were left out in turn"),
        (examples.lessons, "parts that were left out in turn. They share images, which flatters a model"),
    ):
        if (agreement := held_out_agreement(examples, groups)) is not None:
            measured = (
                f"It agrees {agreement:.0%} with what was painted (each class counting alike), on {words}."
            )
            break
    card = ModelCard(
        engine="regions",
        evidia_version=engine.__version__,
        created=date.today(),
        about=About(
            name=name or f"Taught by {teaching.words}",
            data=teaching.words,
            never_seen=["any kind of tissue that was not painted, which it gives the nearest class"],
        ),
        synthetic=all(section.synthetic for section in sections),
        classes=classes,
        positive=teaching.tumour if teaching.tumour in classes else tumour_among(classes),
        sure_from=SURE_FROM,
        scale=None,
        settings={**settings.model_dump(), "lessons": teaching.digest},
        backbone_digest=settings.backbone and backbone_digest(settings.backbone),
        counts=dict(zip(classes, np.bincount(examples.classes).tolist(), strict=True)),
        figures=None,
        curves=[],
        training_hashes=sorted(section.fingerprint[:HASH_LENGTH] for section in sections),
        measured=measured,
    )
    return card, learned.classifier.weights()


@lru_cache(maxsize=2)
def loaded(path: Path, model_id: str) -> Learned:
    model = open_regions_model(path)
    if model.id != model_id:
        raise EvidiaError(f"{path}: this is not the model that was chosen. It may have just been replaced.")
    if (settings := settings_of(model)).backbone:
        require_same_backbone(path, settings.backbone, model.card.backbone_digest)
    try:
        classifier = Classifier.from_weights(model.weights(), len(model.card.classes))
    except EvidiaError as error:
        raise EvidiaError(f"{path}: {error}") from None
    return Learned(model.card.classes, settings, classifier)


def _examples(
    job: Job, reader: TileReader, teaching: Teaching
) -> tuple[list[str], Examples, tuple[str, ...]]:
    """The classes that lie on tissue, their examples, and notes on those that do not."""
    teaching.check()
    settings, lessons, painted = teaching.settings, teaching.lessons, dict[Any, tuple[int, NDArray]]()
    for number, lesson in enumerate(job.each("Learning from the strokes", lessons)):
        own = _lessons.get((lesson, settings), partial(_painted, job, reader, lesson, settings))
        painted |= {(lesson.section.fingerprint, *key): (number, row) for key, row in own.items()}
    numbers = np.array([number for number, _ in painted.values()], np.intp)
    classes = sorted({lessons[number].label for number in np.unique(numbers)})
    notes = tuple(
        f"The class {name} is not learned: it lies on glass, or shares its superpixels with later strokes."
        for name in teaching.classes
        if name not in classes
    )
    if len(classes) < 2:
        raise EvidiaError(f"{notes[0]} {TOO_FEW}")
    labels = np.array([classes.index(each.label) if each.label in classes else -1 for each in lessons])
    features = np.array([row for _, row in painted.values()], np.float32)
    share = max(10, _EXAMPLES // len(np.unique(numbers))) if len(numbers) > _EXAMPLES else len(numbers)
    chosen = np.concatenate([_evenly(np.flatnonzero(numbers == each), share) for each in np.unique(numbers)])
    return classes, Examples(features, labels[numbers], numbers).where(chosen), notes


def _painted(job: Job, reader: TileReader, lesson: Lesson, settings: RegionSettings) -> dict[Any, NDArray]:
    """The features of the superpixels under a lesson, by tile and label."""
    section = lesson.section
    area = lesson.area.buffer(2 * settings.downsample(section.mpp))  # A thin stroke must meet some pixels.
    boxes = settings.tiles(section.bounds, section.mpp, box_of(area))
    boxes = [box for box in boxes if area.intersects(area_of(box))]
    found = []
    for at in _evenly(np.arange(len(boxes)), _TILES_A_LESSON):
        job.check()
        tile = reader.superpixels(section, settings, boxes[at])
        inside = covered(area, boxes[at], tile.labels.shape)[tile.labels >= 0]
        labels = tile.labels[tile.labels >= 0]
        shares = np.bincount(labels, inside) / np.bincount(labels)
        found += [(shares[n], (boxes[at], int(n)), tile.features[n]) for n in np.flatnonzero(shares)]
    least = min(_PAINTED_FROM, max((share for share, _, _ in found), default=0) / 2)
    found = [each for each in found if each[0] >= least]
    return {found[at][1]: found[at][2].copy() for at in _evenly(np.arange(len(found)), _EXAMPLES_A_LESSON)}


def _evenly(items: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
