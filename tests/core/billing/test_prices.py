import pytest

from ctxlab.core.billing.prices import Pricing, parse_price, tariff
from ctxlab.core.errors import SpecError


def test_an_hours_cache_is_dearer_to_write():
    price = tariff("anthropic/claude-sonnet-4-5", Pricing()).at(1)
    assert (price.cache_write, price.hour_write) == (1.25 * price.input, 2 * price.input)


def test_a_users_price_covers_the_models_dated_names():
    own = parse_price("7,1,8,30")
    assert tariff("claude-haiku-4-5-20251001", Pricing(prices={"claude-haiku-4-5": own})).at(1) == own


@pytest.mark.parametrize("text", ["", "cheap", "-1", "1,2,3,4,5", "nan"])
def test_a_wrong_price_is_refused(text):
    with pytest.raises(SpecError, match="should read INPUT"):
        parse_price(text)
