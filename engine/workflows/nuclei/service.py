"""The nuclei engine as a project's `Service`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.files import replacing
from engine.jobs import Job
from engine.learning.model_folder import ModelFolder, models_of
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.project import Project
from engine.tissue.synthetic import save_tile
from engine.tissue.synthetic.immunostain import draw_ki67
from engine.workflows.core.service import Headline, Line, Service, entries_of, service_of
from engine.workflows.core.stored_runs import named_region
from engine.workflows.core.versions import Version
from engine.workflows.core.worker_pool import IN_PROCESS, WorkerPool
from engine.workflows.nuclei import analysis, runs
from engine.workflows.nuclei.count import Choices
from engine.workflows.nuclei.export import export_nuclei
from engine.workflows.nuclei.prediction import Batch
from engine.workflows.nuclei.report import NucleiReporter
from engine.workflows.nuclei.review import NucleiRetrainer, NucleusReview
from engine.workflows.nuclei.table import TableTraces

_DEMO_IMAGES = 2
DEMO_SEED = 1_000_000
_DEMO_CASE = "SYNTHETIC-5"  # That of the drawn slide.


class NucleiService(Service):
    kind = Kind.NUCLEI
    review = NucleusReview()
    reporter = NucleiReporter
    retrainer = NucleiRetrainer()
    traces = TableTraces
    demo_results = ("nuclei.jsonl",)

    def headline(self, project: Project, entry: ImageEntry, state: FileState) -> Headline | None:
        if (count := runs.read_count(project, entry)) is None:
            return None
        regions = [] if count.complete else runs.counted_regions(project, count)
        result = count.result(regions[0][1].geometry if regions else None)
        score, marker = result.score, count.choices.marker
        text = f"{marker} {score.percent:.0f}% positive".strip() if score else result.text.partition(" (")[0]
        text += f" in {regions[0][0]}" if regions else ""
        return Headline(
            result.status, None, text, score.percent / 100 if score else 0.0, None, result.complete
        )

    def analyse(
        self,
        job: Job,
        project: Project,
        entries: Sequence[ImageEntry],
        model: str | Path | None,
        within: str | None = None,
        pool: WorkerPool = IN_PROCESS,
    ) -> None:
        for line in runs.analyse_project(job, project, entries, model, within, pool):
            job.emit(line)

    def results(
        self, project: Project, then: Version | None = None, explained: bool = False
    ) -> Iterator[Line]:
        for entry in entries_of(project, self.kind):
            if count := runs.read_count(project, entry, then):
                yield from runs.lines_of(project, count)

    def export(
        self, job: Job, project: Project, entry: ImageEntry, path: Path, within: str | None, replace: bool
    ) -> list[str]:
        return export_nuclei(job, project, entry, path, named_region(project, entry, within), replace)

    def list_models(self) -> list[ModelFolder]:
        return models_of(self.kind, [analysis.STARTER], analysis.open_nuclei_model)

    def open_model(self, path: Path) -> ModelFolder:
        return analysis.open_nuclei_model(path)

    def choose_model(self, asked: Path | None, synthetic: bool) -> ModelFolder:
        return analysis.choose_model(asked).model

    def write_sample(self, folder: Path) -> Path:
        (folder / self.kind).mkdir(exist_ok=True)
        return service_of(Kind.TISSUE).write_sample(folder / self.kind)

    def add_demo(self, job: Job, project: Project) -> None:
        path = project.folder / "images" / "synthetic-ki67.png"
        if path.name in {entry.path.name for entry in project.images.all()}:
            return
        save_tile(draw_ki67(DEMO_SEED).image, path)
        case = project.cases.find(_DEMO_CASE) or project.cases.add(_DEMO_CASE, site="Drawn breast")
        project.images.add(path, kind=self.kind, case_id=case.id)

    def write_demo(self, job: Job, project: Project, folder: Path) -> list[Line]:
        """Count the nuclei of the first drawn tiles. The demo prints only verdicts."""
        drawn = [entry.path for entry in entries_of(project, Kind.TISSUE) if entry.info.synthetic]
        lines = list(Batch(job, drawn[:_DEMO_IMAGES], Choices()).summaries()) if drawn else []
        with replacing(folder / self.demo_results[0]) as draft:
            draft.write_text("".join(f"{json.dumps(line.row)}\n" for line in lines), encoding="utf-8")
        return []


service = NucleiService()
