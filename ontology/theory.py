"""A document as the engine sees it: its rules, the clauses of its axioms, and what is left out."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from textwrap import shorten

from ontology.axioms import axiom_clauses, split
from ontology.errors import Unsupported
from ontology.fixpoint import Budget
from ontology.logic import Clause
from ontology.rules import MAX_CLAUSES, Rule, compile_rule
from ontology.syntax import RDFS, Document, Node, WrittenRule, render, text_of

# Turning an axiom into a clause costs about as much as this many steps of reasoning.
_CLAUSE_STEPS = 20


@dataclass(frozen=True)
class Theory:
    rules: tuple[Rule, ...]
    axioms: tuple[Clause, ...]
    # A sentence for each import that is not loaded, and each axiom that is not applied.
    omissions: tuple[str, ...]
    # What stops it from diagnosing, and is no one rule's fault.
    faults: tuple[str, ...] = ()

    @property
    def clauses(self) -> tuple[Clause, ...]:
        return (*self.axioms, *(clause for rule in self.rules if rule.enabled for clause in rule.clauses))


def compile_theory(document: Document, budget: Budget) -> Theory:
    omissions = [
        f"The import {iri} is not loaded, so its axioms and rules are not applied. Merge it into this file."
        for iri in document.imports
    ]
    clauses: list[Clause] = []
    for axiom in document.axioms:
        omissions += _apply(axiom, clauses, budget)
    return Theory(_rules(document, budget), tuple(clauses), tuple(dict.fromkeys(omissions)))


def _apply(axiom: Node, clauses: list[Clause], budget: Budget) -> list[str]:
    """Add the clauses of what can be applied, and return a sentence if that is not all."""
    whole = render(axiom)
    text = shorten(whole, 300, placeholder=" …") if len(whole) > 300 else whole
    applied, reason = False, ""
    for piece in split(axiom):
        found = []
        try:
            found = list(islice(axiom_clauses(piece, text), MAX_CLAUSES + 1))
            if len(found) > MAX_CLAUSES:
                raise Unsupported(f"it stands for more than {MAX_CLAUSES:,} simple rules")
            clauses += found
            applied = True
        except Unsupported as obstacle:
            reason = reason or str(obstacle)
        budget.spend(_CLAUSE_STEPS + sum(len(clause.body) + 1 for clause in found))
    extent = "applied only in part" if applied else "not applied"
    return [f"The axiom {text} is {extent}: {reason}."] if reason else []


def named_rules(document: Document) -> dict[str, WrittenRule]:
    """The rules in the file's order, each under a unique name."""
    named: dict[str, WrittenRule] = {}
    seen: Counter[str] = Counter()
    for written in document.rules:
        name = label = text_of(written.annotations, RDFS + "label") or "unnamed"
        while name in named:
            seen[label] += 1
            name = f"{label} ({seen[label] + 1})"
        named[name] = written
    return named


def _rules(document: Document, budget: Budget) -> tuple[Rule, ...]:
    """The compiled rules, sorted by name because Protégé shuffles them on saving."""
    rules = []
    for name, written in named_rules(document).items():
        rule = compile_rule(name, written)
        budget.spend(sum(_CLAUSE_STEPS + len(clause.body) for clause in rule.clauses))
        rules.append(rule)
    return tuple(sorted(rules, key=lambda rule: re.sub("[0-9]+", lambda n: n[0].zfill(9), rule.name)))
