from engine.reasoning.reliability import (  # noqa
    FOLLOWS_FROM,
    PROBABILITY,
    RESTS_ON,
    RESULT,
    RULES,
    SENSITIVITY,
    SPECIFICITY,
    TRUST,
    Chain,
    Triple,
)
