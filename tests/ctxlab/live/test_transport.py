"""A wrapped client is followed however it is called, and inside the frameworks that are handed one."""

import asyncio
import json

import pytest

from ctxlab.live.calls import Capture
from ctxlab.live.clients import WrappedClient
from ctxlab.live.failures import warn
from ctxlab.live.pruning import LivePruner
from ctxlab.storage.journal import Journal
from tests.support import frameworks
from tests.support.calls import CLAUDE, call
from tests.support.chats import user
from tests.support.proxy import MASK, client_of, sessions_in, tool_loop
from tests.support.strict_provider import StrictProvider, look, shelves_in

RESOURCES = {"anthropic": "messages", "beta": "beta.messages", "chat": "chat.completions", "responses": "responses"}


@pytest.fixture
def provider():
    warn.cache_clear()
    with StrictProvider() as server:
        server.script_loop()
        yield server


@pytest.fixture
def wrap(tmp_path):
    capture = Capture(Journal(tmp_path / "calls.jsonl").record, LivePruner(MASK))
    return lambda client: WrappedClient(client, capture)


def check_the_loop(provider, folder):
    assert [shelves_in(request) for request in provider.requests] == ["", "A", "B", "C", "D"]
    (session,) = sessions_in(folder)
    assert len(session.turns) == 5
    assert shelves_in([result.text for message in session.messages for result in message.results]) == "ABCD"


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("at", ["client", "resource"])
@pytest.mark.parametrize("view", ["with_raw_response", "with_streaming_response"])
@pytest.mark.parametrize("api", RESOURCES)
def test_raw_and_streaming_responses_are_pruned_and_recorded(provider, wrap, tmp_path, api, view, at, streamed):
    history = tool_loop(client_of(provider, api), api)
    target = wrap(client_of(provider, api))
    for name in (f"{view}.{RESOURCES[api]}" if at == "client" else f"{RESOURCES[api]}.{view}").split("."):
        target = getattr(target, name)
    request = {"model": "gpt-4o", "input": history} if api == "responses" else CLAUDE | {"messages": history}

    def read(response):
        assert response.headers["content-type"]
        assert list(response.parse())

    if view == "with_raw_response":
        read(target.create(**request, stream=streamed))
    else:
        with target.create(**request, stream=streamed) as response:
            read(response)
    assert shelves_in(provider.requests[-1]) == "D"
    assert sessions_in(tmp_path)[0].messages[-1].text == "This is reply 6."


def run_tools(client, **options):
    from anthropic import beta_tool

    client.beta.messages.tool_runner(**CLAUDE, tools=[beta_tool(look)], messages=[user("Go.")], **options).until_done()


def test_anthropics_tool_runner(provider, wrap, tmp_path):
    run_tools(wrap(provider.anthropic()), thread=False)
    check_the_loop(provider, tmp_path)


def test_a_tool_runner_whose_history_the_server_holds_is_recorded_and_said_not_to_be_pruned(
    provider, wrap, tmp_path, caplog
):
    run_tools(wrap(provider.anthropic()))
    assert [len(session.messages) for session in sessions_in(tmp_path)] == [10]
    assert caplog.text.count("is not pruning") == 1


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_inside_chat_openai(provider, wrap, tmp_path, api, streamed):
    from langchain.agents import create_agent

    client = wrap(provider.openai())
    model = frameworks.langchain_model(
        provider, api, client=client.chat.completions, root_client=client, streaming=streamed
    )
    create_agent(model, [look]).invoke({"messages": "Check."})
    check_the_loop(provider, tmp_path)


@pytest.mark.parametrize(
    ("framework", "api"),
    [*(("pydantic-ai", api) for api in frameworks.MODELS), ("openai-agents", "chat"), ("openai-agents", "responses")],
)
def test_inside_a_framework_that_takes_a_client(provider, wrap, tmp_path, monkeypatch, framework, api):
    plain = frameworks.async_client
    monkeypatch.setattr(frameworks, "async_client", lambda *given: wrap(plain(*given)))
    asyncio.run(frameworks.RUNS[framework](provider, api, None, streamed=True))
    check_the_loop(provider, tmp_path)


def test_a_refused_request_is_sent_again_whole(provider, wrap, caplog):
    provider.also_refuses = lambda body: ["no"] * (shelves_in(body) == "B")
    tool_loop(wrap(provider.openai()), "chat")
    assert [shelves_in(request) for request in provider.requests] == ["", "A", "AB", "ABC", "ABCD"]
    assert caplog.text.count("refused a pruned request") == 1


def test_the_apps_own_client_is_left_as_it_was(provider, wrap, tmp_path):
    client = provider.openai()
    wrapped = wrap(client)
    client.api_key = "renewed"
    wrapped.chat.completions.create(model="gpt-4o", messages=[user("Followed.")])
    client.chat.completions.create(model="gpt-4o", messages=[user("Not followed.")])
    assert [received.headers["authorization"] for received in provider.received] == ["Bearer renewed"] * 2
    assert "Not followed" not in (tmp_path / "calls.jsonl").read_text()


def test_a_client_with_a_wire_of_its_own_is_told_once_what_is_not_followed(provider, wrap, tmp_path, caplog):
    from anthropic import AnthropicVertex

    client = wrap(AnthropicVertex(region="r", project_id="p", access_token="test", base_url=provider.url))
    answer = {"role": "assistant", "content": [{"type": "text", "text": "Hello."}]}
    provider.acts.extend([lambda handler: handler.send(200, "application/json", json.dumps(answer))] * 3)
    client.messages.create(**CLAUDE, messages=[user("Hi.")])
    for _ in range(2):
        client.messages.with_raw_response.create(**CLAUDE, messages=[user("Hi.")])
    assert len(sessions_in(tmp_path)[0].turns) == caplog.text.count("with_raw_response") == 1


def test_a_method_that_a_tracing_library_replaced_is_still_called(provider, wrap, tmp_path):
    client, traced = provider.openai(), []
    create = client.chat.completions.create
    client.chat.completions.create = lambda **request: traced.append(request) or create(**request)
    tool_loop(wrap(client), "chat")
    assert len(traced) == 5
    check_the_loop(provider, tmp_path)


def test_a_subclass_with_arguments_of_its_own_is_followed(provider, wrap, tmp_path):
    from openai import OpenAI

    class Gateway(OpenAI):
        def __init__(self, address):
            super().__init__(base_url=f"{address}/v1", api_key="test")

    tool_loop(wrap(Gateway(provider.url)), "chat")
    check_the_loop(provider, tmp_path)


@pytest.mark.parametrize("api", ["anthropic", "chat", "responses"])
def test_half_a_character_is_replaced_for_an_async_stream_too(provider, wrap, api):
    async def ask():
        async with frameworks.async_client(provider, api) as client:
            await call(wrap(client), api, "manager", True, [user("Half \ud83d.")])

    asyncio.run(ask())
    assert "Half \\ufffd." in json.dumps(provider.requests)
