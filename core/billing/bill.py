"""What each turn of a session cost: as recorded where the log says, and otherwise as a simulation has it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple

from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.prices import PriceList, Pricing, Tariff, listed
from ctxlab.core.billing.prompt_cache import FULL_HIT_SLACK, PromptCache, cache_rule, pause
from ctxlab.core.billing.sizes import Sizes, recorded_usage
from ctxlab.core.billing.unpruned import estimate_unpruned
from ctxlab.core.model import Message, Session, Usage
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.turns import restarts

Basis = Literal["recorded", "simulated", "unbilled"]
CacheBreak = Literal["edit", "compaction", "expired", "model changed", "changed prefix", "no caching"]

MISS_SHARE = 0.1  # of the last prompt; a smaller shortfall is the provider's blocks, or thinking that it dropped


class BilledTurn(NamedTuple):
    reply: Message
    basis: Basis  # "unbilled" is a turn without usage in a log that has it, such as an aborted call
    usage: Usage
    tariff: Tariff
    input_usd: float
    output_usd: float
    miss: CacheBreak | None = None
    missed_tokens: int = 0  # those that a hit would have read

    @property
    def side_usd(self) -> float:
        """The part of `input_usd` that is the provider's own calls on the way."""
        return self.input_usd - self.tariff.input_usd(self.usage)


class Bill:
    """With `what_if`, another model, price or lifetime in `pricing` is simulated. Without, the record outranks them."""

    def __init__(self, session: Session, pricing: Pricing, what_if: bool = False) -> None:
        self.session, self.pricing = session, pricing
        self.prices = PriceList(pricing)
        self._places = session.turns
        self._replies = [session.messages[index] for index in self._places]
        self._usual_model = session.model
        self._use_usage = pricing.calibrate or not what_if
        usages = [recorded_usage(reply) if self._use_usage else None for reply in self._replies]
        self._has_usage = 2 * sum(map(bool, usages)) >= len(usages) and any(usages)
        self.cache = PromptCache.of(session, None if session.model else pricing.model)
        self.what_if = self._differences() if what_if and any(usages) else []
        if self.what_if or not self._has_usage:
            self.cache = PromptCache.of(session, pricing.model, pricing.cache_seconds)
        self.turns = list(self._price([None] * len(usages) if self.what_if else usages))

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
        return sum(turn.input_usd for turn in self.turns)

    @property
    def output_usd(self) -> float:
        return sum(turn.output_usd for turn in self.turns)

    @property
    def simulated(self) -> bool:
        return any(turn.basis == "simulated" for turn in self.turns)

    @property
    def hit_rate(self) -> float | None:
        """The share of the recorded prompt tokens that were read from the cache."""
        usages = [turn.usage for turn in self.turns if turn.basis == "recorded"]
        return sum(usage.cache_read for usage in usages) / sum(usage.prompt for usage in usages) if usages else None

    @property
    def notes(self) -> list[BillNote]:
        notes = list(self.prices.notes)
        if self.what_if:
            notes.append(BillNote("what if", subject=" and ".join(self.what_if)))
        elif unbilled := sum(turn.basis == "unbilled" for turn in self.turns):
            notes.append(BillNote("no usage", unbilled))
        if self._lacks_output():
            notes.append(BillNote("output missing"))
        return notes

    def _lacks_output(self) -> bool:
        """Some releases of Claude Code log the usage from the start of each reply's stream."""
        recorded = [turn for turn in self.turns if turn.basis == "recorded"]
        written = sum(message_tokens(turn.reply) for turn in recorded)
        return written > 1000 and 3 * sum(turn.usage.output for turn in recorded) < written

    def _differences(self) -> list[str]:
        """What the user asked for that the recording did not have."""
        pricing, models = self.pricing, {reply.model or self._usual_model for reply in self._replies}
        named = [model for model in models if model and listed(model)]  # for the others, the user only fills a gap
        asked = {
            "model": pricing.model is not None and bool(named) and models != {pricing.model},
            "price": "*" in pricing.prices and bool(named),
            "cache lifetime": pricing.cache_seconds not in (None, self.cache.lifetime),
        }
        return [name for name, differs in asked.items() if differs]

    def _tariff(self, reply: Message, recorded: bool) -> Tariff:
        model = reply.model or self._usual_model
        if self.pricing.model and not (recorded and model and listed(model)):
            model = self.pricing.model
        return self.prices.of(model, reply.time if recorded else None)

    def _price(self, usages: list[Usage | None]) -> Iterator[BilledTurn]:
        last: BilledTurn | None = None
        restarted, compacted = restarts(self.session), False
        for number, (reply, usage) in enumerate(zip(self._replies, usages, strict=True)):
            tariff = self._tariff(reply, recorded=usage is not None)
            compacted |= number in restarted
            if usage is None and self._has_usage and not self.what_if:
                yield BilledTurn(reply, "unbilled", Usage(0), tariff, 0.0, 0.0)
                continue
            if compacted and last and usage and usage.prompt > last.usage.prompt:
                compacted = self._lost_messages(number)
            cause = None if last is None else self._cause(last, reply, tariff, compacted)
            basis: Basis = "simulated" if usage is None else "recorded"
            usage = usage or self._simulated(number, last, cause)
            calls = [(tariff, usage)]
            for side in reply.usage.side_calls if reply.usage and self._use_usage else ():
                calls.append((self.prices.of(side.model, reply.time) if side.model else tariff, side))
            spent = sum([price.input_usd(call) for price, call in calls]), sum([p.output_usd(c) for p, c in calls])
            miss, missed = (None, 0) if last is None else self._miss(last.usage, usage, cause, tariff)
            last, compacted = BilledTurn(reply, basis, usage, tariff, *spent, miss, missed), False
            yield last

    def _lost_messages(self, number: int) -> bool:
        """A record of requests starts its context anew at any change, even that of a clock in the system prompt."""
        before, now = (len(self.session.history(index)) for index in self._places[number - 1 : number + 1])
        return now <= before

    def _cause(self, last: BilledTurn, reply: Message, tariff: Tariff, compacted: bool) -> CacheBreak | None:
        """Why the cache could not have held this turn's prefix, if the log shows a reason."""
        if last.reply.model and reply.model and last.reply.model != reply.model and last.tariff.model != tariff.model:
            return "model changed"
        if pause(last.reply.time, reply.time) > self.cache.lifetime and not compacted:
            return "expired"
        return "compaction" if compacted else None

    def _miss(
        self, last: Usage, usage: Usage, cause: CacheBreak | None, tariff: Tariff
    ) -> tuple[CacheBreak | None, int]:
        held = min(last.prompt, usage.prompt)
        missed = held - usage.cache_read
        if held < self.pricing.min_cached_tokens or missed < max(FULL_HIT_SLACK, MISS_SHARE * held):
            return ("compaction" if cause == "compaction" else None), 0
        return cause or (
            "changed prefix" if self._caches or cache_rule(tariff.model).automatic else "no caching"
        ), missed

    @cached_property
    def _caches(self) -> bool:
        usages = [reply.usage for reply in self._replies if reply.usage]
        return any(usage.cache_read or usage.cache_write for usage in usages)

    def _simulated(self, number: int, last: BilledTurn | None, cause: CacheBreak | None) -> Usage:
        reply, prompt = self._replies[number], self.sizes.prompts[number]
        held = 0 if last is None or cause else min(last.usage.prompt, prompt)
        if last and cause == "compaction" and pause(last.reply.time, reply.time) <= self.cache.lifetime:
            held = min(self._kept_prefix(number), prompt)
        output = reply.usage.output if reply.usage and self._use_usage else self.sizes.of(reply, number)
        return self.cache.simulate(prompt, output, held, self.pricing.min_cached_tokens)

    def _kept_prefix(self, number: int) -> int:
        """The tokens at the start of the prompt that a compaction left as they were."""
        sizes = self.sizes
        tokens = max(0, sizes.prompts[number] - sizes.logged[number])
        for old, new in zip(
            self.session.history(sizes.steps[number - 1].reply), sizes.steps[number].added, strict=False
        ):
            if (old.role, old.parts) != (new.role, new.parts):
                break
            tokens += sizes.of(new, number)
        return tokens
