"""The Tissue workspace: lists on the left, the image in the middle, findings on the right."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from engine.box import Box
from engine.imaging.address import stem_of
from engine.project.entries import Kind
from gui.choosing import PICTURES, ask_target
from gui.preferences import Preferences
from gui.project.image_workspace import ImageWorkspace
from gui.project.open_image import OpenImage
from gui.project.session import ProjectSession
from gui.project.side_view import SideView
from gui.project.signals import Place
from gui.tissue.analyst import Analyst
from gui.tissue.case_panel import CasePanel
from gui.tissue.doubts_panel import DoubtsPanel
from gui.tissue.evidence import EvidenceCache
from gui.tissue.expert_panel import ExpertPanel
from gui.tissue.findings_panel import FindingsPanel, ModelPanel
from gui.tissue.gallery import Gallery
from gui.tissue.in_view import MARKS_Z, TileFrame, TileInView
from gui.tissue.layer_panel import LayerPanel
from gui.tissue.opinion_panel import OpinionPanel
from gui.tissue.run_controls import RunControls
from gui.tissue.shown_regions import ShownRegions
from gui.tissue.shown_result import ShownResult
from gui.tissue.similar_panel import SimilarPanel
from gui.tissue.snapshot import save_snapshot, snapshot
from gui.widgets.actions import action, fill
from gui.widgets.labels import text_label
from gui.widgets.layout import column, scrolling

EMPTY = (
    "Drop H&E images, slides or a folder here, or press Ctrl+O.\n\n"
    "Everything you do is saved as you go.\nTo look around first, choose Help ▸ Open the demo."
)


class TissueWorkspace(ImageWorkspace):
    kind = Kind.TISSUE
    analyst: Analyst

    def __init__(self, session: ProjectSession, preferences: Preferences) -> None:
        super().__init__(session, preferences)
        access = session.access
        self._open_image = OpenImage(session, self.file_selection, EMPTY, self)
        self.viewer, self.editor = self._open_image.viewer, self._open_image.editor
        self.views = self._open_image.views
        self.shown = ShownResult(access, self.file_selection, self._open_image, self)
        self.analyst = Analyst(session, self.shown, self)
        self.editor.superpixels = self.analyst.superpixels
        self._make_lists()
        self.evidence = EvidenceCache(access, self.shown, self)
        self.regions = ShownRegions(access, session.notifier, self.shown, self)
        self.findings = FindingsPanel(access, self.shown, self.regions, self.analyst)
        self.model = ModelPanel(self.shown)
        in_view = TileInView(self.evidence, self)
        self.doubts = DoubtsPanel(session, in_view)
        self.similar = SimilarPanel(access, session.navigation, in_view, self.analyst)
        self.case = CasePanel(access, session.catalogue, self.analyst)
        self.reviewed = ExpertPanel(access, in_view)
        self.frame = TileFrame(in_view)
        self.viewer.add_overlay(self.frame, MARKS_Z + 1)
        self.gallery = Gallery(self.viewer, self.shown, self.regions)
        self.controls = RunControls(
            access,
            session.notifier,
            self.shown,
            self.analyst,
            self.editor,
            self.images,
            self.regions,
            self.gallery,
        )
        self.layers = LayerPanel(self.viewer, self.evidence, self.regions, preferences)
        self.opinion = OpinionPanel(in_view, self.layers.nuclei)
        self._lay_out()
        self._make_actions()

        self.shown.changed.connect(lambda: self.layers.setVisible(bool(self.evidence.rows)))
        self.layers.hide()
        self.file_read = self.shown.open_image.opened

    def make_trainer(self) -> QWidget:
        from gui.tissue.train_view import TissueTrainView

        return TissueTrainView(self._session)

    def show_place(self, place: Place) -> bool:
        if not isinstance(place, Box):
            return True
        self.viewer.show_box(place)
        return self.viewer.info is not None

    def recolour(self) -> None:
        self.findings.refresh()
        self.opinion.refresh()
        self.case.recolour()

    def shutdown(self) -> None:
        super().shutdown()
        self.similar.shutdown()
        self.regions.shutdown()
        self._open_image.shutdown()

    def export_view(self, path: Path) -> None:
        self.frame.visible = False
        picture = snapshot(self.viewer, self.layers.layers, self.shown.finding)
        self.frame.visible = True
        self._session.access.read(
            lambda _: save_snapshot(picture, path),
            lambda _: self._session.notifier.message.emit(f"Saved {path}"),
        )

    def _draw_beside(self, side: SideView) -> None:
        access = self._session.access
        shown = ShownResult(access, self.file_selection, side, side)
        side.results_outdated.connect(lambda: shown.reload() if side.results.isChecked() else None)
        regions = ShownRegions(access, self._session.notifier, shown, side)
        side.closing.connect(regions.shutdown)
        self.layers.draw_beside(side, EvidenceCache(access, shown, side), regions)

    def _lay_out(self) -> None:
        panels = self.findings, self.opinion, self.doubts, self.reviewed, self.controls, self.findings.rest
        findings = column(12, 10, *panels, self.similar, self.layers, self.model, None)
        notice = text_label("For research use only. Not for diagnosis.", "warning")
        notice.setContentsMargins(12, 4, 12, 4)
        right = column(0, 0, scrolling(findings), notice)
        right.setMinimumWidth(310)
        for part in (column(0, 0, self.tabs, self.case), column(0, 0, self.views, self.gallery), right):
            self.addWidget(part)
        self.setStretchFactor(1, 1)
        self.setSizes([280, 745, 340])

    def _make_actions(self) -> None:
        self.export = action(
            self, "Export view as picture…", self._ask_export, "Ctrl+E", "mdi6.camera-outline"
        )
        go = [
            action(self, "Next suspect region or tile", partial(self.gallery.step, 1), "N"),
            action(self, "Previous suspect region or tile", partial(self.gallery.step, -1), "Shift+N"),
            self.doubts.next,
            self.reviewed.next,
            self.case.next,
            *self.browsing,
        ]
        hand_over = partial(self._session.navigation.handed_over.emit, Kind.NUCLEI.value, self._open_image)
        tip = "In the selected annotations, or else in the whole image."
        count = action(self, "Count nuclei", hand_over, "K", Kind.NUCLEI.icon, tip)
        editor, layers, controls = self.editor, self.layers, self.controls
        self.file_actions = [*editor.file_actions, self.export]
        self.tool_groups = [
            # Counting asks for a frame where there is none, and a small screen has no room for both tools.
            [each for each in editor.tool_actions if each.text() != "Counting frame…"],
            [next(each for each in editor.view_actions if each and each.isCheckable()), layers.show_all],
            [controls.whole, self.analyse_all, count],
        ]
        shown = [*editor.view_actions, None, layers.show_all, *layers.switches.values(), None, *go]
        analysing = [controls.whole, controls.chosen, self.case.analyse, self.analyse_all, count]
        judging = [self.similar.compare, self.doubts.give, controls.outline]
        self.menus = [
            fill(QMenu("&Edit", self), editor.edit_actions),
            self.image_menu,
            fill(QMenu("&Tools", self), editor.tool_actions),
            fill(QMenu("&View", self), shown),
            fill(QMenu("&Analyse", self), [*analysing, None, *judging]),
        ]

    def _ask_export(self) -> None:
        entry = self.shown.entry
        if entry and (target := ask_target(self, "Export view", f"{stem_of(entry.name)}-view", PICTURES)):
            self.export_view(target)
