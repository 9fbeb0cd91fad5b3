"""Times as logs record them and as people write them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product
from typing import Any

FIRST_SECOND = 100_000  # a smaller number is a year, a position or a spreadsheet's day, not a time in 1970
LAST_SECOND = 32_503_680_000  # the year 3000; a larger time is in milliseconds, or finer
LONGEST = 40  # characters

_DAYS = ("%Y/%m/%d", "%Y年%m月%d日", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def as_time(value: Any) -> float | None:
    """Seconds since the epoch, from a date (UTC unless it says otherwise) or a count of seconds to nanoseconds."""
    if isinstance(value, str):
        try:
            moment: datetime | None = datetime.fromisoformat(value)
        except ValueError:
            if re.fullmatch(r"\d{1,19}(\.\d*)?", value):
                return as_time(float(value))
            moment = _written(" ".join(value.replace(",", " ").split())) if len(value) <= LONGEST else None
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() if moment else 0
        return seconds if 0 < seconds < LAST_SECOND else None
    if type(value) in (int, float) and value >= FIRST_SECOND:
        for per_second in (1, 10**3, 10**6, 10**9):
            if value < LAST_SECOND * per_second:
                return float(value / per_second)
    return None


def _written(text: str) -> datetime | None:
    """A date as a person or a spreadsheet writes it, unless it can be read two ways, as 01/02/2025 can."""
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    readings = set()
    clocks = _CLOCKS[1:] if ":" in text else _CLOCKS[:1]
    for day, clock in product(_DAYS if re.search(r"\d{4}", text) else (), clocks):
        with suppress(ValueError):
            readings.add(datetime.strptime(text, day + clock))
    return readings.pop() if len(readings) == 1 else None


def unread_time(value: Any) -> str:
    """What to tell the user about a date that `as_time` could not read."""
    return (
        f"Dates such as {str(value)[:LONGEST]!r} are ambiguous or unknown, and were left out. Write them as 2025-01-31."
    )


def iso_time(seconds: float | None) -> str:
    """A time as agents' logs spell it; the present, if there is none."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
