"""What the tissue studies share: a data set as graphs, and a classifier for each of its test folds."""

from dataclasses import dataclass

import numpy as np

from engine.imaging.reader import open_image
from engine.imaging.source import Pixels
from engine.jobs import Job
from engine.learning.design import Design
from engine.tissue.classifier import Classifier
from engine.tissue.dataset import Dataset
from engine.tissue.graph_set import Example, build_graph_set
from engine.tissue.settings import TissueSettings
from engine.tissue.training import Trainer, plan_folds

ABLATION = {"lambda1": 0.0, "lambda2": 0.0}


@dataclass(frozen=True)
class Study:
    examples: tuple[Example, ...]
    design: Design

    @classmethod
    def of(cls, dataset: Dataset, settings: TissueSettings) -> "Study":
        examples = build_graph_set(Job(), dataset, settings, dataset.positive(None), None).examples
        return cls(examples, plan_folds(dataset.name, examples)[0])

    def trainer(self, settings: TissueSettings) -> Trainer:
        return Trainer(Job(), self.examples, self.design, settings, "malignant")

    def judges(self, settings: TissueSettings) -> list[Classifier]:
        """For each tile, a classifier that has never seen its patient."""
        trainer = self.trainer(settings)
        of_fold = {self.design.folds[test[0]]: trainer.fit(learn)[0] for learn, test in self.design.tests()}
        return [of_fold[fold] for fold in self.design.folds]

    def of_everything(self, settings: TissueSettings) -> Classifier:
        return self.trainer(settings).fit(np.arange(len(self.examples)))[0]


def pixels_of(example: Example) -> Pixels:
    with open_image(example.item.path) as source:
        return example.tile.read(source)[0]
