import json
import re

import pytest

import ctxlab
from ctxlab.core.backends.cache import MemoryCache
from ctxlab.core.backends.llm import OpenAILLM
from ctxlab.core.billing.prices import Price, Pricing
from ctxlab.core.model import Text, Thinking
from ctxlab.core.progress import no_progress
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.pruning.strategy import Services
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.verify.asking import VerifyTrial
from ctxlab.core.verify.sampling import sample
from tests.support.chats import reply, user
from tests.support.errands import courier, errands
from tests.support.llm_server import PROVIDERS, llm_server
from tests.support.provider_rules import anthropic_refusals, openai_refusals
from tests.support.shared import DATA

HARSH = "mask:keep=1"
PRICING = Pricing(prices={"*": Price(10, 1, 12.5, 1e-9)})  # output is all but free; 0 would mean the listed price


@pytest.fixture
def server():
    with llm_server() as server:
        server.act = courier
        yield server


def trial(server, spec=HARSH, provider="openai", turns=12, cache=None, sessions=None, max_tokens=None, llm=None):
    sessions = sessions or [as_session(errands())]
    drawn = sample(sessions, parse_spec(spec), PRICING, lambda session: Services(), turns, max_tokens, no_progress)
    return VerifyTrial(spec, drawn, llm or server.llm(provider, retries=0), PRICING, cache or MemoryCache())


def by_measure(result):
    return {difference.measure: difference for difference in result.differences}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_tells_a_harsh_strategy_from_none(server, provider):
    harsh = trial(server, HARSH, provider, turns=24).run(5, no_progress)
    found = by_measure(harsh)
    assert (found["same_tool"].pruned, found["same_target"].whole) == (1, 1)
    assert found["same_target"].high < -0.5
    assert found["made_up"].low > 0 == found["made_up"].whole
    assert found["reads_cut"].low > 0 == found["reads_cut"].whole
    assert "does worse" in harsh.headline
    assert harsh.most_telling[0].whole.text == harsh.most_telling[0].recorded != harsh.most_telling[0].pruned.text

    none = trial(server, "none", provider, turns=30).run(5, no_progress)
    assert all(each.whole == each.pruned and each.low < 0 < each.high for each in none.differences)
    assert "No harm" in none.headline
    assert "changed no request" in none.notes[0]
    refusals = anthropic_refusals if provider == "anthropic" else openai_refusals
    assert not any(refusals(body["messages"]) for _, body in server.requests)


def test_it_states_the_cost_and_the_destination_before_anything_is_sent(server):
    planned = trial(server)
    statement = planned.statement(5)
    assert not server.requests
    assert "24 requests" in statement
    assert f"127.0.0.1:{server.server_port}" in statement
    stated = float(statement.partition("about $")[2].partition(",")[0])
    assert 0.6 < planned.run(5, no_progress).spent_usd / stated < 1.4


def test_it_stays_under_the_cap_and_resumes_without_asking_twice(server):
    cache = MemoryCache()
    first = trial(server, cache=cache).run(0.2, no_progress)
    billed = sum(len(json.dumps(body)) // 4 for _, body in server.requests) * 10 / 1e6
    assert first.spent_usd == pytest.approx(billed)
    assert 0 < billed <= 0.2
    assert first.headline.startswith("Incomplete.")
    assert "cap of $0.20" in first.problems[0]

    assert trial(server, cache=cache).run(5, no_progress).complete
    assert len(server.requests) == 24
    again = trial(server, cache=cache)
    assert again.statement(0) == ""
    assert again.run(0, no_progress).complete
    assert "sends 4 requests" in trial(server, cache=cache, turns=14).statement(5)


def test_a_provider_that_is_down_stops_it_and_is_no_clean_result(server):
    server.faults = [500] * 50
    result = trial(server).run(5, no_progress)
    assert len(server.requests) == 3
    assert (result.differences, result.complete) == ((), False)
    assert result.headline == "Incomplete. No turn got both answers, so nothing was checked."
    assert "HTTP 500" in result.problems[0]


def test_an_answer_that_was_cut_short_leaves_its_turn_out(server):
    server.faults = [None, "cut"]
    result = trial(server, cache=(cache := MemoryCache())).run(5, no_progress)
    assert (len(result.pairs), result.complete) == (11, False)
    assert "cut short" in result.problems[0]
    assert trial(server, cache=cache).run(5, no_progress).complete
    assert len(server.requests) == 25


def test_tools_are_derived_from_the_calls_only_where_the_log_has_none(server):
    derived = trial(server, provider="anthropic", turns=1).run(5, no_progress)
    schema = {"type": "object", "properties": {"path": {"type": "string"}}}
    assert server.requests[0][1]["tools"] == [{"name": "visit", "description": "", "input_schema": schema}]
    assert "derived from the calls" in " ".join(derived.notes)

    tool = {"type": "function", "function": {"name": "visit", "description": "Go there.", "parameters": schema}}
    recorded = trial(server, turns=1, sessions=[as_session(errands(), tools=[tool])]).run(5, no_progress)
    assert server.requests[-1][1]["tools"] == [tool]
    assert not any("derived" in note for note in recorded.notes)


def test_turns_over_the_size_limit_are_passed_over_and_counted(server):
    assert any("Passed over as too long" in note for note in trial(server, max_tokens=1500).notes)
    with pytest.raises(ctxlab.CtxlabError, match="more tokens than the limit"):
        trial(server, max_tokens=1)


@pytest.mark.parametrize(("provider", "fault"), [("openai", "error"), ("openai", "empty"), ("anthropic", "empty")])
def test_a_failed_or_empty_answer_is_no_answer_and_is_not_cached(server, provider, fault):
    server.faults, cache = [fault] * 6, MemoryCache()
    result = trial(server, provider=provider, cache=cache).run(5, no_progress)
    assert ("nothing was checked" in result.headline, result.harmless, len(server.requests)) == (True, False, 6)
    assert "sends 24 requests" in trial(server, provider=provider, cache=cache).statement(5)


def lockers():
    told = [(user(f"Locker {n} opens with {7000 + n}."), reply("Noted.")) for n in range(20)]
    asked = [(user(f"What opens locker {n}?"), reply(f"Locker {n} opens with {7000 + n}.")) for n in range(20)]
    return as_session([message for pair in told + asked for message in pair])


@pytest.mark.parametrize(
    ("knows", "conclusion"), [("The code is {code}.", "does worse"), ("What a fine day.", "cannot be judged")]
)
def test_a_chat_without_tools_is_judged_by_its_text(server, knows, conclusion):
    def answer(shown):
        if not (asked := re.search(r'What opens locker (\d+)\?"\}\]$', shown)):
            return "Noted."
        code = str(7000 + int(asked[1]))
        return knows.format(code=code) if code in shown else f"I have no idea what opens locker {asked[1]}."

    server.act, server.answer, server.reads_all = None, answer, True
    result = trial(server, "window:budget=300", turns=30, sessions=[lockers()]).run(5, no_progress)
    assert conclusion in result.headline and not result.harmless


def test_it_pays_for_no_pair_that_differs_only_in_thinking_or_spacing(server):
    session = as_session(errands(6))
    spaced = [
        message.with_parts([Thinking("Hm.", True), Text("\n\n"), *message.parts]) if message.is_reply else message
        for message in session.messages
    ]
    with pytest.raises(ctxlab.CtxlabError, match="Nothing to test"):
        trial(server, "dedupe", sessions=[type(session)("spaced", tuple(spaced), provider="anthropic")])


@pytest.mark.data
def test_there_is_nothing_to_test_on_a_log_that_is_only_repaired(server):
    sessions = ctxlab.load(DATA / "corpus/claude-code/2026-02-e44490ba.jsonl.zst")
    with pytest.raises(ctxlab.CtxlabError, match="Nothing to test"):
        trial(server, "distill", sessions=sessions)


@pytest.mark.parametrize(("model", "field"), [("gpt-5.6", "input"), ("gpt-6-mini", "input"), ("gpt-5.5", "messages")])
def test_openais_newest_models_are_asked_through_responses(server, model, field):
    llm = OpenAILLM(model, base_url=f"{server.url}/v1", api_key="sk-test")
    assert "does worse" in trial(server, turns=24, llm=llm).run(5, no_progress).headline
    body = server.requests[-1][1]
    assert field in body
    if field == "input":
        assert (body["store"], body["tools"][0]["name"]) == (False, "visit")
