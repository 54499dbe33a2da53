"""Values that an expert has set, and the parameters in force that follow from them.

A `Tuning` holds only what was set, so the measured value is never lost. Its keys are `kr`, `a`, and a
letter with a feature's name, as in `w:N/C`.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from engine.cells.reliability import Parameters
from engine.errors import EvidiaError
from ontology.schema import Feature, Schema

Tuning = Mapping[str, float]

KR, THRESHOLD, WEIGHT, SENSITIVITY, SPECIFICITY = "kr", "a", "w", "m", "y"

_FIELDS = {
    KR: "kr",
    THRESHOLD: "threshold",
    WEIGHT: "weights",
    SENSITIVITY: "sensitivities",
    SPECIFICITY: "specificities",
}
_NOUNS = {WEIGHT: "weight", SENSITIVITY: "sensitivity", SPECIFICITY: "specificity"}
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_UNSET = ("measured", "default")
_ASSIGNMENT = re.compile(r"([^\s=;,]+)\s*=\s*([+-]?\d*[.,]?\d+\s*%?(?![^\s;,])|[^\s=;,]*)[\s;,]*")


@dataclass(frozen=True)
class Dial:
    """One parameter that can be set."""

    letter: str
    feature: Feature | None = None
    at: int = 0  # The feature's place in the knowledge base.

    @property
    def key(self) -> str:
        return f"{self.letter}:{self.feature.name}" if self.feature else self.letter

    @property
    def name(self) -> str:
        """As it is typed: `kr`, `a`, `m2`."""
        return f"{self.letter}{self.at + 1}" if self.feature else self.letter

    @property
    def symbol(self) -> str:
        return "a" if self.letter == THRESHOLD else self.name.capitalize().translate(_SUBSCRIPTS)

    @property
    def wording(self) -> str:
        if self.feature:
            return f"{_NOUNS[self.letter]} of {self.feature.wording}"
        return "trust in the rules" if self.letter == KR else "threshold of reliability"

    @property
    def is_measured(self) -> bool:
        """Whether its own value was measured of the model. The others are the knowledge base's defaults."""
        return self.letter in (SENSITIVITY, SPECIFICITY)

    def read(self, parameters: Parameters) -> float:
        value = getattr(parameters, _FIELDS[self.letter])
        return value[self.at] if self.feature else value


def dials_of(schema: Schema) -> list[Dial]:
    own = [Dial(letter, feature, at) for letter in _NOUNS for at, feature in enumerate(schema.features)]
    return [Dial(KR), Dial(THRESHOLD), *own]


def tuned(measured: Parameters, schema: Schema, tuning: Tuning) -> Parameters:
    """The parameters in force."""

    def each(letter: str) -> tuple[float, ...]:
        dials = (Dial(letter, feature, at) for at, feature in enumerate(schema.features))
        return tuple(tuning.get(dial.key, dial.read(measured)) for dial in dials)

    return replace(
        measured,
        kr=tuning.get(KR, measured.kr),
        threshold=tuning.get(THRESHOLD, measured.threshold),
        weights=each(WEIGHT),
        sensitivities=each(SENSITIVITY),
        specificities=each(SPECIFICITY),
    )


def turned(schema: Schema, tuning: Tuning, values: Mapping[Dial, float | None]) -> dict[str, float]:
    """`tuning` with these values; None goes back to the measured one.

    Weights add up to 1, so those not named share the rest in their present proportions, and all go back
    together.
    """
    for dial, value in values.items():
        if value is not None:
            _check(dial, value)
    result = {**tuning, **{dial.key: value for dial, value in values.items()}}
    named = {dial.key: value for dial, value in values.items() if dial.letter == WEIGHT}
    now = {
        dial.key: tuning.get(dial.key, dial.feature.weight)
        for dial in dials_of(schema)
        if dial.feature and dial.letter == WEIGHT
    }
    given = {key: value for key, value in named.items() if value is not None}
    if given and len(given) < len(named):
        raise EvidiaError("The weights go back to their defaults together, so no other can be set at once.")
    if named:
        result |= _sharing(now, given) if given else dict.fromkeys(now)
    return {key: value for key, value in result.items() if value is not None}


def parse(schema: Schema, words: Iterable[str]) -> dict[Dial, float | None]:
    """From words such as `kr=0.8`, `A = 0,85`, `m2=90%` or `y1=measured`."""
    known = {name.casefold(): dial for dial in dials_of(schema) for name in (dial.name, dial.symbol)}
    known["threshold"] = Dial(THRESHOLD)
    text, values = " ".join(words).strip(), dict[Dial, float | None]()
    while text or not values:
        found = _ASSIGNMENT.match(text)
        if found is None:
            raise EvidiaError(f"“{text}” sets nothing. Write NAME=VALUE, as in kr=0.8.")
        name, value = found.groups()
        if (dial := known.get(name.casefold())) is None:
            names = ", ".join(each.name for each in dials_of(schema))
            raise EvidiaError(f"“{name}” is not a parameter. They are {names}.")
        if dial in values:
            raise EvidiaError(f"{dial.name} is given twice.")
        values[dial], text = _number(dial, value), text[found.end() :]
    return values


def figure(value: float) -> str:
    """Two decimals, or up to four where they matter."""
    return f"{value:.4f}".removesuffix("0").removesuffix("0")


def differences(schema: Schema, measured: Parameters, before: Tuning, after: Tuning) -> list[str]:
    """Such as “Kr from 0.75 to 0.87”."""
    old, new = tuned(measured, schema, before), tuned(measured, schema, after)
    moved = [dial for dial in dials_of(schema) if before.get(dial.key) != after.get(dial.key)]
    said = []
    for dial in moved:
        name = f"{dial.symbol} ({dial.feature.wording})" if dial.feature else dial.symbol
        was, now = (
            figure(values[dial.key]) if dial.key in values else f"{dial.read(measured):.2f}"
            for values in (before, after)
        )
        if dial.letter == WEIGHT:  # They only move together.
            name = "the weights"
            was, now = (" : ".join(f"{weight:.2f}" for weight in each.weights) for each in (old, new))
        if dial.key not in after:
            said.append(
                f"{name} from {was} back to the {'measured' if dial.is_measured else 'default'} {now}"
            )
        else:
            said.append(f"{name} to stay at {now}" if was == now else f"{name} from {was} to {now}")
    return list(dict.fromkeys(said))


def _check(dial: Dial, value: float) -> None:
    if dial.letter == THRESHOLD and not 0.5 < value < 1:
        raise EvidiaError(f"a, the {dial.wording}, must lie above 0.5 and below 1, not {value:g}.")
    if not 0 <= value <= 1:
        raise EvidiaError(f"{dial.name}, the {dial.wording}, must lie between 0 and 1, not {value:g}.")


def _sharing(now: Mapping[str, float], given: Mapping[str, float]) -> dict[str, float]:
    total, others = sum(given.values()), {key: value for key, value in now.items() if key not in given}
    if total > 1 + 1e-6 or (not others and total < 1 - 1e-6):
        raise EvidiaError(f"The weights must add up to 1, and those given add up to {total:g}.")
    rest, held = max(0.0, 1 - total), sum(others.values())
    shares = {key: value / held if held else 1 / len(others) for key, value in others.items()}
    return {key: given[key] if key in given else round(rest * shares[key], 9) for key in now}


def _number(dial: Dial, text: str) -> float | None:
    if text.casefold() in _UNSET:
        return None
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise EvidiaError(f"{dial.name}: “{text}” is neither a number nor “measured”.") from None
