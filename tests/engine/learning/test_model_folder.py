import json
import pickle
import shutil

import pytest
from safetensors.numpy import load_file, save_file

from engine.tissue.library import STARTERS, SYNTHETIC


def edit_card(**changes):
    def edit(folder):
        card = json.loads((folder / "card.json").read_bytes())
        for key, value in changes.items():
            card[key] = card[key] | value if isinstance(value, dict) else value
        (folder / "card.json").write_text(json.dumps(card))

    return edit


def unnumbered(folder):
    weights = load_file(folder / "weights.safetensors")
    weights["calibration.offsets"] = weights["calibration.offsets"] * float("nan")
    save_file(weights, folder / "weights.safetensors")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (edit_card(format=2), "needs a newer Evidia"),
        (edit_card(settings={"preprocessing": 2}), "needs a newer Evidia"),
        (edit_card(engine="records"), "not a tissue model"),
        (edit_card(positive="other"), "positive class"),
        (edit_card(settings={"width": 10**9}), "width"),
        (edit_card(settings={"width": 48}), "weights do not fit the card"),
        (edit_card(settings={"features": "intensity"}), "weights do not fit the card"),
        (lambda folder: (folder / "card.json").write_text("[" * 100_000), "not readable JSON"),
        (
            lambda folder: (folder / "weights.safetensors").write_bytes(pickle.dumps({})),
            "weights are damaged",
        ),
        (unnumbered, "is not numbers"),
        (lambda folder: (folder / "weights.safetensors").unlink(), "has no weights.safetensors"),
    ],
)
def test_a_damaged_model_is_refused_in_a_sentence(damage, cause, command, drawn, tmp_path):
    folder = shutil.copytree(STARTERS / SYNTHETIC, tmp_path / "model")
    damage(folder)
    code, rows, err = command("tissue", "predict", drawn / "benign.png", "--model", folder)
    assert code == 1 and cause in err and len(err.splitlines()) == 1
    assert not any(row["label"] for row in rows)
