"""What a model charges, from genai-prices (offline) or from the user."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct, field

from ctxlab.core.billing.notes import BillNote
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Usage

REFERENCE_MODEL = "claude-sonnet-4-5"  # prices a session whose own model is unnamed or unknown
MILLION = 1_000_000
PRICE_SECONDS = 1800  # listed prices change on a date or, for a few models, on the half hour
_DATE_SUFFIX = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")
_BEDROCK_ID = re.compile(r"(?:^|[./])(?:anthropic|amazon|meta|mistral)\.")


class Price(Struct, frozen=True):
    """Dollars per million tokens."""

    input: float
    cache_read: float
    cache_write: float
    output: float = 0.0
    cache_write_1h: float | None = None  # by default twice the input, if writes have a surcharge at all

    @property
    def hour_write(self) -> float:
        if self.cache_write_1h is not None:
            return self.cache_write_1h
        return max(self.cache_write, 2 * self.input) if self.cache_write > self.input else self.cache_write


class Pricing(Struct, frozen=True):
    """How a replay counts and bills tokens."""

    model: str | None = None  # bill every turn as this model, instead of the recorded one
    prices: dict[str, Price] = field(default_factory=dict)  # the user's own, by model name; "*" is every model
    cache_seconds: int | None = None  # None takes it from the log; an hour or more takes the dearer one-hour writes
    min_cached_tokens: int = 1024  # providers' figures run from 512 to 4,096
    calibrate: bool = True  # if not, recorded usage is ignored


class Tariff(Struct, frozen=True):
    model: str
    tiers: tuple[tuple[int, Price], ...]  # the price of a prompt longer than so many tokens, in order

    def at(self, prompt_tokens: int) -> Price:
        for start, price in reversed(self.tiers):
            if prompt_tokens > start:
                return price
        return self.tiers[0][1]

    def input_usd(self, usage: Usage) -> float:
        price = self.at(usage.prompt)
        plain = usage.prompt - usage.cache_read - usage.cache_write
        short_write = usage.cache_write - usage.cache_write_1h
        cached = usage.cache_read * price.cache_read + short_write * price.cache_write
        return (plain * price.input + cached + usage.cache_write_1h * price.hour_write) / MILLION

    def output_usd(self, usage: Usage) -> float:
        return usage.output * self.at(usage.prompt).output / MILLION


def parse_price(text: str) -> Price:
    """`INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]]`. Cache prices default to Anthropic's 0.1 and 1.25 times the input."""
    try:
        given = [float(number) for number in text.split(",")]
    except ValueError:
        given = []
    if not 1 <= len(given) <= 4 or not all(0 <= number < float("inf") for number in given):
        raise SpecError(f"The price {text!r} should read INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]], in $ per million.")
    return Price(*given, *[given[0], given[0] * 0.1, given[0] * 1.25][len(given) :])


def tariff(model: str, pricing: Pricing, time: float | None = None) -> Tariff | None:
    """The user's price for the model, or else the one listed at that time; by default, now."""
    prices = pricing.prices
    if prices and (own := prices.get(model) or prices.get(_DATE_SUFFIX.sub("", model)) or prices.get("*")):
        return Tariff(model, ((0, own),))
    return listed(model, None if time is None else int(time // PRICE_SECONDS))


def price_stamp(pricing: Pricing) -> str:
    """Names the prices behind a stored figure."""
    return f"{_list_version()} {pricing!r}"


@cache
def _list_version() -> str:
    from importlib.metadata import version

    return version("genai-prices")


def check_pricing(pricing: Pricing) -> None:
    if pricing.model is not None and tariff(pricing.model, pricing) is None:
        raise SpecError(
            f"No price is known for the model {pricing.model!r}. Give one in dollars per million tokens: "
            "--price on the command line, price= in code, or Settings in the dashboard."
        )


@lru_cache(maxsize=4096)
def listed(model: str, period: int | None = None) -> Tariff | None:
    if (found := _look_up(model)) is None:
        return None
    prices = found.model.get_prices(
        datetime.now(UTC) if period is None else datetime.fromtimestamp(period * PRICE_SECONDS, UTC)
    )
    plain = getattr(prices, "input_mtok", None)
    if plain is None:
        return None
    write = getattr(prices, "cache_write_mtok", None) or plain
    rates = (
        plain,
        getattr(prices, "cache_read_mtok", None) or plain,
        write,
        getattr(prices, "output_mtok", None) or 0,
        getattr(prices, "cache_write_1h_mtok", None) or (write if write is plain else None),
    )
    starts = sorted({0, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))})
    tiers = tuple((start, Price(*(_rate(rate, start) for rate in rates if rate is not None))) for start in starts)
    return Tariff(model, tiers)


@lru_cache(maxsize=256)
def _look_up(model: str) -> Any:
    import genai_prices  # slow to import, and not needed to prune

    name = model.rpartition("/")[2]  # gateways put a provider's name in front
    for reference, provider in [(name, "aws")] if _BEDROCK_ID.search(model) else [(model, None), (name, None)]:
        try:
            return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), reference, provider_id=provider)
        except LookupError:
            continue
    return None


def _rate(rate: Any, start: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base))


class PriceList:
    """The tariffs of one session's models. It notes each model for which another's price has to stand in."""

    def __init__(self, pricing: Pricing) -> None:
        check_pricing(pricing)
        self._pricing = pricing
        self.notes: dict[BillNote, None] = {}

    def of(self, model: str | None, time: float | None = None) -> Tariff:
        found = tariff(model or REFERENCE_MODEL, self._pricing, time)
        if found is None or (model is None and "*" not in self._pricing.prices):
            self.notes[BillNote("no price" if model else "no model", 0, model or "", REFERENCE_MODEL)] = None
        found = found or tariff(REFERENCE_MODEL, self._pricing, time)
        assert found is not None, "genai-prices no longer lists the reference model"
        return found
