"""The Nuclei workspace in the real window, with the starter model on drawn sections."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QDialogButtonBox, QFileDialog

from engine.jobs import Job
from engine.nuclei.table import LYMPHOCYTE, STROMAL
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.nuclei import runs
from gui.annotate.scale_dialog import ScaleDialog
from gui.jobs.worker import Worker
from gui.nuclei.item_view import NucleiItemView
from gui.nuclei.overlay import DENSITY, DOTS, OUTLINES
from gui.tissue.analyst import Analyst as TissueAnalyst
from tests.gui.screen_text import described
from tests.made_nuclei import drawn_section

Key, LEFT = Qt.Key, Qt.MouseButton.LeftButton
NONE, CTRL, SHIFT, ALT = (
    getattr(Qt.KeyboardModifier, f"{n}Modifier") for n in ("No", "Control", "Shift", "Alt")
)


class Driver:
    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.space = qtbot, window, window.spaces[Kind.NUCLEI]
        self.shown, self.viewer, self.project = (
            self.space.shown,
            self.space.viewer,
            window.session.access.project,
        )
        window.session.reviewer.choose("Ann")

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def settle(self):
        """Until no job, read or write is left, nor any that they start."""
        for _ in range(3):
            self.until(lambda: not self.window.engine.tasks)
            done = []
            self.window.session.access.after_pending(lambda done=done: done.append(True))
            self.until(lambda done=done: done and not self.shown.tallying.is_busy)
        self.until(
            lambda: (
                self.shown.is_read and not (self.space.editor.is_busy() or self.space.table.sorting.is_busy)
            )
        )
        self.viewer.repaint()
        return self.shown.tally

    def press(self, key, held=NONE, viewer=None):
        (viewer or self.viewer).setFocus()
        self.qtbot.keyClick(viewer or self.viewer, key, held)
        return None if viewer else self.settle()

    def click(self, at, held=NONE):
        self.qtbot.mouseClick(self.viewer, LEFT, held, self.viewer.camera.to_screen(*at).toPoint())
        return self.settle()

    def drag(self, widget, start, end, held=NONE):
        self.qtbot.mousePress(widget, LEFT, held, start.toPoint())
        self.qtbot.mouseMove(widget, end.toPoint())
        self.qtbot.mouseRelease(widget, LEFT, held, end.toPoint())

    def drag_over(self, viewer, start, end, held=NONE):
        self.drag(viewer, viewer.camera.to_screen(*start), viewer.camera.to_screen(*end), held)

    def count(self):
        self.settle()
        self.qtbot.mouseClick(self.space.count_button, LEFT)
        return self.settle()

    def place(self, row):
        return float(self.shown.tally.x[row]), float(self.shown.tally.y[row])

    @property
    def title(self):
        return self.space.result.title.text()


@pytest.fixture
def opened(qtbot, launch, tmp_path, monkeypatch):
    monkeypatch.setattr(Worker, "run", lambda _, job, arguments, *callbacks: job(Job(*callbacks), *arguments))
    monkeypatch.setattr(TissueAnalyst, "analyse", lambda *_: None)

    def start(pixels, kind=Kind.NUCLEI, mpp=0.5):
        Image.fromarray(pixels).save(tmp_path / "section.png")
        with Project.create(tmp_path / "project") as project:
            project.images.add(tmp_path / "section.png", kind, mpp=mpp)
        return Driver(qtbot, launch(tmp_path / "project", workspace=kind))

    return start


def test_one_key_in_tissue_counts_the_drawn_region_and_both_workspaces_keep_the_same_annotations(opened):
    drawn = drawn_section()
    driver = opened(drawn.pixels, Kind.TISSUE)
    tissue = driver.window.spaces[Kind.TISSUE]
    driver.until(lambda: tissue.viewer.info and tissue.editor.annotations() is not None)
    driver.press(Key.Key_R, viewer=tissue.viewer)
    driver.drag_over(tissue.viewer, (6, 6), (198, 134))
    driver.press(Key.Key_K, viewer=tissue.viewer)
    driver.until(lambda: driver.shown.tally)
    tally = driver.settle()
    assert driver.window.place == "nuclei" and driver.space.result.place.text() == "In the selected region"
    assert driver.title == "24 nuclei" and (drawn.points < (198, 134)).all(axis=1).sum() == 24
    assert tally.result.density == pytest.approx(24 / (192 * 128 * 0.25e-6), rel=0.03)
    assert driver.space.table.rows.rowCount() == tally.heights.sum() == tally.drawn.sum() == 24

    listing = driver.window.session.catalogue.listings[driver.shown.entry.id]
    assert listing.finding is None and listing.for_engine(Kind.NUCLEI).finding.text.endswith(" nuclei")
    driver.click(driver.place(tally.rows[0]))
    for _ in range(2):
        assert driver.press(Key.Key_Delete).result.nuclei == 23
    assert len(driver.space.editor.annotations()) == 1
    assert driver.press(Key.Key_Escape).result.nuclei == len(drawn.points) - 1
    driver.press(Key.Key_R)
    driver.drag_over(driver.viewer, (220, 150), (300, 250))
    driver.settle()
    driver.window.show_workspace(Kind.TISSUE)
    driver.until(lambda: len(tissue.editor.annotations() or ()) == 2)


def test_with_nothing_selected_the_counted_regions_are_the_result_here_and_beside(opened, monkeypatch):
    monkeypatch.setattr("engine.nuclei.survey.TILE_BLOCKS", 8)
    drawn = drawn_section()
    driver = opened(drawn.pixels)
    driver.settle()
    driver.press(Key.Key_R)
    driver.drag_over(driver.viewer, (6, 6), (198, 134))
    driver.count()
    driver.space.editor.select([])
    tally, panel = driver.settle(), driver.space.result
    assert not (driver.shown.areas or tally.count.complete) and "Unfinished" not in panel.notes.text()
    assert (panel.place.text(), driver.title) == ("In the counted region", "24 nuclei")

    driver.press(Key.Key_B, CTRL | ALT)
    (side,) = driver.space.views.sides
    driver.press(Key.Key_D, viewer=side.viewer)
    driver.until(lambda: side.readable and "Area" in described(side.viewer, *drawn.points[0]))
    assert not described(side.viewer, *drawn.points[7])
    assert driver.count().result.nuclei == len(drawn.points) and panel.place.text() == "In the whole image"


def test_what_is_selected_in_one_view_is_selected_in_the_others(opened):
    driver = opened(drawn_section().pixels)
    tally, table, histogram = driver.count(), driver.space.table, driver.space.settings.histogram
    areas = tally.count.nuclei["area_um2"]
    header = table.horizontalHeader()
    for _ in range(2):
        driver.qtbot.mouseClick(
            header.viewport(), LEFT, pos=QPoint(header.sectionViewportPosition(2) + 20, 5)
        )
    driver.settle()
    driver.qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.rows.index(0, 0)).center())
    assert areas[driver.shown.selection].tolist() == [areas.max()]
    assert histogram.chosen.yData.tolist() == [0] * 59 + [1]

    driver.click(driver.place(areas.argmin()))
    assert table.rows.marked[table.rows.order].tolist() == [False] * (len(areas) - 1) + [True]
    assert table.viewport().rect().intersects(table.visualRect(table.rows.index(len(areas) - 1, 0)))

    driver.drag(histogram, histogram.place_of(np.median(areas)), histogram.place_of(areas.max() * 2))
    chosen = table.rows.marked
    assert 0.4 < chosen.mean() < 0.6 and areas[chosen].min() > areas[~chosen].max()
    driver.drag_over(driver.viewer, (6, 6), (70, 70), SHIFT)
    assert len(driver.shown.selection) == histogram.chosen.yData.sum() == 4


def test_corrections_and_annotations_are_undone_in_their_order_and_corrections_are_stored(opened):
    drawn = drawn_section()
    drawn.pixels[108:130, 108:130] = drawn.pixels[0, 0]
    driver = opened(drawn.pixels)
    total, first, second = driver.count().result.nuclei, driver.place(0), driver.place(1)
    before = driver.viewer.picture()
    driver.click(first)
    assert driver.press(Key.Key_2).count.nuclei["type"][0] == LYMPHOCYTE
    driver.press(Key.Key_L)
    driver.drag_over(driver.viewer, (200, 200), (300, 200))
    driver.press(Key.Key_C)
    assert driver.click(first).count.nuclei["type"][0] == STROMAL
    assert driver.click(second, ALT).result.nuclei == total - 1
    assert driver.click((119, 119)).result.nuclei == total
    assert driver.space.overlay.describe(*first).startswith("Stromal, corrected")
    stored = runs.read_count(driver.project, driver.shown.entry)
    assert stored.corrected.sum() == 3 and not stored.kept[1]

    def state():
        tally = driver.shown.tally
        return tally.result.nuclei, int(tally.count.corrected.sum()), len(driver.space.editor.annotations())

    states = [(total, 3, 1), (total - 1, 2, 1), (total, 1, 1), (total, 1, 1), (total, 1, 0), (total, 0, 0)]
    assert driver.space.undo.text() == "Undo: Add 1 nucleus"
    for expected in states[1:]:
        driver.press(Key.Key_Z, CTRL)
        assert state() == expected
    assert driver.viewer.picture() == before and not driver.space.undo.isEnabled()
    for expected in states[-2::-1]:
        driver.press(Key.Key_Y, CTRL)
        assert state() == expected


def test_an_immunostain_is_scored_and_follows_its_threshold_while_that_is_dragged(opened):
    drawn = drawn_section(800, 720, positive_share=0.25)
    driver = opened(drawn.pixels)
    tally, settings = driver.count(), driver.space.settings
    assert settings.stain.currentText() == "Recognised: H-DAB"
    assert (
        tally.result.score.percent == pytest.approx(25, abs=1)
        and "H-score" in driver.space.result.figures.text()
    )
    driver.until(lambda: driver.shown.hot_spot)
    assert f"Hottest spot: {driver.shown.hot_spot.score.percent:.1f}%" in driver.space.result.figures.text()
    driver.press(Key.Key_K, SHIFT)
    assert driver.title == f"Ki-67 {tally.result.score.percent:.1f}% positive"

    positive, histogram = tally.result.score.positive, settings.histogram
    middle, before = np.median(tally.values[tally.grades[tally.rows] > 0]), driver.viewer.picture()
    driver.qtbot.mousePress(histogram, LEFT, pos=histogram.place_of(driver.shown.choices.limits[0]).toPoint())
    driver.qtbot.mouseMove(histogram, histogram.place_of(middle).toPoint())
    dragged = driver.settle()
    limits = driver.shown.choices.limits
    assert (
        limits[0] == pytest.approx(middle, abs=0.015) and limits[0] == settings.limits[0].value() <= limits[1]
    )
    assert dragged.result.score.positive == (tally.values >= np.float32(limits[0])).sum() < positive
    assert driver.viewer.picture() != before
    driver.qtbot.mouseRelease(histogram, LEFT, pos=histogram.place_of(middle).toPoint())
    driver.settle()
    stored = runs.choices_of(driver.project, driver.shown.entry)
    assert (stored.limits, stored.marker) == (limits, "Ki-67")
    assert driver.press(Key.Key_Z, CTRL).result.score.positive == positive

    driver.viewer.zoom_by(2)
    negative = np.flatnonzero((tally.grades == 0) & tally.within(350, 320, 450, 400))[0]
    driver.press(Key.Key_C)
    assert driver.click(driver.place(negative)).result.score.positive == positive + 1
    only = driver.press(Key.Key_E, SHIFT)
    assert only.result.nuclei == tally.result.counts["epithelial"] and only.drawn.all()
    driver.qtbot.keyClick(settings.stain, Key.Key_Down)
    assert driver.settle().result.score is None and not driver.shown.count.stale


def test_outlines_leave_the_stain_bare_and_give_way_to_dots_and_a_density_picture(opened):
    driver = opened(drawn_section(1500, 100).pixels)
    tally, viewer = driver.count(), driver.viewer
    for zoom, detail in ((0.122, DENSITY), (0.2, DOTS), (4, OUTLINES)):
        viewer.restore_view([*driver.place(20), zoom])
        driver.until(lambda: not viewer.is_loading())
        marked = viewer.picture()
        driver.press(Key.Key_D)
        bare = viewer.picture()
        driver.press(Key.Key_D)
        middle = viewer.rect().center()
        changed = [
            marked.pixel(middle + QPoint(x, 0)) != bare.pixel(middle + QPoint(x, 0)) for x in range(-2, 60)
        ]
        assert driver.space.overlay.detail == detail and any(changed)
    assert changed.index(True) - 2 >= tally.count.nuclei["radii"][20, 0] * 4 - 4


def test_blur_and_an_estimated_pixel_size_are_said_and_the_true_size_counts_again(opened, monkeypatch):
    def answer(dialog):
        dialog.number.setText("0.5")
        dialog.buttons.button(QDialogButtonBox.StandardButton.Ok).click()
        driver.until(dialog.result)
        return dialog.result()

    pixels = drawn_section(800, 400).pixels
    pixels[:, 400:] = cv2.GaussianBlur(pixels, (0, 0), 7)[:, 400:]
    driver = opened(pixels, mpp=None)
    driver.count()
    notes, size = driver.space.result.notes, driver.space.settings.pixel_size
    assert "estimate" in size.text() and "estimate" in notes.text()
    monkeypatch.setattr(ScaleDialog, "exec", answer)
    driver.qtbot.mouseClick(driver.space.scale_button, LEFT)
    driver.until(lambda: size.text() == "0.5 µm" and driver.shown.count and not driver.shown.count.stale)
    driver.settle()
    assert "estimate" not in notes.text() and "blur" in notes.text()
    assert driver.space.overlay.describe(700, 200) == "This tissue was left out of the count"
    assert "left out" not in (driver.space.overlay.describe(100, 200) or "")


def test_the_count_goes_to_qupath_and_to_records(opened, tmp_path, monkeypatch):
    driver = opened(drawn_section().pixels)
    driver.settle()
    assert driver.title == "Not counted yet" and "Press K" in driver.space.result.figures.text()
    total = driver.press(Key.Key_K).result.nuclei
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out"), ""))
    driver.press(Key.Key_E, CTRL | ALT)
    driver.press(Key.Key_E, CTRL)
    assert len(json.loads((tmp_path / "out.geojson").read_text())["features"]) == total
    assert (tmp_path / "out.xlsx").exists()
    driver.press(Key.Key_T, CTRL)
    driver.until(lambda: driver.window.place == "records")
    assert driver.window.spaces[Kind.RECORDS].file_selection.current.entry.name == "nuclei-1.csv"
    assert QApplication.activeModalWidget() is None
    records = driver.window.spaces[Kind.RECORDS]
    driver.until(records.notice.train.isVisible)
    assert not (records.notice.match.isVisible() or records.views.isTabVisible(2))

    driver.window.show_workspace(Kind.NUCLEI)
    driver.settle()
    driver.click(driver.place(5))
    driver.press(Key.Key_Delete)
    driver.press(Key.Key_T, CTRL)
    shown = records.open_table
    driver.until(
        lambda: shown.analysis and shown.analysis.table.named["Evidia nuclei"].numbers[0] == total - 1
    )


def test_a_round_of_review_outlines_a_nucleus_and_its_verdict_reaches_the_count(opened):
    driver = opened(drawn_section().pixels)
    total, window = driver.count().result.nuclei, driver.window
    window.show_workspace("review/Round")
    form = window.page("review/Round").form
    form.kinds[Kind.NUCLEI].click()  # Before its counts have been read.
    driver.until(lambda: "nuclei," in form.kinds[Kind.NUCLEI].text())
    form.start.trigger()
    driver.until(lambda: (view := window.findChild(NucleiItemView)) and view.canvas.content)
    view = window.findChild(NucleiItemView)
    assert view.outline.corners.mean(axis=0) == pytest.approx(view.canvas.content.place, abs=2)
    driver.press(Key.Key_4, viewer=view.canvas)
    window.show_workspace(Kind.NUCLEI)
    driver.until(lambda: driver.title == f"{total - 1} nuclei")

    window.show_workspace("training")
    driver.qtbot.mouseClick(window.models.trainers[Kind.NUCLEI].button, LEFT)
    assert window.place == "review/Retrain"
