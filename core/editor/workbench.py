"""A session's final context under a hand plan, with its figures. A choice updates only what it affects."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, cast

from msgspec.structs import replace

from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.prices import MILLION, Pricing
from ctxlab.core.editor.context import EditableContext
from ctxlab.core.editor.hand_plan import Choice, HandPlan
from ctxlab.core.facts import Fact, is_chat
from ctxlab.core.model import Message, Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.pruning.outcome import pruned_session, session_audit
from ctxlab.core.pruning.strategy import Services
from ctxlab.core.pruning.validity import FaultWatch
from ctxlab.core.replay.chats import chat_facts
from ctxlab.core.replay.needs import Need
from ctxlab.core.replay.recall import ContextText, cause, held_in, says
from ctxlab.core.replay.results import Miss
from ctxlab.core.replay.run import Replayer
from ctxlab.core.replay.timeline import Entry, Timeline
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.tokens import tools_tokens
from ctxlab.core.text.wording import Certainty


class Figures(NamedTuple):
    tokens_before: int  # of the conversation, which is all but the system text, by the estimate that targets use
    tokens: int
    cost_before: float  # of one more call, with the context read from the cache
    cost: float
    write_cost: float  # of the first call after the cut, which writes the cache anew
    certainty: Certainty  # of the three costs
    faults: list[str]
    needs: int
    misses: list[Miss]
    instructions: int
    instructions_lost: int
    notes: list[str]


class Workbench:
    """Works on what is in the context now: the messages since the recording's last compaction.

    Misses come from a replay of the strategy. A cut by hand, or by `compact`, counts from the turn after the one that
    first saw the message, as the earliest that an app could have made it.
    """

    def __init__(
        self,
        session: Session,
        plan: HandPlan,
        pricing: Pricing,
        services: Services,
        progress: Progress = no_progress,
    ) -> None:
        """Run the plan's spec with its pins. Call `apply` for its other choices."""
        self.session = session
        live = replace(session, messages=tuple(session.history()), compactions=())
        self.messages = live.messages
        indices = {message.id: index for index, message in enumerate(session.messages)}
        self.positions = [indices[message.id] for message in self.messages]  # in the whole session
        self._bill = Bill(session, pricing, what_if=True)
        self._replayer = replayer = Replayer(live, pricing, plan.thinking)
        chain, pins = parse_spec(plan.spec), plan.pins
        once = any(strategy.once for strategy in chain)
        replayed = parse_spec("none") if once else chain
        self._timeline = Timeline(live, replayer.run(replayed, services, pins, progress, net=False))
        self.finds_outdated = uses_models = any(strategy.needs_model for strategy in chain)
        self.facts = (
            chat_facts(self.messages, services if uses_models else None, progress) if is_chat(self.messages) else None
        )
        self._context = cast(EditableContext, replayer.context(chain, services, pins, EditableContext))
        self._faults = FaultWatch(self._context.request)
        self._faults.update(self._context.advance(self.messages))
        self._context.apply({})
        self._planned = list(self._context.request.slots)
        self._replayed = [(message,) for message in self.messages] if once else self._planned
        self._sizes = [self._size(sent) for sent in self._planned]
        sizes = self._bill.sizes
        self._overhead = sizes.calibration.overhead or tools_tokens(session.tools)
        self._tokens_before = self._overhead + self._size(self.messages)
        self.fates = [self.entry(slot).fate for slot in range(len(self.messages))]
        self._replies = live.turns
        self._typed = [slot for slot, message in enumerate(self.messages) if message.typed_text.strip()]
        self._lost = {slot for slot in self._typed if not says(self._planned[slot], self.messages[slot])}
        self._uses: dict[str, list[tuple[int, Need]]] = {}
        self._holders: dict[str, set[int]] = {}
        self._misses: dict[str, list[Miss]] = {}
        self._index_needs()
        if once:
            self._misses = {key: list(self._missed(key)) for key in self._uses}

    def apply(self, choices: Mapping[str, Choice]) -> None:
        """Take these choices in place of the last ones. Those for messages that are no longer here are ignored."""
        needs, before = self._replayer.needs, list(self._context.request.slots)
        changed = self._context.apply(choices)
        affected: set[str] = set()
        self._faults.update(changed)
        for slot in changed:
            message, self.fates[slot] = self.messages[slot], self.entry(slot).fate
            self._sizes[slot] = self._size(self._context.request.slots[slot])
            if message.typed_text.strip() and not says(self._context.request.slots[slot], message):
                self._lost.add(slot)
            else:
                self._lost.discard(slot)
            for key in held_in(needs, self._context.request.slots[slot]):
                self._holders.setdefault(key, set()).add(slot)
            affected |= self._ever_held(slot) | held_in(needs, (*before[slot], *self._context.request.slots[slot]))
        for key in affected:
            self._misses[key] = list(self._missed(key))

    def entry(self, slot: int) -> Entry:
        return Entry(
            self.positions[slot],
            self.messages[slot],
            self._context.request.slots[slot],
            self._context.request.edits[slot],
        )

    @property
    def unlogged_tokens(self) -> int:
        """The system prompt and tools that every request opens with, less what the messages hold, in their units."""
        return round(self._overhead / self._bill.sizes.scale)

    def lost_facts(self) -> list[Fact]:
        """The current facts of a chat that this plan loses. Their indices are slots."""
        return self.facts.lost_from(ContextText(self._context.request.messages)) if self.facts else []

    @property
    def recorded_sizes(self) -> list[int]:
        return self._context.request.recording.tokens

    @property
    def sent_sizes(self) -> list[int]:
        return self._context.request.sizes

    @property
    def waiting(self) -> bool:
        """Whether the strategy's edits are held back by an unfinished tool loop."""
        return self._context.waiting

    def slot_of(self, message_id: str) -> int:
        return self._replayer.indices[message_id]

    def positions_of(self, message_ids: Iterable[str]) -> list[int]:
        return [self.positions[self.slot_of(id)] for id in message_ids if id in self._replayer.indices]

    def changed_slots(self) -> list[int]:
        return [slot for slot, edits in enumerate(self._context.request.edits) if edits]

    @cached_property
    def largest_slots(self) -> list[int]:
        return sorted(range(len(self.messages)), key=self.recorded_sizes.__getitem__, reverse=True)

    def result(self) -> Session:
        return pruned_session(self.session, self._context)

    def audit(self) -> Audit:
        return session_audit(self.session, self._context)

    def figures(self) -> Figures:
        context, bill, summary = self._context, self._bill, self._timeline.replay.summary
        tariff = bill.tariff(bill.pricing.model or self.session.model)
        before, after = self._tokens_before, self._overhead + sum(self._sizes)
        price = tariff.at(after)
        system = sum(size for size, one in zip(self.recorded_sizes, self.messages, strict=True) if one.role == "system")
        faults = [self._replayer.describe(fault) for fault in self._faults.faults]
        if context.waiting and context.request.slots != self._planned:
            faults.append("the thinking in the unfinished tool loop is signed for the messages as they were")
        return Figures(
            tokens_before=sum(self.recorded_sizes) - system,
            tokens=max(0, sum(self.sent_sizes) - system),
            cost_before=before * tariff.at(before).cache_read / MILLION,
            cost=after * price.cache_read / MILLION,
            write_cost=after * (price.hour_write if bill.cache.is_long else price.cache_write) / MILLION,
            certainty="estimated" if tariff.guess or bill.sizes.calibration.error is None else "recorded",
            faults=faults,
            needs=summary.literal_needs + summary.line_needs,
            misses=[miss for misses in self._misses.values() for miss in misses],
            instructions=len(self._typed),
            instructions_lost=len(self._lost),
            notes=context.notes,
        )

    def _size(self, messages: Iterable[Message]) -> int:
        return sum([self._bill.sizes.of(message, len(self._bill.turns)) for message in messages])

    def _index_needs(self) -> None:
        needs = self._replayer.needs
        for turn, turn_needs in enumerate(needs.by_turn, 1):
            for need in turn_needs:
                self._uses.setdefault(need.key, []).append((turn, need))
        for slot in range(len(self.messages)):
            for key in self._ever_held(slot):
                self._holders.setdefault(key, set()).add(slot)
        for miss in self._timeline.replay.misses:
            if miss.kind != "instruction":
                key = Need.key_of(miss.kind, miss.need)
                self._misses.setdefault(key, []).append(self._placed(miss))

    def _ever_held(self, slot: int) -> frozenset[str]:
        """A summary or a moved result can make a slot hold what its own message never did."""
        versions = [message for _, change in self._timeline.changes.get(slot, ()) for message in change.sent]
        return held_in(self._replayer.needs, [self.messages[slot], *versions, *self._planned[slot]])

    def _placed(self, miss: Miss) -> Miss:
        """The miss, with its message and turn counted in the whole session."""
        return replace(miss, index=self.positions[miss.index], turn=miss.turn + self._earlier_turns)

    @cached_property
    def _earlier_turns(self) -> int:
        return len(self.session.turns) - len(self._replies)

    def _missed(self, key: str) -> Iterator[Miss]:
        open_uses = list(self._uses[key])
        for slot in sorted(self._holders[key]):
            for start, end in self._held_during(slot, key):
                del open_uses[bisect_left(open_uses, (start,)) : bisect_left(open_uses, (end,))]
            if not open_uses:
                return
        for turn, need in open_uses:
            slot = self._replayer.indices[need.holder]
            edits = self._context.request.edits[slot] or self._timeline.entry(self.messages[slot], turn).edits
            yield self._placed(Miss(turn, need.kind, need.text, slot, need.holder, *cause(edits)))

    def _held_during(self, slot: int, key: str) -> Iterator[tuple[int, int]]:
        """The stretches of turns, as (first, last + 1), in which this slot holds the key."""
        first = bisect_right(self._replies, slot) + 1
        versions: list[tuple[int, tuple[Message, ...]]] = [(first, (self.messages[slot],))]
        if self._context.request.slots[slot] != self._replayed[slot]:
            versions.append((first + 1, self._context.request.slots[slot]))
        else:
            versions += [(turn, change.sent) for turn, change in self._timeline.changes.get(slot, ())]
        ends = [turn for turn, _ in versions[1:]] + [len(self._replies) + 1]
        for (start, sent), end in zip(versions, ends, strict=True):
            if key in held_in(self._replayer.needs, sent):
                yield start, end
