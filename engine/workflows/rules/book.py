"""A knowledge base's rules as they are shown, and what a check of them finds."""

from dataclasses import dataclass

from engine.cells.perceived import MEASURES
from engine.words import counted
from engine.workflows.cells.knowledge import Knowledge
from engine.workflows.rules.stating import PATTERNS
from ontology.editing import Draft, drafts
from ontology.form import Form, form_of, sentence
from ontology.influence import idle_rules
from ontology.knowledge import Reasoning
from ontology.reader import parse_document
from ontology.rules import Rule
from ontology.schema import Schema


@dataclass(frozen=True)
class Entry:
    rule: Rule
    form: Form | None  # None if it is too complex for one.
    says: str  # From its conditions where there is a form, since its wording may be out of date.
    problem: str


@dataclass(frozen=True)
class Book:
    knowledge: Knowledge
    entries: tuple[Entry, ...]

    @property
    def gaps(self) -> list[Reasoning]:
        return [each for each in self.knowledge.base.table if not each.concluded]

    @property
    def conflicts(self) -> list[Reasoning]:
        return [each for each in self.knowledge.base.table if len(each.concluded) > 1]

    @property
    def problems(self) -> list[str]:
        return [*filter(None, (entry.problem for entry in self.entries)), *self.knowledge.base.omissions]

    @property
    def coverage(self) -> str:
        total = len(self.knowledge.base.table)
        gaps = f"No rule covers {len(self.gaps)} of the {total} combinations of findings."
        said = gaps if self.gaps else f"A rule covers each of the {total} combinations of findings."
        if self.conflicts:
            said += f" Rules differ in {counted(len(self.conflicts), 'combination')}: the most severe wins."
        return said


def read_book(knowledge: Knowledge) -> Book:
    base, written = knowledge.base, drafts(parse_document(knowledge.content))
    idle, entries = idle_rules(base), []
    for rule in base.rules:
        form = None if rule.obstacle else editable(base.schema, written[rule.name])
        says = sentence(base.schema, form, PATTERNS) if form else rule.comment
        entries.append(Entry(rule, form, says, rule.complaint if rule.obstacle else idle.get(rule.name, "")))
    return Book(knowledge, tuple(entries))


def editable(schema: Schema, rule: Draft) -> Form | None:
    """A form compares only what Evidia measures."""
    form = form_of(schema, rule)
    return form if form and all(limit.measure in MEASURES for limit in form.limits) else None
