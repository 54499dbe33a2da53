"""A cell's evidence in the doctor's words, the same in the window and on the command line."""

from engine.cells.card import CellCard, SubFeature
from engine.cells.perceived import MEASURES, OVERLAPPED, Perceived, ScaleTrust
from engine.cells.verdicts import Judge, Verdict
from engine.reasoning.tuning import tunable_parameters

_LIMITS = {
    "range": "is the top of the normal range among the {} that the model learned from",
    "grade": "best parts high grade from low grade among the {} that the model learned from",
    "median": "is the median of the {} that the model learned from",
}


def amount(measure: str, value: float, finer: int = 0) -> str:
    digits = 3 if 0 < value < 0.1 else 2 if value < 10 else 0
    return f"{value:,.{digits + finer}f} {MEASURES[measure].unit}".strip()


def against(cell: Perceived, network: SubFeature) -> str:
    """A measurement beside its limit, such as “112 µm² > 72 µm²”, in enough digits to tell them apart."""
    measure, limit = network.measure, network.threshold
    if (value := cell.measurements.get(measure)) is None:
        return measured(cell, measure)
    finer = next((n for n in range(3) if amount(measure, value, n) != amount(measure, limit, n)), 0)
    sign = ">" if value > limit else "≤"
    return f"{measured(cell, measure, finer)} {sign} {amount(measure, limit, finer)}"


def limit_sentence(card: CellCard, network: SubFeature) -> str:
    """Where a finding's limit comes from: it is the model's own, and no cytologist's criterion."""
    ways = {each["measure"]: each["chosen_as"] for each in card.settings.get("derivations", ())}
    cells = "drawn cells" if card.synthetic else "cells"
    origin = _LIMITS.get(
        ways.get(network.measure, ""), "was derived from the {} that the model learned from"
    ).format(cells)
    return f"The limit, {amount(network.measure, network.threshold)}, {origin}."


def measured(cell: Perceived, measure: str, finer: int = 0) -> str:
    """A measurement, such as “112 µm²”. An area at a doubtful scale says so."""
    if measure not in cell.measurements:
        return "not measured"
    guessed = MEASURES[measure].rests_on_scale and cell.scale is not ScaleTrust.STATED
    return amount(measure, cell.measurements[measure], finer) + (" (assumed)" if guessed else "")


def network_for(card: CellCard, finding: str) -> SubFeature:
    return next(each for each in card.sub_features if finding in (each.above, each.below))


def finding_sentence(card: CellCard, cell: Perceived, finding: str, wording: str) -> str:
    """A finding with its measurement, such as “enlarged nucleus, 112 µm²”."""
    return f"{wording}, {measured(cell, network_for(card, finding).measure)}"


def rules_in_words(judge: Judge, verdict: Verdict) -> list[str]:
    """The rules that led to a class, the deciding ones first; or why none did."""
    reasoning = verdict.reasoning
    assert reasoning is not None
    if reasoning.outcome is None:
        subject, kind = judge.knowledge.schema.subject, reasoning.case.kind
        if kind.name == OVERLAPPED:
            return ["Most of its edge is hidden, so its size is unknown. No rule covers its nucleus alone."]
        if kind != subject:
            return [f"It looks like a {kind.wording}, and the rules are written for a {subject.wording}."]
        return ["No rule covers these findings."]
    lines = []
    for outcome in reasoning.concluded:
        steps = {
            s.firing.clause.source: s for s in reasoning.steps if s.firing.conclusion.predicate == outcome.iri
        }
        comments = {rule.name: rule.comment for rule in reasoning.rules}
        lines += [
            f"{name}: {comments[name]}" if comments.get(name) else s.sentence for name, s in steps.items()
        ]
    if len(reasoning.concluded) > 1:
        lines.append(f"The most severe wins: {reasoning.outcome.name}.")
    return list(dict.fromkeys(lines))


def set_sentence(judge: Judge, card: CellCard) -> str:
    """Each value in force that differs from the measured or default one, beside that. It may be empty."""
    own, said = Judge.of(judge.knowledge, card).parameters, []
    for parameter in tunable_parameters(judge.knowledge.schema):
        if (value := parameter.read(judge.parameters)) != parameter.read(own):
            source = "measured" if parameter.is_measured else "default"
            said.append(f"{parameter.wording} {value:.2f} ({source} {parameter.read(own):.2f})")
    return f"Set by hand: {'; '.join(said)}." if said else ""
