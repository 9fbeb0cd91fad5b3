"""What a call is charged per token: the user's own price, the listed one, or an estimate that says it is one."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from ctxlab.core.billing import price_list
from ctxlab.core.billing.notes import BillNote
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Usage

REFERENCE_MODEL = "claude-sonnet-4-5"  # prices a model that is unnamed, or has no relative in the list
MILLION = 1_000_000
PRICE_SECONDS = 1800  # listed prices change on a date or, for a few models, on the half hour
US_ONLY_FACTOR = 1.1  # Anthropic's surcharge for `inference_geo="us"`, which genai-prices does not list
# For a model whose tier is not listed: the first row whose pattern matches "MODEL TIER" gives the factor.
TIER_FACTORS = (
    (r"opus-4-[67]\b.* fast", 6.0),
    (r"claude.* priority", 1.0),  # Anthropic sells this as a commitment, and not by the token
    (r" (fast|priority|ultrafast)$", 2.0),
    (r" (flex|batch)$", 0.5),
)
_DATE_SUFFIX = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")


class Price(Struct, frozen=True):
    """Dollars per million tokens. In a user's own price, an `output` of 0 stands for the model's listed one."""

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
    """The user's settings for counting and billing tokens."""

    model: str | None = None  # the model for every turn of a replay, and for a bill's turns that have no listed one
    prices: dict[str, Price] = field(default_factory=dict)  # the user's own, by model name; "*" is every model
    cache_seconds: int | None = None  # None takes it from the log; an hour or more takes the dearer one-hour writes
    min_cached_tokens: int = 1024  # providers' figures run from 512 to 4,096
    calibrate: bool = True  # if not, recorded usage is ignored


class Tariff(Struct, frozen=True):
    """The prices that apply to one call."""

    model: str
    steps: tuple[tuple[int, Price], ...]  # the price of a prompt longer than so many tokens, in order
    guess: BillNote | None = None  # why these prices are an estimate

    def at(self, prompt_tokens: int) -> Price:
        for start, price in reversed(self.steps):
            if prompt_tokens > start:
                return price
        return self.steps[0][1]

    def input_usd(self, usage: Usage) -> float:
        price = self.at(usage.prompt)
        plain = usage.prompt - usage.cache_read - usage.cache_write
        short_write = usage.cache_write - usage.cache_write_1h
        cached = usage.cache_read * price.cache_read + short_write * price.cache_write
        return (plain * price.input + cached + usage.cache_write_1h * price.hour_write) / MILLION

    def output_usd(self, usage: Usage) -> float:
        return usage.output * self.at(usage.prompt).output / MILLION

    def usd(self, usage: Usage) -> float:
        return self.input_usd(usage) + self.output_usd(usage)

    def times(self, factor: float) -> Tariff:
        """Return the tariff with every price multiplied."""
        steps = []
        for start, price in self.steps:
            rates = price.input, price.cache_read, price.cache_write, price.output, price.hour_write
            steps.append((start, Price(*(factor * rate for rate in rates))))
        return replace(self, steps=tuple(steps))

    def fitted(self, usage: Usage, usd: float) -> Tariff:
        """Return the tariff scaled so that this usage costs what a log says it did."""
        listed_usd = self.usd(usage)
        return replace(self.times(usd / listed_usd), guess=None) if listed_usd else self

    def without_steps(self) -> Tariff:
        """Return the tariff for a sum of many prompts, which must not be priced as one long prompt."""
        return replace(self, steps=self.steps[:1])


def parse_price(text: str) -> Price:
    """Parse `INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]]`. Cache prices default to 0.1 and 1.25 times the input."""
    try:
        given = [float(number) for number in text.split(",")]
    except ValueError:
        given = []
    if not 1 <= len(given) <= 4 or not all(0 <= number < float("inf") for number in given):
        raise SpecError(f"The price {text!r} should read INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]], in $ per million.")
    return Price(*given, *[given[0], given[0] * 0.1, given[0] * 1.25][len(given) :])


def tariff(model: str | None, pricing: Pricing, time: float | None = None, usage: Usage | None = None) -> Tariff:
    """Return the prices for a call. The user's own come first, then what the log says was billed, then the list.

    Args:
        model: The model's name, or None if the log has none.
        pricing: The user's settings.
        time: When the call was made. By default, now.
        usage: The call's recorded usage, for its tier, region, gateway and stated cost.
    """
    usage = usage or Usage(0)
    period = None if time is None else int(time // PRICE_SECONDS)
    found = _listed(model, period, usage.tier, usage.region, usage.gateway, price_list.list_version())
    if own := own_price(model, pricing):
        if own.output or not own.input:
            return Tariff(found.model, ((0, own),))
        guess = found.guess and BillNote("no output price", 0, found.model)
        steps = tuple((start, replace(own, output=price.output)) for start, price in found.steps)
        return Tariff(found.model, steps, guess)
    stated = usage.agent_usd if usage.billed_usd is None and found.guess else usage.billed_usd
    return found if stated is None else found.fitted(usage, stated)


def own_price(model: str | None, pricing: Pricing) -> Price | None:
    """Return the user's price for a model, whatever the name's case, date or gateway prefix."""
    if not pricing.prices:
        return None
    prices = {name.strip().lower(): price for name, price in pricing.prices.items()}
    names = [name for name in (model or "", (model or "").rpartition("/")[2]) if name]
    names += [_DATE_SUFFIX.sub("", name) for name in names]
    return next((prices[name] for name in map(str.lower, [*names, "*"]) if name in prices), None)


def is_listed(model: str | None) -> bool:
    """Return whether the model's standard price is known without the user's help."""
    return tariff(model, Pricing()).guess is None


def price_stamp(pricing: Pricing) -> str:
    """Return a name for the prices behind a stored figure."""
    return f"{price_list.list_version()} {pricing!r}"


def check_pricing(pricing: Pricing) -> None:
    """Raise SpecError if the user named a model that nothing in the price list resembles."""
    model = pricing.model
    if model and not (own_price(model, pricing) or is_listed(model) or price_list.find(model)):
        raise SpecError(
            f"No price is known for the model {model!r}. Give one in dollars per million tokens: "
            "--price on the command line, price= in code, or Settings in the dashboard."
        )


@lru_cache(maxsize=4096)
def _listed(
    model: str | None, period: int | None, tier: str | None, region: str | None, gateway: str | None, version: str
) -> Tariff:
    """`version` names the price list. It is an argument only so that a refresh bypasses this function's cache."""
    if model and price_list.is_free(model, gateway):
        return Tariff(model, ((0, Price(0, 0, 0)),), None)
    when = datetime.now(UTC) if period is None else datetime.fromtimestamp(period * PRICE_SECONDS, UTC)
    found = price_list.find(model, gateway) if model else None
    steps = _steps(found.model.get_prices(when)) if found else ()
    guess = None
    if found is None or not (steps or found.exact):
        found = price_list.find(REFERENCE_MODEL)
        assert found is not None, "the price list has no Claude model"
        steps = _steps(found.model.get_prices(when))
        guess = BillNote("no price" if model else "no model", 0, model or "", REFERENCE_MODEL)
    elif not found.exact:
        guess = BillNote("no price", 0, model or "", found.model.id)
    prices = Tariff(model or REFERENCE_MODEL, steps or ((0, Price(0, 0, 0)),), guess)
    if tier and steps:
        terms = dict.fromkeys(("speed", "service_tier", "processing"), tier)
        tier_steps = _steps(found.model.get_prices(when, terms))
        # The list dates a tier's price from the day that it was checked. It held before, if the standard one did.
        if tier_steps == steps == _steps(found.model.get_prices(datetime.now(UTC))):
            tier_steps = _steps(found.model.get_prices(datetime.now(UTC), terms))
        factor = next((factor for pattern, factor in TIER_FACTORS if re.search(pattern, f"{model} {tier}")), 1.0)
        unlisted = BillNote("no tier price", 0, f"{prices.model} at the {tier} tier", f"{factor:g} times the standard")
        is_known = tier_steps != steps
        prices = replace(prices, steps=tier_steps) if is_known else replace(prices.times(factor), guess=unlisted)
    return prices.times(US_ONLY_FACTOR) if region == "us" else prices


def _steps(prices: Any) -> tuple[tuple[int, Price], ...]:
    """Convert genai-prices' rates. The result is empty for a model that has no price per token."""
    plain, read, write, output, long_write = (
        vars(prices).get(f"{name}_mtok") for name in ("input", "cache_read", "cache_write", "output", "cache_write_1h")
    )
    if plain is None:
        return ()
    rates = [plain, read or plain, write or plain, output or 0, *([long_write] if long_write else [])]
    starts = sorted({0, *(step.start for rate in rates for step in getattr(rate, "tiers", ()))})
    return tuple((start, Price(*(_rate(rate, start) for rate in rates))) for start in starts)


def _rate(rate: Any, start: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((step.price for step in reversed(rate.tiers) if step.start <= start), rate.base))
