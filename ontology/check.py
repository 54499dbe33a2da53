"""Checking any OWL file: which rules can run, what is left out, and where the rules are silent or clash."""

from dataclasses import dataclass
from pathlib import Path

from ontology.errors import KnowledgeError
from ontology.fixpoint import Budget, Closure
from ontology.influence import idle_rules
from ontology.knowledge import KnowledgeBase, Reasoning, contradiction, locate, naming
from ontology.measurements import mark_failing_rules
from ontology.reader import read_document
from ontology.rules import Rule
from ontology.syntax import NOTHING
from ontology.theory import compile_theory


@dataclass(frozen=True)
class Report:
    """What checking a knowledge base found."""

    rules: tuple[Rule, ...]
    # What must be mended before it may diagnose.
    faults: tuple[str, ...]
    # What is left out or has no effect, but does not stop it.
    remarks: tuple[str, ...]
    # Every combination of findings; empty if they could not be worked out.
    table: tuple[Reasoning, ...]

    @property
    def runnable(self) -> int:
        return sum(not rule.obstacle for rule in self.rules)

    @property
    def gaps(self) -> list[Reasoning]:
        return [reasoning for reasoning in self.table if not reasoning.concluded]

    @property
    def conflicts(self) -> list[Reasoning]:
        return [reasoning for reasoning in self.table if len(reasoning.concluded) > 1]


def check(source: str | Path) -> Report:
    """Check any OWL file. Raises `KnowledgeError` only if it cannot be read at all."""
    with naming(source):
        document, budget = read_document(locate(source)), Budget()
        theory = mark_failing_rules(document, compile_theory(document, budget))
    faults = [rule.complaint for rule in theory.rules if rule.obstacle and rule.enabled]
    faults += theory.faults
    remarks = [rule.complaint for rule in theory.rules if rule.obstacle and not rule.enabled]
    try:
        # On its own too, so that a file without Evidia's annotations still has its rules run.
        facts = Closure.of(theory.clauses, Budget())
        faults += [contradiction(facts, impossible) for impossible in facts.members(NOTHING)[:1]]
        knowledge = KnowledgeBase(document, theory, budget)
        remarks += [] if theory.faults else idle_rules(knowledge).values()
    except KnowledgeError as error:
        faults.append(f"{str(error)[0].upper()}{str(error)[1:].rstrip('.')}.")
        return Report(theory.rules, tuple(dict.fromkeys(faults)), (*remarks, *theory.omissions), ())
    return Report(theory.rules, tuple(faults), (*remarks, *knowledge.omissions), knowledge.table)
