"""The model that the cell benchmark starts from, and what its networks make of every labelled cell.

No network of it sees an image or a label of CRIC. All is kept in a folder, so only the first run is slow.
"""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from engine.cells.adaptation.adapter import cached_networks
from engine.cells.adaptation.lessons import CellLesson
from engine.cells.adaptation.reviewed import ReviewedCells, outline_reviewed, read_reviewed
from engine.cells.dataset import Item, read_dataset
from engine.cells.library import SYNTHETIC, CellModel, choose_model, open_cell_model
from engine.cells.outlines import Outlines
from engine.cells.perceived import Perceived, Perception, ScaleTrust
from engine.cells.reading import SceneReader
from engine.cells.samples import NUCLEUS, read_samples
from engine.cells.settings import CellSettings
from engine.cells.training.trainer import Trainer
from engine.imaging.fingerprint import fingerprint
from engine.jobs import Job
from engine.learning.calibration import Calibration
from engine.learning.model_folder import CARD, save_model
from engine.learning.splits import Ints
from ontology.knowledge import load

HERLEV_TEST_FOLD = 0


@dataclass(frozen=True)
class Cells:
    items: list[Item]
    reviewed: ReviewedCells
    perceived: list[Perceived]  # But for C's opinion, which `Workstation.perceive` adds.
    labels: Ints

    def some(self, cells: Ints) -> "Cells":
        items, perceived = ([each[at] for at in cells] for each in (self.items, self.perceived))
        return Cells(items, self.reviewed.some(cells), perceived, self.labels[cells])

    def in_folds(self, *folds: int) -> "Cells":
        return self.some(np.flatnonzero([item.fold in folds for item in self.items]))

    @property
    def groups(self) -> Ints:
        return np.array([each.group for each in self.reviewed.lessons])


def herlev_model(job: Job, herlev: Path, work: Path) -> CellModel:
    folder = work / "herlev-model"
    if not (folder / CARD).is_file():
        schema = load("default").schema
        samples = read_samples(job, [read_dataset(herlev, schema)])
        trainer = Trainer(job, samples, schema, CellSettings(from_scratch=True))
        # Herlev has no fields to teach a finder, and the default starter's has learned from CRIC.
        trainer.starter = choose_model(SYNTHETIC).model
        learn = np.flatnonzero([sample.item.fold != HERLEV_TEST_FOLD for sample in samples.all])
        reader = trainer.fit(trainer.prepare(learn), "backbone", mapped=True)
        save_model(folder, reader.card, reader.networks.weights())
    return open_cell_model(folder)


def cells_of(job: Job, model: CellModel, data: Path, work: Path) -> Cells:
    items = sorted(read_dataset(data, load("default").schema).items, key=lambda item: item.path)
    prints = {path: fingerprint(path) for path in {item.path for item in items}}
    groups = np.unique([item.group or "" for item in items], return_inverse=True)[1].tolist()
    lessons = [
        CellLesson(item.path, prints[item.path], item.mpp, *_nucleus(item), group, item.x is None, item.label)
        for item, group in zip(items, groups, strict=True)
    ]
    file = work / f"{data.name}-{model.id}.npz"
    if not file.is_file():
        _save(job, model, lessons, file)
    with np.load(file) as kept:
        outlines = Outlines(*(kept[name] for name in Outlines.__dataclass_fields__))
        reviewed = ReviewedCells(lessons, outlines, outlines.measures, kept["backbone"], kept["outputs"])
        perceived = list(Perception.from_bytes(kept["perceived"].tobytes()).cells)
    return Cells(items, reviewed, perceived, np.array([model.card.classes.index(i.label) for i in items]))


def _save(job: Job, model: CellModel, lessons: list[CellLesson], file: Path) -> None:
    networks, cells = cached_networks(model), list[Perceived]()
    never_columnar = Calibration(0.0, np.r_[np.zeros(len(model.card.classes)), -np.inf])
    reviewed = read_reviewed(job, networks, lessons)[0]
    reader = SceneReader(replace(networks, calibration=never_columnar), model.card)
    images = [list(held) for _, held in groupby(lessons, lambda each: each.path)]
    for held in job.each("Describing cells", images):
        ((_, _, outlines, spots),) = outline_reviewed(job, networks, held)
        cells += reader.describe(job, spots, outlines, [ScaleTrust.STATED] * len(held))
    bare = Perception(tuple(replace(c, nucleus=(), cytoplasm=()) for c in cells), 0, ScaleTrust.STATED)
    assert reviewed.backbone is not None
    arrays = {"backbone": reviewed.backbone, "outputs": reviewed.outputs, **vars(reviewed.outlines)}
    np.savez(file, allow_pickle=False, perceived=np.frombuffer(bare.to_bytes(), np.uint8), **arrays)


def _nucleus(item: Item) -> tuple[float, float]:
    """The labelled point, or the middle of the mask's nucleus. So no finder runs."""
    if item.x is not None and item.y is not None:
        return item.x, item.y
    assert item.mask is not None
    with Image.open(item.mask) as mask:
        y, x = np.argwhere(np.asarray(mask) == NUCLEUS).mean(axis=0) + 0.5
    return float(x), float(y)
