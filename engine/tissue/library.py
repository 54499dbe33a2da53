"""The tissue models on this machine, and which one serves."""

from pathlib import Path

from engine.errors import EvidiaError
from engine.learning.card import Scale
from engine.learning.model_folder import STARTERS, Choice, ModelFolder, find_model, models_of, open_model
from engine.tissue.settings import TissueSettings, checked_settings, missing_backbone

DEFAULT, SELF_CONTAINED, SYNTHETIC = "tissue-backbone", "tissue-nuclei", "tissue-synthetic"
TEXTURE = "tissue-texture"


def list_models() -> list[ModelFolder]:
    return models_of("tissue", (DEFAULT, SELF_CONTAINED, TEXTURE, SYNTHETIC), open_tissue_model)


def choose_model(asked: str | Path | None, *, synthetic: bool = False) -> Choice:
    """Open the model `asked` for by folder or name or, with None, the starter that suits the image."""
    if asked is not None:
        return Choice(open_tissue_model(find_model(asked)))
    if synthetic:
        return Choice(open_tissue_model(STARTERS / SYNTHETIC))
    default = open_tissue_model(STARTERS / DEFAULT)
    if backbone := missing_backbone(settings_of(default)):
        return Choice(
            open_tissue_model(STARTERS / SELF_CONTAINED),
            f"The self-contained starter model was used, as the backbone {backbone} has not been fetched.",
        )
    return Choice(default)


def open_tissue_model(path: Path) -> ModelFolder:
    model = open_model(path)
    if model.card.engine != "tissue" or model.card.scale is None:
        raise EvidiaError(f"{path}: this is not a tissue model.")
    if settings_of(model).architecture != "cagat":
        raise EvidiaError(f"{path}: only CA-GAT models can diagnose.")
    return model


def settings_of(model: ModelFolder) -> TissueSettings:
    try:
        # Cards that do not say are older than these settings.
        return checked_settings({"adjusted": False, "atlas": False} | model.card.settings)
    except EvidiaError as error:
        raise EvidiaError(f"{model.path}: the card is damaged or needs a newer Evidia. {error}") from None


def scale_of(model: ModelFolder) -> Scale:
    assert model.card.scale is not None  # `open_tissue_model` has checked.
    return model.card.scale
