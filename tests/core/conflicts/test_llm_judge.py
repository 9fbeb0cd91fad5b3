import json

import pytest

from ctxlab.core.backends.cache import MemoryCache
from ctxlab.core.conflicts import ConflictFinder, ConflictSettings
from ctxlab.core.providers.chat import read_messages
from tests.support.llm_server import PROVIDERS, items_in, llm_server, simple_judge

every_provider = pytest.mark.parametrize("provider", PROVIDERS)


def said(*texts):
    return read_messages([{"role": "user", "content": text} for text in texts]).messages


PORTS = said("Hello there. The port is 8080.", "We have 3 servers.", "The port is 9090. Write the file.")


def pipeline(llm, cache=None, **settings):
    return ConflictFinder(ConflictSettings(llm_mode="pipeline", **settings), cache, llm)


class Scripted:
    def __init__(self, answer):
        self.generate = answer


@pytest.fixture
def server():
    with llm_server() as running:
        yield running


@every_provider
def test_batches_retries_and_caches(server, provider):
    cache = MemoryCache()
    server.faults = [429, "nonsense"]
    report = pipeline(server.llm(provider), cache).scan(PORTS)
    (conflict,) = report.conflicts
    assert report.complete
    assert PORTS[0].text[conflict.claim_a.start : conflict.claim_a.end] == "The port is 8080."
    assert (conflict.claim_b.source_turn, conflict.summary, conflict.confidence) == (2, "A number changed.", 0.9)
    assert len(server.requests) == 4  # two spoiled, one for all the claims, one for all the pairs
    assert pipeline(server.llm(provider), cache).scan(PORTS) == report
    assert len(server.requests) == 4


@every_provider
@pytest.mark.parametrize("sound_calls", [0, 1])
@pytest.mark.parametrize("fault", [429, "hang", "nonsense", "html", "refusal", "cut"])
def test_a_failure_is_never_clean_and_never_cached(server, provider, fault, sound_calls):
    finder = pipeline(server.llm(provider, retries=0, timeout=1 if fault == "hang" else 30))
    server.faults = [None] * sound_calls + [fault] * 9
    report = finder.scan(PORTS)
    assert not report.complete
    assert "went unchecked" in report.notes[0]
    server.faults = []
    assert len(finder.scan(PORTS).conflicts) == 1


def test_a_grown_history_sends_only_what_is_new(server):
    finder = pipeline(server.llm("openai"))
    finder.scan(PORTS[:2])
    server.requests.clear()
    finder.scan(PORTS)
    assert [len(items_in(body["messages"][0]["content"])) for _, body in server.requests] == [1, 2]


@pytest.mark.parametrize("cap", [{"max_llm_calls": 3}, {"max_llm_pairs": 20}])
def test_a_cap_holds_and_is_reported(server, cap):
    report = pipeline(server.llm("openai"), **cap).scan(said(*(f"The port is {n}." for n in range(10))))
    assert (len(server.requests), report.judged_pairs, report.complete) == (3, 20, False)
    assert next(iter(cap)) in report.notes[0]


def test_a_provider_that_is_down_is_not_asked_about_every_batch(server):
    server.faults = [500] * 99
    report = pipeline(server.llm("openai", retries=0)).scan(said(*(f"Fact {n}." for n in range(100))))
    assert len(server.requests) == 2
    assert report.notes[0].startswith("100 of 100 messages went unchecked")


@pytest.mark.parametrize("wrapper", ["```json\n%s\n```", 'Here you are: {"results": %s}', '<think>{"id": 0}</think>%s'])
def test_json_is_found_inside_other_text(wrapper):
    report = pipeline(Scripted(lambda prompt: wrapper % simple_judge(prompt))).scan(PORTS)
    assert report.complete
    assert len(report.conflicts) == 1


@pytest.mark.parametrize(
    "reply",
    [
        None,
        "",
        "[]",
        "{}",
        '[{"id": 99, "conflict": true}]',
        '[{"id": 0, "conflict": "perhaps"}]',
        '{"id": [0]}',
        '{"a": ' * 2000,
    ],
)
def test_an_answer_that_does_not_fit_is_incomplete(reply):
    report = pipeline(Scripted(lambda prompt: reply)).scan_chunks(["The port is 1.", "The port is 2."])
    assert (report.complete, report.conflicts) == (False, [])


def test_an_invented_claim_is_left_out():
    reply = json.dumps([{"id": 0, "claims": [{"quote": "My cat speaks Dutch."}, {"quote": "the port is 8080"}]}])
    report = pipeline(Scripted(lambda prompt: reply)).scan(PORTS[:1])
    assert [claim.text for claim in report.claims] == ["The port is 8080."]
    assert not report.complete


@pytest.mark.model
def test_a_second_opinion_has_the_last_word_unless_it_fails(server):
    history = said(
        "The API listens on port 8080.",
        "I am allergic to nuts.",
        "The API listens on port 9090.",
        "I am not allergic to nuts.",
    )
    finder = ConflictFinder(llm=server.llm("anthropic", retries=0))
    server.faults = [500]
    failed = finder.scan(history)
    assert (len(failed.conflicts), failed.complete) == (2, False)
    reviewed = finder.scan(history)
    assert ([conflict.claim_b.source_turn for conflict in reviewed.conflicts], reviewed.complete) == ([2], True)
