import pytest

import ctxlab
from ctxlab.core.billing.prompt_cache import PromptCache, cache_rule
from ctxlab.core.model import Message, Text, ToolCall, ToolResult, Usage
from tests.support.shared import ROOT

CASES = ROOT / "tests" / "fixtures" / "bill"


def relative_cost(name, model):
    (session,) = ctxlab.load(CASES / name)
    return ctxlab.replay(session, "truncate", model=model).summary.relative_cost


def reply(time, usage=None, model="claude-sonnet-4-5"):
    return Message("r", "assistant", (Text("Done."),), "model", time, model, usage)


def after_rounds(model, rounds, calls=1):
    """A cache that has seen a prompt and then a request after each tool round."""
    cache = PromptCache(model)
    cache.put(0, [Message("u", "user", (Text("Go."),), "person")])
    cache.store(100)
    for n in range(rounds):
        ids = [f"{n}-{k}" for k in range(calls)]
        cache.put(2 * n + 1, [Message("a", "assistant", tuple(ToolCall(id, "ls", "{}") for id in ids), "model")])
        cache.put(2 * n + 2, [Message("t", "tool", (ToolResult(id, "ok"),), "tool") for id in ids])
        cache.store(300 + 200 * n)
    return cache


@pytest.mark.parametrize(
    ("model", "lifetime", "look_back"),
    [
        (None, 300, 19),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", 300, 19),
        ("gpt-5.6-sol", 1800, 20),
        ("openai/GPT-6.2-sol", 1800, 20),
        ("gpt-5.10", 1800, 20),
        ("gpt-5.5", 600, None),
        ("gpt-35-turbo", 600, None),
        ("o3-mini", 600, None),
        ("gemini-2.5-pro", 300, None),
    ],
)
def test_each_model_has_its_providers_rule(model, lifetime, look_back):
    assert (PromptCache(model).lifetime, cache_rule(model).look_back) == (lifetime, look_back)


@pytest.mark.parametrize("model", ["gpt-5.6-sol", "gpt-6-sol", "gpt-6.2-astra"])
def test_editing_the_end_of_every_request_loses_every_breakpoint(model):
    assert relative_cost("breakpoints.json.zst", model) > 4.5
    assert relative_cost("breakpoints.json.zst", "gpt-5.1") < 1


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-opus-4-6", "gpt-6-sol"])
def test_parallel_calls_take_one_look_back_position(model):
    assert 1 < relative_cost("parallel-calls.json.zst", model) < 1.04


@pytest.mark.parametrize("calls", [1, 30])
@pytest.mark.parametrize(("model", "reach"), [("claude-opus-4-6", 9), ("gpt-6-sol", 20)])
def test_an_edit_beyond_the_look_back_rewrites_everything(model, reach, calls):
    cache = after_rounds(model, 30, calls)
    last_found = 61 - 2 * reach
    assert cache.rewrite_from(last_found + 1) == last_found
    assert cache.rewrite_from(last_found - 1) == 0


def test_an_edit_costs_the_tokens_that_are_written_again():
    sizes = [100] * 61
    assert after_rounds("claude-sonnet-4-5", 30).edit_cost(58, sizes) == pytest.approx(1.15 * 400)
    assert after_rounds("claude-sonnet-4-5", 30).edit_cost(20, sizes) == pytest.approx(1.15 * 6100)
    assert after_rounds("gpt-5.1", 30).edit_cost(20, sizes) == pytest.approx(0.9 * 4100)


def test_an_edit_is_free_once_the_cache_has_expired():
    cache = after_rounds("claude-sonnet-4-5", 3)
    cache.observe(reply(1000.0))
    assert cache.edit_cost(2, [100] * 7, now=1200.0) > 0
    assert cache.edit_cost(2, [100] * 7, now=1400.0) == 0


@pytest.mark.parametrize(("model", "lifetime"), [("claude-sonnet-4-5", 3600), ("gpt-6.2-sol", 12 * 3600)])
def test_usage_shows_the_long_lifetime(model, lifetime):
    cache = PromptCache()
    cache.observe(reply(0.0, Usage(5000, 10, 0, 5000, 5000), model))
    assert (cache.lifetime, cache.write) == (lifetime, 2)
    assert (cache.is_cold(lifetime - 1), cache.is_cold(lifetime + 1), cache.is_cold(None)) == (False, True, False)


def test_a_hit_after_a_long_pause_extends_a_lifetime_that_usage_does_not_state():
    cache = PromptCache()
    cache.observe(reply(0.0, Usage(5000), "gpt-5.1"))
    cache.observe(reply(2000.0, Usage(5200, 10, 4992), "gpt-5.1"))
    assert cache.lifetime == 2001
