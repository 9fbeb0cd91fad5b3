"""How figures and lists are written for people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

# How sure a cost is. "estimated": its usage or its price is a guess. "partial": calls are missing, so it is too low.
Certainty = Literal["recorded", "estimated", "partial"]
CERTAINTY_WORDS = {"recorded": "", "estimated": "about ", "partial": "at least "}
CERTAINTY_MARKS = "~ marks an estimate, where usage or a price is unknown. + marks a sum that lacks some calls."


def certainty_of(estimated: object, partial: object = False) -> Certainty:
    """An estimate may be too high, so it is never called partial."""
    return "estimated" if estimated else "partial" if partial else "recorded"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float | None) -> str:
    """Never rounds a loss away: anything short of all is at most 99.9%."""
    if share is None:
        return "n/a"
    return "100%" if share == 1 else f"{min(share, 0.999) if share < 1 else share:.1%}"


def dollars(amount: float | None, certainty: Certainty = "recorded") -> str:
    """Write an amount as $1.20, as ~$1.20 if it is estimated, or as $1.20+ if it is partial."""
    if amount is None:
        return "n/a"
    text = f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"
    return {"recorded": text, "estimated": f"~{text}", "partial": f"{text}+"}[certainty]


def times(ratio: float | None) -> str:
    return "n/a" if ratio is None else f"{ratio:.2f}×"


def first_few(items: Sequence[object], shown: int) -> list[str]:
    """The first items and, if there are others, how many."""
    rest = len(items) - shown
    return [*map(str, items[:shown]), *([f"and {rest:,} more"] if rest > 0 else [])]


def name_messages(indices: Iterable[int], noun: str = "message") -> str:
    """For a note: "message 3", or "messages 3, 5, 8 and 2 more"."""
    ordered = sorted(set(indices))
    return f"{noun}{'s' if len(ordered) > 1 else ''} {', '.join(first_few(ordered, 3))}".replace(", and", " and")
