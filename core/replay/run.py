"""Runs a strategy before every recorded turn of a session, and scores each turn."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import ClassVar, Literal

from msgspec.structs import replace

from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.meter import Meter
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.billing.unpruned import estimate_unpruned
from ctxlab.core.model import Message, Session, Usage
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.outcome import session_context
from ctxlab.core.pruning.plan import Charge
from ctxlab.core.pruning.strategy import Services, Strategy, format_spec
from ctxlab.core.pruning.thinking import ThinkingMode, binds_prefix
from ctxlab.core.pruning.validity import Fault, FaultWatch, recorded_faults
from ctxlab.core.replay.chats import Asked, ChatFacts, ask_each
from ctxlab.core.replay.needs import Needs
from ctxlab.core.replay.net_cost import NetCost
from ctxlab.core.replay.questions import Question
from ctxlab.core.replay.recall import RecallWatch
from ctxlab.core.replay.results import Change, QuestionResult, Replay, Totals, Turn, summarise
from ctxlab.core.text.wording import dollars
from ctxlab.core.turns import TurnStep

FAULTS_SHOWN = 3  # per turn; a broken strategy can have hundreds
PROGRESS_EVERY = 50
BUDGET_NOTE = (
    "A budget counts the estimated tokens of the logged messages. The figures follow the recorded usage, which also "
    "holds the system prompt and tools that a log omits, so they can be well over it."
)


Inputs = Literal["log", "timed request", "request"]


class _RequestContext(Context):
    """Is given only what a request holds, as a `Pruner` in an app is."""

    unseen: ClassVar[dict[str, None]] = {"usage": None, "model": None, "time": None}

    def advance(self, messages: Iterable[Message]) -> list[int]:
        return super().advance([replace(message, **self.unseen) for message in messages])


class _TimedRequestContext(_RequestContext):
    """The proxy also knows when each request came."""

    unseen: ClassVar[dict[str, None]] = {"usage": None, "model": None}


class Replayer:
    """Replays strategies over one session, sharing the work that does not depend on them.

    Args:
        session: The recording.
        pricing: The prices, and the rules of the prompt cache.
        thinking: How edits treat thinking that is signed for what precedes it.
        sees: What the strategies are given. The bill always follows the whole log.
    """

    def __init__(
        self, session: Session, pricing: Pricing | None = None, thinking: ThinkingMode = "auto", sees: Inputs = "log"
    ) -> None:
        self.session, self._sees = session, sees
        pricing = pricing or Pricing()
        self._pricing = pricing
        whole = estimate_unpruned(session)  # strategies start from the whole history, whatever the app cut from it
        self.bill = Bill(whole, pricing, what_if=True)
        self.paid = self.bill if whole is session and not self.bill.what_if else Bill(session, pricing)
        self.needs = Needs(session)
        self.indices = {message.id: index for index, message in enumerate(session.messages)}
        # A model given for its price says nothing of the thinking that another one signed.
        self.binds = binds_prefix(session.provider, session.model or pricing.model, thinking)
        self.recorded_faults = dict.fromkeys(recorded_faults(session))

    def run(
        self,
        chain: Sequence[Strategy],
        services: Services | None = None,
        pins: Collection[str] = (),
        progress: Progress = no_progress,
        net: bool = True,
        facts: ChatFacts | None = None,
        questions: Sequence[Question] = (),
    ) -> Replay:
        """Replay one chain of strategies.

        Args:
            chain: The strategies.
            services: What they need from the caller.
            pins: The ids of the pinned messages.
            progress: Is told how far it is.
            net: False spares the second run that net cost takes, and leaves it equal to the cost. So does a chat,
                whose model has no tool with which to read anything again.
            facts: Those of `last_history`, if the session is a chat.
            questions: To put to the final context, one at a time.
        """
        spec, bill, steps = format_spec(chain), self.bill, self.bill.sizes.steps
        new_context = partial(self.context, chain, services, pins)

        def tick(turn: int) -> None:
            if turn % PROGRESS_EVERY == PROGRESS_EVERY - 1:
                progress(f"Replaying {spec}", turn + 1, len(steps))

        run = _Run(self, new_context)
        turns = []
        for turn, step in enumerate(steps):
            tick(turn)
            turns.append(run.turn(turn, step))
        if net and facts is None and any(turn.lost("literal") or turn.lost("line") for turn in turns):
            pruned_again = not any(strategy.needs_model for strategy in chain)
            costs = NetCost(bill, self.needs, new_context, pruned_again).costs(tick)
            turns = [
                replace(turn, net_cost_usd=cost + own)
                for turn, cost, own in zip(turns, costs, run.own_costs, strict=True)
            ]
        recorded = [turn for turn in self.paid.turns if not turn.estimated]
        whole_session = Totals(
            sessions=1,
            strategy_cost_usd=sum(run.own_costs),
            recorded_cost_usd=sum(turn.input_usd for turn in recorded),
            output_cost_usd=bill.output_usd,
            extra_calls_usd=self.paid.extra_calls_usd,
            estimated_sessions=int(bill.sizes.calibration.error is None),
            simulated_sessions=int(bill.certainty == "estimated" or bill.session is not self.session),
            turns_left_out=bill.left_out,
        )

        def ask(some: Sequence[Question]) -> Iterator[Asked]:
            for done, asked in enumerate(ask_each(self.session.history(), some, new_context)):
                progress(f"Putting questions to {spec}", done, len(some))
                yield asked

        answers = []
        for asked in ask(questions) if questions else ():
            request = asked.context.request
            answers.append(
                QuestionResult(asked.question.question, tuple(asked.lost), request.tokens, request.unpruned_tokens)
            )
        totals = [*map(_totals, turns), whole_session]
        totals.append(Totals(questions=len(answers), questions_lost=sum(bool(answer.lost) for answer in answers)))
        notes = self._notes(chain, turns)
        if facts is not None and turns:
            totals.append(facts.totals(run.sent, ask if any(strategy.recalls for strategy in chain) else None))
            notes += filter(None, [facts.note])
        peak = max((turn.tokens for turn in turns), default=0)
        return Replay(
            session_id=self.session.id,
            turns=tuple(turns),
            summary=summarise(spec, totals, peak, notes),
            calibration=bill.sizes.calibration,
            models=tuple(dict.fromkeys(turn.tariff.model for turn in bill.turns)),
            recorded_faults=tuple(map(self.describe, self.recorded_faults)),
            answers=tuple(answers),
        )

    def context(
        self, chain: Sequence[Strategy], services: Services | None, pins: Collection[str], kind: type[Context] = Context
    ) -> Context:
        services = (services or Services()).for_requests(self._pricing.model, self._pricing.cache_seconds)
        live = kind is Context
        if live and self._sees != "log":
            services = services.for_requests(self._pricing.model or self.session.model)
            kind = _RequestContext if self._sees == "request" else _TimedRequestContext
        return session_context(self.session, chain, services, pins, self.binds, kind, live=live)

    def describe(self, fault: Fault) -> str:
        return fault.describe(self.indices)

    def _notes(self, chain: Sequence[Strategy], turns: Sequence[Turn]) -> list[str]:
        notes = [*(str(note) for note in self.bill.notes if note.kind != "no usage"), *_gathered_notes(turns)]
        if self.bill.session is not self.session:
            notes.append(
                f"The app pruned its own requests, and paid {dollars(self.paid.input_usd)} for them. Sent whole, they "
                f"would have cost about {dollars(self.bill.input_usd)}, which is what strategies are compared with."
            )
        if self.bill.sizes.calibration.error is not None and any(strategy.token_budget for strategy in chain):
            notes.append(BUDGET_NOTE)
        return notes


class _Run:
    """The state of one replay between turns."""

    def __init__(self, replayer: Replayer, new_context: Callable[[], Context]) -> None:
        self._replayer = replayer
        self._new_context = new_context
        self.own_costs: list[float] = []  # of the strategy's model calls, by turn

    @property
    def sent(self) -> list[Message]:
        return self._context.request.messages

    def _restart(self) -> None:
        self._context = self._new_context()
        request, replayer = self._context.request, self._replayer
        self._recall = RecallWatch(request, replayer.needs, replayer.indices)
        self._faults = FaultWatch(request)
        self._meter = Meter(replayer.bill, request)

    def turn(self, turn: int, step: TurnStep) -> Turn:
        replayer, number = self._replayer, turn + 1
        if step.restart:
            self._restart()
        known = len(self._context.request.slots)
        changed = self._context.advance(step.added)

        self._meter.update(changed, turn)
        reading, billed = self._meter.read(turn), replayer.bill.turns[turn]
        self.own_costs.append(sum(map(self._price, self._context.take_charges())))

        needs = replayer.needs.by_turn[turn]
        misses = self._recall.update(changed, number) + self._recall.misses(needs, number)
        lines = sum(need.kind == "line" for need in needs)

        self._faults.update(changed)
        found = self._faults.faults
        new = [fault for fault in found if fault not in replayer.recorded_faults]
        return Turn(
            number=number,
            index=step.reply,
            tokens=reading.tokens,
            unpruned_tokens=replayer.bill.sizes.prompts[turn],
            cache_read=reading.cache_read,
            cost_usd=reading.usd + self.own_costs[-1],
            unpruned_cost_usd=billed.input_usd,
            cache_break=billed.miss or ("edit" if reading.edited else None),
            literal_needs=len(needs) - lines,
            line_needs=lines,
            instructions=self._recall.instructions,
            instructions_kept=self._recall.instructions_kept,
            misses=tuple(misses),
            faults=tuple(map(replayer.describe, new[:FAULTS_SHOWN])),
            recorded_faults=len(found) - len(new),
            changes=self._changes(changed, known),
            restart=step.restart,
            notes=tuple(self._context.notes),
            net_cost_usd=reading.usd + self.own_costs[-1],
            thinking_tokens=self._recall.thinking,
            thinking_dropped=max(0, self._recall.thinking - self._recall.thinking_kept),
        )

    def _price(self, charge: Charge) -> float:
        tariff, usage = self._replayer.bill.tariff(charge.model), Usage(charge.input_tokens, charge.output_tokens)
        return tariff.input_usd(usage) + tariff.output_usd(usage)

    def _changes(self, changed: Sequence[int], known: int) -> tuple[Change, ...]:
        request, indices = self._context.request, self._replayer.indices
        return tuple(
            Change(indices[request.recording.messages[slot].id], request.edits[slot], request.slots[slot])
            for slot in changed
            if slot < known or request.edits[slot]
        )


def _totals(turn: Turn) -> Totals:
    return Totals(
        turns=1,
        tokens=turn.tokens,
        unpruned_tokens=turn.unpruned_tokens,
        cost_usd=turn.cost_usd,
        net_cost_usd=turn.net_cost_usd,
        unpruned_cost_usd=turn.unpruned_cost_usd,
        literal_needs=turn.literal_needs,
        literals_lost=turn.lost("literal"),
        line_needs=turn.line_needs,
        lines_lost=turn.lost("line"),
        instructions=turn.instructions,
        instructions_lost=turn.instructions - turn.instructions_kept,
        turns_with_misses=int(bool(turn.lost("literal") or turn.lost("line"))),
        thinking_tokens=turn.thinking_tokens,
        thinking_dropped=turn.thinking_dropped,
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
