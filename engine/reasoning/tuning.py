"""Values that an expert has set, and the parameters in force that follow from them.

A `Tuning` holds only what was set, so the measured value is never lost. Its keys are `kr`, `a`, a
letter with a feature's name, as in `w:N/C`, and `kr:` with a rule's name.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from engine.errors import EvidiaError
from engine.reasoning.reliability import PUBLISHED_THRESHOLD, Parameters
from ontology.schema import Feature, Schema
from ontology.vocabulary import MAX_LIMIT

Tuning = Mapping[str, float]

KR, THRESHOLD, WEIGHT, SENSITIVITY, SPECIFICITY, LIMIT = "kr", "a", "w", "m", "y", "limit"
ACCURACY = "acc"

_FIELDS = {
    KR: "kr",
    ACCURACY: "accuracy",
    THRESHOLD: "threshold",
    WEIGHT: "weights",
    SENSITIVITY: "sensitivities",
    SPECIFICITY: "specificities",
    LIMIT: "limits",
}
_NOUNS = {WEIGHT: "weight", SENSITIVITY: "sensitivity", SPECIFICITY: "specificity"}
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_UNSET = ("measured", "default")
_ASSIGNMENT = re.compile(
    r"([kK][rR]:[^=]*[^\s=]|[^\s=;,]+)\s*=\s*([+-]?\d*[.,]?\d+\s*%?(?![^\s;,])|[^\s=;,]*)[\s;,]*"
)


@dataclass(frozen=True)
class TunableParameter:
    """One parameter that can be set."""

    letter: str
    feature: Feature | None = None
    at: int = 0  # The feature's place in the knowledge base.
    rule: str = ""  # The rule whose own Kr it is.

    @property
    def key(self) -> str:
        if self.rule:
            return f"{KR}:{self.rule}"
        if self.letter == LIMIT and self.feature and self.feature.measure:  # It holds for one measure only.
            return f"{LIMIT}:{self.feature.name}:{self.feature.measure.name}"
        return f"{self.letter}:{self.feature.name}" if self.feature else self.letter

    @property
    def name(self) -> str:
        """Its name as it is typed: `kr`, `a`, `m2`, `kr:rule3`."""
        return f"{self.letter}{self.at + 1}" if self.feature else self.key

    @property
    def symbol(self) -> str:
        if self.rule:
            return f"Kr of {self.rule}"
        return "a" if self.letter == THRESHOLD else self.name.capitalize().translate(_SUBSCRIPTS)

    @property
    def wording(self) -> str:
        if self.letter == LIMIT and self.feature and self.feature.measure:
            return f"limit of {self.feature.measure.wording}"
        if self.feature:
            return f"{_NOUNS[self.letter]} of {self.feature.wording}"
        if self.letter == ACCURACY:
            return "accuracy of the network"
        return f"trust in {self.rule or 'the rules'}" if self.letter == KR else "threshold of reliability"

    @property
    def is_rate(self) -> bool:
        return self.letter in (SENSITIVITY, SPECIFICITY)

    @property
    def is_measured(self) -> bool:
        """Whether its own value was measured of the model's network. The others are defaults."""
        return self.letter == ACCURACY or (self.is_rate and not (self.feature and self.feature.measure))

    @property
    def source(self) -> str:
        """Where its value comes from when none is set."""
        return "measured" if self.is_measured else "default"

    def read(self, parameters: Parameters) -> float:
        if self.rule:
            return parameters.trust_in([self.rule])[0]
        value = getattr(parameters, _FIELDS[self.letter])
        return value[self.at] if self.feature else value


def tunable_parameters(schema: Schema) -> list[TunableParameter]:
    own = [
        TunableParameter(letter, feature, at)
        for letter in _NOUNS
        for at, feature in enumerate(schema.features)
    ]
    common = TunableParameter(KR), TunableParameter(THRESHOLD)
    return [
        *common,
        *own,
        *limit_parameters(schema),
        TunableParameter(ACCURACY),
        *map(trust_parameter, schema.rules),
    ]


def trust_parameter(rule: str) -> TunableParameter:
    return TunableParameter(KR, rule=rule)


def limit_parameters(schema: Schema) -> list[TunableParameter]:
    return [TunableParameter(LIMIT, each, at) for at, each in enumerate(schema.features) if each.measure]


def tuned(measured: Parameters, schema: Schema, tuning: Tuning) -> Parameters:
    """The parameters in force: the measured ones, with the set values in their place."""

    def each(letter: str) -> tuple[float, ...]:
        tunable = (TunableParameter(letter, feature, at) for at, feature in enumerate(schema.features))
        return tuple(tuning.get(parameter.key, parameter.read(measured)) for parameter in tunable)

    return replace(
        measured,
        accuracy=tuning.get(ACCURACY, measured.accuracy),
        kr=tuning.get(KR, measured.kr),
        threshold=tuning.get(THRESHOLD, measured.threshold),
        weights=each(WEIGHT),
        sensitivities=each(SENSITIVITY),
        specificities=each(SPECIFICITY),
        limits=each(LIMIT) if measured.limits else (),
        trusts=tuple((rule, tuning[key]) for rule in schema.rules if (key := f"{KR}:{rule}") in tuning),
    )


def with_values(
    schema: Schema, tuning: Tuning, values: Mapping[TunableParameter, float | None]
) -> dict[str, float]:
    """`tuning` with these values; None goes back to the measured one.

    Weights add up to 1, so those not named share the rest in their present proportions, and all go back
    together.
    """
    for parameter, value in values.items():
        if value is not None:
            _check(parameter, value)
    result = {**tuning, **{parameter.key: value for parameter, value in values.items()}}
    named = {parameter.key: value for parameter, value in values.items() if parameter.letter == WEIGHT}
    now = {
        parameter.key: tuning.get(parameter.key, parameter.feature.weight)
        for parameter in tunable_parameters(schema)
        if parameter.feature and parameter.letter == WEIGHT
    }
    given = {key: value for key, value in named.items() if value is not None}
    if given and len(given) < len(named):
        raise EvidiaError("The weights go back to their defaults together, so no other can be set at once.")
    if named:
        result |= _sharing(now, given) if given else dict.fromkeys(now)
    return {key: value for key, value in result.items() if value is not None}


def for_another_network(tuning: Tuning) -> dict[str, float]:
    """The values without Acc, and without a threshold lowered along with it, which would pass too much."""
    lowered = ACCURACY in tuning and tuning.get(THRESHOLD, 1) < PUBLISHED_THRESHOLD
    return {key: value for key, value in tuning.items() if key not in (ACCURACY, lowered and THRESHOLD)}


def checked(schema: Schema, tuning: Tuning) -> dict[str, float]:
    """Refuse a tuning with an unknown key or a value out of range, and complete its weights."""
    tunable = {parameter.key: parameter for parameter in tunable_parameters(schema)}
    if unknown := [key for key in tuning if key not in tunable]:
        raise EvidiaError(f"The knowledge base has no parameter “{unknown[0]}”.")
    return with_values(schema, {}, {tunable[key]: value for key, value in tuning.items()})


def parse(schema: Schema, words: Iterable[str]) -> dict[TunableParameter, float | None]:
    """Read values from words such as `kr=0.8`, `A = 0,85`, `m2=90%` or `y1=measured`."""
    known = {
        name.casefold(): parameter
        for parameter in tunable_parameters(schema)
        for name in (parameter.name, parameter.symbol)
    }
    known["threshold"] = TunableParameter(THRESHOLD)
    text, values = " ".join(words).strip(), dict[TunableParameter, float | None]()
    while text or not values:
        found = _ASSIGNMENT.match(text)
        if found is None:
            raise EvidiaError(f"“{text}” sets nothing. Write NAME=VALUE, as in kr=0.8.")
        name, value = found.groups()
        if (parameter := known.get(name.casefold())) is None:
            names = ", ".join(each.name for each in tunable_parameters(schema))
            raise EvidiaError(f"“{name}” is not a parameter. They are {names}.")
        if parameter in values:
            raise EvidiaError(f"{parameter.name} is given twice.")
        values[parameter], text = _number(parameter, value), text[found.end() :]
    return values


def figure(value: float) -> str:
    """Write a value with two decimals, or up to four where they matter."""
    return f"{value:.4f}".removesuffix("0").removesuffix("0")


def differences(schema: Schema, measured: Parameters, before: Tuning, after: Tuning) -> list[str]:
    """Say how two tunings differ, as in “the trust in the rules from 0.75 to 0.87”."""
    old, new = tuned(measured, schema, before), tuned(measured, schema, after)
    moved = [
        parameter
        for parameter in tunable_parameters(schema)
        if before.get(parameter.key) != after.get(parameter.key)
    ]
    said = []
    for parameter in moved:
        name = f"the {parameter.wording}"
        was, now = (
            figure(parameter.read(each)) if parameter.key in values else f"{parameter.read(each):.2f}"
            for values, each in ((before, old), (after, new))
        )
        if parameter.letter == WEIGHT:  # They only move together.
            name = "the weights"
            was, now = (" : ".join(f"{weight:.2f}" for weight in each.weights) for each in (old, new))
        if parameter.key not in after:
            said.append(
                f"{name} from {was} back to the {'common' if parameter.rule else parameter.source} {now}"
            )
        else:
            said.append(f"{name} to stay at {now}" if was == now else f"{name} from {was} to {now}")
    return list(dict.fromkeys(said))


def _check(parameter: TunableParameter, value: float) -> None:
    if parameter.letter == THRESHOLD and not 0.5 < value < 1:
        raise EvidiaError(f"a, the {parameter.wording}, must lie above 0.5 and below 1, not {value:g}.")
    most = MAX_LIMIT if parameter.letter == LIMIT else 1
    if not 0 <= value <= most:
        raise EvidiaError(
            f"{parameter.name}, the {parameter.wording}, must lie between 0 and {most:,}, not {value:g}."
        )


def _sharing(now: Mapping[str, float], given: Mapping[str, float]) -> dict[str, float]:
    """All the weights, where those not `given` share what is left."""
    total, others = sum(given.values()), {key: value for key, value in now.items() if key not in given}
    if total > 1 + 1e-6 or (not others and total < 1 - 1e-6):
        raise EvidiaError(f"The weights must add up to 1, and those given add up to {total:g}.")
    rest, held = max(0.0, 1 - total), sum(others.values())
    shares = {key: value / held if held else 1 / len(others) for key, value in others.items()}
    return {key: given[key] if key in given else round(rest * shares[key], 9) for key in now}


def _number(parameter: TunableParameter, text: str) -> float | None:
    if text.casefold() in _UNSET:
        return None
    is_share = text.endswith("%") and parameter.letter != LIMIT  # A limit is in its measure's own unit.
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if is_share else 1)
    except ValueError:
        raise EvidiaError(f"{parameter.name}: “{text}” is neither a number nor “measured”.") from None
