"""From a requested change of the rules to a new version, by way of a preview."""

from collections.abc import Callable
from functools import partial

from engine.jobs import Job
from engine.project.project import Project
from engine.reasoning.knowledge import Knowledge
from engine.review.rules.edits import Plan
from engine.workflows.core.replay import Preview, ReplaySet
from engine.workflows.evolution.changes import apply_plan
from gui.evolution.outcome import OutcomeView
from gui.evolution.page import EvolutionPage
from gui.jobs.engine import Task
from gui.rules.preview import PreviewDialog


class Proposer:
    def __init__(self, page: EvolutionPage) -> None:
        self._page = page
        self._task: Task | None = None

    def propose(
        self, replay_set: ReplaySet, planner: Callable[[Knowledge], Plan], then: Callable[[], object]
    ) -> None:
        """It replaces a request that is still being worked out. `then` follows once it has been applied."""

        def try_out(job: Job, _: Project) -> tuple[Plan, Preview]:
            job.begin(f"Replaying the {replay_set.noun}s")
            planned = planner(replay_set.knowledge)
            return planned, replay_set.try_out(planned.knowledge)

        if self._task:
            self._task.cancel()
        self._task = self._page.session.access.run(
            "Rules", try_out, on_done=partial(self._show, replay_set, then)
        )

    def drop(self) -> None:
        if self._task:
            self._task.cancel()
        for dialog in self._page.findChildren(PreviewDialog):
            dialog.reject()

    def _show(self, replay_set: ReplaySet, then: Callable[[], object], tried: tuple[Plan, Preview]) -> None:
        (planned, preview), outcome = tried, OutcomeView(self._page.session)

        def apply(reason: str) -> None:
            self._page.commit(
                lambda project, author: apply_plan(project, replay_set.kind, planned, reason, author), then
            )

        outcome.show_preview(replay_set, preview)
        dialog = PreviewDialog(self._page, planned.words, planned.changes, planned.warnings, outcome)
        dialog.resize(900, 620 if len(preview.flips) else 400)
        outcome.pictures.activated.connect(dialog.reject)
        dialog.applied.connect(apply)
        dialog.open()
