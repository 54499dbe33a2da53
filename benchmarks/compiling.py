"""What a second `tissue predict` compiles, beside the first one after installing."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.driving import MAIN, new_home
from benchmarks.row import Row, spoken
from engine.imaging.reader import find_images

# Counts every function that numba compiles, whether or not it may be cached.
_COUNTED = """
import main
from numba.core.event import install_recorder

with install_recorder("numba:compile") as events:
    try:
        main.main()
    finally:
        print(sum(event.is_start for _, event in events.buffer))
"""


def rows(data: Path) -> Iterator[Row]:
    first, second = find_images([data / "breakhis"])[:2]
    with new_home(cached=False) as home:
        os.environ["NUMBA_CACHE_DIR"] = str(home / "cache" / "numba")
        cold, at_first = _predict(first)
        cached = _files(home / "cache")
        warm, again = _predict(second)
        written = len(_files(home / "cache") - cached)
    assert at_first, "The first run compiled nothing, so its cache was not empty."
    yield Row(
        "A second `tissue predict` of one tile, the whole command",
        spoken(warm),
        f"the first, {spoken(cold)} with {at_first} functions compiled",
        f"{again} compiled, {written} cache files written",
        "none",
        again == written == 0,
    )


def _predict(tile: Path) -> tuple[float, int]:
    start, command = time.perf_counter(), [sys.executable, "-c", _COUNTED, "tissue", "predict", str(tile)]
    done = subprocess.run(command, cwd=MAIN.parent, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, int(done.stdout.split()[-1])


def _files(folder: Path) -> set[tuple[Path, int]]:
    return {(file, file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()}
