"""Which knowledge base the project follows, and choosing another."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QVBoxLayout, QWidget

from engine.reasoning.knowledge import Knowledge
from engine.workflows.cells.knowledge import project_knowledge, read_knowledge
from engine.workflows.evolution.changes import change
from engine.workflows.evolution.export import export
from gui.cells.shown_result import ShownResult
from gui.choosing import ONTOLOGIES, ask_file, ask_target
from gui.project.session import ProjectSession
from gui.widgets.actions import action, fill
from gui.widgets.labels import say, text_label
from gui.widgets.messages import confirm, tell
from ontology.check import Report, check

_MOST_LISTED = 8


class KnowledgeBox(QWidget):
    def __init__(self, session: ProjectSession, shown: ShownResult) -> None:
        super().__init__()
        self._session, self._shown = session, shown
        self._choices = [
            action(self, "Use Evidia's default rules", partial(self.choose, "default")),
            action(self, "Use the paper's rules", partial(self.choose, "paper")),
            action(self, "Use an OWL file…", self._ask),
        ]
        reading = [
            action(self, "Show the rules…", self._show_rules),
            action(self, "Export for Protégé…", self._save),
            None,
            action(self, "Edit the rules", partial(session.navigation.wanted.emit, "review/Rules")),
            action(
                self, "Change the parameters", partial(session.navigation.wanted.emit, "review/Parameters")
            ),
            action(self, "Earlier versions", partial(session.navigation.wanted.emit, "review/Timeline")),
        ]
        self.menu = fill(QMenu("&Knowledge base", self), [*self._choices, None, *reading])
        self.menu.aboutToShow.connect(self._enable)
        self.name = text_label(role="heading")
        self.gaps = text_label(role="muted")
        self.omissions = text_label(role="warning")
        choose = QPushButton("Change")
        choose.setMenu(self.menu)
        row, layout = QHBoxLayout(), QVBoxLayout(self)
        row.addWidget(self.name, 1)
        row.addWidget(choose)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addLayout(row)
        layout.addWidget(self.gaps)
        layout.addWidget(self.omissions)
        shown.changed.connect(self._refresh)
        self.hide()

    def choose(self, source: str | Path) -> None:
        self._session.access.read(lambda _: check(source), partial(self._checked, source))

    def _enable(self) -> None:
        for each in self._choices:
            each.setEnabled(self._session.access.writable)

    def _checked(self, source: str | Path, report: Report) -> None:
        stuck = [rule for rule in report.rules if rule.obstacle and rule.enabled]
        reasons = "\n".join(f"• {rule.name}: {rule.obstacle}." for rule in stuck[:_MOST_LISTED])
        question = (
            f"{len(stuck)} of its {len(report.rules)} rules cannot be run, so it may not diagnose as it is."
            f"\n\n{reasons}\n\nSwitch them off in this project's copy? The file is not changed."
        )
        # Where something else stops it too, choosing it gives that cause, and there is nothing to ask.
        if (
            len(stuck) != len(report.faults)
            or not stuck
            or confirm(self, "Knowledge base", question, "Switch off")
        ):
            off = [rule.name for rule in stuck]
            self._session.catalogue.write_and_reload(
                lambda project: change(project, knowledge=read_knowledge(source, off))
            )
            self._session.access.model_changed.emit()

    def _refresh(self) -> None:
        context = self._shown.context
        self.setVisible(context is not None)
        knowledge = context.knowledge if context else None
        self.name.setText(f"Knowledge base: {knowledge.name if knowledge else 'unreadable'}")
        if knowledge is None:
            return
        base = knowledge.base
        gaps = sum(each.outcome is None for each in base.table)
        off = [rule.name for rule in base.rules if not rule.enabled]
        parts = [f"{len(base.rules) - len(off)} rules are on" + (f" (off: {', '.join(off)})" if off else "")]
        parts.append(
            f"none gives a class for {gaps} of {len(base.table)} combinations of findings"
            if gaps
            else "every combination of findings gets a class"
        )
        self.gaps.setText(f"{'; '.join(parts)}.")
        more = f" And {len(base.omissions) - 1} more: see Show the rules." if len(base.omissions) > 1 else ""
        say(self.omissions, base.omissions[0] + more if base.omissions else None)

    def _ask(self) -> None:
        if path := ask_file(self, "Choose a knowledge base", ONTOLOGIES):
            self.choose(path)

    def _show_rules(self) -> None:
        def show(knowledge: Knowledge) -> None:
            rules = knowledge.base.rules
            words = [
                f"{rule.name}{' (off)' if not rule.enabled else ''}: {rule.comment or rule.swrl}"
                for rule in rules
            ]
            details = [*knowledge.base.omissions, *(f"{rule.name}: {rule.swrl}" for rule in rules)]
            tell(self, f"The rules of {knowledge.name}", "\n\n".join(words[: 2 * _MOST_LISTED]), details)

        self._session.access.read(project_knowledge, show)

    def _save(self) -> None:
        if target := ask_target(self, "Export for Protégé", "cells", ONTOLOGIES):
            self._session.access.read(
                partial(export, target=target),
                lambda _: self._session.notifier.message.emit(f"Saved {target}"),
            )
