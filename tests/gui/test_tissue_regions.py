"""Suspect regions, findings and the nuclei behind them, in the real window. Results are stored directly."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.evolution.changes import change
from tests.gui.screen_text import described
from tests.gui.test_tissue_panels import press, until
from tests.gui.test_window import view
from tests.made_regions import LARGE, SMALL, add_strip
from tests.made_tiles import CARCINOMA, GLANDS, STROMA

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def window(launch, qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr("gui.tissue.analyst.is_quick", lambda _: False)
    with Project.create(tmp_path / "project") as project:
        add_strip(project, (0.95, 0.9, 0.02, 0.55), (CARCINOMA, CARCINOMA, STROMA, GLANDS))
        change(project, kind=Kind.TISSUE, tuning={"a": 0.99})
    made = launch(tmp_path / "project")
    until(qtbot, lambda: made.tissue.regions.regions and not made.tissue.viewer.is_loading())
    return made


def test_n_leads_through_the_regions_and_one_becomes_an_annotation(qtbot, window):
    tissue, camera = window.tissue, window.tissue.viewer.camera
    assert tissue.findings.regions.text().startswith("2 suspect regions: 0.0")
    for lesion in (LARGE, SMALL, LARGE, SMALL):
        press(qtbot, window, "N")
        assert lesion.centroid.coords[0] == pytest.approx((camera.x, camera.y), abs=20)
    assert tissue.controls.outline_button.text() == "Annotate region 2"
    qtbot.mouseClick(tissue.controls.outline_button, LEFT)
    until(qtbot, tissue.editor.annotations)
    (made,) = tissue.editor.annotations()
    assert made.label == "malignant" and made.geometry.contains(SMALL.centroid) and made.geometry.area < 2e4

    change(window.session.access.project, kind=Kind.TISSUE, tuning={"a": 0.72, "kr": 1.0})
    window.session.access.model_changed.emit()
    until(qtbot, lambda: tissue.findings.regions.text().startswith("1 suspect region:"))


def test_a_side_view_shows_the_regions_when_it_is_asked_to(qtbot, window):
    qtbot.keySequence(window.tissue.viewer, "Ctrl+Alt+B")
    (side,), at = window.tissue.views.sides, LARGE.centroid.coords[0]
    until(qtbot, lambda: side.readable)
    assert not described(side.viewer, *at)
    qtbot.keyClick(side.viewer, "d")
    until(qtbot, lambda: "Suspect region 1" in described(side.viewer, *at))
    press(qtbot, window, "X")
    assert "Suspect region" not in described(side.viewer, *at)


def test_a_click_on_a_finding_shows_its_nuclei_and_nothing_tints_the_stain(qtbot, window):
    tissue, panel, viewer = window.tissue, window.tissue.opinion, window.tissue.viewer

    def drawn():
        return sum(map(len, tissue.layers.nuclei.polygons(viewer.camera)))

    def tinted():
        """The share of the view that the layers change."""
        shown = view(window)
        press(qtbot, window, "D")
        plain = view(window)
        press(qtbot, window, "D")
        return np.mean((shown != plain).any(axis=2))

    assert 0 < tinted() < 0.03
    viewer.restore_view([600, 200, viewer.width() / 390])
    until(qtbot, lambda: drawn() == 40 + 25 + 4 and not viewer.is_loading())  # Lesion, gland and speck.
    assert 0 < tinted() < 0.05
    assert panel.title.text().startswith("The framed tile: malignant")
    assert "enlarged (median 58 µm², 2.4 times the lymphocytes)" in panel.sentence.text()
    assert panel.agreement.text().startswith("The network and the rules agree")
    before = view(window)
    (enlarged,) = (button for button in panel.findings if button.text().startswith("Enlarged"))
    qtbot.mouseClick(enlarged, LEFT)
    assert drawn() == 40 + 4 and enlarged.isChecked() and (view(window) != before).any()
    qtbot.mouseClick(enlarged, LEFT)
    assert drawn() == 40 + 25 + 4

    assert not panel.chain.isVisible()
    qtbot.mouseClick(panel.deeper.switch, LEFT)
    assert panel.chain.isVisible() and [each.label for each in panel.opinions.opinions] == ["malignant"] * 2

    viewer.restore_view([1000, 200, viewer.camera.zoom])
    assert panel.title.text().startswith("The framed tile: no epithelium") and not enlarged.isVisible()
