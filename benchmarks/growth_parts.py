"""The work that `benchmarks.growth` measures. Each part makes its inputs at `times` the usual size."""

import io
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2

from benchmarks.giant_slide import build_slide
from benchmarks.records import write_table
from benchmarks.repeating import repeating
from benchmarks.slide_projects import project_of, region_model, slide_for
from cli.app import run
from engine.box import Box
from engine.errors import Cancelled
from engine.imaging.reader import find_images
from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.admin import catalogue
from engine.workflows.tissue import runs

_BREAKHIS_IMAGES, _BREAKHIS_PATIENTS = 7909, 82
_REAL_GRAPHS = 20
_IN_A_CASE = 5


@dataclass(frozen=True)
class Step:
    work: str
    size: int
    unit: str
    run: Callable[[], object]


def _command(*arguments: object) -> Callable[[], None]:
    def call() -> None:
        with Path(os.devnull).open("w") as out, redirect_stdout(out), redirect_stderr(io.StringIO()) as said:
            failed = run([*map(str, arguments), "--json"])
        assert not failed, said.getvalue()[-2000:]

    return call


def _begin_analysis(project: Project) -> None:
    """Find the tissue of the project's one slide, and analyse it until a tile has been stored."""
    (entry,) = project.images.all()
    with suppress(Cancelled):
        job = Job(is_cancelled=lambda: bool((latest := project.runs.latest(entry.id)) and latest.done))
        next(runs.analyse_project(job, project, [entry]))


def slides(data: Path, home: Path, times: float) -> Iterator[Step]:
    folder = home / "small"
    with Project.create(folder) as project:
        entry = project.images.add(build_slide(data / "slides", home / "small.svs", round(4000 * times**0.5)))
    megapixels = round(entry.info.bounds.area / 1e6)
    yield Step("Slide: `project analyse`", megapixels, "megapixels", _command("project", "analyse", folder))

    folder = home / "large"
    with Project.create(folder) as project:
        slide = build_slide(data / "slides", home / "large.svs", round(32_000 * times**0.5))
        entry = project.images.add(slide)
        step = partial(Step, size=round(entry.info.bounds.area / 1e6), unit="megapixels")
        yield step("Slide: finding its tissue, and the first tiles", run=partial(_begin_analysis, project))
        yield step("Slide: storing every tile's result", run=partial(_fill, project, entry.id))
    yield step("Slide: `project results`", run=_command("project", "results", folder))
    yield step("Slide: `review list`", run=_command("review", "list", folder))


def _fill(project: Project, image_id: int) -> None:
    """Every tile is given the first one's result, as analysing them all would take half an hour."""
    latest = project.runs.latest(image_id)
    assert latest
    first, across = project.runs.tiles(latest.id)[0], round(latest.total**0.5)
    explanation, width, height = (
        project.runs.explanation(latest.id, first.index),
        first.box.width,
        first.box.height,
    )
    for start in range(0, latest.total, 16):
        boxes = {
            n: Box(n % across * width, n // across * height, width, height)
            for n in range(start, min(start + 16, latest.total))
        }
        project.runs.store_many(
            latest.id, [(replace(first, index=n, box=box), explanation) for n, box in boxes.items()]
        )


def _slide(kind: Kind, data: Path, home: Path, megapixels: float) -> tuple[Path, Callable[..., Step]]:
    """A slide, and what makes a step of a title and a command."""

    def step(work: str, *command: object) -> Step:
        return Step(f"{kind.title()}: {work}", round(megapixels), "megapixels", _command(*command))

    return slide_for(kind, data, home, round(1000 * megapixels**0.5)), step


def nuclei(data: Path, home: Path, times: float) -> Iterator[Step]:
    slide, step = _slide(Kind.NUCLEI, data, home, times)
    yield step("`nuclei detect`", "nuclei", "detect", slide)
    slide, step = _slide(Kind.NUCLEI, data, home, 30 * times)
    folder, own = project_of(Kind.NUCLEI, [slide], home / "project"), ("--kind", Kind.NUCLEI)
    with repeating(Kind.NUCLEI):
        yield step("`nuclei summary`, less the model", "nuclei", "summary", slide)
        yield step("`project analyse`, less the model", "project", "analyse", folder, *own)
    yield step("`review list`", "review", "list", folder, *own)


def regions(data: Path, home: Path, times: float) -> Iterator[Step]:
    """The slide's nuclei have been counted, so each class is given its own."""
    model, (slide, step) = region_model(data, home), _slide(Kind.REGIONS, data, home, 30 * times)
    folder = project_of(Kind.REGIONS, [slide], home / "project")
    with repeating(Kind.NUCLEI):
        _command("project", "analyse", folder, "--kind", Kind.NUCLEI)()
    yield step("`project analyse`", "project", "analyse", folder, "--model", model)
    yield step("`project results`", "project", "results", folder, "--kind", Kind.REGIONS)
    yield step("`regions annotate`", "regions", "annotate", folder)


def cells(data: Path, home: Path, times: float) -> Iterator[Step]:
    slide, step = _slide(Kind.CELLS, data, home, times)
    yield step("`cells predict`", "cells", "predict", slide)
    slide, step = _slide(Kind.CELLS, data, home, 40 * times)
    folder = project_of(Kind.CELLS, [slide], home / "project")
    with repeating(Kind.CELLS):
        yield step("`cells screen`, less the model", "cells", "screen", slide)
        yield step("`project analyse`, less the model", "project", "analyse", folder)
    yield step("`review list`", "review", "list", folder)

    count, folder = round(20 * times), home / "case"
    paths = [home / "fields" / f"{number}.jpg" for number in range(count)]
    _copies([_jpeg(cv2.imread(str(find_images([data / "cric"])[0]))[:600, :600])], paths)
    with Project.create(folder) as project:
        case = project.cases.add("Pap")
        for path in paths:
            project.images.add(path, Kind.CELLS, case_id=case.id, mpp=0.25)
    with (
        repeating(Kind.CELLS),
        patch("engine.workflows.cells.analysis._strange_preparation", lambda *_: None),
    ):
        analysing = _command("project", "analyse", folder)
        yield Step("One Pap case: `project analyse`, less the model", count, "fields", analysing)
    yield Step("One Pap case: `cells screen`", count, "fields", _command("cells", "screen", folder))


def _jpeg(pixels: Any) -> bytes:
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 70))[1].tobytes()


def _copies(originals: Sequence[bytes], paths: Sequence[Path]) -> None:
    """JPEG files that differ in a comment, so that no two have one fingerprint."""
    for number, (path, original) in enumerate(zip(paths, itertools.cycle(originals))):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(original[:2] + b"\xff\xfe\x00\x0a%08d" % number + original[2:])


def projects(data: Path, home: Path, times: float) -> Iterator[Step]:
    """Each case has a folder of files with the same five names, as a camera numbers them."""
    from engine.tissue.model import TissueModel

    count, folder = round(300 * times), home / "project"
    step = partial(Step, size=count, unit="images")
    corner = cv2.imread(str(find_images([data / "breakhis"])[0]))[:96, :96]
    paths = [home / "images" / f"case-{n // _IN_A_CASE}" / f"{n % _IN_A_CASE}.jpg" for n in range(count)]
    _copies([_jpeg(corner)], paths)
    with Project.create(folder) as project:

        def add() -> None:
            for case in dict.fromkeys(path.parent for path in paths):
                assert not catalogue.add_files(
                    Job(), project, [case], project.cases.add(case.name).id, Kind.TISSUE
                )

        yield step("Project: adding images under cases, as the window does", run=add)
    judged, judge = [], TissueModel.judge

    def once(*arguments: Any) -> Any:
        judged.extend(() if judged else [judge(*arguments)])
        return judged[0]

    with patch.object(TissueModel, "judge", once):
        yield step("Project: `project analyse`, less the model", run=_command("project", "analyse", folder))
    table = home / "verdicts.csv"
    table.write_text(
        "image,verdict,reviewer\n" + "".join(f"{path},benign,Reviewer A\n" for path in paths[::2])
    )
    yield step(
        "Project: `review import`, of every other one", run=_command("review", "import", folder, table)
    )
    with Project.open(folder) as project:
        yield step("Project: listing it in the window", run=partial(catalogue.read_catalogue, project))
    for command in ("project results", "review list", "project check", "project backup"):
        yield step(f"Project: `{command}`", run=_command(*command.split(), folder))


def tables(data: Path, home: Path, times: float) -> Iterator[Step]:
    """WDBC's records, drawn again and again with noise."""
    count = round(20_000 * times)
    table = write_table(home / "patients.csv", count)
    yield Step("Table: `records predict`", count, "rows", _command("records", "predict", table))
    with Project.create(home / "project") as project:
        assert not catalogue.add_files(Job(), project, [table], None, Kind.RECORDS)
    yield Step("Table: `project analyse`", count, "rows", _command("project", "analyse", project.folder))
    count = round(30 * times)
    explaining = _command("records", "predict", write_table(home / "few.csv", count), "--explain")
    yield Step("Table: `records predict --explain`", count, "rows", explaining)
    count = round(300 * times)
    training = _command("records", "train", write_table(home / "known.csv", count), "--out", home / "model")
    yield Step("Table: `records train`", count, "rows", training)


def training(data: Path, home: Path, times: float) -> Iterator[Step]:
    """Ten times the usual size is that of the whole of BreaKHis, with as many patients.

    The files are copies of a few real images. Each real image's graph is computed, and linked into the cache
    under its copies' names. One network trains for one epoch, in two folds and then on everything.
    """
    from engine.tissue import graph_set

    count, files = round(_BREAKHIS_IMAGES * times / 10), find_images([data / "breakhis"])
    real = files[:: len(files) // _REAL_GRAPHS][:_REAL_GRAPHS]
    paths = [home / "images" / real[n % len(real)].stem / f"{n}.jpg" for n in range(count)]
    _copies([_jpeg(cv2.imread(str(file))) for file in real], paths)
    lines = ["path,label,patient,fold"]
    for number, path in enumerate(paths):
        label, patient = (
            "benign" if "_B_" in path.parent.name else "malignant",
            number % (_BREAKHIS_PATIENTS // 2),
        )
        lines.append(f"{path},{label},{label}-{patient},{patient % 2}")
    (home / "manifest.csv").write_text("\n".join(lines))
    written, write = {}, graph_set._write_graphs

    def linked(source: Any, tile: Any, settings: Any, files: tuple[Path, ...]) -> bool:
        if (original := source.path.parent) not in written:
            written[original] = files
            return write(source, tile, settings, files)
        for file, known in zip(files, written[original], strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.hardlink_to(known)
        return True

    train = _command(
        "tissue", "train", home / "manifest.csv", "--out", home / "model", "--epochs=1", "--networks=1"
    )
    with (
        patch.object(graph_set, "_write_graphs", linked),
        patch.object(graph_set, "cache_folder", lambda: home),
    ):
        yield Step("Training set: `tissue train`, one epoch", count, "images", train)


PARTS = {part.__name__: part for part in (slides, nuclei, regions, cells, projects, tables, training)}
