"""What a model charges, from genai-prices (offline) or from the user."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from ctxlab.core.errors import SpecError

REFERENCE_MODEL = "claude-sonnet-4-5"  # prices a session whose own model is unnamed or unknown
HOUR = 3600


class Price(Struct, frozen=True):
    """Dollars per million tokens."""

    input: float
    cache_read: float
    cache_write: float
    output: float = 0.0


class Pricing(Struct, frozen=True):
    """How a replay counts and bills tokens."""

    model: str | None = None  # bill every turn as this model, instead of the recorded one
    prices: dict[str, Price] = field(default_factory=dict)  # the user's own, by model name; "*" is every model
    cache_seconds: int = 300  # an hour or more takes Anthropic's dearer one-hour writes
    min_cached_tokens: int = 1024  # providers' figures run from 512 to 4,096
    calibrate: bool = True


class Tariff(Struct, frozen=True):
    model: str
    tiers: tuple[tuple[int, Price], ...]  # the price of a prompt longer than so many tokens, in order
    block: int = 1  # cache hits come in multiples of this

    def at(self, prompt_tokens: int) -> Price:
        return next(price for start, price in reversed(self.tiers) if prompt_tokens > start or not start)


def parse_price(text: str) -> Price:
    """`INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]]`. Cache prices default to Anthropic's 0.1 and 1.25 times the input."""
    try:
        given = [float(number) for number in text.split(",")]
    except ValueError:
        given = []
    if not 1 <= len(given) <= 4 or not all(0 <= number < float("inf") for number in given):
        raise SpecError(f"The price {text!r} should read INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]], in $ per million.")
    return Price(*given, *[given[0], given[0] * 0.1, given[0] * 1.25][len(given) :])


def tariff(model: str, pricing: Pricing) -> Tariff | None:
    own = pricing.prices.get(model) or pricing.prices.get("*")
    return Tariff(model, ((0, own),)) if own else _listed(model, pricing.cache_seconds >= HOUR)


def check_pricing(pricing: Pricing) -> None:
    if pricing.model is not None and tariff(pricing.model, pricing) is None:
        raise SpecError(
            f"No price is known for the model {pricing.model!r}. Give one in dollars per million tokens: "
            "--price on the command line, price= in code, or Settings in the dashboard."
        )


@lru_cache(maxsize=256)
def _listed(model: str, hour_cache: bool) -> Tariff | None:
    import genai_prices  # slow to import, and not needed to prune

    for name in dict.fromkeys((model, model.rpartition("/")[2])):  # gateways put a provider's name in front
        try:
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name)
        except LookupError:
            continue
        listed = found.model_price
        plain = getattr(listed, "input_mtok", None)
        if plain is None:
            return None
        read = getattr(listed, "cache_read_mtok", None) or plain
        write = (hour_cache and getattr(listed, "cache_write_1h_mtok", None)) or getattr(
            listed, "cache_write_mtok", None
        )
        rates = (plain, read, write or plain, getattr(listed, "output_mtok", None) or 0)
        starts = sorted({0, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))})
        tiers = tuple((start, Price(*(_rate(rate, start) for rate in rates))) for start in starts)
        return Tariff(model, tiers, 128 if found.provider.id == "openai" else 1)
    return None


def _rate(rate: Any, start: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base))
