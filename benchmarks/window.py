"""How long the window's event loop ever waits: `python -m benchmarks.window BREAKHIS_FOLDER SLIDES_FOLDER`.

A timer asks to run every millisecond while the real window does each job. It needs a quiet machine.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication

from benchmarks.driving import new_home, watch
from benchmarks.giant_slide import build_slide
from benchmarks.records import write_table
from benchmarks.waiting import is_idle, tile_is_explained
from engine.imaging.reader import find_images
from engine.project.entries import Kind
from gui.app import make_window


def measure(what: str, begin: Callable[[], object], done: Callable[[], object]) -> None:
    seen = watch(begin, done)
    print(f"| {what} | {seen.seconds:.2f} s | {1000 * seen.longest_pause:.0f} ms |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiles", type=Path, help="a folder of BreaKHis images")
    parser.add_argument("slides", type=Path, help="a folder with .svs slides")
    given = parser.parse_args()
    with new_home(cached=True) as home:
        slide = build_slide(given.slides, Path(home, "slide.svs"), side=10_000)
        run(find_images([given.tiles])[::8], slide, write_table(Path(home, "table.csv"), 200_000))


def run(tiles: list[Path], slide: Path, table: Path) -> None:
    app = QApplication([])
    window = make_window(app)
    tissue, session = window.tissue, window.session
    idle = partial(is_idle, window)

    def label() -> None:
        for name in ("benign", "malignant"):
            ids = [
                n
                for n, one in session.catalogue.listings.items()
                if f"SOB_{name[0].upper()}" in one.entry.name
            ]
            tissue.images.label(ids, name)

    def analyse_all() -> None:
        session.notifier.message.connect(messages.append)
        tissue.analyse_all.trigger()

    def train() -> None:
        window.models.tabs.setCurrentIndex(1)
        trainer.measure.setChecked(False)
        trainer.numbers["networks"].setValue(2)
        trainer.start.click()

    def stored_after(what: str, begin: Callable[[], object]) -> None:
        """Until the table's verdicts are shown, and then on the disk."""
        heard: list[int] = []
        session.catalogue.listing_changed.connect(heard.append)
        measure(what, begin, lambda: open_table.explanation and open_table.entry.id in heard)

    messages: list[str] = []
    print("| Job | Takes | Longest pause |\n|---|---|---|")
    window.show()
    app.processEvents()  # The first frame: nobody can be waiting on a window that is not yet there.
    try:
        measure("Start-up, until the engine is warm", lambda: (window.start([]), window.prepare()), idle)
        trainer, open_table = window.models.trainers[Kind.TISSUE], window.spaces[Kind.RECORDS].open_table
        opening, explained = (
            partial(window.opener.open, tiles[:1]),
            partial(tile_is_explained, window, tiles[0]),
        )
        measure("A tile, to its overlay", opening, explained)
        measure(
            f"Adding {len(tiles)} tiles",
            lambda: window.opener.open(tiles),
            lambda: len(tissue.browser.rows.rows) == len(tiles),
        )
        measure("Analysing them", analyse_all, lambda: f"Images analysed: {len(tiles)}" in messages)
        measure(
            "Labelling them",
            label,
            lambda: all(one.entry.label for one in session.catalogue.listings.values()),
        )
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
        stored_after("Editing a value in it", lambda: open_table.edit(0, "mean radius", "9"))
    finally:
        window.close()


if __name__ == "__main__":
    main()
