"""Replays of chats: facts, questions, and the verdict and tuner that rest on them."""

from functools import partial

import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.replay.chats import ask_each
from ctxlab.core.replay.comparison import AGENT_SPECS, usual_specs
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.measures import Limits, measures_for
from ctxlab.core.replay.questions import assign, load_questions
from ctxlab.core.replay.run import Replayer
from ctxlab.core.replay.tuning import Goal, tune
from ctxlab.core.replay.verdict import verdict
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.sample_sessions import SAMPLES
from tests.support.chats import agent_run, bulk, reply, user
from tests.support.shared import DATA
from tests.support.workspace import CLASH

PATH = next(sample.path for sample in SAMPLES if sample.path.name == "long-chat.json")
(CHAT,) = ctxlab.load(PATH)
QUESTIONS, _ = assign(load_questions(PATH), [CHAT])
MEMORY, RELEVANCE, WINDOW = "memory:budget=1500,embedding=false", "relevance:budget=1500", "window:budget=1500"


def test_facts_and_questions_both_put_memory_far_ahead_of_a_window():
    comparison = Runner(questions=QUESTIONS, outdated=False).compare([CHAT], ["none", MEMORY, WINDOW])
    none, memory, window = comparison.summaries
    assert (none.fact_recall, none.answerable, none.questions) == (1, 1, 15)
    assert memory.fact_recall > window.fact_recall + 0.3 and memory.answerable > window.answerable + 0.3
    assert memory.standing_kept == 1 > window.standing_kept
    assert sum(bool(answer.lost) for answer in comparison.of(WINDOW)[0].answers) == window.questions_lost
    labels = [measure.label for measure in measures_for(comparison.summaries)]
    assert {"Answerable", "Fact recall"} <= set(labels) and "Line recall" not in labels
    assert any("answerable" in reason for reason in Limits(min_recall=0.6).broken_by(window))


def test_it_says_where_pruning_a_chat_would_cost_more():
    judged = verdict(Runner(outdated=False).compare([CHAT], ["none", "window:budget=3000"]))
    assert "window:budget=3000 costs" in judged.warnings[0] and "cached history is cheap" in judged.headline


@pytest.mark.parametrize("spec", [MEMORY, RELEVANCE, WINDOW, "apoptosis"])
def test_each_question_gets_the_context_that_a_pruner_would_send(spec):
    history, new_context = CHAT.history(), partial(Replayer(CHAT).context, parse_spec(spec), None, ())
    for asked in ask_each(history, QUESTIONS[CHAT.id][:4], new_context):
        sent = ctxlab.Pruner(spec)(replace(CHAT, messages=(*history, asked.message))).messages
        assert [one.text for one in asked.context.request.messages] == [one.text for one in sent.messages]


@pytest.mark.model
def test_an_outdated_fact_counts_as_left_until_it_is_removed():
    chat = [*CLASH, user("Thanks."), reply("Bye.")]
    found = [ctxlab.replay(chat, spec).summary for spec in ("none", "supersede")]
    assert [(summary.fact_recall, summary.outdated_kept) for summary in found] == [(1, 1), (1, 0)]


def test_an_agents_replay_counts_no_facts_and_loads_no_model():
    assert ctxlab.replay(agent_run(3), "none").summary.fact_recall is None
    assert usual_specs([as_session(agent_run(3)), CHAT]) == AGENT_SPECS
    assert usual_specs([CHAT])[1].startswith("memory:budget=")


def explanations(name):
    pairs = [(user(f"Explain {name} {n}?"), reply(bulk(n, 90))) for n in range(8)]
    return replace(as_session([message for pair in pairs for message in pair]), id=name)


@pytest.mark.parametrize("source", ["written", pytest.param("exports", marks=pytest.mark.data)])
def test_there_is_no_verdict_where_nothing_was_measured(source):
    chats = map(explanations, "abcdef") if source == "written" else ctxlab.load(DATA / "transcripts/chatgpt-export")
    uncached = Pricing(min_cached_tokens=10**6)  # so that every cut saves
    judged = verdict(
        Runner(uncached, outdated=False).compare(list(chats), ["none", "truncate:scope=all,max_tokens=150"])
    )
    assert (judged.best, judged.firm) == (None, False) and judged.headline.startswith("No verdict")


@pytest.mark.usefixtures("crude_models")
def test_the_tuner_tries_what_suits_chats_and_judges_by_the_questions():
    tuning = tune([CHAT], Goal(max_tokens=1500), Runner(questions=QUESTIONS, outdated=False))
    assert tuning.recommended.strategy.startswith("memory") and tuning.recommended in tuning.table
    assert "of 15 questions" in tuning.advice
