"""The model card: what a model is, what it learned from, and what was measured of it."""

from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from engine.errors import EvidiaError
from engine.learning.assurance import Assurance, Trial
from engine.learning.false_alarms import FalseAlarms

FORMAT = 1
HASH_LENGTH = 16  # Characters kept of each training image's fingerprint.

Split = Literal["patient", "group", "image", "row"]

SPLIT_WORDS: dict[Split, str] = {
    "patient": "on unseen patients",
    "group": "on unseen groups of images; patients were not known",
    "image": "on unseen images, not split by patient, which flatters a model",
    "row": "on unseen rows; patients were not known",
}


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)  # The window opens sooner.


class Estimate(_Part):
    """A figure with its 95% interval, from resampling patients."""

    value: float
    low: float
    high: float

    def percent(self) -> str:
        return f"{self.value:.1%} ({100 * self.low:.0f}–{100 * self.high:.0f})"

    def decimal(self) -> str:
        return f"{self.value:.3f} ({self.low:.2f}–{self.high:.2f})"


class Figures(_Part):
    """What was measured on pooled predictions. AUC is None where only one class was present."""

    split: Split
    n: int
    groups: int
    accuracy: Estimate
    balanced_accuracy: Estimate
    patient_balanced_accuracy: Estimate
    auc: Estimate | None
    macro_f1: float
    # These three are None for verdicts that come with no probability.
    calibration_error: float | None
    sure_share: float | None  # Of the predictions, how many reach the card's `sure_from`.
    sure_accuracy: float | None
    confusion: list[list[int]]  # Rows are true classes, in the card's order.
    roc: dict[str, list[tuple[float, float]]]  # For each class: (false, true) positive rates.

    def sensitivity_and_specificity(self, positive: int) -> tuple[float | None, float | None]:
        """Of one class against the rest; None where no such item was present."""
        ill, called = sum(self.confusion[positive]), sum(row[positive] for row in self.confusion)
        hits, well = self.confusion[positive][positive], self.n - ill
        return hits / ill if ill else None, 1 - (called - hits) / well if well else None


class Epoch(_Part):
    """One point of a training curve. All but `training_loss` are measured on validation items."""

    network: int
    epoch: int
    training_loss: float
    validation_loss: float
    micro_f1: float
    macro_f1: float


class Scale(_Part):
    tile_width: int = Field(ge=16, le=2048)
    tile_height: int = Field(ge=16, le=2048)
    mpp: float | None = Field(gt=0)
    assumed: bool  # The training images did not all state their pixel size.
    fixed: bool = False  # The model measures in µm, so every tile is brought to `mpp`.

    @property
    def tile(self) -> tuple[int, int]:
        return self.tile_width, self.tile_height

    @property
    def field(self) -> float | None:
        """The width of a tile in µm."""
        return self.mpp * self.tile_width if self.mpp else None

    def with_field(self, field: float | None) -> Self:
        """A tile that is `field` µm wide, if that is given, and as far as a fixed pixel size allows."""
        if field is None:
            return self
        if self.fixed and self.mpp:
            side = min(max(round(field / self.mpp), 64), 2048)
            return self.model_copy(update={"tile_width": side, "tile_height": side})
        return self.model_copy(update={"mpp": field / self.tile_width})


class About(_Part):
    """What only the person who trains a model can say of it."""

    model_config = ConfigDict(extra="forbid")

    name: str = ""
    data: str = ""
    credit: str = ""
    terms: str = ""
    never_seen: list[str] = []
    settings_tried: int | None = None
    assumed_mpp: float | None = Field(default=None, gt=0)  # For training images that state none.

    def bound_by(self, lender: "About") -> "About":
        """A model owes credit to, and is bound by the terms of, one from which it takes weights."""
        pairs = {"credit": (self.credit, lender.credit), "terms": (self.terms, lender.terms)}
        joined = {name: ". ".join(filter(None, dict.fromkeys(pair))) for name, pair in pairs.items()}
        return self.model_copy(update=joined)


class Retraining(_Part):
    """One retraining from experts' verdicts."""

    parent: str  # The id of the model that it began from.
    parent_name: str
    classifier: str  # Which part of the model, in words.
    counts: dict[str, int]  # Verdicts of each class.
    groups: int  # Patients, as far as they were known.
    split: Split
    compared: int  # Verdicts on patients that the parent had not learned from.
    balanced_accuracy: Estimate | None  # On those, cross-validated.
    made: datetime | None = None
    verdicts_digest: str = ""

    def sentence(self) -> str:
        learned = f"{self.classifier} was retrained on {sum(self.counts.values())} verdicts"
        if self.balanced_accuracy is None:
            return f"{learned}; its accuracy since has not been measured."
        return (
            f"{learned}. Cross-validated on {self.compared} of them, its balanced accuracy is "
            f"{self.balanced_accuracy.percent()}, {SPLIT_WORDS[self.split]}."
        )


class ModelCard(_Part):
    format: int = FORMAT
    engine: str
    evidia_version: str
    created: date
    about: About
    synthetic: bool  # Trained on drawn images: it knows nothing of real ones.
    classes: list[str] = Field(min_length=2, max_length=1000)
    positive: str | None
    sure_from: float = Field(gt=0, le=1)  # Below this probability a verdict is for review.
    scale: Scale | None
    settings: dict[str, Any]  # The engine's own, with the version of its preprocessing.
    backbone_digest: str | None
    counts: dict[str, int]  # Training items of each class, verdicts aside.
    figures: Figures | None  # Out of fold; None if the model was not cross-validated.
    curves: list[Epoch]
    training_hashes: list[str]
    retrained: list[Retraining] = []  # Oldest first. `figures` are then those on the last one's verdicts.
    usual_flaws: list[str] = []  # Checks that a tissue model's own tiles often failed, and that it skips.
    false_alarms: FalseAlarms | None = None  # Out of fold, of a tissue model with a positive class.
    assurance: Assurance | None = None  # Of an image model. Where it is None, `figures` stand in.
    tried_under: str = ""  # A digest of the rules and set values in its trial, unless they were Evidia's own.
    subclasses: list[str] = []  # A laboratory's own, as `engine.labels` writes them.
    measured: str = ""  # The accuracy in a sentence, where `figures` cannot hold it.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.positive not in (None, *self.classes):
            raise ValueError("the positive class is not one of the classes")
        confusion = self.figures.confusion if self.figures else None
        if confusion is not None and {len(confusion), *map(len, confusion)} != {len(self.classes)}:
            raise ValueError("the confusion matrix does not fit the classes")
        return self

    @property
    def earns_ok(self) -> bool:
        """Whether an image model's results may be `ok`. If not, all are for review."""
        assurance = self._assurance()
        return assurance is not None and assurance.earned

    def assurance_sentence(self) -> str:
        if assurance := self._assurance():
            return assurance.sentence()
        return "It has not earned “ok”, so every result is for review. It has had no trial."

    def patients_apart(self, split: Split, groups: int) -> int:
        """How many patients a split kept apart. Each drawn image is a patient of its own."""
        return groups if self.synthetic or split != "image" else 0

    def _assurance(self) -> Assurance | None:
        figures = self.figures
        if self.retrained and self.retrained[-1].made:  # Its figures may be those of a queue's hard cases.
            return self.assurance
        if self.assurance or figures is None or figures.sure_share is None or figures.sure_accuracy is None:
            return self.assurance
        ok = round(figures.sure_share * figures.n)
        right, severe, missed = round(figures.sure_accuracy * ok), None, 0
        if self.positive is not None:
            # The figures do not say which mistakes were sure, so as many as possible count as misses.
            positive = self.classes.index(self.positive)
            severe = sum(figures.confusion[positive])
            missed = min(ok - right, severe - figures.confusion[positive][positive])
        patients = self.patients_apart(figures.split, figures.groups)
        trial = Trial(patients=patients, n=figures.n, ok=ok, right=right, severe=severe, missed=missed)
        return Assurance(basis="own", trials=[trial])

    def accuracy_sentence(self) -> str:
        if self.retrained:
            return self.retrained[-1].sentence() + (
                " It began on synthetic data only." if self.synthetic else ""
            )
        if self.measured:
            return self.measured
        if self.figures is None:
            return "Its accuracy has not been measured."
        figures = self.figures
        auc = f", AUC {figures.auc.value:.2f}" if figures.auc else ""
        if self.synthetic:
            items = "tiles" if self.engine == "tissue" else self.engine
            return f"Accuracy {figures.accuracy.percent()}{auc}, on synthetic {items} only."
        if figures.split == "patient":
            headline = f"Patient-balanced accuracy {figures.patient_balanced_accuracy.percent()}"
            return f"{headline}{auc}, on {figures.groups} unseen patients."
        return f"Balanced accuracy {figures.balanced_accuracy.percent()}{auc}, {SPLIT_WORDS[figures.split]}."


def read_about(file: Path) -> About:
    with file.open("rb") as opened:
        text = opened.read(2**20)
    try:
        return About.model_validate_json(text.decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise EvidiaError(f"{file}: {first_problem(error)}.") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg']}" if place else problem["msg"]
