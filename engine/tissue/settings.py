"""Every setting of the tissue engine. A model's card stores them, and the model always runs with them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from engine.learning.backbone_files import DEFAULT_BACKBONE, find_backbone
from engine.learning.settings import checked, with_changes

Features = Literal["morphology", "backbone", "texture", "intensity"]
Architecture = Literal["cagat", "gcn", "gat", "gin"]


class TissueSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    # From image to graph. A change to how features are computed needs a new `preprocessing` number.
    preprocessing: Literal[1] = 1
    superpixel_size: int = Field(default=1200, ge=50, le=20_000)
    skip_glass: bool = True  # Or attention settles on the colour of the lamp, which tells patients apart.
    features: Features = "backbone"
    backbone: str = DEFAULT_BACKBONE
    backbone_layer: int = Field(default=6, ge=1, le=100)
    atlas: bool = True  # One more feature, learned from drawings. Only the default backbone has it.

    # The network.
    architecture: Architecture = "cagat"
    width: int = Field(default=32, ge=8, le=1024, multiple_of=4)
    layers: int = Field(default=2, ge=0, le=8)
    dropout: float = Field(default=0.0, ge=0, le=0.9)
    mask_input: bool = False  # Attention masks X, as published, instead of the encoder's H.
    adjusted: bool = True  # Real confounders, a linear path, and attention that follows the evidence.

    # The loss.
    lambda1: float = Field(default=0.8, ge=0, le=10)
    lambda2: float = Field(default=0.5, ge=0, le=10)
    focus: float = Field(default=1.0, ge=0, le=10)  # Weight of the term that keeps attention from going flat.
    every_pair: bool = False  # Intervene with every trivial vector of the batch, not a shuffled one.

    # Training.
    epochs: int = Field(default=4, ge=1, le=10_000)
    batch_size: int = Field(default=16, ge=2, le=1024)
    learning_rate: float = Field(default=5e-4, gt=0, le=1)
    networks: int = Field(default=4, ge=1, le=10)  # Averaged; each validates on different patients.
    restained_copies: int = Field(default=0, ge=0, le=16)
    seed: int = Field(default=0, ge=0, le=2**31 - 1)

    @property
    def reads_atlas(self) -> bool:
        has_it = self.features in ("morphology", "backbone") and self.backbone == DEFAULT_BACKBONE
        return self.atlas and has_it

    @property
    def reads_backbone(self) -> bool:
        return self.features == "backbone" or self.reads_atlas

    @property
    def reads_nuclei(self) -> bool:
        return self.features == "morphology"

    def changed(self, **changes: Any) -> "TissueSettings":
        return with_changes(self, changes)


PRESETS = {
    "default": TissueSettings(),
    "breast": TissueSettings(
        superpixel_size=800, features="morphology", width=16, adjusted=False, learning_rate=0.01, networks=3
    ),
    "paper": TissueSettings(
        superpixel_size=300,
        skip_glass=False,
        features="intensity",
        atlas=False,
        width=128,
        layers=3,
        adjusted=False,
        mask_input=True,
        focus=0.0,
        every_pair=True,
        networks=1,
        epochs=12,
        learning_rate=1e-3,
    ),
}


def checked_settings(values: dict[str, Any]) -> TissueSettings:
    return checked(TissueSettings, values)


def missing_backbone(settings: TissueSettings) -> str | None:
    """The name of the backbone that these settings need and this machine lacks."""
    needed = settings.reads_backbone and find_backbone(settings.backbone) is None
    return settings.backbone if needed else None
