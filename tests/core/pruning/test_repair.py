import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core import formats
from ctxlab.core.model import Message, Session, Text, ToolCall, ToolResult
from ctxlab.core.providers.registry import write_message
from ctxlab.core.pruning.thinking import binds_prefix
from ctxlab.core.pruning.validity import faults
from ctxlab.core.text.tokens import message_tokens
from tests.support.chats import Summariser, bulk, call, reply, result, system, user
from tests.support.provider_rules import (
    anthropic_refusals,
    blocks_of,
    broken_signatures,
    openai_refusals,
    signature_over,
)
from tests.support.shared import TRANSCRIPTS, needs_data

REPAIR_ONLY = "mask:keep=99"


def test_a_recordings_own_faults_are_mended_with_reasons_and_none_leaves_them():
    messages = [
        system(),
        user("Go."),
        result("lost", "orphan"),
        call("a"),
        user("Wait."),
        result("a", "late"),
        reply(""),
        call("b"),
        user("Stop."),
    ]
    pruned = ctxlab.Pruner(REPAIR_ONLY)(messages)
    assert pruned.messages == [
        *messages[:2],
        call("a"),
        result("a", "late"),
        user("Wait."),
        call("b"),
        result("b", "[No result was recorded]"),
        user("Stop."),
    ]
    assert all(edit.by == "repair" and edit.reason for edit in pruned.audit.edits)
    assert ctxlab.Pruner("none")(messages).messages == messages


def test_a_repeated_call_id_pairs_with_the_nearest_call():
    messages = [
        system(),
        user("Go."),
        call("a"),
        result("a", bulk(1)),
        call("a"),
        result("a", bulk(2)),
        call("a"),
        result("a", "ok"),
    ]
    assert ctxlab.Pruner("window:budget=30")(messages, pins=[5]).messages == messages[:2] + messages[4:]


def test_an_anthropic_context_opens_with_the_user():
    messages = [user(bulk(1)), reply("Noted."), user("Go.")]
    assert ctxlab.Pruner("window:budget=60")(messages, system="Hi").messages == [
        user("[Earlier messages omitted]"),
        *messages[1:],
    ]


def test_a_gemini_call_never_follows_another_reply():
    messages = (
        Message("0", "user", (Text("Go."),), "person", pinned=True),
        Message("1", "assistant", (Text("Fine."),), "model", pinned=True),
        Message("2", "user", (Text(bulk(1)),), "client"),
        Message("3", "assistant", (ToolCall("a", "ls", "{}"),), "model"),
        Message("4", "tool", (ToolResult("a", "ok"),), "tool"),
    )
    pruned = ctxlab.Pruner("window:budget=60")(Session("s", messages, provider="gemini")).messages
    assert [message.role for message in pruned.messages] == ["user", "assistant", "user", "assistant", "tool"]
    assert list(faults(pruned.messages, "gemini")) == []


def signing_agent(pruner):
    """Yields each request of an agent whose thinking is signed for exactly what it was sent."""
    history = []
    for task in range(4):
        history.append(user(f"Task {task}."))
        for step in range(4):
            pruned = pruner(history)
            yield pruned
            thinking = {"type": "thinking", "thinking": "hm", "signature": str(hash(signature_over(pruned.messages)))}
            if step == 3:
                history.append(reply([thinking, {"type": "text", "text": "Done."}]))
            else:
                history.append(
                    reply([thinking, {"type": "tool_use", "id": f"t{task}{step}", "name": "ls", "input": {}}])
                )
                history.append(
                    user([{"type": "tool_result", "tool_use_id": f"t{task}{step}", "content": bulk(task * 4 + step)}])
                )


@pytest.mark.parametrize(
    "spec", ["mask:keep=1", "window:budget=1500", "apoptosis", "distill:batch=1,keep=1,patience=0"]
)
def test_where_signatures_bind_the_prefix_every_block_sent_still_matches(spec):
    requests = list(signing_agent(ctxlab.Pruner(spec)))
    for pruned in requests:
        assert broken_signatures(pruned.messages) == []
        assert anthropic_refusals(pruned.messages) == []
    last = requests[-1]
    assert last.audit.reduction > 0.3
    assert last.messages[-2]["content"][0]["type"] == "thinking"
    assert "wait for the tool loop" in last.audit.notes[0]


@pytest.mark.parametrize("options", [{"thinking": "drop_block"}, {"model": "claude-sonnet-4-5"}])
def test_edits_need_not_wait_once_the_caller_opts_out_or_the_model_does_not_bind(options):
    fourth = list(signing_agent(ctxlab.Pruner("mask:keep=1", **options)))[3]
    assert fourth.audit.reduction > 0.5
    assert fourth.audit.notes == ()


@pytest.mark.parametrize(
    ("model", "binds"),
    [
        ("claude-sonnet-4-20250514", False),
        ("claude-3-7-sonnet-latest", False),
        ("claude-opus-5", False),
        ("claude-fable-5-1", True),
        ("us.anthropic.claude-opus-5-5", True),
        (None, True),
    ],
)
def test_which_models_bind(model, binds):
    assert binds_prefix("anthropic", model) is binds


@pytest.fixture(scope="module")
def long_sessions():
    sessions = formats.read(TRANSCRIPTS)
    return [session for session in sessions if sum(map(message_tokens, session.messages)) >= 24_000]


@needs_data
@pytest.mark.parametrize(
    "spec",
    [
        "window:budget=16000",
        "mask:inputs=true",
        "apoptosis",
        "dedupe",
        "truncate",
        "relevance:budget=16000",
        "distill",
        "distill:budget=16000",
        "summarize",
        "supersede",
    ],
)
def test_every_turn_of_the_long_real_sessions_is_valid(long_sessions, spec, crude_models):
    assert len(long_sessions) >= 14
    edited = False
    for session in long_sessions:
        provider = "anthropic" if session.provider == "anthropic" else "openai"
        pruner, written = ctxlab.Pruner(spec, llm=Summariser()), {}
        for turn in session.turns:
            past = tuple(compaction for compaction in session.compactions if compaction.at <= turn)
            sent = pruner(replace(session, messages=session.messages[:turn], compactions=past)).messages.history()
            edited |= sent != session.history(turn)
            # Written one by one: the whole-session writers would mend what repair had missed.
            for message in sent:
                if id(message) not in written:
                    written[id(message)] = message, write_message(message, provider)
            records = [record for message in sent for record in written[id(message)][1]]
            found = anthropic_refusals(merged(records)) if provider == "anthropic" else openai_refusals(records)
            assert found == [], (session.source, turn)
    assert edited


def merged(records):
    """As Anthropic reads a request: system text apart, and user messages in a row as one."""
    messages = []
    for record in records:
        if record["role"] == "user" and messages and messages[-1]["role"] == "user":
            messages[-1] = user([*blocks_of(messages[-1]), *blocks_of(record)])
        elif record["role"] != "system":
            messages.append(record)
    return messages
