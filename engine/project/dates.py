"""Dates as people type them. One that could be either of two days is never guessed."""

import re
from contextlib import suppress
from datetime import date, datetime

from engine.errors import EvidiaError

_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def read_date(typed: str) -> date:
    text = " ".join(re.findall(r"\d+|[A-Za-z]+", re.sub(r"^\s*(\d{4})(\d\d)(\d\d)\s*$", r"\1 \2 \3", typed)))
    days = set()
    for form in _FORMS:
        with suppress(ValueError):
            days.add(datetime.strptime(text, form).date())
    if len(days) != 1:
        cause = "could be either of two days" if days else "is not a date"
        raise EvidiaError(f"“{typed[:30]}” {cause}. Write it with the year first, as 2026-03-31.")
    return days.pop()
