import os

import pytest
from msgspec.structs import replace

from ctxlab.core.errors import CancelledError, SpecError
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.tuning import Goal, tune
from ctxlab.core.replay.verdict import verdict
from tests.support.chats import agent_run, bulk, reply, result, user

SPECS = ["none", "mask:keep=3,step=10", "window:budget=8000"]


def session(number, rounds=40):
    messages = agent_run(rounds + number)
    messages[3] = result("c0", f"{bulk(0)}\nvendor code ACME_773{number}")
    return replace(
        as_session([*messages[:-1], reply(f"I used ACME_773{number}.")]), id=f"s{number}", title=f"Run {number}"
    )


SESSIONS = [session(number) for number in range(3)]


def test_pooled_figures_are_sums_and_several_processes_give_the_same():
    seen = []
    comparison = Runner().compare(SESSIONS, SPECS, lambda label, done, total: seen.append((done, total)))
    assert seen[-1] == (9, 9)
    assert comparison.summaries[1].tokens == sum(outcome.summary.tokens for outcome in comparison.of(SPECS[1]))
    assert Runner(jobs=2).compare(SESSIONS, SPECS) == comparison


def test_a_local_dask_cluster_gives_the_same():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert Runner(dask=cluster.scheduler_address).compare(SESSIONS, SPECS) == Runner().compare(SESSIONS, SPECS)


class Fatal:
    """Ends the worker process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_bad_sessions_are_reported_and_the_rest_still_count():
    broken = replace(
        SESSIONS[0], id="broken", messages=(replace(SESSIONS[0].messages[0], parts=(None,)), *SESSIONS[0].messages[1:])
    )
    fatal = replace(SESSIONS[0], id="fatal", meta={"x": Fatal()})
    silent = replace(as_session([user("Anyone?")]), id="silent")
    comparison = Runner(jobs=2).compare([broken, fatal, silent, SESSIONS[1]], SPECS)
    assert [failure.session_id for failure in comparison.failures] == ["broken", "fatal", "silent"]
    assert "died" in comparison.failures[1].cause
    assert comparison.summaries == Runner().compare(SESSIONS[1:2], SPECS).summaries


def test_a_strategy_that_cannot_run_does_not_take_the_others_down():
    comparison = Runner().compare(SESSIONS, ["summarize", "mask"])
    assert [summary.strategy for summary in comparison.summaries] == ["mask"]
    assert "needs an LLM" in str(comparison.failures[0])


def test_a_run_can_be_cancelled():
    def cancel(label, done, total):
        if done:
            raise CancelledError

    with pytest.raises(CancelledError):
        Runner().compare(SESSIONS, SPECS, cancel)


def test_the_verdict_passes_over_a_cheap_strategy_that_loses_needs_and_warns_of_a_dear_one():
    judged = verdict(Runner().compare([session(number, 100) for number in range(3)], [*SPECS, "distill"]))
    assert judged.best == "distill"
    assert judged.warnings[0].startswith("window:budget=8000 costs")
    assert "more than not pruning" in judged.warnings[0]
    headline = verdict(Runner().compare(SESSIONS, SPECS)).headline
    assert headline.startswith("Do not prune")


def test_tuning_meets_a_recall_floor_and_reports_on_sessions_it_did_not_see():
    tuning = tune([session(number, 60) for number in range(6)], Goal(1.0), Runner())
    assert (tuning.recommended.sessions, tuning.held_out.sessions) == (4, 2)
    assert tuning.recommended.recall == 1
    assert tuning.recommended.net_cost_usd <= 1.02 * min(s.net_cost_usd for s in tuning.candidates if s.recall == 1)
    assert "held-out" in tuning.advice
    for point in tuning.frontier:
        assert not any(s.net_cost_usd < point.net_cost_usd and s.recall >= point.recall for s in tuning.candidates)


def test_a_spec_that_misses_the_goal_on_the_held_out_sessions_is_not_recommended_and_zero_is_a_goal():
    tuning = tune([session(0, 3)], Goal(0.0), Runner())
    assert "a recall of 0% or more" in tuning.advice
    missed = replace(tuning, goal=Goal(max_tokens=8000), held_out=replace(tuning.recommended, peak_tokens=9000))
    assert missed.advice.startswith("The evidence is too thin to choose: it misses the goal")


def test_tuning_meets_a_token_ceiling_or_says_that_nothing_does():
    assert tune(SESSIONS[:1], Goal(max_tokens=3000), Runner()).recommended.peak_tokens <= 3000
    impossible = tune([session(0, 3)], Goal(max_tokens=5), Runner())
    assert (impossible.recommended, impossible.advice[:13]) == (None, "No spec tried")
    with pytest.raises(SpecError, match="between 0 and 1"):
        Goal(95)
