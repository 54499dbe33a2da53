"""The image in the viewer and the analysis drawn over it. The panels and overlays subscribe to this."""

from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from engine.errors import EvidiaError
from engine.learning.model_folder import ModelFolder
from engine.project.entries import ImageEntry, Kind, Run, TileRow
from engine.project.project import Project
from engine.tissue.library import Choice, choose_model, open_tissue_model
from engine.workflows.admin.catalogue import Listing
from engine.workflows.core.service import active_model
from engine.workflows.core.stored_runs import why_out_of_date
from engine.workflows.tissue import runs
from engine.workflows.tissue.findings import Finding, Plan
from gui.project.access import ProjectAccess
from gui.project.catalogue import FileSelection
from gui.project.image_view import ImageView

_SUMMARISE_MS = 150


@dataclass(frozen=True)
class ShownAnalysis:
    """A stored run with its tiles, which grow while it is under way."""

    run: Run
    plan: Plan
    model: ModelFolder | None  # None if the project's copy is gone.
    stale: str | None  # Why it did not hold when it was read.
    rows: dict[int, TileRow] = field(default_factory=dict)


@dataclass(frozen=True)
class ImageContext:
    """What the project says of the current image."""

    choice: Choice  # The model that would analyse it now.
    field: float | None
    runs: list[Run]
    analysis: ShownAnalysis | None


class ShownResult(QObject):
    loaded = Signal()  # The context is new.
    changed = Signal()  # So is the finding, or some of its tiles.

    def __init__(
        self, access: ProjectAccess, file_selection: FileSelection, open_image: ImageView, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._access, self._file_selection, self.open_image = access, file_selection, open_image
        self.context: ImageContext | None = None
        self.finding: Finding | None = None
        self._generation = 0  # Rises with each image, so that late answers are dropped.
        self._late: list[tuple[int, TileRow]] = []
        self._summarise = QTimer(self, singleShot=True, interval=_SUMMARISE_MS)
        self._summarise.timeout.connect(self._summarised)
        open_image.left.connect(self._leave)
        open_image.opened.connect(self.reload)
        access.model_changed.connect(self.reload)

    @property
    def entry(self) -> ImageEntry | None:
        return self.open_image.entry

    @property
    def readable(self) -> bool:
        return self.open_image.readable

    @property
    def listing(self) -> Listing | None:
        return self._file_selection.listing_of(self.entry.id) if self.entry else None

    @property
    def analysis(self) -> ShownAnalysis | None:
        return self.context.analysis if self.context else None

    def is_current(self) -> bool:
        """Whether the analysis in view used the file, scale, model and settings that hold now."""
        entry, context, analysis = self.entry, self.context, self.analysis
        return bool(
            entry
            and context
            and analysis
            and analysis.run.model_id == context.choice.model.id
            and not analysis.stale
            and not why_out_of_date(entry, analysis.run)
        )

    def reload(self, run_id: int | None = None) -> None:
        """Read the results again, and show this run or else the one that speaks for the image."""
        if self.entry:
            self._late = []
            self._access.read(partial(_context, self.entry, run_id), partial(self._loaded, self._generation))

    def add_row(self, run_id: int, row: TileRow) -> None:
        """Show a tile that has been finished and stored."""
        analysis = self.analysis
        if analysis is None or analysis.run.id != run_id:
            self._late.append((run_id, row))  # Its run is still being read.
            return
        (analysis.rows[row.index],) = analysis.plan.judged([row])
        if len(analysis.rows) == analysis.plan.tiles:
            self._summarised()
        elif not self._summarise.isActive():
            self._summarise.start()

    def _leave(self) -> None:
        self._generation += 1
        self.context = None
        self._summarised()

    def _loaded(self, generation: int, context: ImageContext) -> None:
        if generation == self._generation:
            self.context = context
            if analysis := context.analysis:
                late = [row for run, row in self._late if run == analysis.run.id]
                analysis.rows.update({row.index: row for row in analysis.plan.judged(late)})
            self._summarised()
            self.loaded.emit()

    def _summarised(self) -> None:
        analysis, listing = self.analysis, self.listing
        self.finding = None
        if analysis and listing:
            stale = why_out_of_date(listing.entry, analysis.run, listing.file) or analysis.stale
            rows = list(analysis.rows.values())
            self.finding = runs.StoredAnalysis(analysis.run, analysis.plan, rows, stale).finding()
        self.changed.emit()


def _context(entry: ImageEntry, run_id: int | None, project: Project) -> ImageContext:
    choice = choose_model(active_model(project, Kind.TISSUE), synthetic=entry.info.synthetic)
    stored, analysis = project.runs.for_image(entry.id), None
    if stored:
        run = next((run for run in stored if run.id == run_id), None) or runs.standing_run(project, stored)
        read = runs.read_analysis(project, entry, run)
        rows = {row.index: row for row in read.rows}
        analysis = ShownAnalysis(run, read.plan, _model_of(project, run, choice), read.stale, rows)
    return ImageContext(choice, runs.field_of_view(project, choice.model), stored, analysis)


def _model_of(project: Project, run: Run, choice: Choice) -> ModelFolder | None:
    try:
        same = run.model_id == choice.model.id
        return choice.model if same else open_tissue_model(project.models.folder(run.model_id))
    except EvidiaError:
        return None
