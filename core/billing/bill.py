"""What each call of a session cost: as recorded where the log has usage, and simulated where it has none."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.prices import Pricing, Tariff, check_pricing, is_listed, own_price, tariff
from ctxlab.core.billing.prompt_cache import FULL_HIT_SLACK, PromptCache, cache_rule, pause
from ctxlab.core.billing.sizes import Sizes, recorded_usage
from ctxlab.core.billing.unpruned import estimate_unpruned, pruning_changed
from ctxlab.core.model import ExtraCall, Message, Session, Usage
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.text.wording import Certainty, certainty_of
from ctxlab.core.turns import restarts

Basis = Literal["recorded", "simulated", "unbilled"]
# "edit" is a replayed strategy's doing, and "pruning" that of a strategy that really ran in the recorded app.
CacheBreak = Literal["edit", "pruning", "compaction", "expired", "model changed", "changed prefix", "no caching"]

MISS_SHARE = 0.1  # a hit that falls short of the last prompt by less is put down to rounding or dropped thinking
GAP_SHARE = 0.01  # a smaller difference from the agent's own figure is not worth a note


class BilledTurn(NamedTuple):
    reply: Message
    basis: Basis  # where the usage comes from; "unbilled" is a turn without any in a log that has it elsewhere
    usage: Usage
    tariff: Tariff
    input_usd: float
    output_usd: float
    estimated: bool = False  # the usage is simulated, or the price is a guess
    miss: CacheBreak | None = None
    missed_tokens: int = 0  # the tokens that a hit would have read

    @property
    def usd(self) -> float:
        return self.input_usd + self.output_usd

    @property
    def side_usd(self) -> float:
        """The part of `input_usd` that pays for calls which the provider made along the way."""
        return self.input_usd - self.tariff.input_usd(self.usage)


class BilledCall(NamedTuple):
    """A priced `ExtraCall`."""

    call: ExtraCall
    model: str
    input_usd: float
    output_usd: float
    estimated: bool


class Bill:
    """Prices a session's turns, and the calls outside them.

    Args:
        session: The session.
        pricing: The user's settings.
        what_if: Simulate another model, price or cache lifetime if `pricing` has one. Otherwise the record comes first.
    """

    def __init__(self, session: Session, pricing: Pricing, what_if: bool = False) -> None:
        check_pricing(pricing)
        self.session, self.pricing = session, pricing
        self._indices = session.turns
        self._replies = [session.messages[index] for index in self._indices]
        self._extra_calls = session.extra_calls
        self._usual_model = session.model or next((call.usage.model for call in self._extra_calls), None)
        self._guesses: dict[BillNote, None] = {}
        self._use_usage = pricing.calibrate or not what_if
        usages = [recorded_usage(reply) if self._use_usage else None for reply in self._replies]
        with_side_calls = sum(bool(r.usage and r.usage.side_calls and not r.usage.prompt) for r in self._replies)
        recorded = sum(map(bool, usages)) + (with_side_calls if self._use_usage else 0)
        self._has_usage = 2 * recorded >= len(usages) and recorded > 0
        self.cache = PromptCache.of(session, None if session.model else pricing.model)
        self.what_if = self._differences() if what_if and any(usages) else []
        if self.what_if or not self._has_usage:
            self.cache = PromptCache.of(session, pricing.model, pricing.cache_seconds)
        self._agent_factors = self._fit_to_totals()
        self.turns = list(self._price([None] * len(usages) if self.what_if else usages))
        self.extra_calls = [self._price_extra(call) for call in self._extra_calls if call.kind != "total"]
        self.agent_totals = [self._price_extra(call) for call in self._extra_calls if call.kind == "total"]

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(estimate_unpruned(self.session), self._use_usage)

    @cached_property
    def marked_opening(self) -> int:
        """The tokens of the system prompt and tools that stay cached after an edit to the first message.

        Agents mark the part that all their sessions share, so a first turn's hit shows its length. Without such a hit,
        they are assumed to mark all of it.
        """
        if not self.turns:
            return 0
        sizes = self.sizes
        system = sum(sizes.of(message, 0) for message in takewhile(lambda m: m.role == "system", sizes.steps[0].added))
        opening = max(0, sizes.prompts[0] - sizes.logged[0]) + system
        usages = [usage for reply in self._replies if (usage := recorded_usage(reply))]
        if hits := [usage.cache_read for usage in usages if 0 < usage.cache_read <= opening]:
            return max(hits)
        records = [m.raw for m in self.session.messages if m.role == "system" and type(m.raw) is dict]
        is_unmarked = records and usages and "cache_control" not in repr([records, self.session.tools])
        return 0 if is_unmarked and not self.cache.rule.automatic else opening

    @property
    def input_usd(self) -> float:
        """The input cost of the turns, without the extra calls."""
        return sum(turn.input_usd for turn in self.turns)

    @property
    def output_usd(self) -> float:
        return sum(turn.output_usd for turn in self.turns)

    @property
    def extra_calls_usd(self) -> float:
        """The cost of the recorded calls that are no turn, such as compactions.

        It includes what the agent's own total holds beyond the log, unless that may be its subagents' own logs.
        """
        listed = sum(call.input_usd + call.output_usd for call in self.extra_calls)
        if self.simulated or self.session.meta.get("subagents"):
            return listed
        stated = sum(total.input_usd + total.output_usd for total in self.agent_totals)
        return max(listed, stated - self.input_usd - self.output_usd)

    @property
    def simulated(self) -> bool:
        return any(turn.basis == "simulated" for turn in self.turns)

    @property
    def left_out(self) -> int:
        """How many turns are missing from the bill for lack of usage."""
        return sum(turn.basis == "unbilled" and not turn.usd for turn in self.turns)

    @property
    def certainty(self) -> Certainty:
        return certainty_of(any(turn.estimated for turn in self.turns), self.left_out or self.lacks_output)

    @cached_property
    def lacks_output(self) -> bool:
        """Whether output is undercounted. Some releases of Claude Code log the usage from the start of each stream."""
        recorded = [turn for turn in self.turns if turn.basis == "recorded"]
        written = sum(message_tokens(turn.reply) for turn in recorded)
        return written > 1000 and 3 * sum(turn.usage.output for turn in recorded) < written

    @property
    def notes(self) -> list[BillNote]:
        notes = list(self._guesses)
        if self.what_if:
            notes.append(BillNote("what if", subject=" and ".join(self.what_if)))
        if self.left_out:
            notes.append(BillNote("no usage", self.left_out))
        if uncounted := sum(turn.usage.cache_unknown for turn in self.turns[1:]):
            notes.append(BillNote("no cache counts", uncounted))
        if self.lacks_output:
            notes.append(BillNote("output missing"))
        stated = [(turn.usage.agent_usd, turn.usd) for turn in self.turns if turn.usage.agent_usd]
        return notes + gap_notes(sum(theirs for theirs, _ in stated), sum(ours for _, ours in stated))

    def tariff(self, model: str | None, time: float | None = None, usage: Usage | None = None) -> Tariff:
        """Return the prices for a call, and remember for `notes` if they are a guess."""
        found = tariff(model, self.pricing, time, usage)
        if found.guess and model in self._agent_factors:
            return replace(found.times(self._agent_factors[model]), guess=None)
        if found.guess:
            self._guesses[found.guess] = None
        return found

    def _fit_to_totals(self) -> dict[str | None, float]:
        """For each unlisted model, return the factor by which the agent's own total differs from our guess."""
        factors: dict[str | None, float] = {}
        for call in self._extra_calls:
            if call.kind == "total" and call.usage.agent_usd:
                guess = tariff(call.usage.model, self.pricing, call.time).without_steps()
                if guess.guess and (usd := guess.usd(self._with_lifetime(call.usage))):
                    factors[call.usage.model] = call.usage.agent_usd / usd
        return factors

    def _with_lifetime(self, total: Usage) -> Usage:
        """Totals do not split their cache writes by lifetime, so they take the lifetime of the session's turns."""
        return replace(total, cache_write_1h=total.cache_write) if self.cache.is_long else total

    def _price_extra(self, call: ExtraCall) -> BilledCall:
        usage, model = call.usage, call.usage.model or self._usual_model
        if call.kind != "total":
            prices = self._call_tariff(model, call.time, usage)
        else:
            usage = self._with_lifetime(usage)
            prices = self._call_tariff(model, call.time, replace(usage, agent_usd=None)).without_steps()
            if usage.agent_usd and not own_price(model, self.pricing):
                prices = prices.fitted(usage, usage.agent_usd)
        spent = prices.input_usd(usage), prices.output_usd(usage)
        return BilledCall(call, model or prices.model, *spent, prices.guess is not None)

    def _differences(self) -> list[str]:
        """Name the settings in which the user's choice differs from the recording."""
        pricing, models = self.pricing, {reply.model or self._usual_model for reply in self._replies}
        any_listed = any(map(is_listed, models))  # otherwise the user is only filling a gap
        asked = {
            "model": pricing.model is not None and any_listed and models != {pricing.model},
            "price": "*" in pricing.prices and any_listed,
            "cache lifetime": pricing.cache_seconds not in (None, self.cache.lifetime),
        }
        return [name for name, differs in asked.items() if differs]

    def _call_tariff(self, model: str | None, time: float | None, usage: Usage | None) -> Tariff:
        """Return a call's prices. The user's model stands in where the log's own has no known price."""
        chosen = self.pricing.model
        if not chosen or chosen == model:
            return self.tariff(model, time, usage)
        if usage is None or "model" in self.what_if:
            return self.tariff(chosen, time)
        if tariff(model, self.pricing, time, usage).guess is None or is_listed(model):
            return self.tariff(model, time, usage)
        found = self.tariff(chosen, time, usage)
        if model is None:  # the user has said which model it was
            return found
        self._guesses[guess := BillNote("no price", 0, model, chosen)] = None
        return replace(found, guess=guess)

    def _price(self, usages: list[Usage | None]) -> Iterator[BilledTurn]:
        last: BilledTurn | None = None
        restarted, compacted = restarts(self.session), False
        for number, (reply, usage) in enumerate(zip(self._replies, usages, strict=True)):
            logged = reply.usage if self._use_usage else None
            prices = self._call_tariff(reply.model or self._usual_model, reply.time if usage else None, logged)
            sides = [(self._side_tariff(side, reply, prices), side) for side in (logged.side_calls if logged else ())]
            compacted |= number in restarted
            if usage is None and self._has_usage and not self.what_if:
                yield _billed_turn(reply, "unbilled", [(prices, Usage(0)), *sides])
                continue
            if compacted and last and usage and usage.prompt > last.usage.prompt:
                compacted = self._lost_messages(number)
            cause = None if last is None else self._cause(last, reply, prices, compacted)
            basis: Basis = "simulated" if usage is None else "recorded"
            usage = usage or self._simulated(number, last, cause)
            turn = _billed_turn(reply, basis, [(prices, usage), *sides])
            if last is not None:
                miss, missed = self._miss(last.usage, usage, cause, prices)
                hides_hits = usage.cache_unknown and usage.gateway is not None and turn.usd > 0
                turn = turn._replace(miss=miss, missed_tokens=missed, estimated=turn.estimated or hides_hits)
            last, compacted = turn, False
            yield turn

    def _side_tariff(self, side: Usage, reply: Message, main: Tariff) -> Tariff:
        return self.tariff(side.model, reply.time, side) if side.model and side.model != reply.model else main

    def _lost_messages(self, number: int) -> bool:
        """A log of requests restarts its context at any change, even of a clock in the system prompt. Tell which."""
        before, now = (len(self.session.history(index)) for index in self._indices[number - 1 : number + 1])
        return now <= before

    def _cause(self, last: BilledTurn, reply: Message, prices: Tariff, compacted: bool) -> CacheBreak | None:
        """Return why the cache could not have held this turn's prefix, if the log shows a reason."""
        if last.reply.model and reply.model and last.reply.model != reply.model and last.tariff.model != prices.model:
            return "model changed"
        if compacted:
            return "compaction"
        if pause(last.reply.time, reply.time) > self.cache.lifetime:
            return "expired"
        return "pruning" if pruning_changed(self.session, last.reply, reply) else None

    def _miss(
        self, last: Usage, usage: Usage, cause: CacheBreak | None, prices: Tariff
    ) -> tuple[CacheBreak | None, int]:
        held = min(last.prompt, usage.prompt)
        missed = held - usage.cache_read
        is_small = held < self.pricing.min_cached_tokens or missed < max(FULL_HIT_SLACK, MISS_SHARE * held)
        if is_small or usage.cache_unknown:
            return ("compaction" if cause == "compaction" else None), 0
        if not (self._caches or cache_rule(prices.model).automatic):
            return "no caching", missed
        return cause or "changed prefix", missed

    @cached_property
    def _caches(self) -> bool:
        usages = [reply.usage for reply in self._replies if reply.usage]
        is_simulated = bool(self.what_if) or not self._has_usage
        return is_simulated or any(usage.cache_read or usage.cache_write for usage in usages)

    def _simulated(self, number: int, last: BilledTurn | None, cause: CacheBreak | None) -> Usage:
        reply, prompt = self._replies[number], self.sizes.prompts[number]
        held = 0 if last is None or cause else min(last.usage.prompt, prompt)
        if last and cause == "compaction" and pause(last.reply.time, reply.time) <= self.cache.lifetime:
            held = min(self._kept_prefix(number), prompt)
        output = reply.usage.output if reply.usage and self._use_usage else self.sizes.of(reply, number)
        return self.cache.simulate(prompt, output, held, self.pricing.min_cached_tokens)

    def _kept_prefix(self, number: int) -> int:
        """Return the tokens at the start of the prompt that a compaction left unchanged."""
        sizes = self.sizes
        tokens = max(0, sizes.prompts[number] - sizes.logged[number])
        before = self.session.history(sizes.steps[number - 1].reply)
        for old, new in zip(before, sizes.steps[number].added, strict=False):
            if (old.role, old.parts) != (new.role, new.parts):
                break
            tokens += sizes.of(new, number)
        return tokens


def _billed_turn(reply: Message, basis: Basis, calls: list[tuple[Tariff, Usage]]) -> BilledTurn:
    """`calls` has the turn's own call first, and then the provider's side calls."""
    input_usd = sum([prices.input_usd(usage) for prices, usage in calls])
    output_usd = sum([prices.output_usd(usage) for prices, usage in calls])
    is_guess = basis == "simulated" or any(prices.guess for prices, _ in calls)
    return BilledTurn(reply, basis, calls[0][1], calls[0][0], input_usd, output_usd, is_guess)


def gap_notes(agent_usd: float, our_usd: float) -> list[BillNote]:
    """Return a note if an agent's own figure for some calls differs noticeably from ours."""
    gap = agent_usd - our_usd
    return [BillNote("agent higher" if gap > 0 else "agent lower", abs(gap))] if abs(gap) > GAP_SHARE * our_usd else []
