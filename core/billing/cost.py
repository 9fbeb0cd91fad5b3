"""Bills a run of prompts, with the prefix that each shares with the one before as a cache read."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ctxlab.core.billing.prices import REFERENCE_MODEL, Pricing, Tariff, check_pricing, tariff
from ctxlab.core.model import Message, Session
from ctxlab.core.pruning.plan import Charge

CacheBreak = Literal["edit", "compaction", "expired", "model changed"]
MILLION = 1_000_000


class Bill(NamedTuple):
    cache_read: int
    usd: float


class Biller:
    """Prices one session's turns, in order."""

    def __init__(self, session: Session, pricing: Pricing) -> None:
        check_pricing(pricing)
        self._pricing = pricing
        self._usual = session.model
        self._last: Message | None = None
        self._tariffs: dict[str | None, tuple[Tariff, str | None]] = {}
        self.tariff = self._look_up(pricing.model or self._usual)[0]
        self.cold: CacheBreak | None = None  # why nothing is cached for the turn now being billed
        self.notes: list[str] = []
        self.models: dict[str, None] = {}

    def start_turn(self, reply: Message) -> None:
        last, self._last = self._last, reply
        self.tariff = self._tariff_of(self._pricing.model or reply.model or self._usual)
        self.models[self.tariff.model] = None
        self.cold = None
        if last is None:
            return
        if last.model and reply.model and last.model != reply.model and not self._pricing.model:
            self.cold = "model changed"
        elif last.time is not None and reply.time is not None and reply.time - last.time > self._pricing.cache_seconds:
            self.cold = "expired"

    def bill(self, tokens: int, shared: int) -> Bill:
        price = self.tariff.at(tokens)
        least = self._pricing.min_cached_tokens
        if tokens < least:
            return Bill(0, tokens * price.input / MILLION)
        read = 0 if self.cold or shared < least else shared - shared % self.tariff.block
        return Bill(read, (read * price.cache_read + (tokens - read) * price.cache_write) / MILLION)

    def charge(self, charge: Charge) -> float:
        """The cost of a strategy's own model call."""
        price = self._tariff_of(charge.model).at(charge.input_tokens)
        return (charge.input_tokens * price.input + charge.output_tokens * price.output) / MILLION

    def _tariff_of(self, model: str | None) -> Tariff:
        found, note = self._look_up(model)
        if note and note not in self.notes:
            self.notes.append(note)
        return found

    def _look_up(self, model: str | None) -> tuple[Tariff, str | None]:
        """The model's tariff, and a note if another's stands in for it."""
        if model not in self._tariffs:
            found, note = tariff(model or REFERENCE_MODEL, self._pricing), None
            if "*" not in self._pricing.prices and (found is None or model is None):
                cause = f"No price is known for {model}" if model else "The recording names no model"
                note = f"{cause}, so it is priced as {REFERENCE_MODEL}. You can name a model or give a price."
            found = found or tariff(REFERENCE_MODEL, self._pricing)
            assert found is not None, "genai-prices no longer lists the reference model"
            self._tariffs[model] = found, note
        return self._tariffs[model]
