"""One finding. It round-trips through JSON."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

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
    index: int  # of the message where it begins
    explanation: str
    evidence: tuple[str, ...] = ()  # excerpts of the transcript
    turns: tuple[int, ...] = ()  # the replies that were spent on it, by message index
    outputs: tuple[int, ...] = ()  # the messages whose output need not have been fetched
    calls: tuple[str, ...] = ()  # the ids of the calls that fetched it
    tokens: int = 0
    cost_usd: float = 0.0
    estimated: bool = False  # the log has no usage, so the cost is simulated

    @property
    def place(self) -> int:
        """The message whose turn it belongs to. An interruption comes after the turn that it stops."""
        return min((self.index, *self.turns))


def shifted_trouble(found: Trouble, by: int) -> Trouble:
    turns, outputs = (tuple(index + by for index in indices) for indices in (found.turns, found.outputs))
    return replace(found, index=found.index + by, turns=turns, outputs=outputs)


def excerpt(text: str) -> str:
    line = " ".join(text[: 4 * EXCERPT_CHARS].split())
    return line if len(line) <= EXCERPT_CHARS else line[: EXCERPT_CHARS - 1] + "…"
