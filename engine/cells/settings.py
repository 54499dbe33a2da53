"""Every setting of the cell networks. A model's card stores them, and the model always runs with them."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engine.cells.perceived import MEASURES
from engine.learning.backbone_files import DEFAULT_BACKBONE, find_backbone
from engine.learning.settings import with_changes

Classifier = Literal["backbone", "measures", "cnn", "vae", "vgg19"]

CLASSIFIER_NAMES: dict[Classifier, str] = {
    "backbone": "Backbone head",
    "measures": "Measures head",
    "cnn": "CNN",
    "vae": "VAE",
    "vgg19": "VGG19",
}


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Derivation(_Part):
    """How a sub-feature's labels come from outlines: `above` where `measure` exceeds a threshold.

    The threshold is `chosen_as` the top of the normal cells' reference range, the value that best parts the
    severest class from the other abnormal ones, or the median.
    """

    measure: str
    above: str
    below: str
    chosen_as: Literal["range", "grade", "median"]

    @model_validator(mode="after")
    def _known(self) -> Self:
        if self.measure not in MEASURES:
            raise ValueError(f"{self.measure} is not one of {', '.join(MEASURES)}")
        return self


class CellSettings(_Part):
    preprocessing: Literal[1] = 1  # A change to any view, measure or network needs a new number.

    # The target classifier C.
    classifier: Classifier = "backbone"
    backbone: str = DEFAULT_BACKBONE
    backbone_layer: int = Field(default=9, ge=2, le=100)

    # The CNN, the VGG19 and the VAE, which every model has for its map.
    window: int = Field(default=32, ge=32, le=256, multiple_of=32)  # Pixels.
    width: int = Field(default=16, ge=4, le=64)  # Channels of the first layer.
    steps: int = Field(default=1200, ge=1, le=1_000_000)
    epochs: int = Field(default=8, ge=1, le=1000)  # How often in those steps it is validated.
    batch_size: int = Field(default=32, ge=2, le=1024)
    learning_rate: float = Field(default=3e-3, gt=0, le=1)

    # The finder and the outliner, with its sub-feature networks, are the starter's unless `from_scratch`.
    from_scratch: bool = False
    finder_steps: int = Field(default=2000, ge=1, le=1_000_000)
    outliner_steps: int = Field(default=1800, ge=1, le=1_000_000)
    derivations: tuple[Derivation, ...] = (
        Derivation(measure="cell_area", above="c_l", below="c_s", chosen_as="grade"),
        Derivation(measure="nc_ratio", above="nc_l", below="nc_s", chosen_as="range"),
        Derivation(measure="nucleus_area", above="nu_l", below="nu_s", chosen_as="range"),
        # Stain sets no class apart, as a normal superficial cell has the darkest nucleus of all.
        Derivation(measure="nucleus_density", above="h_l", below="h_s", chosen_as="median"),
    )

    seed: int = Field(default=0, ge=0, le=2**31 - 1)

    def changed(self, **changes: Any) -> "CellSettings":
        return with_changes(self, changes)


PRESETS = {
    "default": CellSettings(),
    "paper": CellSettings(
        classifier="vae",
        window=128,
        width=64,
        steps=30_000,
        epochs=30,
        learning_rate=3e-4,
        outliner_steps=10_000,
    ),
}


def missing_backbone(settings: CellSettings) -> str | None:
    """The name of the backbone that these settings need and this machine lacks."""
    needed = settings.classifier == "backbone" and find_backbone(settings.backbone) is None
    return settings.backbone if needed else None
