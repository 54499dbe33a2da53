"""The core biopsy, from its file to stored results, in processor time on one thread.

The yardstick is one pass of the backbone in eager float32 PyTorch over as much tissue at 1 µm a pixel, in the
windows of 224 pixels that it is usually given. It is timed before and after the slide.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.driving import BIOPSY
from benchmarks.row import Row, median_seconds, spoken
from benchmarks.tiles import one_thread, some_tiles
from engine.jobs import Job
from engine.learning.backbone import Backbone
from engine.learning.backbone_files import DEFAULT_BACKBONE, require_backbone
from engine.learning.preparation_check import PreparationNetwork
from engine.nuclei.detection import Detector
from engine.project.project import Project
from engine.tissue.classifier import Classifier
from engine.tissue.library import DEFAULT
from engine.workflows.tissue.analysis import warm_up
from engine.workflows.tissue.runs import analyse_project

_WINDOW, _WINDOWS = 224, 4
_MOST_PASSES, _MOST_OUTSIDE = 0.5, 0.1
_NETWORKS = (
    ("nuclei", Detector, "look"),
    ("nuclei", Detector, "find"),
    ("backbone", Backbone, "batch_maps"),
    ("CA-GAT", Classifier, "read"),
    ("preparation", PreparationNetwork, "logits"),
)


def rows(data: Path) -> Iterator[Row]:
    one_thread()
    warm_up(Job(), synthetic=False)
    eager = Backbone(require_backbone(DEFAULT_BACKBONE), 12, eager=True)
    windows = np.stack([tile[:_WINDOW, :_WINDOW] for tile in some_tiles(data, _WINDOWS)])

    def pass_over_a_mm2() -> float:
        (seconds,) = median_seconds(lambda: eager.batch_maps(windows, [12]), clock=time.process_time)
        return seconds / (_WINDOWS * (_WINDOW / 1000) ** 2)

    before = pass_over_a_mm2()
    seconds, mm2, networks = _analysed(data / BIOPSY)
    usual = statistics.mean([before, pass_over_a_mm2()])
    passes, outside = seconds / mm2 / usual, 1 - sum(networks.values()) / seconds
    yield Row(
        f"A slide's diagnosis with nuclei, for each of its {mm2:.1f} mm² of tissue",
        spoken(seconds / mm2),
        f"An eager pass of the backbone, {spoken(usual)}",
        f"{passes:.2f} of it",
        f"at most {_MOST_PASSES}",
        passes <= _MOST_PASSES,
    )
    shares = "; ".join(f"{name} {taken / seconds:.0%}" for name, taken in networks.items())
    work = "Its time outside the networks"
    yield Row(work, f"{outside:.0%}", "", shares, f"{_MOST_OUTSIDE:.0%}", outside <= _MOST_OUTSIDE)


def _analysed(slide: Path) -> tuple[float, float, dict[str, float]]:
    """Its seconds in all, its mm² of tissue, and the seconds in each network."""
    spent = {name: 0.0 for name, *_ in _NETWORKS}

    def timed(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            start, result = time.process_time(), method(*arguments)
            spent[name] += time.process_time() - start
            return result

        return run

    with tempfile.TemporaryDirectory() as folder, Project.create(Path(folder, "project")) as project:
        entry = project.images.add(slide)
        with ExitStack() as patches:
            for name, owner, method in _NETWORKS:
                patches.enter_context(patch.object(owner, method, timed(name, getattr(owner, method))))
            start = time.process_time()
            (found,) = analyse_project(Job(), project, [entry], DEFAULT)
            seconds = time.process_time() - start
    assert found.finding.complete and found.finding.probabilities, found.finding.notes
    return seconds, sum(found.finding.as_row()["area_mm2"].values()), spent
