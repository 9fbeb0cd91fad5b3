"""Each real SDK, through every call form, against a loopback server."""

import asyncio
import gc
import json

import anthropic
import openai
import pytest

from ctxlab.detector import ContextDecayDetector
from tests.support.calls import CLAUDE, SYSTEM, ask, call, client_for, recorded, run, said, start, tool_round
from tests.support.chats import user
from tests.support.provider_server import Reply

pytestmark = pytest.mark.model

APIS = ("anthropic", "chat", "responses", "gemini")
FORMS = [
    (api, form, asynchronous)
    for api in (*APIS, "beta")
    for form in (("create", "stream") if api == "gemini" else ("create", "parse", "stream", "manager"))
    for asynchronous in (False, True)
]
STREAMS = [case for case in FORMS if case[1] in ("stream", "manager")]
LONG = "one two three four five six seven eight nine ten eleven twelve"


@pytest.fixture(autouse=True)
def no_warnings(caplog):
    yield
    assert [record.message for record in caplog.get_records("call") if record.name == "ctxlab.detector"] == []


@pytest.mark.parametrize(("api", "form", "asynchronous"), FORMS)
def test_the_caller_gets_the_sdks_objects_and_the_call_is_recorded(server, path, api, form, asynchronous):
    reply = Reply("Let me check the stock.", ("find_part", {"name": "inner tube", "size": 28}))
    server.say(reply, reply)
    history = [said(api, "Any inner tubes?")]
    plain, plain_events = run(client_for(server, api, asynchronous), api, form, asynchronous, history)
    detector = ContextDecayDetector(client_for(server, api, asynchronous), path)
    result, events = run(detector, api, form, asynchronous, history)

    assert type(result) is type(plain)
    assert [type(event) for event in events] == [type(event) for event in plain_events]
    assert server.requests[1] == server.requests[0]
    (session,) = recorded(path)
    assert [message.text for message in session.messages] == [SYSTEM, "Any inner tubes?", reply.text]
    last = session.messages[-1]
    assert [(call.name, json.loads(call.arguments)) for call in last.calls] == [reply.tool]
    assert (last.usage.prompt, last.usage.output, last.usage.cache_read, last.usage.cache_write) == (100, 7, 40, 0)
    assert last.model in (CLAUDE["model"], "gpt-4o", "gemini-2.5-flash")
    assert last.time >= session.messages[1].time > 0
    assert (detector.turn, session.meta["partial"]) == (1, [])


@pytest.mark.parametrize(("api", "form", "asynchronous"), STREAMS)
def test_a_stream_closed_halfway_is_recorded_as_far_as_it_was_read(server, path, api, form, asynchronous):
    server.say(LONG)
    detector = ContextDecayDetector(client_for(server, api, asynchronous), path)

    async def abandon():
        kept = await call(detector, api, form, asynchronous, [said(api, "Count.")], stop_after=7)
        return kept, recorded(path)

    _, (session,) = asyncio.run(abandon())
    reply = session.messages[-1]
    assert reply.text.startswith("one two") and LONG.startswith(reply.text) and reply.text != LONG
    assert (detector.turn, session.meta["partial"]) == (1, [reply.id])


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_is_only_dropped_is_recorded(server, path, api):
    server.say(LONG)
    detector = ContextDecayDetector(client_for(server, api, False), path)
    for count, _ in enumerate(start(detector, api, "stream", False, [said(api, "Count.")])):
        if count == 6:
            break
    gc.collect()
    assert recorded(path)[0].messages[-1].text.startswith("one two")


@pytest.mark.parametrize(("api", "form", "asynchronous"), [case for case in FORMS if case[1] != "parse"])
def test_errors_are_the_sdks_own(server, path, api, form, asynchronous):
    failures = [Reply(status=429), *[Reply(LONG, breaks_after=5)] * (form != "create" and api != "responses")]
    for turns, failure in enumerate(failures):
        server.say(failure, failure)
        detector = ContextDecayDetector(client_for(server, api, asynchronous), path)
        errors = []
        for client in (client_for(server, api, asynchronous), detector):
            with pytest.raises(Exception, match="scripted failure") as raised:
                run(client, api, form, asynchronous, [said(api, "Hello")])
            errors.append(raised.type)
        assert errors[0] is errors[1]
        assert detector.turn == turns  # a refused call is no turn; a stream that broke is one


@pytest.mark.parametrize("api", APIS)
def test_a_tool_loop_is_one_session_and_no_message_is_stored_twice(server, path, api):
    detector = ContextDecayDetector(client_for(server, api, False), path)
    history = [said(api, "Check three shelves.")]
    for shelf in "ABC":
        server.say(Reply(tool=("look", {"shelf": shelf})))
        history += tool_round(api, start(detector, api, "create", False, history), f"shelf-{shelf}-is-full")
    start(detector, api, "create", False, history)

    (session,) = recorded(path)
    assert [message.role for message in session.messages] == ["system", "user", *["assistant", "tool"] * 3, "assistant"]
    assert session.compactions == ()
    assert path.with_name("app.decay.jsonl").read_text().count("shelf-A-is-full") == 1


def test_stream_helpers_work_and_record_once(server, path):
    server.say(LONG)
    detector = ContextDecayDetector(server.anthropic(), path)
    with detector.messages.stream(**CLAUDE, messages=iter([user("Count.")])) as stream:
        assert "".join(stream.text_stream) == stream.get_final_text() == LONG
    assert server.requests[0]["messages"] == [user("Count.")]
    assert detector.turn == 1


def test_history_held_by_openai_is_followed(server, path):
    detector = ContextDecayDetector(server.openai(), path)
    last = {"a": openai.omit, "b": openai.omit}
    for name, instructions in (("a", "Be brief."), ("b", "Be brief."), ("a", "Be brief."), ("a", "Be kind.")):
        sent = {"model": "gpt-4o", "input": f"From {name}", "instructions": instructions}
        last[name] = detector.responses.create(**sent, previous_response_id=last[name]).id
    first, second = recorded(path)
    assert [message.text for message in first.history(first.turns[-1])] == [
        "Be kind.", "From a", "This is reply 1.", "From a", "This is reply 3.", "From a",
    ]  # fmt: skip
    assert len(second.turns) == 1


def test_gemini_chats_are_followed(server, path):
    detector = ContextDecayDetector(client_for(server, "gemini", False), path)
    chat = detector.chats.create(model="gemini-2.5-flash")
    list(chat.send_message_stream("First"))
    chat.send_message(["Second", "in two parts"])
    (session,) = recorded(path)
    assert [m.text for m in session.messages] == [
        "First",
        "This is reply 1.",
        "Second\n\nin two parts",
        "This is reply 2.",
    ]
    assert session.compactions == ()


def test_the_rest_of_the_client_passes_through(server, path):
    client = server.anthropic()
    with ContextDecayDetector(client, path) as detector:
        detector.api_key = "changed"
        assert (client.api_key, detector.base_url) == ("changed", client.base_url)
        assert isinstance(detector.messages.batches, anthropic.resources.messages.Batches)
        assert not hasattr(detector, "responses")
        ask(detector.with_options(timeout=5), [], "Hello")
    assert client.is_closed()
    assert detector.turn == 1


def test_concurrent_async_conversations_stay_apart(server, path):
    detector = ContextDecayDetector(server.openai(asynchronous=True), path)

    async def converse(name):
        history = []
        for turn in range(4):
            history.append(user(f"{name} {turn}"))
            history.append(
                (await detector.chat.completions.create(model="gpt-4o", messages=history)).choices[0].message
            )

    async def everyone():
        await asyncio.gather(*map(converse, "abcde"))

    asyncio.run(everyone())
    typed = sorted([message.text for message in session.messages if message.typed] for session in recorded(path))
    assert typed == [[f"{name} {turn}" for turn in range(4)] for name in "abcde"]
