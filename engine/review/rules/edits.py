"""Plans of changes to the rules, which can be read and previewed before a project applies them."""

from dataclasses import dataclass, replace

from engine.errors import EvidiaError
from engine.reasoning.knowledge import Knowledge, knowledge_from
from engine.review.rules.checking import CheckedRules, check_rules
from engine.words import counted
from ontology.concluding import conclude
from ontology.difference import differences
from ontology.editing import drafts, edit, find, switch
from ontology.form import Form, draft_of, form_of
from ontology.reader import parse_document

_EDITED = " (edited)"


@dataclass(frozen=True)
class Plan:
    """A change to the rules that has been worked out, but not applied."""

    basis: str  # The digest of the knowledge base that it would replace.
    checked: CheckedRules
    words: str  # For the timeline.
    changes: tuple[str, ...]
    warnings: tuple[str, ...]  # What the check finds afterwards, and did not before.

    @property
    def knowledge(self) -> Knowledge:
        return self.checked.knowledge


def whole(knowledge: Knowledge) -> bytes:
    """The OWL file, with the rules that the project has switched off marked so."""
    return switch(knowledge.content, knowledge.off) if knowledge.off else knowledge.content


def saving(
    now: Knowledge,
    old_name: str | None,
    *,
    form: Form | None = None,
    name: str | None = None,
    wording: str | None = None,
    enabled: bool | None = None,
) -> Plan:
    """Plan a change to the rule `old_name`, or with None a new rule. What is not given stays."""
    content = whole(now)
    if form and not (form.findings or form.limits):
        raise EvidiaError(
            f"A rule needs at least one finding or measurement, or it would hold for every {now.domain.noun}."
        )
    if old_name is None:
        assert form is not None
        added = draft_of(now.base, form, name or "", wording or "", enabled is not False)
        return _edited(now, edit(content, {}, [added]), f"Add “{name}”")
    rule = was = find(drafts(parse_document(content)), old_name)
    if form and not _same(form, form_of(now.base.schema, was)):
        # Its old wording would be shown beside every verdict, and would no longer be true.
        rule = draft_of(now.base, form, was.name, "", was.enabled)
    given = {"name": name, "comment": wording, "enabled": enabled}
    rule = replace(rule, **{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]
    words = f"Change “{old_name}”"
    if rule == replace(was, enabled=not was.enabled):
        words = f"Switch {'on' if rule.enabled else 'off'} “{old_name}”"
    return _edited(now, edit(content, {old_name: rule}), words)


def deleting(now: Knowledge, name: str) -> Plan:
    return _edited(now, edit(whole(now), {name: None}), f"Delete “{name}”")


def concluding(now: Knowledge, combination: int, rank: int) -> Plan:
    """Plan that one combination of findings concludes a class."""
    findings = ", ".join(each.wording for each in now.base.table[combination].case.findings)
    words = f"Conclude {now.base.schema.outcomes[rank].name} for {findings}"
    return _edited(now, conclude(whole(now), {combination: rank}), words)


def importing(now: Knowledge, new: Knowledge) -> Plan:
    without = f", without {', '.join(new.off)}" if new.off else ""
    return plan(now, new, f"Use the knowledge base {new.name}{without}")


def plan(now: Knowledge, new: Knowledge, words: str) -> Plan:
    before, after = check_rules(now), check_rules(new)
    known = set(before.problems)
    warnings = [problem for problem in after.problems if problem not in known]
    if opened := {gap.case.names for gap in after.gaps} - {gap.case.names for gap in before.gaps}:
        warnings.append(f"{counted(len(opened), 'combination')} of findings would be left without a rule.")
    changes = differences(now.content, new.content, now.domain.patterns, now.off, new.off)
    return Plan(now.digest, after, words, tuple(changes), tuple(warnings))


def _edited(now: Knowledge, content: bytes, words: str) -> Plan:
    if content == whole(now):
        return plan(now, now, words)
    return plan(now, knowledge_from(now.domain, now.name.removesuffix(_EDITED) + _EDITED, content), words)


def _same(form: Form, other: Form | None) -> bool:
    return other is not None and form.implied_by(other) and other.implied_by(form)
