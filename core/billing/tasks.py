"""What it cost to carry finished tasks through the later ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ctxlab.core.billing.attribution import usd_at_end
from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.drift.tasks import Task
from ctxlab.core.model import Session


def with_carrying(tasks: Sequence[Task], session: Session, pricing: Pricing) -> list[Task]:
    """The tasks, each with what its prompts held of the earlier ones, and that part's share of their bills."""
    if not tasks:
        return []
    bill = Bill(session, pricing)
    priced = []
    for task in tasks:
        shares = list(_shares(bill, task))
        tokens, usd = round(sum(share[0] for share in shares)), sum(share[1] for share in shares)
        priced.append(replace(task, carried_tokens=tokens, carried_usd=usd))
    return priced


def _shares(bill: Bill, task: Task) -> Iterator[tuple[float, float]]:
    sizes, messages = bill.sizes, bill.session.messages
    own = {message.id for message in messages[task.start : task.end]}
    newer = system = 0
    for turn, (step, billed) in enumerate(zip(sizes.steps, bill.turns, strict=True)):
        if step.reply >= task.end:
            return
        if step.restart:
            newer = system = 0
        for message in step.added:
            if message.role == "system":
                system += sizes.of(message, turn)
            elif message.id in own:
                newer += sizes.of(message, turn)
        prompt = billed.usage.prompt
        finished = min(sizes.logged[turn], prompt) - system - newer
        if task.start and step.reply >= task.start and finished > 0:
            older_usd = billed.input_usd - billed.side_usd - usd_at_end(billed, newer)
            yield finished, older_usd * finished / (prompt - newer)
