"""Whole knowledge bases: OWL files in and out, and those that are built in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from engine.project.entries import Kind
from engine.reasoning.knowledge import Knowledge
from engine.review.rules import edits
from engine.review.rules.edits import Plan
from engine.workflows.core.service import reasoner_of
from engine.workflows.core.versions import DEFAULT_KIND
from engine.workflows.evolution.export import export
from gui.choosing import ONTOLOGIES, ask_file, ask_target
from gui.project.access import ProjectAccess
from gui.project.signals import Notifier
from gui.widgets.actions import action, fill
from ontology.check import check


class ProtegeMenu(QMenu):
    def __init__(
        self,
        access: ProjectAccess,
        notifier: Notifier,
        page: QWidget,
        propose: Callable[[Callable[..., Plan]], object],
    ) -> None:
        super().__init__(page)
        self._access, self._notifier, self._page, self._propose = access, notifier, page, propose
        self._kind, self.built_in = DEFAULT_KIND, list[QAction]()
        self.export = action(page, "Export for Protégé…", self._export, "Ctrl+E")
        self.importing = action(page, "Import an OWL file…", self._ask_file, "Ctrl+I")
        self.offer(self._kind)

    def offer(self, kind: Kind) -> None:
        """List an engine's built-in knowledge bases."""
        self._kind = kind
        self.clear()
        self.built_in = [
            action(self, f"Go to {words}…", partial(self.take, source))
            for source, words in reasoner_of(kind).knowledge.built_in.items()
        ]
        fill(self, [self.export, self.importing, None, *self.built_in])

    def take(self, source: str | Path) -> None:
        store = reasoner_of(self._kind).knowledge

        def planned(now: Knowledge) -> Plan:
            stuck = [rule.name for rule in check(source).rules if rule.obstacle and rule.enabled]
            return edits.importing(now, store.read(source, stuck))

        self._propose(planned)

    def _ask_file(self) -> None:
        if path := ask_file(self._page, "Import a knowledge base", ONTOLOGIES):
            self.take(path)

    def _export(self) -> None:
        if target := ask_target(self._page, "Export for Protégé", self._kind.value, ONTOLOGIES):
            write = partial(export, target=target, kind=self._kind)
            self._access.read(write, lambda _: self._notifier.message.emit(f"Saved {target}"))
