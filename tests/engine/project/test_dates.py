from datetime import date

import pytest

from engine.errors import EvidiaError
from engine.project.cases import read_date


@pytest.mark.parametrize(
    "typed",
    [
        "2026-03-31",
        "2026/3/31",
        "20260331",
        "2026年3月31日",
        "31.03.2026",
        "3/31/2026",
        "31-MAR-2026",
        "March 31, 2026",
    ],
)
def test_a_date_with_one_reading_is_taken(typed):
    assert read_date(typed) == date(2026, 3, 31)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("01/02/2026", "either of two"), ("31/03/26", "not a date"), ("2026-02-30", "not a date")],
)
def test_any_other_is_never_guessed(typed, cause):
    with pytest.raises(EvidiaError, match=cause):
        read_date(typed)
