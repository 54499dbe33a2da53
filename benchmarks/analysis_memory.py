"""Memory of analysis by the size of the slide: `python -m benchmarks.analysis_memory SLIDES_FOLDER`.

Each slide is analysed into a project by a new process, which stops after the same number of tiles.
"""

import argparse
import multiprocessing
import resource
import tempfile
from contextlib import suppress
from pathlib import Path

from benchmarks.giant_slide import build_slide
from engine.errors import Cancelled
from engine.jobs import Job, Progress
from engine.project.project import Project
from engine.workflows.runs import analyse_project

SIDES = (12_000, 32_000, 100_000)
TILES = (50, 150)


def analyse(slide: Path) -> str:
    peaks: dict[int, float] = {}
    seen: list[Progress] = []

    def note(now: Progress) -> None:
        seen[:] = [now]
        for count in TILES:
            if now.done >= count:
                peaks.setdefault(count, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

    with Project.create(slide.with_suffix("")) as project, suppress(Cancelled):
        job = Job(note, is_cancelled=lambda: len(peaks) == len(TILES))
        next(analyse_project(job, project, [project.images.add(slide)]))
    return f"{seen[0].total:,} | " + " | ".join(f"{peak:.0f} MB" for peak in peaks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slides", type=Path, help="a folder with .svs slides")
    slides = parser.parse_args().slides
    print(
        "| Slide | Tiles |",
        " | ".join(f"Peak after {n}" for n in TILES),
        "|\n" + "|---" * (2 + len(TILES)) + "|",
    )
    with tempfile.TemporaryDirectory() as folder:
        for side in SIDES:
            slide = build_slide(slides, Path(folder, f"{side}.svs"), side)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(f"| {side**2 / 1e9:.2g} gigapixels | {pool.apply(analyse, (slide,))} |", flush=True)


if __name__ == "__main__":
    main()
