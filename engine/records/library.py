"""The records models on this machine, and which one serves."""

from pathlib import Path

from engine.learning.model_folder import STARTERS, ModelFolder, find_model, models_of, open_model
from engine.records.model import RecordsModel, load_model, stored_in

STARTER = "records-wdbc"


def open_records_model(path: Path) -> ModelFolder:
    folder = open_model(path)
    stored_in(folder)
    return folder


def list_models() -> list[ModelFolder]:
    return models_of("records", [STARTER], open_records_model)


def choose_folder(asked: str | Path | None) -> ModelFolder:
    """`asked` is a model's folder or its name in the list; None is the starter model."""
    return open_records_model(STARTERS / STARTER if asked is None else find_model(asked))


def choose_model(asked: str | Path | None) -> RecordsModel:
    return load_model(choose_folder(asked))
