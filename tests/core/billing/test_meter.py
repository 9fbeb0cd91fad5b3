"""A replay of an unpruned run, against the bill of the same run when it is really pruned."""

from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.billing.ledger import ledger
from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.billing.report import cost_report
from ctxlab.core.billing.sizes import USUAL_SCALE
from ctxlab.workspace.costs import Books
from tests.support.caching_provider import SYSTEM_TOKENS, CachingProvider, agent_script
from tests.support.transcripts import jsonl, read_one

SPECS = [
    "mask:keep=10,step=10",
    "mask:keep=3",
    "window:budget=20000,step=8000",
    "window:budget=20000",
    "distill",
    "distill:strength=hard",
]
PROVIDERS = [("claude-sonnet-4-5", 300), ("claude-opus-4-5", 3600), ("gpt-5.1", 600), ("gpt-6-sol", 1800)]


def run(spec, model, lifetime, seed=1):
    """What the provider billed for input, and the run's log."""
    (messages, times), provider = agent_script(seed), CachingProvider(model, lifetime)
    told = f"{',' if ':' in spec else ':'}cache_seconds={lifetime}" if spec.startswith("distill") else ""
    pruner = ctxlab.Pruner(spec + told, model=model)
    system = "x" * int(SYSTEM_TOKENS / USUAL_SCALE * 4) if told else None  # `distill` weighs what an edit rewrites
    lines, audits, clock = [], [], [times[index // 2] for index in range(2 * len(times))]
    for index, message in enumerate(messages):
        line = {"type": message["role"], "uuid": f"u{index}", "parentUuid": f"u{index - 1}" if index else None}
        if message["role"] == "assistant":
            now, pruned = times[index // 2], pruner(messages[:index], system=system, times=clock[:index])
            usage = provider.call(pruned.messages, message, now)
            message = {**message, "id": f"m{index}", "model": model, "usage": usage}
            audits.append(msgspec.to_builtins(pruned.audit))
        line["timestamp"] = datetime.fromtimestamp(clock[min(index, len(clock) - 1)], UTC).isoformat()
        lines.append({**line, "sessionId": "s", "message": message})
    session = read_one(jsonl(*lines))
    replies = [session.messages[index].id for index in session.turns]
    return provider.usd, replace(session, meta={"audits": dict(zip(replies, audits, strict=True))})


@pytest.fixture(scope="module", params=PROVIDERS, ids=str)
def unpruned(request):
    return request.param, *run("none", *request.param)


def test_a_strategy_that_edits_nothing_costs_the_bill(unpruned):
    _, billed, log = unpruned
    summary = ctxlab.replay(log, "none").summary
    assert summary.cost_usd == summary.net_cost_usd == summary.recorded_cost_usd == pytest.approx(billed)


@pytest.mark.parametrize("spec", SPECS)
def test_a_replay_foretells_the_bill_of_the_pruned_run(unpruned, spec):
    provider, whole, log = unpruned
    billed, _ = run(spec, *provider)
    assert billed != whole
    assert ctxlab.replay(log, spec).summary.cost_usd == pytest.approx(billed, rel=0.03)


def test_a_run_that_pruned_itself_is_priced_as_recorded_and_says_what_it_would_have_cost_whole(unpruned):
    provider, whole, _ = unpruned
    billed, log = run("mask:keep=10,step=10", *provider)
    own, summary = ledger(log, Pricing()), ctxlab.replay(log, "none").summary
    assert own.total.input_usd == summary.recorded_cost_usd == pytest.approx(billed)
    assert own.total.input_usd + own.pruning_saved_usd == pytest.approx(summary.unpruned_cost_usd)
    assert summary.unpruned_cost_usd == pytest.approx(whole, rel=0.08)
    assert any("pruned its own requests" in note for note in summary.notes)


@pytest.mark.parametrize(("own", "other"), [(300, 3600), (3600, 300)])
def test_the_saving_of_the_other_lifetime_is_what_the_provider_would_bill(own, other):
    (billed, log), (otherwise, _) = (run("none", "claude-sonnet-4-5", lifetime) for lifetime in (own, other))
    assert billed - ledger(log, Pricing()).other_lifetime_saving == pytest.approx(otherwise, rel=0.01)
    what_if = ctxlab.replay(log, "none", cache_seconds=other).summary
    assert what_if.cost_usd == pytest.approx(otherwise, rel=0.01)
    assert what_if.simulated_sessions == 1
    assert any("simulated" in note for note in what_if.notes)


def test_history_that_came_without_usage_adds_nothing_to_a_runs_saving():
    _, log = run("mask:keep=10,step=10", *PROVIDERS[0])
    late = [
        replace(message, usage=None) if index < log.turns[-3] else message for index, message in enumerate(log.messages)
    ]
    own = ledger(replace(log, messages=tuple(late)), Pricing())
    assert own.total.estimated_usd > 3 * own.pruning_saved_usd > 0


def test_a_log_that_lacks_most_of_its_output_tokens_says_so(unpruned):
    *_, log = unpruned

    def notes(output):
        messages = [replace(m, usage=replace(m.usage, output=output)) if m.usage else m for m in log.messages]
        return ledger(replace(log, messages=tuple(messages)), Pricing()).notes

    assert BillNote("output missing") in notes(1)
    assert BillNote("output missing") not in notes(40)


def test_a_miss_that_our_own_edit_caused_is_put_down_to_pruning_and_is_no_advice():
    _, log = run("mask:keep=10,step=10", "claude-sonnet-4-5", 3600)
    report = cost_report([ledger(log, Pricing())])
    assert "pruning" in report.miss_usd and "changed prefix" not in report.miss_usd
    assert not any(saving.kind == "misses" for saving in report.savings)


def test_a_run_that_pruned_itself_is_not_told_to_prune(store):
    store.save(run("mask:keep=10,step=10", "claude-sonnet-4-5", 3600)[1])
    books = Books(store, Pricing())
    assert books.savings(books.report()) == []
