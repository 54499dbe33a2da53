"""Making a combination of findings conclude a class, and leaving every other as it was.

The most severe conclusion wins, so a milder rule would change nothing by itself: each more severe rule
that fires there is narrowed, into a rule for each way of differing from that combination.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import count

from ontology.editing import MAX_NAME, Draft, drafts, edit
from ontology.errors import KnowledgeError
from ontology.form import Form, draft_of, form_of, in_order
from ontology.knowledge import KnowledgeBase, load_content
from ontology.reader import parse_document
from ontology.schema import Case, Outcome, Schema

_NAME = "The knowledge base"


def conclude(content: bytes, ranks: Mapping[int, int]) -> bytes:
    """Rewrite the rules so that some combinations of findings conclude the given outcomes.

    `ranks` maps a place in `KnowledgeBase.table` to a place among the outcomes. Raises `KnowledgeError`.
    """
    before = load_content(content, _NAME)
    schema, old = before.schema, drafts(parse_document(content))
    was = {name: form for name, rule in old.items() if rule.enabled and (form := form_of(schema, rule))}
    forms, taken = dict(was), set(old)
    wanted = {before.table[place].case: schema.outcomes[rank] for place, rank in sorted(ranks.items())}
    for case, outcome in wanted.items():
        _narrow(schema, forms, taken, case, outcome)
    for case, outcome in wanted.items():
        new = Form(case.findings, (), outcome)
        if not any(new.implied_by(form) for form in forms.values()):
            name = free_name(taken)
            forms[name] = new
            taken.add(name)

    # A narrowed rule's old wording would no longer be true, so it is left to its conditions to speak.
    changed: dict[str, Draft | None] = {
        name: draft_of(before, forms[name], name, "") if name in forms else None
        for name, form in was.items()
        if forms.get(name) != form
    }
    added = [draft_of(before, form, name, "") for name, form in forms.items() if name not in old]
    result = edit(content, changed, added)
    _verify(before, load_content(result, _NAME), wanted, set(forms))
    return result


def free_name(taken: Collection[str], stem: str = "rule") -> str:
    """`stem` with the first number that no name in `taken` has. A rule3a counts as taking 3."""
    ends = [name.removeprefix(stem) for name in taken if name.startswith(stem)]
    used = {end[: len(end) - len(end.lstrip("0123456789"))] for end in ends}
    return next(f"{stem}{n}" for n in count(2 if stem.endswith(".") else 1) if str(n) not in used)


def _narrow(schema: Schema, forms: dict[str, Form], taken: set[str], case: Case, outcome: Outcome) -> None:
    """Narrow each more severe rule that fires on `case`, so that it no longer does."""
    severer = [
        n for n, form in forms.items() if form.covers(case) and form.outcome.severity > outcome.severity
    ]
    for name, form in [(name, forms.pop(name)) for name in severer]:
        for piece in _without(schema, form, case):
            if not any(piece.implied_by(other) for other in forms.values()):
                stem = (name.rpartition(".")[0] or name)[: MAX_NAME - 5]
                own = free_name(taken, f"{stem}.") if name in forms else name
                forms[own] = piece
                taken.add(own)


def _without(schema: Schema, form: Form, case: Case) -> Iterator[Form]:
    """Rules that together cover all that `form` does, except `case`."""
    for feature, seen in zip(schema.features, case.findings, strict=True):
        if seen not in form.findings:
            for other in feature.values:
                if other != seen:
                    yield replace(form, findings=in_order(schema, {*form.findings, other}))


def _verify(
    before: KnowledgeBase, after: KnowledgeBase, wanted: Mapping[Case, Outcome], simple: Collection[str]
) -> None:
    for old, new in zip(before.table, after.table, strict=True):
        if new.outcome != wanted.get(new.case, old.outcome):
            deciding = new.outcome.iri if new.outcome else None
            causes = [s.firing.clause.source for s in new.steps if s.firing.conclusion.predicate == deciding]
            cause = next((each for each in causes if each not in simple), "another rule")
            raise KnowledgeError(
                f"The findings {' '.join(new.case.names)} would not conclude what is meant, because of "
                f"{cause}, which is too complex to be narrowed here. Switch it off, or change it in Protégé."
            )
