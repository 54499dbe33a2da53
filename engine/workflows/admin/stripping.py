"""A copy of a model without what it remembers of single patients. Its predictions are the same."""

import json
from functools import cache
from pathlib import PureWindowsPath
from typing import Any

from safetensors.numpy import save

from engine.learning.model_folder import CARD, STARTERS, WEIGHTS, ModelFolder, open_model
from engine.workflows.core.service import Service

# Arrays with a row for each training item, which only retraining reads.
_REHEARSAL = "rehearsal."
_WITHHELD = "Withheld when the model was moved from another workstation"


def model_files(service: Service, model: ModelFolder, with_patient_data: bool) -> dict[str, bytes]:
    """A model's files by name. A starter model learned from public data alone, so it stays whole."""
    if with_patient_data or model.id in {starter.id for starter in _starters()}:
        return {name: (model.path / name).read_bytes() for name in (CARD, WEIGHTS)}
    card: dict[str, Any] = json.loads((model.path / CARD).read_bytes())
    weights = {name: array for name, array in model.weights().items() if not name.startswith(_REHEARSAL)}
    public = {digest for starter in _starters() for digest in starter.card.training_hashes}
    card["training_hashes"] = [digest for digest in card["training_hashes"] if digest in public]
    # These name files, folders and projects, which are often named after patients.
    card["about"]["data"] = _WITHHELD
    # A backbone's path may name its owner. The card's digest tells it from another folder of its name.
    if (backbone := card["settings"].get("backbone")) and (path := PureWindowsPath(backbone)).root:
        card["settings"]["backbone"] = path.name
    card, weights = service.strip_model(model, card, weights)
    return {CARD: json.dumps(card, indent=1).encode(), WEIGHTS: save(weights)}


@cache
def _starters() -> tuple[ModelFolder, ...]:
    return tuple(open_model(card.parent) for card in STARTERS.glob(f"*/{CARD}"))
