import pytest

from ctxlab.core.billing.prices import Pricing, parse_price, tariff
from ctxlab.core.errors import SpecError


def test_an_hours_cache_is_dearer_to_write():
    price = tariff("anthropic/claude-sonnet-4-5", Pricing(cache_seconds=3600)).at(1)
    assert price.cache_write == 2 * price.input


@pytest.mark.parametrize("text", ["", "cheap", "-1", "1,2,3,4,5", "nan"])
def test_a_wrong_price_is_refused(text):
    with pytest.raises(SpecError, match="should read INPUT"):
        parse_price(text)
