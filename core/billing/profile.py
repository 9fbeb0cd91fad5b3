"""A session turn by turn: what filled each prompt, what it cost, and where the cache missed."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ctxlab.core.billing.bill import Bill, BilledTurn
from ctxlab.core.billing.sizes import Sizes

OVERHEAD = "not in the log"  # the system prompt, tools and reminders that a log omits


class Profile(NamedTuple):
    turns: list[BilledTurn]
    prompts: list[int]
    make_up: dict[str, list[int]]  # by message class, and `OVERHEAD`; each turn's add up to its prompt

    def is_recorded(self, turn: int) -> bool:
        return self.turns[turn].basis == "recorded"


def profile(bill: Bill) -> Profile:
    prompts = [turn.usage.prompt or guess for turn, guess in zip(bill.turns, bill.sizes.prompts, strict=True)]
    by_turn = _classes(bill.sizes, prompts)
    kinds = dict.fromkeys(kind for classes in by_turn for kind, tokens in classes.items() if tokens)
    return Profile(bill.turns, prompts, {kind: [classes.get(kind, 0) for classes in by_turn] for kind in kinds})


def _classes(sizes: Sizes, prompts: list[int]) -> list[dict[str, int]]:
    by_turn = []
    totals: Counter[str] = Counter()
    for turn, (step, prompt) in enumerate(zip(sizes.steps, prompts, strict=True)):
        if step.restart:
            totals.clear()
        for message in step.added:
            shown, thinking = sizes.split(message, turn)
            totals[message.kind] += shown
            totals["thinking"] += thinking
        totals["thinking"] -= totals.total() - sizes.logged[turn]  # what the provider has dropped
        share = min(1.0, prompt / max(1, totals.total()))
        classes = {kind: int(share * tokens) for kind, tokens in totals.items()}
        by_turn.append({OVERHEAD: prompt - sum(classes.values()), **classes})
    return by_turn
