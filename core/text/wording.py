"""How figures and lists are written for people."""

from __future__ import annotations

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float | None) -> str:
    """Never rounds a loss away: anything short of all is at most 99.9%."""
    if share is None:
        return "n/a"
    return "100%" if share == 1 else f"{min(share, 0.999) if share < 1 else share:.1%}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "n/a"
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"


def times(ratio: float | None) -> str:
    return "n/a" if ratio is None else f"{ratio:.2f}×"


def first_few(items: Sequence[object], shown: int) -> list[str]:
    """The first items and, if there are others, how many."""
    rest = len(items) - shown
    return [*map(str, items[:shown]), *([f"and {rest:,} more"] if rest > 0 else [])]
