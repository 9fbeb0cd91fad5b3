"""Runs a chain of strategies, then repair, over a history that grows.

The context is a fold over the history: strategies are stepped before each reply and at the end. Its state therefore
depends on the messages alone, never on when it was asked, which is why a reused `Pruner` agrees with a new one.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, compress

from ctxlab.core.model import Message, Provider
from ctxlab.core.pruning.audit import Audit, AuditEdit
from ctxlab.core.pruning.plan import Charge, Edit, History, Plan
from ctxlab.core.pruning.recording import Recording
from ctxlab.core.pruning.repair import bridge, mend
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, format_spec
from ctxlab.core.text.tokens import message_tokens

WAITING = (
    "New edits wait for the tool loop to end, because its thinking is signed for the messages before it. To edit now, "
    'set prefix_mismatch_behavior="drop_block" on the request and thinking="drop_block" here.'
)


class _Stage:
    def __init__(self, plan: Plan, planner: Planner | None) -> None:
        self.plan = plan
        self.planner = planner
        self.unseen: set[int] = set()  # what is new or changed since the planner last ran
        self.inserted = 0  # tokens that earlier stages have inserted


class Context:
    """What would be sent before the next reply."""

    def __init__(
        self,
        strategies: Sequence[Strategy],
        provider: Provider,
        *,
        services: Services | None = None,
        pins: Collection[str] = (),
        fixed_tokens: int = 0,
        binds_prefix: bool = False,
        index_offset: int = 0,
    ) -> None:
        self.recording = Recording(provider, pins)
        self.slots: list[tuple[Message, ...]] = []  # what is sent in place of each recorded message
        self.sizes: list[int] = []
        self.edits: list[tuple[AuditEdit, ...]] = []
        self.live = bytearray()  # 1 for each slot that holds anything
        self.fixed_tokens = self.tokens = fixed_tokens
        self.count = 0
        self._spec = format_spec(strategies)
        self._offset = index_offset
        self._always_repairs = self._repairs = any(strategy.repairs for strategy in strategies)
        self._binds = binds_prefix and self._repairs
        self._stateless = all(strategy.stateless for strategy in strategies)
        self._budget = min((limit for strategy in strategies if (limit := strategy.token_budget)), default=None)
        self._source = history = History(self.recording, fixed_tokens)
        self._stages: list[_Stage] = []
        for strategy in strategies:
            self._stages.append(_Stage(Plan(strategy.name, history), strategy.planner(services or Services())))
            history = self._stages[-1].plan.result
        self._planned = history
        self._pending: set[int] = set()
        self._kept: Collection[int] = ()
        self._hand: Plan | None = None
        self.waiting = False
        self._spoken = bytearray()  # 1 for each slot that holds more than system text
        self._first_edit: int | None = None
        self._stripped = range(0)

    def advance(self, messages: Iterable[Message]) -> list[int]:
        """Take in more messages and plan the next turn. Returns the slots whose content or edits changed."""
        changed: set[int] = set()
        for message in messages:
            # A stateless chain gives the same plan whether or not it saw the turns on the way.
            if message.is_reply and self._pending and (self._binds or not self._stateless):
                changed.update(self._step())
            index = len(self.recording.messages)
            self.recording.add(message)
            self._pending.add(index)
            self._pending.update([link.call for link in self.recording.rounds.origins.get(index, ())])
        changed.update(self._step())
        return sorted(changed)

    def overrule(self, edits: Mapping[int, Edit], kept: Collection[int]) -> list[int]:
        """Lay edits made by hand over the finished plan, in place of any earlier ones. The history grows no more."""
        if self._hand is None:
            self._hand = Plan("hand", self._planned)
            self._hand.result.tokens = self.fixed_tokens
            self._hand.settle(range(len(self._planned)))
            self._hand.touched.clear()
            self._stages.append(_Stage(self._hand, None))
            self._planned = self._hand.result
        hand = self._hand
        stale = {index for index in hand.edits.keys() | edits.keys() if hand.edits.get(index) != edits.get(index)}
        hand.edits = dict(edits)
        self._kept = kept
        stale |= self.recording.renew_protection(kept)
        if self._repairs != (repairs := self._always_repairs or bool(edits)):
            self._repairs = repairs
            stale.update(range(len(self.slots)))
        return self._rebuild(self._flow(stale, set(), run_planners=False))

    @property
    def messages(self) -> list[Message]:
        return list(chain.from_iterable(compress(self.slots, self.live)))

    @property
    def notes(self) -> list[str]:
        notes = [note for stage in self._stages for note in stage.plan.notes]
        if self.waiting:
            notes.append(WAITING)
        if self._budget is not None and self.tokens > self._budget:
            notes.append(self._over_budget(self._budget))
        return notes

    def take_charges(self) -> list[Charge]:
        """The model calls that strategies have made since this was last asked."""
        charges = [charge for stage in self._stages for charge in stage.plan.charges]
        for stage in self._stages:
            stage.plan.charges.clear()
        return charges

    def audit(self) -> Audit:
        return Audit(
            self._spec,
            tuple(chain.from_iterable(self.edits)),
            len(self.slots) - self._offset,
            self.count - (len(self.slots[0]) if self._offset else 0),
            self.recording.total + self.fixed_tokens,
            self.tokens,
            tuple(self.notes),
        )

    def _over_budget(self, budget: int) -> str:
        if self.waiting:
            cause = "edits are waiting for the tool loop to end"
        else:
            live = compress(range(len(self.live)), self.live)
            protected = sum(self.sizes[index] for index in live if self.recording.protection(index))
            cause = (
                f"protected messages (system text, pins, the newest typed message and tool round) take {protected:,}, "
                f"tool definitions {self.fixed_tokens:,}, and placeholders and added text "
                f"{self.tokens - protected - self.fixed_tokens:,}"
            )
        return f"The budget of {budget:,} tokens could not be met: {self.tokens:,} are sent, because {cause}."

    def _step(self) -> list[int]:
        pending, self._pending = self._pending, set()
        moved = {index for index in sorted(pending) if self._source.put(index, self.recording.messages[index])}
        self.waiting = self._binds and self.recording.thinking_in_loop
        if self._repairs and not self.waiting:
            pending |= self.recording.renew_protection(self._kept)
        return self._rebuild(self._flow(pending, moved, run_planners=not self.waiting))

    def _flow(self, touched: set[int], moved: set[int], run_planners: bool) -> set[int]:
        """Pass changes down the chain. Returns every index whose outcome may differ."""
        inserted = 0
        for stage in self._stages:
            plan = stage.plan
            plan.result.tokens += inserted - stage.inserted
            stage.inserted = inserted
            if stage.planner is not None:
                for index in moved:  # a replacement made from a message that has changed since is out of date
                    if index in plan.edits and plan.edits[index].action == "replace":
                        del plan.edits[index]
                stage.unseen |= moved
            plan.settle(sorted(touched))
            if run_planners and stage.planner is not None:
                plan.notes.clear()
                stage.planner.step(plan.history, plan, sorted(stage.unseen))
                stage.unseen.clear()
            inserted += sum([message_tokens(edit.message) for edit in plan.inserts.values() if edit.message])
            touched, plan.touched = plan.touched, set()
            moved, plan.moved = plan.moved, set()
        return touched

    def _rebuild(self, touched: set[int]) -> list[int]:
        rounds = self.recording.rounds
        for _ in range(len(self._planned) - len(self.slots)):
            self.slots.append(())
            self.sizes.append(0)
            self.edits.append(())
            self.live.append(0)
            self._spoken.append(0)
        touched.update([link.call for index in touched for link in rounds.origins.get(index, ())])
        touched.update([link.result for index in touched for link in rounds.answers.get(index, ())])
        changed = self._fill(touched)
        if self._binds:
            changed |= self._fill(self._restrip(changed))
        return sorted(changed)

    def _fill(self, indices: set[int]) -> set[int]:
        """Rebuild these slots, and the next one after each that changed, since it may need a bridge now."""
        changed = set()
        queue = sorted(indices, reverse=True)
        unsettled = False  # a slot has changed, and the next one that speaks has not been rebuilt yet
        while queue:
            index = queue.pop()
            if self._build(index):
                changed.add(index)
                unsettled = True
            elif self._spoken[index]:
                unsettled = False
            if unsettled and (after := self._spoken.find(1, index + 1, queue[-1] if queue else None)) >= 0:
                queue.append(after)
        return changed

    def _restrip(self, changed: set[int]) -> set[int]:
        """Thinking after the first edit no longer matches its signature. Returns the messages newly affected."""
        recording = self.recording
        for index in changed:
            slot = self.slots[index]
            if len(slot) != 1 or slot[0] is not recording.messages[index]:
                self._first_edit = index if self._first_edit is None else min(index, self._first_edit)
        if self._first_edit is None:
            return set()
        end = recording.loop_start if recording.thinking_in_loop else len(recording.messages)
        old, new = self._stripped, range(self._first_edit, max(end, self._first_edit, self._stripped.stop))
        self._stripped = new
        spans = [(new.start, old.start), (old.stop, new.stop)] if old else [(new.start, new.stop)]
        signed = recording.signed
        return {index for low, high in spans for index in signed[bisect_left(signed, low) : bisect_left(signed, high)]}

    def _build(self, index: int) -> bool:
        edits: list[Edit] = []
        slot: list[Message] = []
        for stage in self._stages:
            plan = stage.plan
            if (added := plan.inserts.get(index)) is not None and added.message is not None:
                edits.append(added)
                slot.append(added.message)
            edit = plan.edits.get(index)
            if edit is not None and (plan.history.messages[index] is not None or plan is self._hand):
                why = plan.overruled(edit)
                edits.append(Edit("keep", index, f"{why}, which overrules {edit.by}", "repair") if why else edit)
        spoken = None
        if self._repairs:
            mended, repairs = mend(self._planned, index, index in self._stripped)
            slot += mended
            edits += repairs
            spoken = next((message for message in slot if message.role != "system"), None)
            if spoken is not None and spoken.role == "assistant":
                before = self._spoken.rfind(1, 0, index)
                previous = self.slots[before][-1] if before >= 0 else None
                link = bridge(self._planned, index, previous, spoken, before != index - 1)
                if link is not None and link.message is not None:
                    slot.insert(0, link.message)
                    edits.append(link)
        elif (message := self._planned.messages[index]) is not None:
            slot.append(message)
        self._spoken[index] = spoken is not None
        return self._store(index, tuple(slot), edits)

    def _store(self, index: int, slot: tuple[Message, ...], edits: list[Edit]) -> bool:
        recorded = self.recording.messages[index]
        shown = tuple([AuditEdit(e.action, index - self._offset, recorded.id, e.reason, e.by) for e in edits])
        if slot == self.slots[index] and shown == self.edits[index]:
            return False
        size = sum([self.recording.tokens[index] if sent is recorded else message_tokens(sent) for sent in slot])
        self.tokens += size - self.sizes[index]
        self.count += len(slot) - len(self.slots[index])
        self.slots[index], self.sizes[index], self.edits[index], self.live[index] = slot, size, shown, bool(slot)
        return True
