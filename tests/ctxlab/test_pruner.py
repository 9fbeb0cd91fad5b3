import subprocess
import sys

import pytest
from anthropic.types import TextBlock, ToolUseBlock

import ctxlab
from ctxlab.core.errors import FormatError, SpecError
from ctxlab.sample_sessions import SAMPLES
from tests.support.chats import agent_run, bulk, reply, user


def test_importing_and_pruning_load_no_heavy_library():
    code = (
        "import ctxlab, sys\n"
        "ctxlab.Pruner('distill')([{'role': 'user', 'content': 'Hi'}])\n"
        "[getattr(ctxlab, name) for name in ctxlab.__all__], ctxlab.llm.OpenAILLM, ctxlab.embedding\n"
        "print(*{'torch', 'streamlit', 'anthropic', 'openai', 'sqlalchemy', 'langchain_core'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_a_session_comes_back_as_a_session():
    (session,) = ctxlab.load(SAMPLES[1].path)
    pruned = ctxlab.Pruner("distill")(session, pins=[session.messages[2].id])
    assert isinstance(pruned.messages, ctxlab.Session)
    assert pruned.messages.messages[2] is session.messages[2]
    assert pruned.audit.reduction > 0.3
    assert ctxlab.Pruner("none")(session).messages is session


def test_changing_a_result_does_not_leak_into_the_next_call():
    pruner, messages = ctxlab.Pruner("mask:keep=1"), agent_run(3)
    pruner(messages).messages[3]["cache_control"] = {"type": "ephemeral"}
    assert pruner(messages) == ctxlab.Pruner("mask:keep=1")(messages)


def test_a_pruner_can_be_reused_with_other_pins_systems_and_conversations():
    pruner, chat = ctxlab.Pruner("window:budget=500"), agent_run(5)[1:]
    for messages, options in [
        (chat, {}),
        (chat, {"pins": [2]}),
        (chat, {"system": bulk(1, 5)}),
        (chat[:3], {}),
        ([], {}),
        (chat, {}),
    ]:
        assert pruner(messages, **options) == ctxlab.Pruner("window:budget=500")(messages, **options)


def test_an_sdks_own_blocks_pass_through():
    blocks = [TextBlock(type="text", text="Looking."), ToolUseBlock(type="tool_use", id="a", name="ls", input={})]
    output = user([{"type": "tool_result", "tool_use_id": "a", "content": bulk(1)}])
    messages = [user("Go."), reply(blocks), output, reply([blocks[1]]), output]
    sent = ctxlab.Pruner("mask:keep=1")(messages).messages
    assert sent[1] is messages[1]
    assert sent[2]["content"] == [{"type": "tool_result", "tool_use_id": "a", "content": "[Old tool output removed]"}]


@pytest.mark.parametrize(
    ("messages", "options", "error", "message"),
    [
        ("hello", {}, FormatError, "Expected a list of messages, not str"),
        ([user("a"), {"content": "b"}], {}, FormatError, "Message 1 has no role"),
        ([user("a")], {"pins": [1]}, SpecError, "The pin 1 is not one of the 1 messages"),
        ([user("a")], {"provider": "other"}, SpecError, "Unknown provider"),
    ],
)
def test_bad_input_is_named_and_leaves_the_pruner_usable(messages, options, error, message):
    pruner = ctxlab.Pruner("mask")
    with pytest.raises(error, match=message):
        pruner(messages, **options)
    assert pruner([user("a")]).messages == [user("a")]
