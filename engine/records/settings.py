"""Every setting of the records engine. A model's card stores them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from engine.learning.settings import with_changes


class RecordsSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # A change to how values become inputs needs a new number.
    preprocessing: Literal[1] = 1

    # The two views of a record.
    masking: float = Field(default=0.25, ge=0, le=0.9)  # The share of features hidden.
    noise: float = Field(default=0.5, ge=0, le=3)  # In standard deviations.

    # The network.
    width: int = Field(default=64, ge=4, le=1024)
    projection: int = Field(default=16, ge=2, le=256)
    dropout: float = Field(default=0.2, ge=0, le=0.9)

    # Factors on masking, noise and dropout. Each is trained, and the best on validation rows is kept.
    strengths: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(default=(1.0, 0.4), min_length=1)

    # The loss.
    alpha: float = Field(default=1.0, ge=0, le=100)
    temperature: float = Field(default=0.1, ge=0.03, le=10)
    other_classes_only: bool = False  # The denominator of the paper's text.
    weigh_classes: bool = True

    # Training.
    epochs: int = Field(default=20, ge=1, le=10_000)
    batch_size: int | None = Field(default=32, ge=2, le=1024)  # None is all rows at once.
    learning_rate: float = Field(default=0.003, gt=0, le=1)
    weight_decay: float = Field(default=0.1, ge=0, le=1)
    anneal: bool = True  # Lower the rate to zero and keep the last epoch, instead of the best on validation.
    networks: int = Field(default=5, ge=1, le=10)  # Averaged; each validates on different patients.
    folds: int = Field(default=5, ge=2, le=10)  # Of the cross-validation for the card.
    seed: int = Field(default=0, ge=0, le=2**31 - 1)

    # The operating point: call the positive class readily enough to find this share of it.
    sensitivity: float | None = Field(default=None, ge=0.5, lt=1)

    def softened(self, strength: float) -> "RecordsSettings":
        scaled = {name: strength * getattr(self, name) for name in ("masking", "noise", "dropout")}
        return self.changed(strengths=(1.0,), **scaled)

    def changed(self, **changes: Any) -> "RecordsSettings":
        return with_changes(self, changes)


PRESETS = {
    "default": RecordsSettings(),
    # The paper states the masking, the dropout, α, the denominator, Adam's rate and the epochs. The sizes of
    # the layers, τ, the full batch and keeping the best epoch are ours.
    # Ten folds, with two ninths of the rest to validate on, are the paper's 70/20/10 split taken in turn.
    "paper": RecordsSettings(
        masking=0.1,
        noise=0.0,
        dropout=0.5,
        strengths=(1.0,),
        other_classes_only=True,
        weigh_classes=False,
        epochs=500,
        batch_size=None,
        learning_rate=0.01,
        weight_decay=0.0,
        anneal=False,
        networks=1,
        folds=10,
    ),
}
