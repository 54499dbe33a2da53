"""A whole slide, from its file to stored results, beside the backbone alone on the same tiles.

`python -m benchmarks DATA slide`. The backbone is given its tiles ready in memory, and every core, in the
way that suits it best: one tile at a time on all of them, or a tile on each.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from benchmarks.giant_slide import build_slide
from benchmarks.row import Row, spoken
from engine.imaging.reader import open_image
from engine.imaging.source import Pixels
from engine.jobs import Job, Progress
from engine.project.project import Project
from engine.tissue.graph import USUAL_MPP, at_mpp, backbone_map
from engine.tissue.library import DEFAULT, choose_model, scale_of, settings_of
from engine.tissue.nuclei_finder import NucleiFinder
from engine.tissue.scaling import fit_to_model
from engine.workflows.tissue.runs import analyse_project

SIDE = 18_000  # 9 mm: about 400 tiles.
TARGET = 0.9


def analysed(slide: Path, folder: Path) -> tuple[float, float]:
    """Seconds in all, and those of them that passed before the first tile was begun."""
    stages: dict[str, float] = {}

    def note(now: Progress) -> None:
        stages.setdefault(now.stage, time.perf_counter())

    with Project.create(folder) as project:
        entry, start = project.images.add(slide), time.perf_counter()
        (found,) = analyse_project(Job(note), project, [entry], DEFAULT)
        assert found.finding.complete and found.finding.probabilities, found.finding.notes
        return time.perf_counter() - start, stages["Analysing"] - start


def alone(backbone: Callable[[Pixels], object], tiles: Sequence[Pixels], at_once: int) -> float:
    cores = torch.get_num_threads()
    with ThreadPoolExecutor(at_once, initializer=torch.set_num_threads, initargs=(cores // at_once,)) as pool:
        list(pool.map(backbone, tiles[: 2 * at_once]))
        start = time.perf_counter()
        list(pool.map(backbone, tiles))
        seconds = time.perf_counter() - start
    torch.set_num_threads(cores)
    return seconds


def rows(data: Path) -> Iterator[Row]:
    model, cores = choose_model(DEFAULT).model, torch.get_num_threads()
    settings, finder = settings_of(model), NucleiFinder.starter()

    def backbone(pixels: Pixels) -> object:
        return finder.find(pixels), backbone_map(at_mpp(pixels, USUAL_MPP), settings)

    with tempfile.TemporaryDirectory() as folder:
        analysed(build_slide(data / "slides", Path(folder, "first.svs"), 3000), Path(folder, "warm"))
        slide = build_slide(data / "slides", Path(folder, "slide.svs"), SIDE)
        seconds, finding = analysed(slide, Path(folder, "project"))
        with open_image(slide) as source:
            cut, start = fit_to_model(source, scale_of(model), None).tiles, time.process_time()
            tiles = [tile.read(source)[0] for tile in cut]
            reading = time.process_time() - start
    ways = [count for count in range(1, cores + 1) if cores % count == 0]
    best = min(ways, key=lambda at_once: alone(backbone, tiles[: 12 * cores], at_once))
    least = alone(backbone, tiles, best)
    yield Row(
        f"A slide of {len(tiles)} tiles, file to stored results, {cores} cores",
        f"{len(tiles) / seconds:.1f} tiles/s",
        f"the backbone and the nuclei alone, {best} at once, {len(tiles) / least:.1f} tiles/s",
        f"{least / seconds:.0%} of its rate",
        f"{TARGET:.0%}",
        least / seconds >= TARGET,
    )
    core = cores / len(tiles)
    shares = {
        "the backbone and the nuclei": least * core,
        "finding tissue": finding * core,
        "reading": reading / len(tiles),
    }
    shares["superpixels, checks, CA-GAT and storing"] = seconds * core - sum(shares.values())
    parts = "; ".join(f"{name} {spoken(taken)}" for name, taken in shares.items())
    yield Row("One core's time for a tile of it", spoken(seconds * core), result=parts)
