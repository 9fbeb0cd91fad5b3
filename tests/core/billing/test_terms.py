"""A call's price follows its tier, region and gateway, and a figure says how sure it is."""

import json
import shutil

import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.prices import Pricing, parse_price, tariff
from ctxlab.core.billing.reconcile import ledgers_of
from ctxlab.core.billing.report import cost_report
from ctxlab.core.model import Usage
from ctxlab.core.providers import openai_chat
from ctxlab.core.providers.usage import gemini_usage, read_usage
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import agent_run, with_replies
from tests.support.shared import ROOT

CASES = ROOT / "tests" / "fixtures" / "bill"


def report_of(sessions, pricing=None):
    return cost_report(ledgers_of(sessions, pricing or Pricing()))


def billed(name):
    return report_of(ctxlab.load(CASES / name))


def run(model, usage=lambda n: Usage(50_000 + 400 * n, 100), rounds=5):
    return with_replies(as_session(agent_run(rounds)), usage=usage, model=lambda n: model)


@pytest.mark.parametrize(
    ("name", "usd"),
    [
        ("fast-mode.jsonl", 0.84),
        ("codex-priority.jsonl", 0.53),
        ("flex-tier.json", 0.105),
        ("langchain-flex.json", 0.0195),
        ("twelve-hour-cache.json", 0.40),
        ("region.jsonl", 0.462),
        ("openrouter.json", 0.031),
        ("free-model.json", 0),
        ("unlisted-model.jsonl", 0.10),
        ("codex-compaction.jsonl", 0.47),
        ("copilot-totals.jsonl", 0.15),
        ("droid", 0.15),
        ("amp-ledger.json", 0.15),
        ("inspect-cached.json", 0),
    ],
)
def test_the_bill_of_each_case(name, usd):
    total = billed(name).total
    assert total.usd == pytest.approx(usd, rel=0.01)
    assert total.certainty == ("estimated" if name == "unlisted-model.jsonl" else "recorded")


def test_a_guessed_price_is_an_estimate_in_reports_and_replays():
    (session,) = ctxlab.load(CASES / "unlisted-model.jsonl")
    report, summary = report_of([session]), ctxlab.replay(session, "none").summary
    assert (report.total.input_usd, report.total.shown_usd) == (0, "~$0.10")
    assert "as recorded" not in report.sentence
    assert "claude-opus-5-5" in str(report.notes[0])
    assert (summary.certainty, summary.recorded_cost_usd) == ("estimated", 0)


@pytest.mark.parametrize(
    ("model", "sibling"),
    [
        ("claude-haiku-9", "haiku"),
        ("opus", "opus"),
        ("ft:gpt-4o-mini:acme::1", "gpt-4o-mini"),
        ("gpt-5.95-mini", "mini"),
        ("gemini-9-flash", "flash"),
    ],
)
def test_an_unlisted_model_takes_a_siblings_price(model, sibling):
    assert sibling in tariff(model, Pricing()).guess.stand_in


@pytest.mark.parametrize("model", ["llama3.2:3b", "ollama/qwen3", "mistral-7b.Q4.gguf", "lmstudio/gpt-oss-20b"])
def test_a_local_model_is_free(model):
    total = report_of([run(model)]).total
    assert (total.usd, total.certainty) == (0, "recorded")


def test_a_tier_without_a_listed_price_is_an_estimate():
    usual, fast = (report_of([run("claude-haiku-4-5", lambda n, t=t: Usage(900, 9, tier=t))]) for t in (None, "fast"))
    assert fast.total.estimated_usd == pytest.approx(2 * usual.total.usd)


def test_a_newer_openai_cache_lasts_half_an_hour():
    assert [miss.cause for miss in billed("openai-lifetime.jsonl").misses] == ["changed prefix"]


def test_replies_that_share_a_gateways_id_are_each_billed():
    total = billed("gateway-same-id").total
    assert (total.turns, total.prompt_tokens) == (8, 202_000)


def test_a_step_that_was_started_again_is_one_turn():
    assert billed("opencode-restarted-step.json").total.turns == 1


def test_absent_cache_counts_claim_no_miss():
    report = billed("no-cache-counts.json")
    assert (report.misses, report.savings, report.total.hit_rate) == ([], [], None)


def test_turns_left_out_add_up_over_sessions():
    one = run("claude-sonnet-4-5", lambda n: None if n in (1, 2) else Usage(5000 + n, 10))
    sessions = [replace(one, id=name) for name in "abc"]
    report = report_of(sessions)
    assert "leaves out 6 turns" in report.sentence
    assert report.total.shown_usd.endswith("+")


@pytest.mark.parametrize("name", ["gpt-5.5", "GPT-5.5", " gpt-5.5 "])
def test_an_own_input_price_keeps_the_listed_output_price(name):
    price = tariff("gpt-5.5", Pricing(prices={name: parse_price("1")})).at(1)
    assert (price.input, price.output) == (1, tariff("gpt-5.5", Pricing()).at(1).output)


def test_a_lone_compaction_iteration_is_billed():
    iteration = {"type": "compaction", "input_tokens": 100_000, "output_tokens": 1000}
    usage = read_usage({"input_tokens": 0, "output_tokens": 0, "iterations": [iteration]})
    assert report_of([run("claude-sonnet-4-5", lambda n: usage, rounds=0)]).total.usd == pytest.approx(0.315)


def test_after_a_fallback_the_answering_call_is_the_turn():
    declined = {"type": "message", "model": "claude-opus-4-5", "input_tokens": 900, "output_tokens": 1}
    answered = {"type": "fallback_message", "model": "claude-sonnet-4-5", "input_tokens": 1000, "output_tokens": 50}
    usage = read_usage({"input_tokens": 1000, "output_tokens": 50, "iterations": [declined, answered]})
    assert (usage.output, [side.model for side in usage.side_calls]) == (50, ["claude-opus-4-5"])


def test_thinking_and_geminis_own_tools_are_counted():
    counts = {"input_tokens": 9, "output_tokens": 50, "output_tokens_details": {"thinking_tokens": 40}}
    assert read_usage(counts).thinking == 40
    assert gemini_usage({"prompt_token_count": 100, "tool_use_prompt_token_count": 900}).prompt == 1000


def claude_log(tmp_path, *more):
    path = shutil.copy(CASES / "unlisted-model.jsonl", tmp_path)
    with open(path, "a", encoding="utf-8") as file:
        file.writelines(json.dumps({"sessionId": "s", **record}) + "\n" for record in more)
    return ctxlab.load(path)


def test_subagent_calls_in_progress_lines_are_billed_once_each(tmp_path):
    body = {"id": "msg_sub", "role": "assistant", "model": "claude-haiku-4-5", "usage": {"input_tokens": 100_000}}
    line = {"type": "progress", "data": {"agentId": "a", "message": {"type": "assistant", "message": body}}}
    assert report_of(claude_log(tmp_path, line, line)).total.input_usd == pytest.approx(0.10)


def test_the_agents_own_total_prices_an_unlisted_model_and_adds_what_the_log_lacks(tmp_path):
    counts = {"inputTokens": 0, "cacheReadInputTokens": 800_000, "outputTokens": 2000, "costUSD": 0.5}
    state = {"type": "cost-state", "totalCostUSD": 0.5, "modelUsage": {"claude-opus-5-6": counts}}
    (session,) = claude_log(tmp_path, state)
    report = report_of([session])
    assert Bill(session, Pricing()).turns[0].usd == pytest.approx(0.25)
    assert (report.total.usd, report.total.certainty) == (pytest.approx(0.5), "recorded")
    assert "beyond the log" in [note.kind for note in report.notes]


def test_a_replay_counts_the_recorded_compaction_call():
    (session,) = ctxlab.load(CASES / "codex-compaction.jsonl")
    summary = ctxlab.replay(session, "none").summary
    assert summary.bill_usd == pytest.approx(0.47, rel=0.01)
    assert summary.extra_calls_usd == pytest.approx(0.07, rel=0.05)
    assert summary.relative_cost == 1


def response_file(tmp_path, model, **more):
    choices = [{"message": {"role": "assistant", "content": "Nine."}}]
    response = {"model": model, "choices": choices, "usage": {"prompt_tokens": 100_000}, **more}
    (path := tmp_path / "call.json").write_text(
        json.dumps({"messages": [{"role": "user", "content": "Go."}], "response": response})
    )
    return ctxlab.load(path)


@pytest.mark.parametrize("mark", [{"system_fingerprint": "fp_ollama"}, {"timings": {"predicted_ms": 9.0}}])
def test_a_local_servers_reply_is_free_whatever_its_model_is_called(tmp_path, mark):
    assert report_of(response_file(tmp_path, "llama3.2", **mark)).total.usd == 0
    assert report_of(response_file(tmp_path, "qwen3-coder:480b-cloud", **mark)).total.estimated_usd > 0


def test_a_stream_keeps_its_id_and_tier():
    chunk = {"id": "chatcmpl-1", "model": "gpt-5.4", "service_tier": "flex"}
    events = [{**chunk, "choices": [{"delta": {"content": "Nine."}}]}, {**chunk, "usage": {"prompt_tokens": 9}}]
    usage = openai_chat.ENDPOINT.read_stream(events).usage
    assert (usage.id, usage.tier) == ("chatcmpl-1", "flex")


@pytest.mark.parametrize("terms", [{"serviceTier": "flex"}, {"traffic_type": "ON_DEMAND_FLEX"}])
def test_geminis_tier_is_read(terms):
    assert gemini_usage({"promptTokenCount": 9, **terms}).tier == "flex"


def test_a_run_with_only_a_total_costs_what_its_agent_says(tmp_path):
    history = [{"role": "user", "content": "Fix it."}, {"role": "assistant", "content": "ls", "action": "ls"}]
    info = {"model_stats": {"instance_cost": 1.25, "tokens_sent": 120_000, "tokens_received": 1000}}
    (path := tmp_path / "run.traj").write_text(json.dumps({"history": history, "trajectory": [], "info": info}))
    assert report_of(ctxlab.load(path)).total.shown_usd == "$1.25"
