from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import evidia
from engine.imaging.reader import open_image
from engine.tissue.dataset import read_dataset
from engine.tissue.explanation import Explanation
from engine.tissue.library import (
    DEFAULT,
    SELF_CONTAINED,
    STARTERS,
    SYNTHETIC,
    TEXTURE,
    choose_model,
    list_models,
)
from engine.tissue.model import TissueModel
from engine.tissue.synthetic import draw_tile


def test_the_cards_say_what_they_must():
    backbone, nuclei, texture, synthetic = (model.card for model in list_models())
    assert (texture.figures.split, texture.figures.n, texture.figures.groups) == ("patient", 644, 54)
    assert texture.scale.assumed
    for card in (backbone, nuclei):
        assert (card.figures.split, card.figures.n) == ("group", 710) and card.scale.fixed
        assert "UCSB" in card.about.data and "Gelasca" in card.about.credit
        assert [trial.laboratory for trial in card.assurance.trials] == ["BreaKHis", "BRCA-M2C", "UCSB"]
    for card in (backbone, nuclei, texture):
        assert card.false_alarms and card.about.settings_tried
        assert "Spanhol" in card.about.credit and card.about.terms
        assert {"normal breast", "in-situ lesions", "other organs"} <= set(card.about.never_seen)
    assert synthetic.synthetic and "synthetic tiles only" in synthetic.accuracy_sentence()
    assert sum(file.stat().st_size for file in STARTERS.rglob("*")) < 25e6


def test_attention_finds_the_drawn_lesion_and_survives_storage():
    tile = draw_tile(7001, True)
    why = TissueModel(choose_model(SYNTHETIC).model).judge(tile.pixels).explanation
    tissue = why.labels >= 0
    assert roc_auc_score(tile.lesion[tissue], why.evidence(1)[why.labels[tissue]]) > 0.9
    assert roc_auc_score(tile.lesion[tissue], why.attention[why.labels[tissue]]) > 0.85
    assert why.attention.std() > 0.15
    stored = Explanation.from_bytes(why.to_bytes())
    assert all(np.array_equal(value, getattr(stored, name)) for name, value in vars(why).items())


@pytest.mark.parametrize("name", [DEFAULT, SELF_CONTAINED, TEXTURE])
def test_a_starter_still_knows_its_training_images(name, shared_data, request):
    """Not a measure of accuracy: it fails if features drift from those that the weights were trained on."""
    if name == DEFAULT:
        request.getfixturevalue("real_backbone")
    model, verdicts = TissueModel(choose_model(name).model), []
    data, every, zoom = ("breakhis", 32, 1) if name == TEXTURE else ("ucsb", 5, 0.8)
    items = read_dataset(shared_data / data).items[::every]
    for item in items:
        with open_image(item.path) as source:
            size = (round(zoom * source.info.width), round(zoom * source.info.height))
            verdicts.append(model.judge(source.read(source.info.bounds, size)))
    assert (
        roc_auc_score(
            [i.label == "malignant" for i in items], [v.probabilities["malignant"] for v in verdicts]
        )
        > 0.9
    )
    assert np.mean([verdict.explanation.attention.std() for verdict in verdicts]) > 0.15
    assert not any("unfamiliar" in verdict.causes for verdict in verdicts)


def test_a_model_of_format_1_gives_the_answer_that_it_gave():
    """The folder is never changed: it stands for the models that users have trained."""
    folder = Path(__file__).with_name("format_1")
    (result,) = evidia.predict_tissue(folder / "tile.png", model=folder)
    assert result["probabilities"]["malignant"] == pytest.approx(0.626, abs=0.005)
