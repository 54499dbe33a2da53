import pytest

from engine.errors import EvidiaError
from engine.folders import data_folder
from engine.learning.backbone_files import DEFAULT_BACKBONE
from gui.cells.train_view import CellsTrainView
from gui.models import image_train_view
from gui.tissue.train_view import TissueTrainView
from tests.made_backbones import make_backbone


def pick(box, text):
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())


@pytest.mark.parametrize(("form", "way"), [(TissueTrainView, "features"), (CellsTrainView, "classifier")])
def test_the_form_trains_on_the_backbone_that_it_shows(form, way, launch, qtbot, tmp_path, monkeypatch):
    make_backbone("Virchow2", data_folder() / "backbones" / "paige-ai--Virchow2")
    make_backbone("Swin", folder := tmp_path / "swin")
    qtbot.addWidget(view := form(launch().session))
    view.data.chosen, choice = tmp_path, view.backbone

    def chosen():
        settings = view.job("name", tmp_path / "out")[1][0].settings
        return getattr(settings, way), settings.backbone, settings.backbone_layer

    pick(choice, "paige-ai/Virchow2")
    assert chosen() == ("backbone", "paige-ai/Virchow2", 3)
    choice.layer.setValue(2)
    monkeypatch.setattr(image_train_view, "ask_folder", lambda *_: None)
    pick(choice, "A folder…")
    assert chosen() == ("backbone", "paige-ai/Virchow2", 2)
    monkeypatch.setattr(image_train_view, "ask_folder", lambda *_: folder)
    pick(choice, "A folder…")
    assert chosen() == ("backbone", str(folder.resolve()), 4) and choice.problem.isHidden()

    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    pick(choice, "swin")
    assert "a pickle" in choice.problem.text() and not choice.problem.isHidden()
    with pytest.raises(EvidiaError, match="a pickle"):
        chosen()
    getattr(view, way).setCurrentIndex(1)
    assert chosen()[1] == DEFAULT_BACKBONE and choice.problem.isHidden()
