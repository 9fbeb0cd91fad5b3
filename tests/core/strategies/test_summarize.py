import pytest

import ctxlab
from ctxlab.core.errors import SpecError
from ctxlab.llm import OpenAILLM
from tests.support.chats import agent_run
from tests.support.llm_server import llm_server
from tests.support.provider_rules import openai_refusals

SPEC = "summarize:trigger=3000,keep=800"


@pytest.fixture
def server(monkeypatch):
    with llm_server(lambda prompt: f"Notes on {prompt.count('read(')} reads.") as server:
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        yield server


def test_old_messages_become_one_running_summary_which_is_cached(server):
    messages = agent_run(20)
    pruned = ctxlab.Pruner(f"{SPEC},llm=openai:gpt-4o-mini")(messages)
    summaries = [m for m in pruned.messages if str(m["content"]).startswith("[Summary of earlier messages]\nNotes on")]
    assert len(summaries) == 1
    assert pruned.messages[:2] == messages[:2]
    assert pruned.audit.tokens_after <= 3000
    assert openai_refusals(pruned.messages) == []
    assert "[Notes so far]" in str(server.requests[-1][1])
    calls = len(server.requests)
    assert ctxlab.Pruner(f"{SPEC},llm=openai:gpt-4o-mini")(messages) == pruned
    assert len(server.requests) == calls


def test_its_own_calls_are_part_of_its_cost_even_when_cached(server):
    first, second = (ctxlab.replay(agent_run(20), SPEC, llm=OpenAILLM("gpt-4o")).summary for _ in range(2))
    assert 0 < first.strategy_cost_usd < first.cost_usd
    assert first == second
    assert first.invalid_turns == 0


def test_a_failing_model_cuts_nothing_and_the_audit_says_so(server):
    server.faults = [401] * 50
    messages = agent_run(20, lines=31)
    pruned = ctxlab.Pruner(SPEC, llm=OpenAILLM("gpt-4o"))(messages)
    assert pruned.messages == messages
    assert pruned.audit.notes[0].startswith("No summary was made")
    assert len(server.requests) == 3


def test_it_never_picks_a_provider_by_itself():
    with pytest.raises(SpecError, match="summarize needs an LLM"):
        ctxlab.Pruner("summarize")(agent_run(1))
