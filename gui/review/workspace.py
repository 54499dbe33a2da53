"""The Review workspace: give verdicts, and change parameters, rules and models by them."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLabel, QMenu, QStackedWidget, QTabWidget, QWidget

from engine.project.entries import Kind
from gui.background import Background
from gui.evolution.engine_choice import EngineChoice
from gui.project.reviewer import ReviewerBox
from gui.project.session import ProjectSession
from gui.review.tabs import TABS
from gui.widgets.actions import action, fill
from gui.widgets.empty import Empty
from gui.widgets.layout import row


class ReviewWorkspace(QTabWidget):
    def __init__(self, session: ProjectSession) -> None:
        super().__init__(documentMode=True)
        self._session, self._importer = session, Background(self)
        self._pages: dict[str, QWidget] = {}
        self._holders = {name: QStackedWidget() for name in TABS}
        switches = []
        for place, (name, tab) in enumerate(TABS.items()):
            switches.append(
                action(self, name, partial(self.show_tab, name), f"F{place + 2}", tip=tab.purpose)
            )
            self.setTabToolTip(self.addTab(self._holders[name], name), f"{tab.purpose} (F{place + 2})")
        self.menus = [fill(QMenu("&View", self), switches)]
        self.reviewer = ReviewerBox(session.reviewer)
        self.reviewer.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # Or a round's keys would be typed into it.
        caption = QLabel("&Reviewer")
        caption.setBuddy(self.reviewer)
        self.engines = EngineChoice(session.catalogue)
        self.engines.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        corner = row(0, 6, self.engines, caption, self.reviewer)
        corner.setContentsMargins(0, 1, 8, 1)
        self.setCornerWidget(corner, Qt.Corner.TopRightCorner)
        self.currentChanged.connect(self._prepare)
        session.navigation.retraining_wanted.connect(self._show_retraining)
        session.navigation.wanted.connect(self._asked_for)
        session.navigation.rule_wanted.connect(self._show_rule)
        session.navigation.combination_wanted.connect(self._show_combination)

    def show_tab(self, name: str) -> None:
        self.setCurrentWidget(self._holders[name])

    def page(self, name: str) -> QWidget:
        if name not in self._pages:
            engines = [self.engines] if TABS[name].by_engine else []
            self._pages[name] = TABS[name].load()(self._session, *engines)
            self._put(name, self._pages[name])
        return self._pages[name]

    def shutdown(self) -> None:
        self._importer.close()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not event.spontaneous():
            self.engines.choose(self._session.navigation.came_from)
        self._prepare()

    def _asked_for(self, place: str) -> None:
        """The end of a round leads to the proposals of its own engine."""
        if place == "review/Proposals":
            self.engines.choose(self._session.navigation.came_from)

    def _show_retraining(self, kind: str, part: str | None) -> None:
        self.page("Retrain").choose(Kind(kind), part)  # type: ignore[attr-defined]
        self.show_tab("Retrain")

    def _show_rule(self, name: str) -> None:
        self.page("Rules").choose_rule(name)  # type: ignore[attr-defined]
        self.show_tab("Rules")

    def _show_combination(self, place: int) -> None:
        self.page("Rules").choose_combination(place)  # type: ignore[attr-defined]
        self.show_tab("Rules")

    def _prepare(self) -> None:
        """Build the page in view. Its modules are imported on a thread, as that takes longer than a frame."""
        name = list(TABS)[self.currentIndex()]
        self.engines.offer(TABS[name].by_engine)
        if self.isVisible() and name not in self._pages:
            self._importer.run(
                TABS[name].load,
                lambda _: self.page(name),
                lambda sentence: self._put(name, Empty(f"{name} cannot be shown", sentence)),
            )

    def _put(self, name: str, widget: QWidget) -> None:
        holder = self._holders[name]
        holder.setCurrentIndex(holder.addWidget(widget))
