"""How long the window's event loop ever waits: `python -m benchmarks.window BREAKHIS_FOLDER SLIDES_FOLDER`.

A timer asks to run every millisecond while the real window does each job. It needs a quiet machine.
"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from benchmarks.giant_slide import build_slide
from benchmarks.records import write_table
from engine.imaging.reader import find_images
from engine.learning.backbone_files import DEFAULT_BACKBONE, require_backbone
from engine.project.entries import Kind
from gui.app import make_window


def measure(what: str, begin: Callable[[], object], done: Callable[[], object]) -> None:
    loop, timer = QEventLoop(), QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    ticks = [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if len(ticks) == 2:
            begin()
        elif done():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    longest = max(after - before for before, after in itertools.pairwise(ticks))
    print(f"| {what} | {ticks[-1] - ticks[0]:.2f} s | {1000 * longest:.0f} ms |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiles", type=Path, help="a folder of BreaKHis images")
    parser.add_argument("slides", type=Path, help="a folder with .svs slides")
    given = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    backbones = require_backbone(DEFAULT_BACKBONE).parent
    with tempfile.TemporaryDirectory() as home:
        os.environ["EVIDIA_HOME"] = home
        Path(home, "data").mkdir()
        Path(home, "data", "backbones").symlink_to(backbones)
        slide = build_slide(given.slides, Path(home, "slide.svs"), side=10_000)
        run(find_images([given.tiles])[::8], slide, write_table(Path(home, "table.csv"), 200_000))


def run(tiles: list[Path], slide: Path, table: Path) -> None:
    app = QApplication([])
    window = make_window(app)
    tissue, desk, trainer = window.tissue, window.desk, window.models.trainers[Kind.TISSUE]

    def idle() -> bool:
        return desk.project is not None and not window.engine.tasks

    def explained(path: Path) -> object:
        shown = tissue.shown.entry and tissue.shown.entry.path == path.resolve()
        return shown and idle() and tissue.evidence.in_view(tissue.viewer.camera)

    def label() -> None:
        for name in ("benign", "malignant"):
            ids = [n for n, one in desk.listings.items() if f"SOB_{name[0].upper()}" in one.entry.name]
            tissue.images.label(ids, name)

    def analyse_all() -> None:
        desk.message.connect(messages.append)
        tissue.analyse_all.trigger()

    def train() -> None:
        window.models.tabs.setCurrentIndex(1)
        trainer.measure.setChecked(False)
        trainer.numbers["networks"].setValue(2)
        trainer.start.click()

    def stored_after(what: str, begin: Callable[[], object]) -> None:
        """Until the table's verdicts are shown, and then on the disk."""
        heard: list[int] = []
        desk.listing_changed.connect(heard.append)
        measure(what, begin, lambda: sheet.explanation and sheet.entry.id in heard)

    sheet = window.spaces[Kind.RECORDS].sheet
    messages: list[str] = []
    print("| Job | Takes | Longest pause of the window (target 50 ms) |\n|---|---|---|")
    window.show()
    app.processEvents()  # The first frame: nobody can be waiting on a window that is not yet there.
    try:
        measure("Start-up, until the engine is warm", lambda: window.start([]), idle)
        for what, tile in (("The first tile", tiles[0]), ("The next tile", tiles[1])):
            measure(
                f"{what}, to its overlay", lambda t=tile: window.opener.open([t]), lambda t=tile: explained(t)
            )
        measure(
            f"Adding {len(tiles)} tiles",
            lambda: window.opener.open(tiles),
            lambda: len(tissue.browser.rows.rows) == len(tiles),
        )
        measure("Analysing them", analyse_all, lambda: f"Images analysed: {len(tiles)}" in messages)
        measure("Labelling them", label, lambda: all(one.entry.label for one in desk.listings.values()))
        measure(
            "Opening a 100-megapixel slide",
            lambda: window.opener.open([slide]),
            tissue.controls.whole_button.isVisible,
        )
        measure("Analysing it", tissue.controls.whole.trigger, idle)
        measure(
            "Going to the Models workspace",
            lambda: window.show_workspace("models"),
            lambda: window.models.models,
        )
        measure("Training, with live curves", train, idle)
        assert "is trained" in trainer.status.text(), trainer.status.text()
        stored_after("Opening a table of 200,000 rows", lambda: window.opener.open([table]))
        stored_after("Editing a value in it", lambda: sheet.edit(0, "mean radius", "9"))
    finally:
        window.close()


if __name__ == "__main__":
    main()
