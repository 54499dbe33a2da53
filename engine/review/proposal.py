"""A change that the verdicts speak for. Nothing changes until an expert accepts it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.reasoning.tuning import TunableParameter, Tuning
from ontology.schema import Feature


@dataclass(frozen=True)
class SetValue:
    parameter: TunableParameter
    value: float
    assumes: Tuning = field(default_factory=dict)  # Other proposed values, without which it would not hold.


@dataclass(frozen=True)
class Conclude:
    """Make the rules give a class for one combination of findings."""

    combination: int  # Its place in `KnowledgeBase.table`.
    rank: int


@dataclass(frozen=True)
class Retrain:
    feature: Feature | None  # None for the network that judges the whole item.


@dataclass(frozen=True)
class CheckRule:
    name: str


@dataclass(frozen=True)
class Proposal:
    key: str  # The same for as long as it is about the same thing.
    title: str
    evidence: str
    action: SetValue | Conclude | Retrain | CheckRule
    support: int  # How many verdicts it rests on.
    items: tuple[int, ...] = ()  # Reviewed items that show it.

    @property
    def is_applicable(self) -> bool:
        """Whether accepting it is all that it takes. The others lead to work on a rule or a network."""
        return isinstance(self.action, SetValue | Conclude)

    @property
    def value(self) -> float | None:
        if isinstance(self.action, Conclude):
            return self.action.rank
        return self.action.value if isinstance(self.action, SetValue) else None

    @property
    def sentence(self) -> str:
        return f"{self.evidence}: {self.title[0].lower()}{self.title[1:]}."


@dataclass(frozen=True)
class Rejections:
    """The support and the value that each proposal had when it was rejected, by key."""

    known: Mapping[str, tuple[int, float | None]] = field(default_factory=dict)

    def __contains__(self, proposal: Proposal) -> bool:
        """Whether it stays rejected. It comes back with a quarter more verdicts, or with another value."""
        if proposal.key not in self.known:
            return False
        support, value = self.known[proposal.key]
        moved = abs((proposal.value or 0) - (value or 0)) > 0.025
        return not moved and abs(proposal.support - support) < max(2, support / 4)
