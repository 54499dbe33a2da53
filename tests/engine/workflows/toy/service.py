"""A whole engine for the tests: it calls an image dark or light, by a network and by rules."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from engine.folders import data_folder
from engine.learning.model_folder import open_model
from engine.project.anchor import Anchor
from engine.project.entries import Kind, TileRow
from engine.project.verdict import ModelAnswer
from engine.reasoning.domain import Domain, Quantity
from engine.reasoning.fusion import Outputs, parameters_for
from engine.review.consensus import conclude
from engine.review.replay import Batch, opinions_of, replay
from engine.status import Status
from engine.workflows.core import report_verdicts
from engine.workflows.core.reasoning import KnowledgeStore, Reasoner
from engine.workflows.core.replay import ItemLocation, ReplaySet, answers_from
from engine.workflows.core.report import Reporter
from engine.workflows.core.review import Item, Review, Signals, Source
from engine.workflows.core.service import Headline, Line, Service, entries_of
from engine.workflows.core.versions import version

CLASSES = ("light", "dark")


def stored(project, entry):
    """The label and the probabilities, or None."""
    if run := project.runs.latest(entry.id):
        shares = project.runs.tiles(run.id)[0].probabilities
        return max(shares, key=shares.get), shares
    return None


class ShadeSource(Source):
    choices, current = CLASSES, True

    def __init__(self, project, entry):
        super().__init__(project, entry)
        self.judged = np.arange(1 if stored(project, entry) else 0)
        self.model_id = service.serving_model(project).id

    def signals(self):
        return Signals(np.ones(1), np.zeros(1, bool))

    def find(self, where, add=False):
        return self.anchor(0)

    def _match(self, anchors):
        return dict.fromkeys(anchors, 0)

    def _new_anchor(self, number):
        return Anchor(self.entry.id, Kind.TOY, 1.0, 1.0)

    def _item(self, anchor, number):
        label, shares = stored(self.project, self.entry)
        said = ModelAnswer(label, "review", shares, "Shades", self.model_id, self.version, label)
        return Item(anchor, self.entry.name, anchor.at, said, CLASSES)


class ShadeReview(Review):
    source = ShadeSource
    disagreement = "It never disagrees."


class ShadeReporter(Reporter):
    def describe(self, part, entry, case, state, detailed):
        held = conclude(self.project.verdicts.all(self.kind, entry.id))
        part.expert = "; ".join(report_verdicts.summary(part, held, CLASSES.index))
        part.verdict = f"It looks {stored(self.project, entry)[0]}"
        part.judged_by(service.serving_model(self.project), "Shades", entry)


def measured(knowledge):
    figures = {"dim": 0.9, "black": 0.9}
    return parameters_for(knowledge.base.schema, 0.9, figures, figures)


def opinions_and_answers(knowledge, lights, judgements):
    light = np.array(lights, float)
    findings = {"dim": np.where(light < 0.7, 0.99, 0.01), "black": np.where(light < 0.1, 0.99, 0.01)}
    outputs = Outputs({"light": light, "dark": 1 - light}, findings, measurements={"brightness": light})
    opinions = opinions_of(knowledge.base, Batch(outputs, measured(knowledge)), noun="spot")
    return opinions, answers_from(knowledge.base.schema, len(light), judgements)


@dataclass(frozen=True)
class Spots(ReplaySet):
    kind = Kind.TOY

    entries: list
    lights: list
    judgements: dict

    def check_fit(self, knowledge):
        self.under(knowledge)

    def under(self, knowledge):
        return opinions_and_answers(knowledge, self.lights, self.judgements)

    def location(self, item):
        return ItemLocation(self.entries[item], *2 * [self.entries[item].info.bounds])

    def expert_label(self, item):
        return self.judgements[item].label if item in self.judgements else None


class ShadeReasoner(Reasoner):
    knowledge = KnowledgeStore(
        Kind.TOY,
        Domain("spot", {"brightness": Quantity("brightness", "")}),
        {str(data_folder() / "shades.owl"): "the shades"},
    )

    def measured(self, knowledge, model):
        return measured(knowledge)

    def replay_set(self, job, project, then=None, reviewed_only=False):
        then = then or version(project)
        knowledge = self.knowledge.load(project, then.setup)
        entries = [entry for entry in entries_of(project, Kind.TOY) if stored(project, entry)]
        lights = [stored(project, entry)[1]["light"] for entry in entries]
        said = {each.anchor.image_id: each for each in service.review.counted(project, Kind.TOY)}
        judgements = {at: said[entry.id] for at, entry in enumerate(entries) if entry.id in said}
        opinions, answers = opinions_and_answers(knowledge, lights, judgements)
        replayed = replay(opinions, then.setup.tuning_of(Kind.TOY))
        return Spots(then, knowledge, opinions, answers, replayed, (), entries, lights, judgements)


class ToyService(Service):
    reasoner = ShadeReasoner()
    kind, review, reporter = Kind.TOY, ShadeReview(), ShadeReporter

    def headline(self, project, entry, state):
        found = stored(project, entry)
        return found and Headline(Status.REVIEW, found[0], found[0], found[1]["dark"], found[0] == "dark")

    def analyse(self, job, project, entries, model, within=None, pool=None):
        chosen = self.serving_model(project)
        project.models.keep(chosen.id, chosen.path)
        for entry in entries:
            light = float(np.mean(Image.open(entry.path))) / 255
            run = project.runs.start(entry.id, entry.fingerprint, chosen.id, {}, 1)
            row = TileRow(0, entry.info.bounds, Status.OK, {"light": light, "dark": 1 - light}, 1.0)
            project.runs.store(run.id, row, None)
        for line in self.results(project):
            job.emit(line)

    def results(self, project, then=None, explained=False):
        for entry in entries_of(project, self.kind):
            if found := stored(project, entry):
                yield Line({"image": entry.name, "status": "review", "label": found[0]}, found[0])

    def list_models(self):
        return [self.choose_model(None, False)]

    def open_model(self, path):
        return open_model(path)

    def choose_model(self, asked, synthetic):
        return open_model(asked or data_folder() / "shades")

    def write_sample(self, folder):
        Image.new("RGB", (64, 64)).save(folder / "toy.png")
        return folder / "toy.png"


service = ToyService()
