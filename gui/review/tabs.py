"""The Review workspace's tabs. Each is imported only when it is wanted, so that start-up pays for none."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Tab:
    module: str
    page: str  # The name of its class.
    purpose: str
    by_engine: bool = False  # It shows one engine's rules, and takes the `EngineChoice`.

    def load(self) -> Any:
        return getattr(import_module(self.module), self.page)


TABS = {
    "Round": Tab("gui.review.round_page", "RoundPage", "Give verdicts on what Evidia is least sure of"),
    "Agreement": Tab(
        "gui.review.agreement_page",
        "AgreementPage",
        "Compare reviewers, settle differences and amend verdicts",
    ),
    "Parameters": Tab(
        "gui.evolution.parameters",
        "ParametersPage",
        "Try how far the rules and the networks are trusted",
        True,
    ),
    "Proposals": Tab("gui.evolution.proposals", "ProposalsPage", "Changes that the verdicts speak for", True),
    "Rules": Tab("gui.rules.page", "RulesPage", "Read and edit the rules", True),
    "Retrain": Tab("gui.retrain.page", "RetrainPage", "Teach a model the verdicts"),
    "Timeline": Tab("gui.evolution.timeline", "TimelinePage", "Every version, and the way back to it", True),
}
