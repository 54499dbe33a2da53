"""Previewing, signing, printing and saving a case's report. A worker gathers and typesets it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QHBoxLayout, QWidget

from engine.errors import EvidiaError, explain
from engine.project.entries import Case
from engine.project.project import Project
from engine.project.signing import LONGEST_TEXT
from engine.workflows.report import jobs, state
from engine.workflows.report.state import Report
from gui.choosing import ask_target
from gui.jobs.engine import Lane, Task
from gui.project.session import ProjectSession
from gui.report.filing import FilingDialog
from gui.report.form import Form
from gui.report.pages import Pages
from gui.widgets.labels import say
from gui.widgets.messages import confirm, tell

_PREVIEW_MS = 700
_SAVE_DRAFT_MS = 15_000  # Each save is a line in the project's history.


class ReportDialog(QDialog):
    """A report's preview beside its form. A window makes one, and calls `show_case` each time."""

    def __init__(self, parent: QWidget, session: ProjectSession) -> None:
        super().__init__(parent)
        self._session = session
        self._report: Report | None = None
        self._subjects: list[Case | None] = []
        self._task: Task | None = None
        self._load_number = 0  # So that a load can tell when a later one has begun.
        self.in_view: int | None = None  # The file that the user came from.
        self.pages, self.form = Pages(session.access), Form()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.pages, 1)
        layout.addWidget(self.form)
        self.setWindowTitle("Case report")
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self.resize(min(1240, parent.width() - 40), parent.height() - 30)

        self._preview_timer = QTimer(self, singleShot=True, interval=_PREVIEW_MS)
        self._preview_timer.timeout.connect(self._preview)
        self._save_timer = QTimer(self, singleShot=True, interval=_SAVE_DRAFT_MS)
        self._save_timer.timeout.connect(self._save_draft)
        form = self.form
        form.cases.activated.connect(lambda _: self._load())
        form.text.textChanged.connect(self._typed)
        form.addendum.clicked.connect(lambda: self._load(addendum=not (self._report and self._report.draft)))
        form.sign.clicked.connect(self._sign)
        form.file.clicked.connect(self._file)
        form.paper.clicked.connect(self._print)
        form.pdf.clicked.connect(lambda: self._save(".pdf", "PDF"))
        form.html.clicked.connect(lambda: self._save(".html", "Web page"))
        form.done.clicked.connect(self.reject)
        self.finished.connect(lambda _: self._leave(""))
        session.access.closing.connect(self.reject)

    def show_case(self, case_id: int | None) -> None:
        """Open on a case. None means the files with no case or, if there are none, the first case."""
        if self._session.access.project:
            self._leave("Gathering the report…")
            self.open()
            self._session.access.read(
                lambda p: (jobs.subjects(p), p.signatures.counts()), partial(self._list, case_id)
            )

    def _list(self, case_id: int | None, read: tuple[list[Case | None], dict[int, int]]) -> None:
        self._subjects, signed = read
        self.form.cases.clear()
        for case in self._subjects:
            words = (
                [case.accession, case.patient, "signed" if case.id in signed else ""] if case else ["No case"]
            )
            self.form.cases.addItem(" · ".join(filter(None, words)))
        ids = [case.id if case else None for case in self._subjects]
        self.form.cases.setCurrentIndex(ids.index(case_id) if case_id in ids else 0)
        if not self._subjects:
            self.pages.show_words("There is nothing to report yet. Open some images or a table first.")
        elif self.isVisible():
            self._load()

    def _leave(self, words: str) -> None:
        self._save_draft()
        self._report, self._load_number = None, self._load_number + 1
        self._preview_timer.stop()
        if self._task:
            self._task.cancel()
        self.form.show_report(None, False)
        self.pages.show_words(words)

    def _load(self, addendum: bool = False) -> None:
        self._leave("Gathering the report…")
        case, number = self._subjects[self.form.cases.currentIndex()], self._load_number

        def gather(folder: Path) -> None:
            if number == self._load_number:
                self._run_instead(
                    "Gathering the report", jobs.read_report, (folder, case, addendum), self._show
                )

        # Queued behind the draft that is being saved, so that the worker reads the newest text.
        self._session.access.read(lambda project: project.folder, gather)

    def _show(self, report: Report) -> None:
        self.form.show_report(report, self._session.access.writable)
        self._report = report
        self.form.text.setFocus()
        self._preview()

    def _run_instead(
        self, title: str, job: Callable[..., Any], arguments: tuple[Any, ...], done: Callable[[Any], None]
    ) -> None:
        """Cancel the dialog's running task, and start this one."""
        if self._task:
            self._task.cancel()
        task = Task(title, Lane.INTERACTIVE, job, lambda: arguments, self.pages.show_words, done)
        self._task = self._session.access.submit(task)

    def _typed(self) -> None:
        if self._report and self._report.draft:
            text = self.form.text.toPlainText()
            self._report = jobs.with_text(self._report, text)
            over = f"The text is over the limit of {LONGEST_TEXT:,} characters, and is not being kept."
            say(self.form.note, over if len(text) > LONGEST_TEXT else None)
            if len(text) <= LONGEST_TEXT:
                self._preview_timer.start()
                if not self._save_timer.isActive():
                    self._save_timer.start()

    def _preview(self) -> None:
        def show(made: jobs.Preview) -> None:
            self.pages.show_pages(made.pages)
            say(self.form.fonts, "\n".join(made.missing_fonts))

        if self._report:
            self._run_instead(
                "Setting the report's pages", jobs.preview, (self._report, self.pages.dpi), show
            )

    def _save_draft(self) -> None:
        report = self._report
        self._save_timer.stop()
        if self._session.access.writable and report and report.case and report.draft:
            keep = partial(
                state.keep_draft_text, case=report.case, number=len(report.signed), text=report.draft.text
            )
            self._session.access.write(keep)

    def _sign(self) -> None:
        report, signer = self._report, self.form.signer.text()
        if not (report and report.case and report.draft):
            return
        case, what = report.case, f"addendum {len(report.signed)}" if report.signed else "the report"
        question = (
            f"Sign {what} of case {case.accession} as {signer.strip()}?\n\n"
            "Its words and pictures are then frozen. This cannot be undone; a correction is an addendum."
        )
        if not confirm(self, "Sign", f"{question}\n\n{self.form.warnings.text()}".strip(), "Sign"):
            return

        def work(project: Project) -> str | None:
            try:
                state.sign(project, report, signer)
            except EvidiaError as error:
                return explain(error)
            return None

        def done(refusal: str | None) -> None:
            self.form.setEnabled(True)
            if refusal:
                tell(self, "Sign", refusal)
            else:
                self.form.signer.clear()
                self._session.catalogue.reload()
                if self.isVisible():
                    self.show_case(case.id)

        self._save_draft()
        self.form.setEnabled(False)
        self._session.access.write(work, done)

    def _file(self) -> None:
        FilingDialog(self, self._session.access, self._session.catalogue, self.in_view, self.show_case).open()

    def _print(self) -> None:
        from gui.report import printing  # Late, as it needs the system's printing library.

        report = self._report
        if not (report and (printer := printing.ask_printer(self, self._stem(report)))):
            return

        def send(made: jobs.Preview) -> None:
            given = (printer, made.pages)
            self._session.engine.submit(
                Task("Printing", Lane.FILES, printing.print_pages, lambda: given, self._failed, sent)
            )

        def sent(_: None) -> None:
            say(self.form.note, "Sent to the printer")

        say(self.form.note, "Printing…")
        self._session.engine.submit(
            Task(
                "Printing", Lane.INTERACTIVE, jobs.preview, lambda: (report, printing.DPI), self._failed, send
            )
        )

    def _stem(self, report: Report) -> str:
        return jobs.file_stems(list(filter(None, self._subjects)))[report.case.id if report.case else None]

    def _failed(self, sentence: str) -> None:
        say(self.form.note, None)
        tell(self if self.isVisible() else self.parentWidget(), "Case report", sentence)

    def _save(self, suffix: str, kind: str) -> None:
        report, project = self._report, self._session.access.project
        if not (report and project):
            return
        target = ask_target(self, "Save the report", self._stem(report), {kind: (suffix,)})
        if target is None:
            return

        def saved(missing_fonts: list[str]) -> None:
            say(self.form.note, f"Saved {target.name}")
            self._session.notifier.message.emit(f"Saved {target}")
            if missing_fonts:
                tell(
                    self if self.isVisible() else self.parentWidget(),
                    "Case report",
                    "\n\n".join(missing_fonts),
                )

        say(self.form.note, f"Saving {target.name}…")
        task = Task(
            "Saving the report", Lane.INTERACTIVE, jobs.save, lambda: (report, [target]), self._failed, saved
        )
        self._session.engine.submit(task)
