"""The Nuclei workspace with a million drawn nuclei: `python -m benchmarks.nuclei_viewer SLIDES_FOLDER`.

Times are CPU times, of the GUI thread or the whole process, so that other work on the machine matters little.
"""

import argparse
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QApplication

from benchmarks.driving import new_home
from benchmarks.giant_slide import build_slide
from benchmarks.viewer import VIEW, Row, cpu_ms, wait
from engine.box import Box
from engine.imaging.reader import open_image
from engine.nuclei.stains import Stain, standard_stains
from engine.nuclei.survey import Section, TileResult
from engine.nuclei.table import MEASUREMENTS, NUCLEUS, RAYS, TYPES
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.nuclei import runs
from engine.workflows.nuclei.analysis import Plan, TileDone
from gui.nuclei.workspace import NucleiWorkspace
from gui.preferences import Preferences
from gui.window import MainWindow

MPP, TILE, TILES_ACROSS, PER_TILE = 0.5, 1024, 25, 1600  # 6,100 nuclei a mm², as in a carcinoma.
ZOOMS = (0.01, 0.035, 0.07, 0.12, 0.13, 0.18, 0.25, 0.35, 0.5, 0.7, 0.8, 1, 1.4, 1.6, 2, 3, 6, 12)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slides", type=Path, help="a folder with .svs slides")
    slides = parser.parse_args().slides
    with new_home(cached=False) as home:
        _app = QApplication([])
        with Project.create(home / "project") as project:
            store_count(project, build_slide(slides, home / "slide.svs", TILE * TILES_ACROSS, MPP))
        window = MainWindow(Preferences())
        window.show_workspace(Kind.NUCLEI)
        window.session.reviewer.choose("Benchmark")
        space = window.spaces[Kind.NUCLEI]
        assert isinstance(space, NucleiWorkspace)
        space.viewer.setFixedSize(*VIEW)
        window.show()
        print(f"| In a {VIEW[0]} × {VIEW[1]} view | Measured | Target |\n|---|---|---|")
        try:
            for row in rows(space, partial(window.opener.open_project, home / "project")):
                print("|", " | ".join(row), "|", flush=True)
        finally:
            window.close()


def store_count(project: Project, slide: Path) -> None:
    random, recorder = (
        np.random.default_rng(0),
        runs.recorder_for(project, project.images.add(slide, Kind.NUCLEI)),
    )
    boxes = [Box(x * TILE, y * TILE, TILE, TILE) for y, x in np.ndindex(TILES_ACROSS, TILES_ACROSS)]
    section, tissue = Section(mpp=MPP, stains=standard_stains(Stain.HDAB)), np.ones((32, 32), bool)

    def drawn(index: int, box: Box) -> TileDone:
        nuclei = np.zeros(PER_TILE, NUCLEUS)
        nuclei["x"], nuclei["y"] = random.random((2, PER_TILE)) * TILE + [[box.x], [box.y]]
        nuclei["radii"] = random.uniform(6, 10, (PER_TILE, 1)) * random.uniform(0.9, 1.1, (PER_TILE, RAYS))
        nuclei["type"] = random.integers(len(TYPES), size=PER_TILE)
        for measurement in MEASUREMENTS:
            nuclei[measurement.key] = random.exponential(0.2, PER_TILE)
        return TileDone(index, TileResult(box, nuclei, tissue, ~tissue))

    with open_image(slide) as source:
        recorder(
            Plan.for_request(
                source, recorder.request, stain=None, estimate_stains=True, section=section, boxes=boxes
            )
        )
    recorder.record(drawn(index, box) for index, box in enumerate(boxes))


def rows(space: NucleiWorkspace, open_project: Callable[[], object]) -> Iterator[Row]:
    shown, viewer, table = space.shown, space.viewer, space.table

    def cost(what: str, act: Callable[[], object], watched: Callable[[], object]) -> Row:
        """From the action until `watched` gives something new, and that has been drawn."""
        before, start, drawing = watched(), time.process_time(), cpu_ms(act)
        while watched() is before:
            time.sleep(0.01)
            drawing = max(drawing, cpu_ms(QApplication.processEvents))
        drawing = max(drawing, cpu_ms(QApplication.processEvents))
        return what, f"{time.process_time() - start:.2f} s; longest pause {drawing:.0f} ms", ""

    def frame() -> None:
        viewer.pan_by(QPointF(3, 2))
        viewer.repaint()

    yield cost(f"Opening {TILES_ACROSS**2 * PER_TILE:,} nuclei", open_project, lambda: shown.tally)
    wait(lambda: shown.hot_spot is None)
    frames: dict[str, list[float]] = {}
    for zoom in ZOOMS:
        viewer.restore_view([TILE * TILES_ACROSS / 2, TILE * TILES_ACROSS / 2, zoom])
        wait(viewer.is_loading)
        taken = statistics.median(cpu_ms(frame) for _ in range(9))
        frames.setdefault(space.overlay.detail, []).append(taken)
    for detail, times in frames.items():
        yield f"Frame with {detail}, at the slowest of {len(times)} zooms", f"{max(times):.0f} ms", "33 ms"

    viewer.restore_view([TILE, TILE, 1])
    wait(viewer.is_loading)
    yield cost("Moving a threshold", partial(shown.move_threshold, 0, 0.3), lambda: shown.tally)
    wait(lambda: shown.hot_spot is None)
    tally = shown.tally
    assert tally is not None
    yield cost("Selecting a range", lambda: shown.select(tally.between(0.2, 1)), lambda: shown.selection)
    sort = partial(table.sortByColumn, 2, Qt.SortOrder.DescendingOrder)
    yield cost("Sorting the table", sort, lambda: table.rows.order)
    for row in range(8):  # Several, so that copies that were left behind would show in the memory.
        shown.select([row])
        deleting = cost("Deleting a nucleus", space.delete.trigger, lambda: shown.tally)
    yield deleting
    yield cost("Then finding the hottest spot", lambda: None, lambda: shown.hot_spot)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    yield "The window's peak memory (Linux)", f"{peak / 1e6:,.0f} MB", "2,000 MB"


if __name__ == "__main__":
    main()
