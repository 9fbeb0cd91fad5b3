"""The options that set prices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ctxlab.core.billing.prices import Pricing

Model = Annotated[str | None, typer.Option(help="Price every turn as this model. Default: the recorded one.")]
OwnPrice = Annotated[
    str | None, typer.Option(help="INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]] in $ per million tokens.")
]
CacheSeconds = Annotated[
    int | None, typer.Option(min=0, help="How long the prompt cache lasts. Default: as in the log.")
]


def pricing_of(stored: Pricing, model: str | None, price: str | None, cache_seconds: int | None = None) -> Pricing:
    from msgspec.structs import replace

    from ctxlab.core.billing.prices import check_pricing, parse_price

    pricing = replace(
        stored,
        model=model or stored.model,
        prices={"*": parse_price(price)} if price else stored.prices,
        cache_seconds=stored.cache_seconds if cache_seconds is None else cache_seconds,
    )
    check_pricing(pricing)
    return pricing
