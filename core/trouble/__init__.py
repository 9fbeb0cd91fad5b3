"""Trouble that a log shows by itself: loops, failures, interruptions, reads repeated and what a compaction lost."""

from __future__ import annotations

from collections import defaultdict

from msgspec.structs import replace

from ctxlab.core.billing.attribution import Attribution, CostItem
from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.model import Session
from ctxlab.core.trouble.actions import actions_of
from ctxlab.core.trouble.compactions import compaction_losses, with_compactions
from ctxlab.core.trouble.finding import LABELS, Trouble
from ctxlab.core.trouble.interruptions import interruptions
from ctxlab.core.trouble.loops import failed_streaks, loops
from ctxlab.core.trouble.rereads import rereads

__all__ = ["LABELS", "Trouble", "find_trouble"]


def find_trouble(session: Session, pricing: Pricing | None = None) -> list[Trouble]:
    """Return a session's findings in message order.

    Args:
        session: The session to check.
        pricing: The prices for each finding's cost. Without it the costs are 0, which is faster.
    """
    actions, compacted = list(actions_of(session.messages)), with_compactions(session)
    looping = list(loops(actions))
    found = [
        *looping,
        *failed_streaks(actions, looping),
        *interruptions(session.messages, actions),
        *rereads(compacted, actions, looping),
        *compaction_losses(compacted, actions),
    ]
    found.sort(key=lambda one: one.index)
    return _priced(found, Bill(session, pricing)) if found and pricing else found


def _priced(found: list[Trouble], bill: Bill) -> list[Trouble]:
    """Price re-fetched output by its share of later prompts, and any other finding by its turns' bills."""
    turns = dict(zip(bill.session.turns, bill.turns, strict=True))
    items: dict[int | None, list[CostItem]] = defaultdict(list)
    for item in Attribution(bill).items if any(one.outputs for one in found) else ():
        items[item.index].append(item)

    def priced(one: Trouble) -> Trouble:
        if one.outputs:
            carried = [
                item
                for index in set(one.outputs)
                for item in items[index]
                if not item.call or item.call.id in one.calls
            ]
            tokens, usd = round(sum(item.tokens for item in carried)), sum(item.usd for item in carried)
        else:
            spent = [turns[index] for index in one.turns]
            tokens = sum(turn.usage.prompt + turn.usage.output for turn in spent)
            usd = sum(turn.usd for turn in spent)
        return replace(one, tokens=tokens, cost_usd=usd, estimated=bill.certainty == "estimated")

    return [priced(one) for one in found]
