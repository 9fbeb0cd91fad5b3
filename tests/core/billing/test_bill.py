import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import ctxlab
from ctxlab.core.billing.attribution import profile
from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.copies import billed_once
from ctxlab.core.billing.ledger import ledger
from ctxlab.core.billing.prices import Pricing, tariff
from ctxlab.core.billing.report import cost_report
from ctxlab.core.model import Usage
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import agent_run, with_replies
from tests.support.shared import ROOT

CASES = ROOT / "tests" / "fixtures" / "bill"
SONNET = "claude-sonnet-4-5"


def summary(name, spec="none"):
    (session,) = ctxlab.load(CASES / name)
    return ctxlab.replay(session, spec, outdated=False).summary


def recorded(usage, rounds=6, model=SONNET, time=lambda n: 10.0 * n):
    return with_replies(as_session(agent_run(rounds)), usage=usage, model=lambda n: model, time=time)


def test_prompts_keep_their_recorded_size_however_much_thinking_is_hidden():
    assert summary("calibration-dropped.jsonl").tokens == 124_808


def test_thinking_that_is_only_a_signature_has_a_size():
    (session,) = ctxlab.load(CASES / "hidden-thinking-free.json")
    assert ctxlab.Pruner("none")(session).audit.tokens_before > 500


def test_the_one_hour_cache_is_read_from_the_log():
    assert summary("one-hour-cache.jsonl").cost_usd == pytest.approx(0.26, abs=0.005)
    assert summary("one-hour-cache-verdict.jsonl.gz").cost_usd == pytest.approx(0.69, abs=0.005)
    assert summary("one-hour-cache-verdict.jsonl.gz", "window:budget=20000").relative_cost > 1


def test_a_fork_is_billed_for_its_own_turns_alone():
    forked = summary("codex-fork-priced-again.jsonl")
    assert (forked.turns, forked.tokens) == (1, 9100)


def test_a_call_of_several_iterations_has_the_last_ones_prompt():
    assert summary("advisor-usage.jsonl").peak_tokens == 50_100


def test_a_bedrock_id_has_its_own_models_price():
    (session,) = ctxlab.load(CASES / "bedrock-model-id.json")
    assert Bill(session, Pricing()).turns[0].tariff.at(1).input >= tariff("claude-opus-4-5", Pricing()).at(1).input


def test_turns_that_two_logs_hold_are_billed_once():
    first = recorded(lambda n: Usage(5000 + 400 * n), rounds=3)
    resumed = replace(recorded(lambda n: Usage(5000 + 400 * n), rounds=6), id="resumed")
    own = billed_once([first, resumed])
    assert sum(Bill(session, Pricing()).input_usd for session in own) == Bill(resumed, Pricing()).input_usd


def test_a_cache_that_never_hit_misses_under_every_strategy_and_mending_it_leads_the_savings():
    session = recorded(lambda n: Usage(20_000 + 400 * n, 20, 0, 20_000 + 400 * n), rounds=20)
    assert not any(turn.cache_read for turn in ctxlab.replay(session, "mask:keep=2,step=5").turns)
    report = cost_report([ledger(session, Pricing())])
    healthy = recorded(lambda n: Usage(20_000 + 400 * n, 20, n and 19_600 + 400 * n, 400 if n else 20_000), rounds=20)
    assert report.savings[0].kind == "misses"
    assert report.savings[0].usd == pytest.approx(report.total.input_usd - Bill(healthy, Pricing()).input_usd)


def test_each_miss_has_its_likely_cause():
    def usage(n):
        read = 0 if n in (0, 2, 4, 6) else 19_600 + 400 * n
        return Usage(20_000 + 400 * n, 20, read, 20_000 + 400 * n - read)

    session = recorded(usage, time=lambda n: 10.0 * n + 1000 * (n >= 2))
    session = with_replies(session, model=lambda n: SONNET if n < 4 else "claude-opus-4-5")
    misses = ledger(session, Pricing()).misses
    assert [(miss.turn, miss.cause) for miss in misses] == [(3, "expired"), (5, "model changed"), (7, "changed prefix")]


def test_a_tool_that_is_sent_and_never_called_is_a_saving():
    tools = [{"name": name, "description": "Long words. " * 400, "input_schema": {}} for name in ("read", "deploy")]
    session = replace(recorded(lambda n: Usage(5000 + 400 * n)), tools=tuple(tools))
    (saving,) = [found for found in cost_report([ledger(session, Pricing())]).savings if found.kind == "tools"]
    assert saving.evidence == "Never called: deploy."
    assert saving.usd == pytest.approx(7 * len(json.dumps(tools[1])) / 4 * 3e-6, rel=0.15)


def test_a_price_changes_no_plan():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    messages = [{"role": "user", "content": "Go."}]
    for n in range(6):
        messages.append(
            {"role": "assistant", "content": [thought, {"type": "tool_use", "id": f"t{n}", "name": "ls", "input": {}}]}
        )
        messages.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"t{n}", "content": "file " * 400}]}
        )
    session = with_replies(as_session(messages), model=lambda n: SONNET)
    own, priced = (ctxlab.replay(session, "mask:keep=1", model=model).summary for model in (None, "gpt-5.1"))
    assert priced.tokens == own.tokens < own.unpruned_tokens


usages = st.builds(
    lambda plain, read, write, output: Usage(plain + read + write, output, read, write),
    *[st.sampled_from([0, 3, 900, 20_000, 250_000])] * 4,
)


@given(st.lists(st.none() | usages, min_size=5, max_size=5))
def test_whatever_the_usage_the_parts_add_up(usage):
    session = recorded(usage.__getitem__, rounds=4)
    bill, own = Bill(session, Pricing()), ledger(session, Pricing())
    turns = profile(bill)
    assert [sum(parts) for parts in zip(*turns.make_up.values(), strict=True)] == turns.prompts
    assert sum(load.usd for load in own.by_kind) == pytest.approx(bill.input_usd)
    assert own.total.usd == pytest.approx(bill.input_usd + bill.output_usd)
    assert ctxlab.replay(session, "none").summary.cost_usd == pytest.approx(bill.input_usd)
