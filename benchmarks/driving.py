"""Running the real product as a new user would, and timing what the window does."""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from engine.folders import cache_folder
from engine.learning.backbone_files import DEFAULT_BACKBONE, require_backbone

MAIN = Path(__file__).resolve().parents[1] / "main.py"
BIOPSY = Path("slides", "breast-core-biopsy.tif")

_PATIENCE_S = 600


@contextmanager
def new_home(*, cached: bool) -> Iterator[Path]:
    """No preferences and no projects, but this user's backbones; if `cached`, their cache too."""
    backbones, cache = require_backbone(DEFAULT_BACKBONE).parent, cache_folder()
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, EVIDIA_HOME=home):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        Path(home, "data").mkdir()
        Path(home, "data", "backbones").symlink_to(backbones)
        if cached:
            cache.mkdir(parents=True, exist_ok=True)
            Path(home, "cache").symlink_to(cache.resolve())
        yield Path(home)


@dataclass(frozen=True)
class Watched:
    seconds: float
    longest_pause: float


def watch(begin: Callable[[], object], done: Callable[[], object]) -> Watched:
    """Run the event loop from `begin` until `done`, while a timer asks to run every millisecond."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    loop, timer = QEventLoop(), QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    ticks = [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if len(ticks) == 2:
            begin()
        elif ticks[-1] - ticks[0] > _PATIENCE_S or done():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    if ticks[-1] - ticks[0] > _PATIENCE_S:
        raise TimeoutError(f"The window was not done after {_PATIENCE_S} s.")
    return Watched(ticks[-1] - ticks[0], max(after - before for before, after in itertools.pairwise(ticks)))
