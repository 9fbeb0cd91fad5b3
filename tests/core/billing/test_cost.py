import genai_prices
import pytest

import ctxlab
from ctxlab.core.billing.prices import Price, parse_price
from ctxlab.core.errors import SpecError
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import agent_run, with_replies

UNIT = Price(1_000_000, 100_000, 1_250_000)  # so that a dollar is one uncached token


def test_the_shared_prefix_is_a_read_and_the_rest_a_write_and_a_short_prompt_is_plain():
    turns = ctxlab.replay(agent_run(6, lines=50), "none", price=UNIT).turns
    assert turns[1].tokens < 1024 < turns[2].tokens
    assert turns[1].cost_usd == turns[1].tokens
    assert turns[2].cost_usd == 1.25 * turns[2].tokens
    assert turns[3].cost_usd == pytest.approx(0.1 * turns[2].tokens + 1.25 * (turns[3].tokens - turns[2].tokens))


@pytest.mark.parametrize(("model", "intact"), [("claude-sonnet-4-5", 2), ("gemini-2.5-pro", 3)])
def test_after_an_edit_anthropic_reads_a_prefix_that_was_marked_and_others_all_that_is_intact(model, intact):
    messages = agent_run(4)
    turn = ctxlab.replay(messages, "mask:keep=2", model=model, min_cached_tokens=0).turns[3]
    assert turn.cache_break == "edit"
    assert turn.cache_read == ctxlab.Pruner("none")(messages[:intact]).audit.tokens_after


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-4o", "gpt-5.1"])
@pytest.mark.parametrize("lines", [100, 5000])
def test_a_turn_costs_what_genai_prices_says_long_context_tiers_included(model, lines):
    turn = ctxlab.replay(agent_run(4, lines), "none", model=model).turns[-1]
    usage = genai_prices.Usage(
        input_tokens=turn.tokens, cache_read_tokens=turn.cache_read, cache_write_tokens=turn.tokens - turn.cache_read
    )
    assert turn.cost_usd == pytest.approx(float(genai_prices.calc_price(usage, model).total_price))
    assert turn.cache_read > 0
    assert turn.cache_read % 128 == 0 or model.startswith("claude")


def test_a_pause_or_another_model_empties_the_cache():
    session = with_replies(
        as_session(agent_run(5, 100)),
        time=lambda n: [0, 10, 20, 400, 410, 420][n],
        model=lambda n: "claude-opus-4-5" if n == 5 else "claude-sonnet-4-5",
    )
    turns = ctxlab.replay(session, "none").turns
    assert [(turn.cache_break, turn.cache_read > 0) for turn in turns[2:]] == [
        (None, True),
        ("expired", False),
        (None, True),
        ("model changed", False),
    ]
    assert ctxlab.replay(session, "none", cache_seconds=3600).turns[3].cache_read > 0


def test_an_unknown_model_is_an_error_if_asked_for_and_a_note_if_recorded():
    with pytest.raises(SpecError, match="No price is known for the model 'home-made'"):
        ctxlab.replay(agent_run(2), "none", model="home-made")
    assert ctxlab.replay(agent_run(2), "none", model="home-made", price=parse_price("2,0.2,2,8")).summary.notes == ()
    session = with_replies(as_session(agent_run(2)), model=lambda n: "home-made")
    assert ctxlab.replay(session, "none").summary.notes[0].startswith("No price is known for home-made")
