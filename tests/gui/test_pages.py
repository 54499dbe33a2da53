import subprocess
import sys
from importlib.util import find_spec

from PIL import Image
from PySide6.QtWidgets import QToolBar

from engine.project.entries import Kind
from engine.project.project import Project
from gui.background import Background
from gui.pages import PRELOADED, SYMBOLS, Pages

_LAUNCH = """
import sys, main
main.load_window()
from PySide6.QtWidgets import QApplication
from gui.app import make_window
make_window(QApplication([])).close()
print(*sys.modules)
"""


def test_the_window_opens_without_what_only_later_steps_need():
    done = subprocess.run([sys.executable, "-c", _LAUNCH], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.split())
    assert "gui.tissue.workspace" in loaded
    late = {
        "PIL",
        "engine.project.exchange.importing",
        "gui.cells",
        "gui.records",
        "ontology.knowledge",
        "openslide",
        "tifffile",
        "qtpy",
        "scipy",
        "torch",
    }
    assert not late & loaded


def test_every_workspaces_tools_fit_a_small_screen(launch):
    """Of 1366 pixels, the names of the workspaces take 825 in DejaVu Sans, which is a wide font."""
    window = launch()
    for kind in Kind:
        window.show_workspace(kind)
        (tools,) = [
            bar for bar in window.findChildren(QToolBar) if bar.windowTitle() == f"{kind.title()} tools"
        ]
        assert tools.sizeHint().width() <= 1366 - 825, kind


def test_a_workspace_built_late_shows_what_is_already_open(launch, qtbot, tmp_path):
    Image.new("RGB", (64, 48), "white").save(tmp_path / "field.png")
    with Project.create(tmp_path / "project") as project:
        entry = project.images.add(tmp_path / "field.png", Kind.CELLS)
    window = launch(tmp_path / "project")
    qtbot.waitUntil(
        lambda: window.session.catalogue.file_selection(Kind.CELLS).current is not None, timeout=60_000
    )
    cells = window.spaces[Kind.CELLS]
    qtbot.waitUntil(lambda: cells.open_image.readable, timeout=60_000)
    assert (
        [listing.entry.id for listing in cells.browser.rows.rows] == [entry.id] == [cells.open_image.entry.id]
    )


def test_preparing_builds_every_workspace_and_shows_none_of_it(launch, qtbot):
    def in_view():
        bars = [bar.windowTitle() for bar in window.findChildren(QToolBar) if bar.isVisible()]
        return window.place, bars, [each.text() for each in window.menuBar().actions() if each.isVisible()]

    window = launch()
    before, pages = in_view(), window.findChild(Pages)
    assert list(pages.built) == ["tissue"]
    window.prepare()
    qtbot.waitUntil(lambda: set(pages.built) == set(SYMBOLS), timeout=60_000)
    assert in_view() == before
    window.show_workspace("records")
    assert in_view()[1:] == (
        ["Workspaces", "Records tools"],
        ["&File", "&Edit", "&View", "&Analyse", "&Window", "&Help"],
    )


def test_every_module_that_is_loaded_ahead_exists():
    assert all(map(find_spec, PRELOADED))


def test_a_closed_window_starts_no_more_work(launch):
    window, done = launch(), []
    window.close()
    backgrounds = window.findChildren(Background)
    for background in backgrounds:
        background.run(lambda: done.append(1), print, print)
        background.close(finish=True)
    assert len(backgrounds) > 3 and not done
