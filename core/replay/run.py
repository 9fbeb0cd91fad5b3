"""Runs a strategy before every recorded turn of a session, and scores each turn."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

from ctxlab.core.billing.calibration import Calibration, calibrate
from ctxlab.core.billing.cost import Biller, CacheBreak
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.model import Message, Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.outcome import session_context
from ctxlab.core.pruning.strategy import Services, Strategy, format_spec
from ctxlab.core.pruning.thinking import ThinkingMode, binds_prefix
from ctxlab.core.pruning.validity import Fault, FaultWatch, recorded_faults
from ctxlab.core.replay.needs import Needs
from ctxlab.core.replay.recall import RecallWatch
from ctxlab.core.replay.results import Change, Replay, Totals, Turn, summarise
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.turns import Step, steps

FAULTS_SHOWN = 3  # per turn; a broken strategy can have hundreds
PROGRESS_EVERY = 50
BUDGET_NOTE = (
    "A budget counts the estimated tokens of the logged messages. The figures follow the recorded usage, which also "
    "holds the system prompt and tools that a log omits, so they can be well over it."
)


class Replayer:
    """Replays strategies over one session, sharing the work that does not depend on them."""

    def __init__(self, session: Session, pricing: Pricing | None = None, thinking: ThinkingMode = "auto") -> None:
        self.session = session
        self.pricing = pricing or Pricing()
        self.needs = Needs(session)
        self.calibration = calibrate(session) if self.pricing.calibrate else Calibration()
        self.indices = {message.id: index for index, message in enumerate(session.messages)}
        self.steps = list(steps(session))
        self.binds = binds_prefix(session.provider, self.pricing.model or session.model, thinking)
        self.recorded_faults = dict.fromkeys(recorded_faults(session))

    def run(
        self,
        chain: Sequence[Strategy],
        services: Services | None = None,
        pins: Collection[str] = (),
        progress: Progress = no_progress,
    ) -> Replay:
        spec = format_spec(chain)
        run = _Run(self, chain, services, pins)
        turns = []
        for number, step in enumerate(self.steps, 1):
            if number % PROGRESS_EVERY == 0:
                progress(f"Replaying {spec}", number, len(self.steps))
            turns.append(run.turn(number, step))
        totals = [_totals(turn) for turn in turns]
        totals.append(
            Totals(sessions=1, strategy_cost_usd=run.own_cost, estimated_sessions=int(self.calibration.error is None))
        )
        notes = [*run.biller.notes, *_gathered_notes(turns)]
        if self.calibration.error is not None and any(strategy.token_budget for strategy in chain):
            notes.append(BUDGET_NOTE)
        summary = summarise(spec, totals, max((turn.tokens for turn in turns), default=0), notes)
        found = tuple(self.describe(fault) for fault in self.recorded_faults)
        return Replay(self.session.id, tuple(turns), summary, self.calibration, tuple(run.biller.models), found)

    def context(self, chain: Sequence[Strategy], services: Services | None, pins: Collection[str]) -> Context:
        return session_context(self.session, chain, services or Services(), pins, self.binds)

    def describe(self, fault: Fault) -> str:
        return fault.describe(self.indices)


class _Run:
    """The state of one replay between turns."""

    def __init__(
        self, replayer: Replayer, chain: Sequence[Strategy], services: Services | None, pins: Collection[str]
    ) -> None:
        self._replayer = replayer
        self._start = partial(replayer.context, chain, services, pins)
        self.biller = Biller(replayer.session, replayer.pricing)
        self.own_cost = 0.0
        self._restart()

    def _restart(self) -> None:
        self._context = self._start()
        self._recall = RecallWatch(self._context.request, self._replayer.needs, self._replayer.indices)
        self._faults = FaultWatch(self._context.request)
        self._sent: list[tuple[Message, ...]] = []  # the slots as of the last turn

    def turn(self, number: int, step: Step) -> Turn:
        replayer, last = self._replayer, self._context
        last_tokens, last_unpruned = last.request.tokens, last.request.unpruned_tokens
        if step.restart:
            self._restart()
        context = self._context
        changed = context.advance(step.added)
        cache_break: CacheBreak | None = None
        if step.restart:
            shared = context.request.fixed_tokens + _common_tokens(last.request.messages, context.request.messages)
            shared_unpruned = context.request.fixed_tokens + _common_tokens(
                last.request.recording.messages, context.request.recording.messages
            )
            cache_break = "compaction" if number > 1 else None
        else:
            shared, shared_unpruned = self._shared_prefix(changed, last_tokens), last_unpruned
            cache_break = "edit" if shared < last_tokens else None
        changes = self._changes(changed)

        count = replayer.calibration.tokens
        tokens, unpruned = count(context.request.tokens), count(context.request.unpruned_tokens)
        self.biller.start_turn(replayer.session.messages[step.reply])
        bill = self.biller.bill(tokens, count(shared) if number > 1 else 0)
        unpruned_bill = self.biller.bill(unpruned, count(shared_unpruned) if number > 1 else 0)
        own_cost = sum(map(self.biller.charge, context.take_charges()))
        self.own_cost += own_cost

        needs = replayer.needs.by_turn[number - 1]
        misses = self._recall.update(changed, number) + self._recall.misses(needs, number)
        lines = sum(need.kind == "line" for need in needs)
        self._faults.update(changed)
        found = self._faults.faults
        new = [fault for fault in found if fault not in replayer.recorded_faults]
        return Turn(
            number,
            step.reply,
            tokens,
            unpruned,
            bill.cache_read,
            bill.usd + own_cost,
            unpruned_bill.usd,
            self.biller.cold or cache_break,
            len(needs) - lines,
            lines,
            self._recall.instructions,
            self._recall.instructions_kept,
            tuple(misses),
            tuple(map(replayer.describe, new[:FAULTS_SHOWN])),
            len(found) - len(new),
            changes,
            step.restart,
            tuple(context.notes),
        )

    def _shared_prefix(self, changed: Sequence[int], last_tokens: int) -> int:
        context = self._context
        for slot in changed:
            if slot >= len(self._sent):
                break
            if [m.parts for m in self._sent[slot]] != [m.parts for m in context.request.slots[slot]]:
                # Edits are mostly near the end, so the tail is the shorter sum.
                return (
                    context.request.tokens
                    - sum(context.request.sizes[slot:])
                    + _common_tokens(self._sent[slot], context.request.slots[slot])
                )
        return last_tokens

    def _changes(self, changed: Sequence[int]) -> tuple[Change, ...]:
        context, known = self._context, len(self._sent)
        self._sent.extend([()] * (len(context.request.slots) - known))
        changes = []
        for slot in changed:
            self._sent[slot] = context.request.slots[slot]
            if slot < known or context.request.edits[slot]:
                index = self._replayer.indices[context.request.recording.messages[slot].id]
                changes.append(Change(index, context.request.edits[slot], context.request.slots[slot]))
        return tuple(changes)


def _common_tokens(before: Sequence[Message], after: Sequence[Message]) -> int:
    tokens = 0
    for old, new in zip(before, after, strict=False):
        if old.role != new.role or old.parts != new.parts:
            break
        tokens += message_tokens(new)
    return tokens


def _totals(turn: Turn) -> Totals:
    return Totals(
        turns=1,
        tokens=turn.tokens,
        unpruned_tokens=turn.unpruned_tokens,
        cost_usd=turn.cost_usd,
        unpruned_cost_usd=turn.unpruned_cost_usd,
        literal_needs=turn.literal_needs,
        literals_lost=turn.lost("literal"),
        line_needs=turn.line_needs,
        lines_lost=turn.lost("line"),
        instructions=turn.instructions,
        instructions_lost=turn.instructions - turn.instructions_kept,
        invalid_turns=int(bool(turn.faults)),
        turns_with_recorded_faults=int(bool(turn.recorded_faults)),
        cache_breaks=int(turn.cache_break == "edit"),
    )


def _gathered_notes(turns: Sequence[Turn]) -> list[str]:
    """Each kind of note once. Notes of one kind differ only after their colon."""
    first: dict[str, str] = {}
    for turn in turns:
        for note in turn.notes:
            first.setdefault(note.partition(":")[0], f"Turn {turn.number}: {note}")
    return list(first.values())
