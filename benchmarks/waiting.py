"""How long a doctor waits in the real window, from opening an image to its verdict, with a warm engine."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication

from benchmarks.driving import BIOPSY, new_home, watch
from benchmarks.row import Row, spoken, within
from engine.imaging.reader import find_images
from engine.project.entries import Kind
from gui.app import make_window
from gui.window import MainWindow

_TILES, _FIELDS = 15, 9


def rows(data: Path) -> Iterator[Row]:
    tiles, fields = _spread(data / "breakhis", _TILES), _spread(data / "cric", _FIELDS)
    with new_home(cached=True):
        window = make_window(QApplication([]))
        window.show()
        try:
            watch(lambda: (window.start([]), window.prepare()), partial(is_idle, window))
            waits = _waits(window, Kind.TISSUE, tiles, tile_is_explained)
            yield _row("A photograph, from opening it to its verdict", waits, 0.3)
            waits = _waits(window, Kind.CELLS, fields, _field_is_read)
            yield _row("A Pap field, from opening it to its cells' verdicts", waits, 2)
            yield from _slide_rows(window, data / BIOPSY)
        finally:
            window.close()


def _slide_rows(window: MainWindow, slide: Path) -> Iterator[Row]:
    """From the click on a slide that has been open for some seconds."""
    tissue = window.tissue
    window.show_workspace(Kind.TISSUE)
    watch(partial(window.opener.open, [slide]), tissue.controls.whole_button.isVisible)
    watch(lambda: None, partial(is_idle, window))
    first = watch(tissue.controls.whole.trigger, lambda: (shown := tissue.regions.regions) and shown.found)
    yield within("The core biopsy, until its first suspect region shows", first.seconds, 5)
    rest = watch(lambda: None, partial(is_idle, window))
    assert tissue.shown.finding and tissue.shown.finding.complete
    yield within(f"All of its {tissue.shown.finding.tiles} tiles", first.seconds + rest.seconds, 30)


def is_idle(window: MainWindow) -> bool:
    return window.session.access.project is not None and not window.engine.tasks


def tile_is_explained(window: MainWindow, path: Path) -> bool:
    tissue = window.tissue
    shown = tissue.shown.entry and tissue.shown.entry.path == path.resolve()
    return bool(shown and is_idle(window) and tissue.shown.finding)


def _field_is_read(window: MainWindow, path: Path) -> bool:
    shown = window.spaces[Kind.CELLS].shown
    return bool(shown.entry and shown.entry.path == path.resolve() and shown.sheet and shown.sheet.cells)


def _spread(folder: Path, count: int) -> list[Path]:
    files = find_images([folder])
    return [files[len(files) * (2 * n + 1) // (2 * count)] for n in range(count)]


def _waits(
    window: MainWindow, kind: Kind, files: Sequence[Path], done: Callable[[MainWindow, Path], bool]
) -> list[float]:
    waits = []
    window.show_workspace(kind)
    for file in files:
        watch(lambda: None, partial(is_idle, window))
        waits.append(watch(partial(window.opener.open, [file]), partial(done, window, file)).seconds)
    return waits


def _row(work: str, waits: Sequence[float], limit: float) -> Row:
    row = within(f"{work}, median of {len(waits)}", statistics.median(waits), limit)
    return replace(row, result=f"the slowest, {spoken(max(waits))}")
