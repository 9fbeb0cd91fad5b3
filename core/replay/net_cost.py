"""Net cost: what a strategy costs once a careful agent has read again whatever it cut too soon."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.meter import Meter
from ctxlab.core.model import Message, ToolCall, ToolResult, Usage
from ctxlab.core.pruning.context import Context
from ctxlab.core.replay.needs import Needs
from ctxlab.core.replay.recall import held_in
from ctxlab.core.rounds import Rounds
from ctxlab.core.text.literals import shown_texts

CALL_TOKENS = 50  # of asking for one message again: about what a short tool call takes
MAX_ARGUMENTS = 300  # characters; a longer call wrote something, and is not the way to read it


class _Round(NamedTuple):
    messages: tuple[Message, Message]
    sizes: dict[str, int]
    asking_tokens: int


class NetCost:
    """A second run of a strategy, in which a reply that lacks a need first asks for each message that last held one.

    With `pruned_again` false the strategy never sees those new rounds, which spares one that calls a model.
    """

    def __init__(self, bill: Bill, needs: Needs, new_context: Callable[[], Context], pruned_again: bool) -> None:
        self._bill, self._needs, self._new_context, self._pruned_again = bill, needs, new_context, pruned_again
        self._indices = {message.id: index for index, message in enumerate(bill.session.messages)}
        self._rounds = Rounds(bill.session.messages)

    def costs(self, tick: Callable[[int], None]) -> list[float]:
        """By turn: its requests, and the short reply between them."""
        costs = []
        for turn, step in enumerate(self._bill.sizes.steps):
            tick(turn)
            if step.restart:
                self._restart()
            self._advance(step.added, turn)
            cost = self._meter.read(turn, self._carried).usd
            holders = [need.holder for need in self._needs.by_turn[turn] if self._counts[need.key] <= 0]
            if holders and self._bill.turns[turn].basis != "unbilled":
                cost += self._read_again(list(dict.fromkeys(holders)), turn)
            costs.append(cost)
        return costs

    def _restart(self) -> None:
        self._context = self._new_context()
        self._meter = Meter(self._bill, self._context.request)
        self._held: dict[int, frozenset[str]] = {}
        self._counts: Counter[str] = Counter()
        self._carried = 0

    def _advance(self, messages: Sequence[Message], turn: int) -> None:
        changed = self._context.advance(messages)
        self._meter.update(changed, turn)
        for slot in changed:
            before, after = self._held.get(slot, frozenset()), held_in(self._needs, self._context.request.slots[slot])
            self._held[slot] = after
            self._counts.update(after - before)
            self._counts.subtract(before - after)

    def _read_again(self, holders: list[str], turn: int) -> float:
        new = self._round([self._indices[id] for id in holders], turn)
        if self._pruned_again:
            self._meter.extra_sizes.update(new.sizes)
            self._advance(new.messages, turn)
        else:
            self._carried += sum(new.sizes.values())
            self._counts.update(held_in(self._needs, new.messages))
        reading = self._meter.read(turn, self._carried)
        billed = self._bill.turns[turn]
        return reading.usd - billed.side_usd + billed.tariff.output_usd(Usage(reading.tokens, new.asking_tokens))

    def _round(self, indices: list[int], turn: int) -> _Round:
        messages = self._bill.session.messages
        calls = [self._call(index, f"again-{turn}-{index}") for index in indices]
        results = [ToolResult(call.id, self._text(messages[index])) for call, index in zip(calls, indices, strict=True)]
        asking = Message(f"again-{turn}", "assistant", tuple(calls), "model")
        answer = Message(f"again-{turn}+results", "tool", tuple(results), "tool")
        read = sum(self._bill.sizes.split(messages[index], turn)[0] for index in indices)
        return _Round(
            (asking, answer), {asking.id: CALL_TOKENS * len(calls), answer.id: read}, CALL_TOKENS * len(calls)
        )

    def _call(self, index: int, id: str) -> ToolCall:
        """The call that first brought the message, since strategies go by a tool's name and its file."""
        messages = self._bill.session.messages
        for result in messages[index].results:
            origin = self._rounds.call_of(messages, index, result.call_id)
            if origin and len(origin[1].arguments) <= MAX_ARGUMENTS:
                return ToolCall(id, origin[1].name, origin[1].arguments)
        return ToolCall(id, "read", "{}")

    @staticmethod
    def _text(message: Message) -> str:
        only = message.results[0].text if len(message.parts) == len(message.results) == 1 else None
        return only or "\n".join(shown_texts(message))
