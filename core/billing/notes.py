"""What a reader of a bill must be told, as records that add up over sessions. All of their wording is here."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from ctxlab.core.text.wording import count, dollars

NoteKind = Literal[
    "no model",
    "no price",
    "no tier price",
    "no output price",
    "what if",
    "no usage",
    "no cache counts",
    "output missing",
    "subagents missing",
    "beyond the log",
    "agent higher",
    "agent lower",
    "copied",
    "no tools",
    "unreadable",
]


class BillNote(Struct, frozen=True):
    """A caveat on a bill. Notes that differ only in `amount`, a count or a sum of dollars, are added up."""

    kind: NoteKind
    amount: float = 0
    subject: str = ""
    stand_in: str = ""  # the price that was used instead

    def __str__(self) -> str:
        number, usd = round(self.amount), dollars(self.amount)
        estimated = f"so it is estimated at the price of {self.stand_in}"
        return {
            "no model": f"The recording names no model, {estimated}. You can name a model or give a price.",
            "no price": f"No price is known for {self.subject}, {estimated}. Give a price, or run `ctxlab prices`.",
            "no tier price": f"No price is known for {self.subject}, so it is estimated at {self.stand_in} price.",
            "no output price": f"Your price for {self.subject} has no figure for output, so that is an estimate.",
            "what if": f"The whole bill is simulated, for another {self.subject} than the recorded one. Prompts keep "
            "their recorded sizes, and the cache is assumed to work wherever it could.",
            "no usage": f"No usage was recorded for {count(number, 'turn')}, which the bill leaves out.",
            "no cache counts": f"No cache counts were recorded for {count(number, 'turn')}. Those are priced as "
            "uncached, and left out of the hit rate and the misses.",
            "output missing": "A log records far fewer output tokens than its replies hold: its bill was higher.",
            "subagents missing": f"The bill leaves out {count(number, 'subagent')} whose logs are not here. Claude "
            "Code keeps them in a folder beside the session's log.",
            "beyond the log": f"The agents' own totals hold {usd} for calls whose usage is not in the logs, such as "
            "compactions. The bill includes it.",
            "agent higher": f"The agents' own totals are {usd} higher than this bill, for the same calls.",
            "agent lower": f"The agents' own totals are {usd} lower than this bill, for the same calls.",
            "copied": "Another log, such as a resumed session's or the proxy's, also holds "
            f"{count(number, 'turn')} of these. Each is billed once.",
            "no tools": "These logs hold no tool definitions, so unused tools cannot be told from the opening prompt.",
            "unreadable": f"A session is left out. {self.subject}",
        }[self.kind]


def add_up(notes: Iterable[BillNote]) -> list[BillNote]:
    """Merge the notes of several sessions, in order of first appearance."""
    amounts: dict[tuple[NoteKind, str, str], float] = {}
    for note in notes:
        key = note.kind, note.subject, note.stand_in
        amounts[key] = amounts.get(key, 0) + note.amount
    return [BillNote(kind, amount, subject, stand_in) for (kind, subject, stand_in), amount in amounts.items()]
