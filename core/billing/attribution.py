"""Shares a session's prompts, and their cost, among the messages, kinds of content and tasks that they held.

What is new in a turn pays the uncached rate. The rest of that turn's cost, a cache miss included, is spread over the
older tokens evenly. So the shares add up to the bill.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from ctxlab.core.billing.bill import Bill, BilledTurn
from ctxlab.core.billing.prices import MILLION, Pricing
from ctxlab.core.billing.sizes import Sizes
from ctxlab.core.drift.tasks import Task
from ctxlab.core.model import Message, Session, Thinking, ToolCall, ToolResult
from ctxlab.core.rounds import Rounds
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.text.wording import Certainty, certainty_of
from ctxlab.core.tool_calls import Action

OPENING = "Opening prompt"
THINKING = "Thinking"
UNLOGGED = "Not in the log"
SIDE_CALLS = "The provider's own calls"
UNNAMED_TOOL = "(unnamed)"


@dataclass
class CostItem:
    """One piece of content, and what all the prompts that held it paid for it."""

    kind: str
    index: int | None = None  # the index of its message
    tokens: float = 0.0
    tool: str | None = None  # the tool whose output it is
    file: str | None = None
    call: ToolCall | None = None  # the call that it is, or that it answers
    usd: float = 0.0


class Attribution:
    def __init__(self, bill: Bill) -> None:
        self.opening, self._unlogged, self._side_calls = CostItem(OPENING), CostItem(UNLOGGED), CostItem(SIDE_CALLS)
        self.items = [self.opening, self._unlogged, self._side_calls]
        self.usd_per_opening_token = 0.0  # over the whole session
        self._bill = bill
        self._indices = {message.id: index for index, message in enumerate(bill.session.messages)}
        self._rounds = Rounds(bill.session.messages)
        self._rate = 0.0  # what a token that was there all along has cost so far
        self._live: dict[str, list[tuple[CostItem, float]]] = {}  # by message id, with the rate when each came
        for turn in range(len(bill.turns)):
            self._take(turn)
        self._close(list(self._live))

    def _take(self, turn: int) -> None:
        sizes, billed = self._bill.sizes, self._bill.turns[turn]
        step, logged, prompt = sizes.steps[turn], sizes.logged[turn], billed.usage.prompt
        self._close(list(self._live) if step.restart else [])
        self._close(sizes.thinking_dropped.get(turn, []), only=THINKING)
        new = {message.id: list(self._items_of(message, turn)) for message in step.added}
        new_tokens = sum(item.tokens for items in new.values() for item in items)

        share = min(1.0, prompt / logged) if logged else 1.0
        new_usd = usd_at_end(billed, share * new_tokens)
        old_tokens = prompt - share * new_tokens
        old_rate = (billed.input_usd - billed.side_usd - new_usd) / old_tokens if old_tokens >= 1 else 0.0
        self._rate += share * old_rate
        self.usd_per_opening_token += old_rate
        overhead = prompt - share * logged
        if turn == 0:
            self.opening.tokens = max(0, sizes.prompts[0] - logged)
        self.opening.usd += old_rate * min(overhead, self.opening.tokens)
        self._unlogged.usd += old_rate * max(0.0, overhead - self.opening.tokens)
        self._side_calls.usd += billed.side_usd

        for id, items in new.items():
            for item in items:
                item.usd = new_usd * item.tokens / new_tokens
            self.items += items
            self._live[id] = [(item, self._rate) for item in items]

    def _close(self, message_ids: list[str], only: str | None = None) -> None:
        """Charge the items of messages that have left the prompt for the turns that they stayed."""
        for id in message_ids:
            for item, rate in self._live.pop(id, ()):
                if only in (None, item.kind):
                    item.usd += item.tokens * (self._rate - rate)
                else:
                    self._live.setdefault(id, []).append((item, rate))

    def _items_of(self, message: Message, turn: int) -> Iterator[CostItem]:
        index = self._indices[message.id]
        shown, thinking = self._bill.sizes.split(message, turn)
        if thinking:
            yield CostItem(THINKING, index, thinking)
        parts = [part for part in message.parts if type(part) is not Thinking]
        weights = [message_tokens(message.with_parts([part])) for part in parts] if len(parts) > 1 else [1]
        for part, weight in zip_longest(parts, weights) if shown else ():
            item = CostItem(_kind(message), index, shown * weight / sum(weights))
            if type(part) is ToolCall:
                item.kind, item.call = "Tool calls", part
            elif type(part) is ToolResult or message.author == "tool":
                messages = self._bill.session.messages
                origin = self._rounds.call_of(messages, index, part.call_id) if type(part) is ToolResult else None
                item.kind = "Tool output"
                item.tool, item.call = (origin[1].name, origin[1]) if origin else (UNNAMED_TOOL, None)
            item.file = Action(item.call).file if item.call else None
            yield item


def _kind(message: Message) -> str:
    if message.role == "system":
        return OPENING
    if message.role == "assistant":
        return "Replies"
    return "Typed messages" if message.author == "person" else "Added by the app"


def usd_at_end(billed: BilledTurn, tokens: float) -> float:
    """Return what the last `tokens` tokens of a turn's prompt cost."""
    usage = billed.usage
    read_rate = billed.tariff.at(usage.prompt).cache_read / MILLION
    uncached = usage.prompt - usage.cache_read
    if uncached <= tokens:
        return billed.input_usd - billed.side_usd - (usage.prompt - tokens) * read_rate
    return (billed.input_usd - billed.side_usd - usage.cache_read * read_rate) * tokens / uncached


def price_finished_tasks(tasks: Sequence[Task], session: Session, pricing: Pricing) -> list[Task]:
    """Return the tasks, each with the tokens and dollars that its prompts spent on the tasks before it."""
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


OVERHEAD = "not in the log"  # the system prompt, tools and reminders that a log omits


class Profile(NamedTuple):
    turns: list[BilledTurn]
    prompts: list[int]
    make_up: dict[str, list[int]]  # by message class, and `OVERHEAD`; each turn's add up to its prompt
    usd: float  # the whole bill, with the calls that are no turn
    certainty: Certainty
    message_tokens: dict[str, int]  # by id, fitted to the recorded usage

    def is_recorded(self, turn: int) -> bool:
        return self.turns[turn].basis == "recorded"


def profile(bill: Bill) -> Profile:
    prompts = [turn.usage.prompt or guess for turn, guess in zip(bill.turns, bill.sizes.prompts, strict=True)]
    by_turn = _classes(bill.sizes, prompts)
    kinds = dict.fromkeys(kind for classes in by_turn for kind, tokens in classes.items() if tokens)
    make_up = {kind: [classes.get(kind, 0) for classes in by_turn] for kind in kinds}
    usd, certainty = bill.input_usd + bill.output_usd + bill.extra_calls_usd, bill.certainty
    if bill.simulated and bill.agent_totals:
        usd = sum(total.input_usd + total.output_usd for total in bill.agent_totals)
        certainty = certainty_of(any(total.estimated for total in bill.agent_totals))
    return Profile(bill.turns, prompts, make_up, usd, certainty, bill.sizes.by_message())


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
