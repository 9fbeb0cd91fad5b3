"""Findings in plain words, the same on pages and in the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from ctxlab.core.drift.tasks import Task
from ctxlab.core.text.wording import count, dollars
from ctxlab.core.trouble.finding import Kind, Trouble

_NOUNS: dict[Kind, str] = {
    "loop": "loop",
    "failed_streak": "failed streak",
    "interruption": "interruption",
    "reread": "repeated read",
    "lost_in_compaction": "lossy compaction",
}


def kinds_in_words(numbers: Mapping[str, int]) -> str:
    *others, last = [count(numbers[kind], noun) for kind, noun in _NOUNS.items() if numbers.get(kind)]
    return f"{', '.join(others)} and {last}" if others else last


def trouble_in_words(found: Sequence[Trouble]) -> str:
    if not found:
        return "No loop, failed streak, interruption, repeated read or lossy compaction was found."
    return f"It has {kinds_in_words(Counter(one.kind for one in found))}."


def sessions_in_words(numbers: Sequence[Mapping[str, int]]) -> str:
    """`numbers` has the findings by kind of each session that has any."""
    total: Counter[str] = Counter()
    for own in numbers:
        total.update(own)
    return f"Trouble in {count(len(numbers), 'session')}: {kinds_in_words(total)}." if total else ""


def cost_in_words(found: Trouble) -> str:
    if not found.tokens:
        return ""
    usd = f"{'about ' if found.estimated else ''}{dollars(found.cost_usd)}"
    if found.outputs:
        return f"Carrying those ~{found.tokens:,} tokens cost {usd}."
    return f"{'That turn' if len(found.turns) == 1 else f'Those {len(found.turns):,} turns'} cost {usd}."


def tasks_in_words(tasks: Sequence[Task]) -> str:
    if not tasks:
        return ""
    usd = sum(task.carried_usd for task in tasks)
    carrying = f"; carrying the finished ones cost about {dollars(usd)}" if usd else ""
    return f"It seems to hold {len(tasks):,} tasks{carrying}."
