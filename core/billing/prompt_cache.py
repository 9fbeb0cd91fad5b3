"""The providers' prompt caches: what each one can reuse, for how long, and what an edit to the prompt costs.

To support another provider's cache, add a `CacheRule` to `CACHE_RULES`. The bill, replays and strategies all follow it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from ctxlab.core.billing.prices import REFERENCE_MODEL, Pricing, tariff
from ctxlab.core.model import Message, Session, ToolCall, ToolResult, Usage

FIVE_MINUTES, HOUR = 300, 3600
# A hit that is this close to the last prompt's size is a full hit: rounding and an app's trailing reminders explain it.
FULL_HIT_SLACK = 1024


def content_blocks(message: Message) -> int:
    """Count a message's blocks. A run of tool calls counts as two: itself, and its run of results."""
    return sum(type(part) not in (ToolCall, ToolResult) for part in message.parts) + 2 * bool(message.calls)


def message_endings(message: Message) -> int:
    """Count one for a user message, and one for the group of results that a reply's tool calls will get."""
    return int(message.role == "user" or bool(message.calls))


@dataclass(frozen=True)
class CacheRule:
    """How one provider caches prompts. Prices are not part of it: they come from the price list.

    Attributes:
        models: A regular expression, searched for in the lower-case model name.
        lifetime: The seconds that an unused entry lasts by default.
        long_lifetime: The lifetime that an app can choose at a higher write price, if there is one.
        look_back: For a cache that keeps only whole requests, how many positions from the end of a new request it
            searches for an earlier one. None for a cache that can reuse any prefix.
        positions: How many of those positions a message takes.
        block: Hits are rounded down to a multiple of this many tokens.
        automatic: Whether prompts are cached without the app asking for it.
    """

    models: str
    lifetime: int
    long_lifetime: int | None = None
    look_back: int | None = None
    positions: Callable[[Message], int] = content_blocks
    block: int = 1
    automatic: bool = True


CACHE_RULES = (  # the first match applies
    # Anthropic checks 20 positions, the request's own last one included.
    CacheRule("claude", FIVE_MINUTES, HOUR, look_back=19, automatic=False),
    # OpenAI from GPT-5.6. Azure's "gpt-35-turbo" must not match.
    CacheRule(r"gpt-(5\.([6-9]|\d\d)|[6-9](?!\d))", 1800, 12 * HOUR, look_back=20, positions=message_endings),
    # Earlier OpenAI models. In public Codex logs, most pauses of up to 10 minutes end in a hit, and few longer ones.
    CacheRule(r"gpt-|codex|\bo\d\b", 600, block=128),
    CacheRule("", FIVE_MINUTES),
)


def cache_rule(model: str | None) -> CacheRule:
    """Return the rule for a model. An unnamed model gets the rule of the model that it is priced as."""
    name = (model or REFERENCE_MODEL).lower()
    return next(rule for rule in CACHE_RULES if re.search(rule.models, name))


class Breakpoint(NamedTuple):
    """The end of an earlier request, which the cache may still hold."""

    messages: int
    tokens: int
    positions: int
    time: float | None


class PromptCache:
    """One conversation's prompt cache.

    `observe` learns the model and lifetime from recorded replies. `put` and `store` follow the requests that are sent,
    so that `hit`, `rewrite_from` and `edit_cost` can say what an edit would lose.

    Args:
        model: Overrides the model that the replies name.
        lifetime: Seconds. Overrides the lifetime that their usage shows, and the provider's default.
    """

    def __init__(self, model: str | None = None, lifetime: int | None = None) -> None:
        self.model, self.rule = model, cache_rule(model)
        self.breakpoints: list[Breakpoint] = []
        self._given_model, self._given_lifetime = model, lifetime
        self._written = self._written_long = self._longest_pause_hit = 0
        self._last_reply: Message | None = None
        self._positions: dict[int, int] = {}
        self._total_positions = 0

    @classmethod
    def of(cls, session: Session, model: str | None = None, lifetime: int | None = None) -> PromptCache:
        """Return a cache that has observed the whole session."""
        cache = cls(model or session.model, lifetime)
        for message in session.messages:
            cache.observe(message)
        return cache

    def observe(self, message: Message) -> None:
        """Learn from the next recorded message. Only replies tell anything."""
        if not message.is_reply:
            return
        if message.model and message.model != self.model and not self._given_model:
            self.model, self.rule = message.model, cache_rule(message.model)
        last, self._last_reply = self._last_reply, message
        if usage := message.usage:
            self._written += usage.cache_write
            self._written_long += usage.cache_write_1h
            if last and last.usage and is_full_hit(last.usage, usage):
                self._longest_pause_hit = max(self._longest_pause_hit, int(pause(last.time, message.time)) + 1)

    @property
    def records_writes(self) -> bool:
        """Whether the observed usage counts cache writes, and so states the lifetime."""
        return self._written > 0

    @property
    def lifetime(self) -> int:
        """Seconds: as given, as the usage states, or else the default or the longest pause that a hit outlasted."""
        if self._given_lifetime is not None:
            return self._given_lifetime
        if self.records_writes:
            return (self.rule.long_lifetime or HOUR) if self.is_long else self.rule.lifetime
        return max(self.rule.lifetime, self._longest_pause_hit)

    @property
    def is_long(self) -> bool:
        """Whether writes pay the higher price of the long lifetime."""
        if self._given_lifetime is None:
            return 2 * self._written_long > self._written
        return self._given_lifetime >= (self.rule.long_lifetime or HOUR)

    def is_cold(self, now: float | None) -> bool:
        """Whether everything has expired by this time, counted from the last observed reply. False without times."""
        return self._last_reply is not None and pause(self._last_reply.time, now) > self.lifetime

    @property
    def read(self) -> float:
        """The price of reading a cached token, as a multiple of the input price."""
        return self.relative_prices[0]

    @property
    def write(self) -> float:
        """The price of writing a token to the cache, as a multiple of the input price."""
        return self.relative_prices[1]

    @property
    def relative_prices(self) -> tuple[float, float]:
        """`read` and `write`."""
        price = tariff(self.model, Pricing()).at(0)
        if not price.input:  # a free model still gains speed from its cache
            return 0.1, 2.0 if self.is_long else 1.25
        return price.cache_read / price.input, (price.hour_write if self.is_long else price.cache_write) / price.input

    def put(self, index: int, sent: Sequence[Message]) -> None:
        """Record what the next request sends at a message index: a new message, an edited one, or none."""
        positions = sum(map(self.rule.positions, sent))
        self._total_positions += positions - self._positions.get(index, 0)
        self._positions[index] = positions

    def store(self, tokens: int, time: float | None = None) -> None:
        """Record that the request was sent as it now stands, with this many tokens."""
        self.breakpoints.append(Breakpoint(len(self._positions), tokens, self._total_positions, time))

    def invalidate(self, index: int) -> None:
        """Forget the requests that contained this message, because it has changed."""
        while self.breakpoints and self.breakpoints[-1].messages > index:
            self.breakpoints.pop()

    def hit(self, index: int, now: float | None = None) -> Breakpoint | None:
        """Return the longest earlier request that the provider would still find if this message were edited."""
        look_back = self.rule.look_back
        for point in reversed(self.breakpoints):
            if look_back is not None and self._total_positions - point.positions > look_back:
                return None
            if point.messages <= index:
                return point if look_back is None or pause(point.time, now) <= self.lifetime else None
        return None

    def rewrite_from(self, index: int, now: float | None = None) -> int:
        """Return the first message that misses the cache if this one is edited."""
        if self.rule.look_back is None:
            return min(index, self.breakpoints[-1].messages) if self.breakpoints else 0
        point = self.hit(index, now)
        return point.messages if point else 0

    def edit_cost(self, index: int, sizes: Sequence[int], now: float | None = None) -> float:
        """Return the extra cost of the next request if a message is edited, in tokens at the plain input price.

        Args:
            index: The first message that is edited.
            sizes: The tokens of each message after the edit.
            now: When the request is sent. An edit is free once the cache has expired.
        """
        if self.is_cold(now):
            return 0.0
        lost = sizes[self.rewrite_from(index, now) : self.rewrite_from(len(sizes), now)]
        return (self.write - self.read) * sum(lost)

    def simulate(self, prompt: int, output: int, read: int, min_cached: int) -> Usage:
        """Return the usage of an app that caches all it can, given how many tokens the cache holds."""
        if prompt < min_cached:
            return Usage(prompt, output)
        read -= read % self.rule.block
        read = read if read >= min_cached else 0
        return Usage(prompt, output, read, prompt - read, prompt - read if self.is_long else 0)

    def resize(self, recorded: Usage, prompt: int, read: int) -> Usage:
        """Return a recorded usage as it would have been with another prompt size and cache hit."""
        plain = recorded.prompt - recorded.cache_read - recorded.cache_write
        uncached = prompt - read
        if uncached == plain + recorded.cache_write:
            write = recorded.cache_write
        elif not (recorded.cache_read or recorded.cache_write):
            write = 0
        elif not (self.records_writes or recorded.cache_write):
            write = 0  # the log does not count writes, so they are billed as plain input
        elif plain > max(recorded.cache_write, FULL_HIT_SLACK) and uncached < plain + recorded.cache_write:
            write = min(uncached, recorded.cache_write)  # the app leaves its messages out of the cache, and they shrank
        else:
            write = max(0, uncached - plain)
        long_share = recorded.cache_write_1h / recorded.cache_write if recorded.cache_write else int(self.is_long)
        return replace(
            recorded, prompt=prompt, cache_read=read, cache_write=write, cache_write_1h=round(write * long_share)
        )


def pause(before: float | None, after: float | None) -> float:
    """Return the seconds between two times, or 0 if either is unknown."""
    return 0.0 if before is None or after is None else after - before


def is_full_hit(last: Usage, usage: Usage) -> bool:
    """Return whether a call read all of the previous call's prompt from the cache."""
    return usage.cache_read > last.prompt - FULL_HIT_SLACK > 0
