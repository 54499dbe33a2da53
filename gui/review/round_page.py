"""The Round tab: the form that starts a round, the round itself, and its summary."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.rounds import Round
from engine.workflows.review.rounds import ReviewCounts, offer, start_round
from engine.workflows.review.summary import RoundSummary, summarise
from gui.jobs.engine import Lane, Task
from gui.project.backlog import BacklogBar
from gui.project.session import ProjectSession
from gui.review.review_round import ReviewRound
from gui.review.round_view import RoundView
from gui.review.start_form import RoundRequest, StartForm
from gui.review.summary_view import SummaryView
from gui.verdicts.words import is_same_name
from gui.verdicts.writer import Writer
from gui.widgets.empty import Empty
from gui.widgets.labels import say
from gui.widgets.layout import scrolling

_NOTHING = (
    "A round goes through cells, tissue tiles or records that Evidia has judged. Open files in the Tissue, "
    "Cells or Records workspace and analyse them, then come back.\n\n"
    "To try it first, choose Help ▸ Open the demo."
)
_OPENING = "Waiting for the project…"
_COUNT_AFTER_MS = 1000  # While files are being analysed, the counts follow at this pace.


@dataclass(frozen=True)
class _RoundOptions:
    offers: dict[Kind, ReviewCounts]
    paused: list[Round]


class RoundPage(QStackedWidget):
    def __init__(self, session: ProjectSession) -> None:
        super().__init__()
        self._session, self._writer = session, Writer(session, self)
        self._task: Task | None = None
        self._stale = False  # The round in view was read before parameters, rules or results changed.
        self.empty, self.form = Empty(text=_OPENING), StartForm(session)
        self.view, self.summary = RoundView(session), SummaryView(session.navigation)
        self.backlog = BacklogBar(session)
        self.empty.add(self.backlog)
        self._form = scrolling(self.form)
        for page in (self.empty, self._form, self.view, self.summary):
            self.addWidget(page)
        self._soon = QTimer(self, singleShot=True, interval=_COUNT_AFTER_MS)
        self._soon.timeout.connect(self._count)

        self.form.started.connect(self._start)
        self.form.resumed.connect(self._resume)
        self.form.dropped.connect(self._end)
        self.form.reviewer.changed.connect(self._reviewer_changed)
        self.view.paused.connect(self._leave)
        self.view.ended.connect(
            lambda: self._end(self.view.review_round.round.id) if self.view.review_round else None
        )
        self.summary.again.connect(self._leave)
        self.summary.returned.connect(self._return)
        self._writer.failed.connect(self._read_again)
        session.access.closing.connect(self._release)
        session.access.opened.connect(self._count)
        for signal in (
            session.catalogue.listed,
            session.catalogue.listing_changed,
            session.access.model_changed,
        ):
            signal.connect(self._outdate)

    def showEvent(self, event: QShowEvent) -> None:
        if self.currentWidget() is self.view and self._stale:
            self._read_again()
        if kind := self._session.navigation.came_from:
            self._session.navigation.came_from = None  # Once, or it would undo a choice made here.
            self.form.prefer(kind)
        self._count()
        self._take_focus()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._writer.tell_others()

    def _turn_to(self, page: QWidget) -> None:
        self.setCurrentWidget(page)
        self._take_focus()

    def _take_focus(self) -> None:
        page = self.currentWidget()
        if page is None or not self.isVisible():
            return
        if page is self.view:
            self.view.take_focus()
        elif page is self._form and not self.form.reviewer.name:
            self.form.reviewer.setFocus()
        else:
            page.setFocus()

    def _outdate(self) -> None:
        self._stale = self._stale or not self.isVisible()
        if not self._soon.isActive():
            self._soon.start()

    def _count(self) -> None:
        if self.isVisible() and self.currentWidget() in (self.empty, self._form):
            self._session.access.read(partial(_round_options, self.form.reviewer.name), self._counted)

    def _counted(self, options: _RoundOptions) -> None:
        if self.currentWidget() not in (self.empty, self._form) or self._task:
            return
        if not self._session.access.writable:
            self.empty.say(
                "Open for viewing only", "Verdicts cannot be given here. The Agreement tab lists them."
            )
        elif any(each.items for each in options.offers.values()):
            self.form.show_offers(options.offers, options.paused)
            if self.currentWidget() is self.empty:
                self._turn_to(self._form)
            return
        elif (
            any(task.lane is not Lane.FILES for task in self._session.engine.tasks)
            and self._session.catalogue.listings
        ):
            self.empty.say(
                "Nothing to review yet", "A round can start as soon as the first file has been analysed."
            )
            self._soon.start()
        else:
            self.empty.say("Nothing to review yet", _NOTHING)
        self._turn_to(self.empty)

    def _start(self, request: RoundRequest) -> None:
        self._open("Choosing the items", _start, request)

    def _resume(self, round_id: int) -> None:
        self._open("Reading the round", ReviewRound, round_id)

    def _read_again(self) -> None:
        if self.view.review_round and self.currentWidget() is self.view:
            self._resume(self.view.review_round.round.id)

    def _open(self, title: str, job: Callable[..., ReviewRound], what: Any) -> None:
        def ended() -> None:
            self._task = None
            self.form.setEnabled(True)
            self.view.setEnabled(True)
            self._take_focus()

        def failed(sentence: str) -> None:
            self.setCurrentWidget(self._form)
            say(self.form.problem, sentence)

        if self._task is None:
            given, self._stale = (self._session.access.project, what, self._writer), False
            task = self._task = Task(
                title, Lane.FILES, job, lambda: given, failed, self._show_round, on_end=ended
            )
            say(self.form.problem, None)
            self.form.setEnabled(False)
            self.view.setEnabled(False)
            # Through the session's queue, so that every verdict given so far has been written.
            self._session.access.after_pending(lambda: self._session.access.submit(task))

    def _show_round(self, review_round: ReviewRound) -> None:
        if not review_round.items:  # Its files have been removed from the project.
            self._end(review_round.round.id)
            return
        if not is_same_name(review_round.round.reviewer, self.form.reviewer.name):
            return
        if (earlier := self.view.review_round) and earlier.round.id == review_round.round.id:
            review_round.take_up(earlier)
        self.view.show_round(review_round)
        self.setCurrentWidget(self.view)

    def _end(self, round_id: int) -> None:
        def end(project: Project) -> RoundSummary:
            return summarise(project, project.rounds.end(round_id).id)

        def ended(summary: RoundSummary) -> None:
            self.summary.show_summary(summary)
            self._turn_to(self.summary)

        self.view.keep_note()
        self._session.access.write(end, ended)

    def _return(self) -> None:
        if self.summary.round:
            self._resume(self.summary.round.id)

    def _leave(self) -> None:
        self.view.keep_note()
        self._turn_to(self._form)
        self._count()

    def _reviewer_changed(self) -> None:
        """Leave a round that is not the new reviewer's, so that nobody goes on with it by mistake."""
        review_round = self.view.review_round
        if not (review_round and is_same_name(review_round.round.reviewer, self.form.reviewer.name)):
            if self.currentWidget() in (self.view, self.summary):
                self._turn_to(self._form)
            self.form.forget_paused()
        self._count()

    def _release(self) -> None:
        self.view.review_round, self._task = None, None
        self.form.setEnabled(True)
        self.empty.say("", _OPENING)
        self.setCurrentWidget(self.empty)


def _round_options(reviewer: str, project: Project) -> _RoundOptions:
    own = [each for each in project.rounds.paused() if is_same_name(each.reviewer, reviewer)]
    return _RoundOptions({kind: offer(project, kind, reviewer) for kind in Kind}, own)


def _start(job: Job, project: Project, request: RoundRequest, writer: Writer) -> ReviewRound:
    made = start_round(
        job,
        project,
        request.reviewer,
        request.kind,
        request.queue,
        request.size,
        blind=request.blind,
        case_id=request.case_id,
    )
    return ReviewRound(job, project, made.id, writer)
