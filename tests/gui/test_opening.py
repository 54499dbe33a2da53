"""What else is dropped on the window, and what the list says of earlier findings."""

import shapely

from engine.project.entries import Kind
from engine.records.wdbc import write_wdbc
from engine.workflows.records import stored
from gui.project.image_rows import verdict_text
from tests.gui import test_window
from tests.gui.test_window import drop, message, until

launch = test_window.launch


def test_dropped_annotations_go_to_the_image_in_view(qtbot, launch, drawn, tmp_path):
    outline = tmp_path / "a.GeoJSON"
    outline.write_text(shapely.to_geojson(shapely.box(0, 0, 9, 9)))
    window = launch()
    drop(window, outline)
    assert "show their image first" in message(qtbot, window)
    drop(window, drawn / "slide.tif")
    until(qtbot, lambda: window.tissue.shown.entry)
    drop(window, outline)
    until(qtbot, window.tissue.editor.annotations)
    assert [one.geometry.area for one in window.tissue.editor.annotations()] == [81]


def test_the_list_marks_a_finding_of_another_model_than_the_chosen(qtbot, launch, tmp_path, monkeypatch):
    window = launch(write_wdbc(tmp_path / "a.csv", held_out=True))
    desk, tray = window.desk, window.desk.tray(Kind.RECORDS)
    until(qtbot, lambda: tray.current and tray.current.finding)
    project = desk.project
    used = stored.finished_run(project, tray.current.entry).model_id
    for model_id, outdated in (("0" * 16, True), (used, False)):
        chosen = project.models.folder(model_id)
        monkeypatch.setattr("engine.workflows.catalogue.active_model", lambda *_, chosen=chosen: chosen)
        desk.model_changed.emit()
        until(qtbot, lambda outdated=outdated: ("out of date" in verdict_text(tray.current)) == outdated)
