"""Retraining CA-GAT from verdicts: its networks stay as they are, and a `Correction` is fitted on top."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.errors import EvidiaError, explain
from engine.imaging.flaws import Flaw
from engine.imaging.source import ImageSource
from engine.imaging.specimen import open_specimen
from engine.imaging.tiling import Tile
from engine.jobs import Job
from engine.learning.adaptation import Answers, Lessons, source_numbers
from engine.learning.card import HASH_LENGTH, Scale
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Floats, Ints
from engine.tissue.classifier import Classifier
from engine.tissue.correction import LabelledTiles, fit_correction
from engine.tissue.doubts import doubts_about, usual_among
from engine.tissue.graph import Graph, flaws_of
from engine.tissue.graph_set import cached_graphs, read_graph, recipe_of
from engine.tissue.library import settings_of
from engine.tissue.model import load_classifier, load_finder
from engine.tissue.nuclei_finder import NucleiFinder, pixel_size
from engine.tissue.scaling import downsample_for

_SOURCES = "rehearsal.{}.sources"  # The images that a correction learned from.
_LARGEST = 4  # Times the area of the model's tile.


@dataclass(frozen=True)
class ReviewedTile:
    """A tile with an expert's label, and all that is needed to read it again."""

    path: Path
    fingerprint: str
    mpp: float | None  # Overrides the file's.
    scale: Scale  # The card's, or that of a field of view which the user has set.
    box: Box
    label: str
    group: int
    region: BaseGeometry | None = None  # Only this part of the box was judged.


@dataclass(frozen=True)
class Retrained:
    """A classifier, with what it made of each reviewed tile."""

    classifier: Classifier
    sources: Sequence[NDArray[np.uint64]]  # For each correction.
    logits: Floats  # Of every reviewed tile, before any correction.
    summaries: Floats
    bare: NDArray[np.bool_]  # Without epithelium.
    scale: Scale
    usual_flaws: list[str]
    flaws: Sequence[Sequence[Flaw]]  # Of every reviewed tile.
    finder: NucleiFinder | None

    def answers(self, items: Ints) -> Answers:
        logits = self.classifier.corrected(self.logits[items], self.summaries[items])
        probabilities = self.classifier.verdicts(logits, self.bare[items])
        doubted = [
            bool(doubts_about(self.flaws[at], self.usual_flaws, familiar=self._knows(self.summaries[at])))
            for at in items
        ]
        return Answers(probabilities, probabilities.argmax(axis=1), np.array(doubted, bool))

    def _knows(self, summary: Floats) -> bool:
        """Whether a tile is familiar. Its summary begins with its mean features."""
        return self.classifier.knows_features(summary[: len(self.classifier.familiarity.mean)])

    def weights(self) -> dict[str, NDArray]:
        sources = {_SOURCES.format(number): each for number, each in enumerate(self.sources)}
        return self.classifier.weights() | sources | (self.finder.weights() if self.finder else {})

    def card_changes(self) -> dict[str, Any]:
        # It must go on seeing tissue as it saw the reviewed tiles.
        return {"scale": self.scale, "usual_flaws": self.usual_flaws}


class TissueAdapter:
    """The tissue engine's `Adapter`: it reads the reviewed tiles once, and fits corrections to them."""

    def __init__(
        self, job: Job, model: ModelFolder, tiles: Sequence[ReviewedTile], at_hand: Collection[str]
    ) -> None:
        """`at_hand` are fingerprints. An earlier correction that mostly learned from them is replaced."""
        card, classifier, finder, notes = model.card, load_classifier(model), load_finder(model), list[str]()
        read = [
            (tile, flaws, classifier.is_bare(graph), *classifier.summarise(graph))
            for tile, graph, flaws in _graphs(job, model, finder, tiles, notes)
        ]
        if not read:
            raise EvidiaError(f"None of the reviewed tiles could be read. {notes[0]}")
        self._tiles, flaws, bare, logits, summaries = zip(*read, strict=True)
        # A round seeks out doubtful tiles, so its blur, folds and ink say little of the laboratory's.
        usual = sorted({*card.usual_flaws, *({Flaw.STAIN.value} & set(usual_among(flaws)))})
        stored, unknown = model.weights(), np.zeros(0, np.uint64)
        sources = [stored.get(_SOURCES.format(n), unknown) for n in range(len(classifier.corrections))]
        self._active = Retrained(
            classifier,
            sources,
            np.array(logits),
            np.array(summaries),
            np.array(bare),
            tiles[0].scale,
            list(card.usual_flaws),
            flaws,
            finder,
        )
        self._usual = usual
        here = source_numbers(at_hand)
        self._kept = [
            number for number, each in enumerate(sources) if not each.size or np.isin(each, here).mean() < 0.5
        ]
        hashes, learned = [tile.fingerprint[:HASH_LENGTH] for tile in self._tiles], set(card.training_hashes)
        self.lessons = Lessons(
            card.classes,
            [name for name in card.classes if card.positive and name != card.positive],
            np.array([card.classes.index(tile.label) for tile in self._tiles]),
            np.array([tile.group for tile in self._tiles]),
            hashes,
            [digest in learned for digest in hashes],
            notes,
        )

    def active(self, items: Ints) -> Answers:
        return self._active.answers(items)

    def fit(self, job: Job, items: Ints) -> Retrained:
        active, lessons = self._active, self.lessons
        kept = tuple(active.classifier.corrections[number] for number in self._kept)
        base, summaries = replace(active.classifier, corrections=kept), active.summaries[items]
        logits = base.corrected(active.logits[items], summaries)
        correction = fit_correction(
            job,
            LabelledTiles(logits, summaries, lessons.labels[items], lessons.groups[items]),
            base.familiarity,
        )
        sources = np.unique(source_numbers(lessons.hashes[item] for item in items))
        return replace(
            active,
            classifier=replace(base, corrections=(*kept, correction)),
            usual_flaws=self._usual,
            sources=[*(active.sources[number] for number in self._kept), sources],
        )


def _graphs(
    job: Job, model: ModelFolder, finder: NucleiFinder | None, tiles: Sequence[ReviewedTile], notes: list[str]
) -> Iterator[tuple[ReviewedTile, Graph, tuple[Flaw, ...]]]:
    """Yield each readable tile with its graph and flaws. The others get a sentence in `notes`."""
    settings = settings_of(model).changed(restained_copies=0)
    recipe, by_image = recipe_of(settings, finder), defaultdict(list)
    for reviewed in tiles:
        by_image[reviewed.path].append(reviewed)

    def graph(
        source: ImageSource, reviewed: ReviewedTile, mpp: float | None
    ) -> tuple[Graph, tuple[Flaw, ...]] | None:
        tile = Tile(reviewed.box, downsample_for(source, reviewed.scale, mpp), region=reviewed.region)
        if np.prod(tile.size) > _LARGEST * np.prod(reviewed.scale.tile):
            return None
        files = cached_graphs(
            source, reviewed.fingerprint, tile, settings, recipe, finder, settings.reads_nuclei
        )
        pixels, inside = tile.read(source)
        return (read_graph(files[0]), flaws_of(pixels, settings, inside)) if files else None

    job.begin("Reading the reviewed tiles", len(tiles))
    for path, theirs in by_image.items():
        try:
            with open_specimen(path) as source:
                mpp = pixel_size(source, theirs[0].mpp, finder)
                for reviewed in theirs:
                    if found := graph(source, reviewed, mpp):
                        yield reviewed, *found
                    else:
                        place = f"x {reviewed.box.x}, y {reviewed.box.y}"
                        notes.append(
                            f"{path.name}: the tile at {place} was left out, as it holds no tissue or is far "
                            "from the size of this model's tiles."
                        )
                    job.step()
        except EvidiaError as error:
            notes.append(f"Left out: {explain(error)}")
