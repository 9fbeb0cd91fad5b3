import json
from http.server import BaseHTTPRequestHandler

import pytest

from ctxlab.core.billing import price_list
from ctxlab.core.billing.prices import Pricing, price_stamp, tariff
from ctxlab.core.errors import CtxlabError
from tests.support.provider_server import ProviderServer


def price_file(**inputs):
    models = [{"id": id, "match": {"equals": id}, "prices": {"input_mtok": usd}} for id, usd in inputs.items()]
    maker = {"id": "anthropic", "name": "Anthropic", "api_pattern": "x", "model_match": {"starts_with": "claude"}}
    return json.dumps([{**maker, "models": models}]).encode()


def forget():
    for cached in (price_list._snapshot, price_list.list_version, price_list.find):
        cached.cache_clear()


@pytest.fixture
def serve():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.body)

    def serve(body):
        server.body = body
        return f"http://127.0.0.1:{server.server_port}/prices"

    with ProviderServer(Handler) as server:
        yield serve
    forget()


def test_a_refresh_prices_a_new_model_now_and_in_the_next_process(serve):
    stamp = price_stamp(Pricing())
    assert tariff("claude-new", Pricing()).guess
    assert price_list.refresh(serve(price_file(**{"claude-new": 7, "claude-sonnet-4-5": 3}))) == 2
    for _ in range(2):
        found = tariff("claude-new", Pricing())
        assert (found.at(1).input, found.guess) == (7, None)
        forget()
    assert price_stamp(Pricing()) != stamp


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"[]", b'[{"id": 3}]'])
def test_a_bad_download_leaves_the_old_prices(serve, body):
    with pytest.raises(CtxlabError, match="The old prices stay"):
        price_list.refresh(serve(body))
    assert tariff("claude-haiku-4-5", Pricing()).at(1).input == 1
