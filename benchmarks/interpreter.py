"""What each setting in `engine/interpreter.py` spares the user: `python -m benchmarks.interpreter`.

Times are the process's CPU time. The last row needs a quiet machine all the same: a thread waits for the
GIL by the clock, and a busy machine gives the process only part of that time.
"""

import gc
import itertools
import os
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QEventLoop, QPointF, QTimer
from PySide6.QtWidgets import QApplication

from benchmarks.driving import MAIN, new_home, watch
from benchmarks.row import median_seconds, spoken
from benchmarks.viewer import CENTRE, OBJECTS, VIEW, nuclei, trigger
from engine.interpreter import collect_less
from engine.project.annotation import Edit
from engine.project.project import Project
from gui.annotate.editor import AnnotationEditor
from gui.app import make_window
from gui.viewer.viewer import Viewer

_LOAD = "import engine.tissue.model"
_COLLECT_LESS = "from engine.interpreter import collect_less; collect_less()"


def main() -> None:
    print("| Setting | Wait | Without it | With it |\n|---|---|---|---|")
    with new_home(cached=False) as home:
        collect_less()
        app, usual_interval = QApplication([]), sys.getswitchinterval()
        _print("collect_less", "Loading the tissue engine, and exiting", _command_seconds())
        _print("freeze_loaded_objects", "A full collection in the window", _collection_seconds(app))
        _print(
            "switch_threads_sooner",
            f"The longest pause of a pan, while {OBJECTS:,} annotations change class",
            _pan_pauses(home, usual_interval, sys.getswitchinterval()),
        )


def _print(setting: str, wait: str, seconds: list[float]) -> None:
    print(f"| `{setting}` | {wait} | {' | '.join(map(spoken, seconds))} |", flush=True)


def _command_seconds() -> list[float]:
    def run(program: str) -> None:
        subprocess.run([sys.executable, "-c", program], cwd=MAIN.parent, check=True)

    return median_seconds(
        lambda: run(_LOAD),
        lambda: run(f"{_COLLECT_LESS}; {_LOAD}"),
        repeats=3,
        clock=lambda: os.times().children_user + os.times().children_system,
    )


def _collection_seconds(app: QApplication) -> list[float]:
    window = make_window(app)
    watch(window.prepare, gc.get_freeze_count)  # Freezing is its last step.
    frozen = median_seconds(gc.collect, clock=time.process_time)
    gc.unfreeze()
    unfrozen = median_seconds(gc.collect, clock=time.process_time)
    gc.freeze()
    window.close()
    return unfrozen + frozen


def _pan_pauses(home: Path, *intervals: float) -> list[float]:
    viewer = Viewer()
    viewer.setFixedSize(*VIEW)
    viewer.show()
    editor, labels = AnnotationEditor(viewer), itertools.cycle(("necrosis", "stroma"))

    def longest_pause(interval: float) -> float:
        loop, timer, frames = QEventLoop(), QTimer(interval=16), [time.process_time()]

        def frame() -> None:
            viewer.pan_by(QPointF(1, 1))
            viewer.repaint()
            frames.append(time.process_time())
            if not editor.is_busy():
                loop.quit()

        sys.setswitchinterval(interval)
        trigger(viewer, "Select all annotations")
        editor.panel.classes.assigned.emit(next(labels))
        timer.timeout.connect(frame)
        timer.start()
        loop.exec()
        timer.stop()
        return max(after - before for before, after in itertools.pairwise(frames))

    Image.new("RGB", (64, 64)).save(home / "blank.png")
    with Project.create(home / "project") as project:
        entry = project.images.add(home / "blank.png")
        project.annotations.apply(entry.id, Edit("Add", added=nuclei()))
        viewer.set_source(None, replace(entry.info, width=2 * CENTRE[0], height=2 * CENTRE[1]))
        viewer.restore_view([*CENTRE, 3])
        watch(lambda: editor.set_image(project, entry), lambda: not editor.is_busy())
        rounds = [[longest_pause(interval) for interval in intervals] for _ in range(3)]
        editor.shutdown()
    return [statistics.median(pauses) for pauses in zip(*rounds, strict=True)]


if __name__ == "__main__":
    main()
