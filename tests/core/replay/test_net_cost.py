import pytest

import ctxlab
from tests.support.chats import agent_run, call, reply, result

UNIT = ctxlab.Price(1e6, 1e6, 1e6, 1e6)  # a dollar a token, cached or not


def quoting(rounds):
    messages = agent_run(rounds)[:-1]
    messages[3]["content"] += "\nThe flag is rare_flag_name."
    return [*messages, call("last", flag="rare_flag_name"), result("last", "ok"), reply("Done.")]


def test_with_nothing_lost_net_cost_is_the_cost():
    summary = ctxlab.replay(agent_run(8), "mask:keep=2").summary
    assert summary.net_cost_usd == summary.cost_usd != summary.unpruned_cost_usd


def test_a_miss_costs_another_request_a_short_reply_and_carrying_what_was_read():
    messages = quoting(6)
    replay = ctxlab.replay(messages, "window:budget=1500", price=UNIT)
    (turn,) = [turn for turn in replay.turns if turn.lost("literal")]
    read = len(messages[3]["content"]) / 4
    assert all(earlier.net_cost_usd == earlier.cost_usd for earlier in replay.turns[: turn.number - 1])
    assert turn.net_cost_usd == pytest.approx(2 * turn.tokens + 100, abs=read)
    assert replay.summary.net_cost_usd == pytest.approx(sum(turn.net_cost_usd for turn in replay.turns))
