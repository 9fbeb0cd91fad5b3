"""Each real framework runs a tool loop, against a provider that refuses invalid requests."""

import asyncio
import json

import pytest

import ctxlab
from ctxlab.core.errors import SpecError
from ctxlab.integrations.langchain import PruneMiddleware
from ctxlab.integrations.openai_agents import PruneInput
from ctxlab.integrations.pydantic_ai import PruneHistory
from ctxlab.live.failures import warn
from tests.support.frameworks import MODELS, RUNS, async_client, langchain_model, pydantic_ai_model
from tests.support.proxy import MASK
from tests.support.signing_provider import SigningProvider
from tests.support.strict_provider import MANY_SHELVES, StrictProvider, look, shelves_in

ADAPTERS = {"langchain": PruneMiddleware, "pydantic-ai": PruneHistory, "openai-agents": PruneInput}
PAIRS = [(name, api) for name in ADAPTERS for api in MODELS if (name, api) != ("openai-agents", "anthropic")]


@pytest.fixture
def provider():
    warn.cache_clear()
    with StrictProvider() as server:
        server.script_loop()
        yield server


def ours(caplog):
    return [record.message for record in caplog.records if record.name.startswith("ctxlab")]


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(("framework", "api"), PAIRS)
def test_each_request_is_pruned_and_the_agents_history_stays_whole(provider, caplog, framework, api, streamed):
    adapter = ADAPTERS[framework](MASK)
    history = asyncio.run(RUNS[framework](provider, api, adapter, streamed))
    assert [shelves_in(request) for request in provider.requests] == ["", "A", "B", "C", "D"]
    assert all(json.dumps(request).count("Be brief.") == 1 for request in provider.requests)
    assert shelves_in(repr(history)) == "ABCD" and "All are full." in repr(history)
    assert adapter.last_audit.tokens_after < adapter.last_audit.tokens_before
    assert not provider.refused and not ours(caplog)


@pytest.mark.parametrize("spec", ["window:budget=450", f"{MASK},inputs=true"])
@pytest.mark.parametrize(("framework", "api"), PAIRS)
def test_other_strategies_send_valid_requests(provider, caplog, framework, api, spec):
    asyncio.run(RUNS[framework](provider, api, ADAPTERS[framework](spec)))
    assert shelves_in(provider.requests[-1]) in ("D", "CD")
    assert "Check the shelves." in json.dumps(provider.requests[-1])
    assert not provider.refused and not ours(caplog)


@pytest.mark.parametrize(("framework", "api"), PAIRS)
def test_distill_at_its_defaults_cuts_a_long_loop(caplog, framework, api):
    with StrictProvider() as provider:
        provider.script_loop(MANY_SHELVES)
        asyncio.run(RUNS[framework](provider, api, ADAPTERS[framework]()))
    whole = shelves_in(provider.requests[-1])
    assert "a" not in whole and whole.endswith(MANY_SHELVES[-1])
    assert not provider.refused and not ours(caplog)


@pytest.mark.parametrize(("framework", "api"), PAIRS)
def test_it_finds_the_models_name_and_builds_its_context_once(provider, monkeypatch, framework, api):
    adapter = ADAPTERS[framework](MASK)
    names, built = set(), []
    binds, context = ctxlab.pruner.binds_prefix, ctxlab.pruner.Context
    monkeypatch.setattr(ctxlab.pruner, "binds_prefix", lambda *given: names.add(given[1]) or binds(*given))
    monkeypatch.setattr(ctxlab.pruner, "Context", lambda *given, **named: built.append(1) or context(*given, **named))
    asyncio.run(RUNS[framework](provider, api, adapter))
    assert names == {MODELS[api]}
    assert len(built) <= 2  # the second, once a tool call has shown which API the messages are for


@pytest.mark.parametrize("framework", ADAPTERS)
def test_a_fault_of_ours_sends_the_request_whole(provider, caplog, monkeypatch, framework):
    adapter = ADAPTERS[framework](MASK)
    monkeypatch.setattr(ctxlab.Pruner, "__call__", lambda *given, **named: 1 / 0)
    asyncio.run(RUNS[framework](provider, "chat", adapter))
    assert shelves_in(provider.requests[-1]) == "ABCD"
    assert len(ours(caplog)) == 1 and adapter.last_audit is None


@pytest.mark.parametrize("framework", ADAPTERS)
def test_a_wrong_spec_is_raised_at_once(framework):
    with pytest.raises(SpecError, match="nonsense"):
        ADAPTERS[framework]("nonsense")


def test_the_middleware_works_without_an_event_loop(provider):
    from langchain.agents import create_agent

    agent = create_agent(langchain_model(provider, "anthropic"), [look], middleware=[PruneMiddleware(MASK)])
    agent.invoke({"messages": "Check the shelves."})
    assert shelves_in(provider.requests[-1]) == "D"


async def langchain_chat(server, adapter, prompts):
    from langchain.agents import create_agent

    agent, history = create_agent(langchain_model(server, "anthropic"), [look], middleware=[adapter]), []
    for prompt in prompts:
        history = (await agent.ainvoke({"messages": [*history, prompt]}))["messages"]


async def pydantic_ai_chat(server, adapter, prompts):
    from pydantic_ai import Agent

    async with async_client(server, "anthropic") as client:
        agent, history = Agent(pydantic_ai_model(client, "anthropic"), tools=[look], capabilities=[adapter]), []
        for prompt in prompts:
            history = (await agent.run(prompt, message_history=history)).all_messages()


@pytest.mark.parametrize(("framework", "chat"), [("langchain", langchain_chat), ("pydantic-ai", pydantic_ai_chat)])
def test_thinking_made_after_an_edit_stays_at_later_prompts(monkeypatch, framework, chat):
    def script(body, headers):
        number = len(provider.requests)
        call = {"type": "tool_use", "id": f"t{number}", "name": "look", "input": {"shelf": "AB"[number % 2]}}
        return [
            {"type": "thinking", "thinking": f"Thought {number}."},
            call if number < 3 else {"type": "text", "text": "Yes."},
        ]

    monkeypatch.setitem(MODELS, "anthropic", "claude-opus-5-5")
    with SigningProvider(script) as provider:
        asyncio.run(chat(provider, ADAPTERS[framework](MASK), ["Check.", "Sure?", "Really?", "Good."]))
    last = json.dumps(provider.requests[-1])
    assert shelves_in(provider.requests[-1]) == "A" and not provider.refused
    assert [f"Thought {number}." in last for number in (3, 4, 5)] == [False, True, True]
