"""The record of one finding, and the wording that pages and commands share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.drift.tasks import Task
from ctxlab.core.text.wording import count, dollars

Kind = Literal["loop", "failed_streak", "interruption", "reread", "lost_in_compaction"]

LABELS: dict[Kind, str] = {
    "loop": "Loop",
    "failed_streak": "Failed calls",
    "interruption": "Interruption",
    "reread": "Read again",
    "lost_in_compaction": "Lost in compaction",
}
EXCERPT_CHARS = 160  # fits a line or two of a terminal


class Trouble(Struct, frozen=True):
    kind: Kind
    index: int  # the message where the trouble begins
    explanation: str
    evidence: tuple[str, ...] = ()  # excerpts of the transcript
    turns: tuple[int, ...] = ()  # the replies that were spent on it, by message index
    outputs: tuple[int, ...] = ()  # the messages whose output need not have been fetched
    calls: tuple[str, ...] = ()  # the ids of the calls that fetched it
    tokens: int = 0
    cost_usd: float = 0.0
    estimated: bool = False  # the usage is simulated, or the price is a guess

    @property
    def place(self) -> int:
        """The index of the message that decides the finding's turn. An interruption follows the turn that it stops."""
        return min((self.index, *self.turns))


def shifted_trouble(found: Trouble, by: int) -> Trouble:
    turns, outputs = (tuple(index + by for index in indices) for indices in (found.turns, found.outputs))
    return replace(found, index=found.index + by, turns=turns, outputs=outputs)


def excerpt(text: str) -> str:
    line = " ".join(text[: 4 * EXCERPT_CHARS].split())
    return line if len(line) <= EXCERPT_CHARS else line[: EXCERPT_CHARS - 1] + "…"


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
    """Sum up several sessions. `numbers` has each troubled session's count of findings by kind."""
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
