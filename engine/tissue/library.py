"""The tissue models on this machine, and which one serves."""

import logging
from dataclasses import dataclass
from pathlib import Path

import resources
from engine.errors import EvidiaError
from engine.folders import data_folder
from engine.learning.card import Scale
from engine.learning.model_folder import CARD, ModelFolder, open_model
from engine.tissue.settings import TissueSettings, checked_settings, missing_backbone

log = logging.getLogger(__name__)

STARTERS = resources.FOLDER / "models"
DEFAULT, SELF_CONTAINED, SYNTHETIC = "tissue-backbone", "tissue-texture", "tissue-synthetic"


@dataclass(frozen=True)
class Choice:
    model: ModelFolder
    note: str = ""  # Why it is not the default one.


def trained_models_folder() -> Path:
    return data_folder() / "models"


def list_models() -> list[ModelFolder]:
    """The starter models, then those trained in the window."""
    starters = [STARTERS / name for name in (DEFAULT, SELF_CONTAINED, SYNTHETIC)]
    models = []
    for folder in [*starters, *sorted(card.parent for card in trained_models_folder().glob(f"*/{CARD}"))]:
        try:
            models.append(open_tissue_model(folder))
        except EvidiaError as error:
            log.warning("%s", error)
    return models


def choose_model(asked: str | Path | None, *, synthetic: bool = False) -> Choice:
    """`asked` is a model's folder or its name in the list. With None, a starter model suits the image."""
    if asked is not None:
        places = (Path(asked), STARTERS / asked, trained_models_folder() / asked)
        return Choice(open_tissue_model(next((p for p in places if (p / CARD).is_file()), places[0])))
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
        return checked_settings(model.card.settings)
    except EvidiaError as error:
        raise EvidiaError(f"{model.path}: the card is damaged or needs a newer Evidia. {error}") from None


def scale_of(model: ModelFolder) -> Scale:
    assert model.card.scale is not None  # `open_tissue_model` has checked.
    return model.card.scale
