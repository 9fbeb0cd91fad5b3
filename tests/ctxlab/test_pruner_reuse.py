"""A reused `Pruner` in each API's shape: what it keeps from call to call, and what it does with cache marks."""

import copy
import gc
import json
import logging
import pickle
import tracemalloc

import pytest
from openai.types.responses import ResponseFunctionToolCall

import ctxlab
from ctxlab import pruner as pruner_module
from ctxlab.live.calls import Capture
from ctxlab.live.clients import WrappedClient
from ctxlab.live.pruning import LivePruner
from tests.support.chats import SPECS, agent_run, bulk, call, reply, result, user
from tests.support.provider_server import ProviderServer
from tests.support.shapes import ROUNDS, histories

MARK = {"type": "ephemeral", "ttl": "1h"}
every_api = pytest.mark.parametrize("api", ROUNDS)


@pytest.fixture
def builds(monkeypatch):
    """One entry for each time that a history is worked through from its start."""
    made, context = [], pruner_module.Context
    monkeypatch.setattr(pruner_module, "Context", lambda *args, **options: made.append(1) or context(*args, **options))
    return made


def with_mark(api, history, at=-1):
    history = copy.deepcopy(history)
    record = history[at]
    if api == "bedrock":
        record["content"].append({"cachePoint": MARK})
    elif api == "vercel":
        record["providerOptions"] = {"anthropic": {"cacheControl": MARK}}
    elif api == "responses":
        record["output"] = [{"type": "input_text", "text": record["output"], "prompt_cache_breakpoint": MARK}]
    else:
        if isinstance(record["content"], str):
            record["content"] = [{"type": "text", "text": record["content"]}]
        record["content"][-1]["cache_control"] = MARK
    return history


def marked_places(messages):
    return [index for index, message in enumerate(messages) if json.dumps(MARK) in json.dumps(message)]


@every_api
def test_a_history_that_only_grows_is_never_rebuilt(api, builds):
    pruner = ctxlab.Pruner("distill:batch=100,patience=0")
    for history in histories(api, 8):
        pruned = pruner(history)
    assert len(builds) == 1
    assert pruned.audit.reduction > 0.3
    assert (pruned.audit.messages_before, pruned.messages[0]) == (len(history), history[0])


@every_api
def test_a_reused_pruner_agrees_with_a_new_one_and_its_output_reads_back(api):
    for spec in SPECS:
        pruner = ctxlab.Pruner(spec)
        for history in histories(api, 4):
            pruned = pruner(history)
        assert pruned == ctxlab.Pruner(spec)(history)
        again = ctxlab.Pruner("window")(pruned.messages)
        assert again.audit.edits == ()
        assert again.audit.tokens_before == pytest.approx(pruned.audit.tokens_after, abs=12), spec


@every_api
def test_pins_and_the_audit_count_the_callers_own_list(api):
    *_, history = histories(api, 3)
    outputs = [index for index, record in enumerate(history) if "plain filler" in json.dumps(record)]
    pruned = ctxlab.Pruner("mask:keep=1")(history, pins=[outputs[0]])
    assert [(edit.index, edit.action) for edit in pruned.audit.edits] == [(outputs[0], "keep"), (outputs[1], "replace")]
    assert [index for index, record in enumerate(pruned.messages) if record != history[index]] == [outputs[1]]


@pytest.mark.parametrize("api", ["openai", "anthropic", "responses", "bedrock", "vercel"])
def test_a_moving_cache_mark_causes_no_rebuild(api, builds):
    pruner = ctxlab.Pruner("mask:keep=1")
    sent = [(given := with_mark(api, history), pruner(given)) for history in histories(api, 6)]
    assert len(builds) == 1
    for given, pruned in sent:
        assert marked_places(pruned.messages) == [len(given) - 1]
        assert pruned == ctxlab.Pruner("mask:keep=1")(given)


@pytest.mark.parametrize("api", ["openai", "anthropic", "responses", "bedrock", "vercel"])
def test_the_mark_of_an_edited_or_dropped_message_is_carried_over(api):
    *_, history = histories(api, 4)
    first_output = 3 if api == "responses" else 2
    given = with_mark(api, with_mark(api, history), first_output)
    masked = ctxlab.Pruner("mask:keep=1")(given).messages
    assert marked_places(masked) == [first_output, len(given) - 1]
    assert "filler" not in json.dumps(masked[first_output])
    windowed = ctxlab.Pruner("window:budget=500")(given).messages
    assert len(windowed) < len(given)
    assert marked_places(windowed) == [0, len(windowed) - 1]


def test_two_conversations_through_one_client_are_each_built_once(builds):
    with ProviderServer() as server:
        client = WrappedClient(server.anthropic(), Capture(lambda call: None, LivePruner("mask:keep=1")))
        for pair in zip(histories("anthropic", 5, "One."), histories("anthropic", 5, "Two."), strict=True):
            for history in pair:
                client.messages.create(model="claude-haiku-4-5", max_tokens=9, messages=with_mark("anthropic", history))
        assert "Old tool output removed" in json.dumps(server.requests[-1])
    assert len(builds) == 2


def test_a_signed_loop_with_no_model_named_is_logged_once_with_the_remedy(caplog):
    pruner, named = ctxlab.Pruner("mask:keep=1"), ctxlab.Pruner("mask:keep=1", model="claude-sonnet-4-5")
    for history in histories("anthropic", 4):
        history[-2]["content"].insert(0, {"type": "thinking", "thinking": "hm", "signature": "s"})
        assert pruner(history).messages == history
    assert named(history).audit.reduction > 0.5
    (record,) = caplog.records
    assert record.levelno == logging.WARNING and "model=" in record.message and "drop_block" in record.message


@pytest.mark.parametrize(
    "name", ["mask:keep=1", "distill:keep=1,batch=1,patience=0", "truncate:max_tokens=20", "dedupe:min_tokens=12"]
)
def test_an_excluded_tools_output_stays_whole(name):
    rounds = [
        (call(id, tool), result(id, bulk(0))) for id, tool in zip("abcd", ["mcp__rules", *["read"] * 3], strict=True)
    ]
    messages = [user("Go."), *(message for pair in rounds for message in pair)]
    sent = ctxlab.Pruner(f"{name},exclude=other|mcp__*")(messages).messages
    assert sent[2] is messages[2] and sent[4] != messages[4]


@pytest.mark.parametrize("spec", ["distill:budget=700", "relevance:budget=1500,recent=1", "apoptosis:half_life=8"])
def test_a_persons_answer_outlasts_tool_output_as_a_typed_message_does(spec):
    answer = result("q", 'User has answered your questions: "Which?"="The south shed only".')
    messages = [user("Go."), call("q", "AskUserQuestion"), answer, *agent_run(6)[2:], user("Next.")]
    sent = ctxlab.Pruner(spec)(messages).messages
    assert answer in sent and messages[4] not in sent


def test_an_edited_sdk_object_is_sent_under_the_apis_own_names():
    asked = ResponseFunctionToolCall.model_validate(
        {"type": "function_call", "call_id": "a", "name": "read", "arguments": '{"a": 1}', "async": False}
    )
    output = {"type": "function_call_output", "call_id": "a", "output": bulk(1)}
    *_, history = histories("responses", 1)
    sent = ctxlab.Pruner("mask:keep=1,inputs=true")([user("Go."), asked, output, reply("So."), *history]).messages
    assert sent[1] == {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}", "async": False}


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda pruner: pickle.loads(pickle.dumps(pruner))])
def test_a_used_pruner_can_be_copied(clone):
    pruner = ctxlab.Pruner("mask:keep=1")
    expected = pruner(agent_run(3))
    assert clone(pruner)(agent_run(3)) == expected


def test_long_tokens_go_with_their_pruner():
    ctxlab.Pruner("distill")(agent_run(3))
    tracemalloc.start()
    ctxlab.Pruner("distill")([user("Go."), call("a"), result("a", "Ab1_" * 50_000)])
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000
