"""What a reader of a bill must be told, as records that add up over sessions. All of their wording is here."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from ctxlab.core.text.wording import count

NoteKind = Literal["no model", "no price", "what if", "no usage", "output missing", "copied", "no tools", "unreadable"]


class BillNote(Struct, frozen=True):
    """A caveat on a bill. Notes that differ only in `amount` are added up."""

    kind: NoteKind
    amount: float = 0
    subject: str = ""
    stand_in: str = ""  # the model whose price was used instead

    def __str__(self) -> str:
        turns, priced_as = count(round(self.amount), "turn"), f"so it is priced as {self.stand_in}"
        return {
            "no model": f"The recording names no model, {priced_as}. You can name a model or give a price.",
            "no price": f"No price is known for {self.subject}, {priced_as}. You can name a model or give a price.",
            "what if": f"The whole bill is simulated, for another {self.subject} than the recorded one. Prompts keep "
            "their recorded sizes, and the cache is assumed to work wherever it could.",
            "no usage": f"No usage was recorded for {turns}, which the bill leaves out.",
            "output missing": "A log records far fewer output tokens than its replies hold: its bill was higher.",
            "copied": f"Resumed or forked sessions repeat {turns} of others, billed here once.",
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
