from pathlib import Path

import pytest
from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QFileDialog

import gui
from gui import choosing
from gui.choosing import SPREADSHEETS, ask_file, ask_folder, ask_target


@pytest.fixture(autouse=True)
def home(qapp, tmp_path, monkeypatch):
    monkeypatch.setenv("EVIDIA_HOME", str(tmp_path / "home"))


def answer(monkeypatch, asking, name, picked=""):
    asked = []
    monkeypatch.setattr(QFileDialog, asking, lambda *given: asked.append(given[2:]) or (str(name), picked))
    return asked


@pytest.mark.parametrize(
    ("typed", "picked", "written"),
    [("a", "", "a.xlsx"), ("a", "CSV (*.csv)", "a.csv"), ("a.CSV", "", "a.CSV"), ("B.1", "", "B.1.xlsx")],
)
def test_a_target_gets_the_suffix_of_its_kind(monkeypatch, tmp_path, typed, picked, written):
    answer(monkeypatch, "getSaveFileName", tmp_path / typed, picked)
    assert ask_target(None, "Export", "a", SPREADSHEETS) == tmp_path / written


@pytest.mark.parametrize("agrees", [False, True])
def test_adding_a_suffix_replaces_no_file_unasked(monkeypatch, tmp_path, agrees):
    (tmp_path / "a.xlsx").touch()
    answer(monkeypatch, "getSaveFileName", tmp_path / "a")
    monkeypatch.setattr(choosing, "confirm", lambda *_: agrees)
    assert ask_target(None, "Export", "a", SPREADSHEETS) == (tmp_path / "a.xlsx" if agrees else None)


@pytest.mark.parametrize("agrees", [False, True])
def test_a_masks_legend_is_not_replaced_unasked(monkeypatch, tmp_path, agrees):
    (tmp_path / "a.legend.json").touch()
    answer(monkeypatch, "getSaveFileName", tmp_path / "a.png")
    monkeypatch.setattr(choosing, "confirm", lambda *_: agrees)
    assert bool(ask_target(None, "Export", "a", {"Mask": (".png",)}, ".legend.json")) is agrees


def test_dialogs_start_where_the_last_of_their_kind_ended(monkeypatch, tmp_path):
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    saving = answer(monkeypatch, "getSaveFileName", tmp_path / "out" / "a.csv")
    opening = answer(monkeypatch, "getOpenFileName", tmp_path / "in" / "b.csv")
    for _ in range(2):
        ask_target(None, "Export", "c", {"Web page": (".html",)})
        ask_file(None, "Import", SPREADSHEETS)
    assert tmp_path not in Path(saving[0][0]).parents
    assert saving[1][0] == str(tmp_path / "out" / "c.html")
    assert opening[1] == (str(tmp_path / "in"), "Excel (*.xlsx *.XLSX);;CSV (*.csv *.CSV);;All files (*)")


def test_no_other_module_opens_a_file_dialog():
    sources = Path(gui.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "QFileDialog" in path.read_text("utf-8")] == ["choosing.py"]


def test_qt_keeps_no_note_of_a_folder_that_was_looked_at(qapp, tmp_path):
    def look():
        dialog = qapp.activeModalWidget()
        dialog.setDirectory(str(patient))
        dialog.reject()

    (patient := tmp_path / "Jane Roe").mkdir()
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(tmp_path))
    QTimer.singleShot(0, look)
    assert ask_folder(None, "Add a folder") is None
    settings = QSettings(QSettings.Scope.UserScope, "QtProject")
    assert settings.allKeys() and "Roe" not in repr([settings.value(key) for key in settings.allKeys()])
