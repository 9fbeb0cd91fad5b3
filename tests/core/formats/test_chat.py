import copy

import pytest
from anthropic.types import TextBlock, ToolUseBlock
from msgspec.structs import replace
from openai.types.chat import ChatCompletionMessage

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.wire.anthropic import to_anthropic
from ctxlab.core.formats.wire.chat import read_messages, write_message
from ctxlab.core.formats.wire.chat_reading import provider_hint, read_message
from ctxlab.core.formats.wire.openai_chat import to_openai
from ctxlab.core.model import Text, Thinking, ToolResult, new_message
from ctxlab.core.placeholders import MISSING_RESULT
from tests.support.chats import user
from tests.support.transcripts import ANTHROPIC, CHAT, OUTPUT, call, result, text, use

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


@pytest.mark.parametrize(("records", "provider"), [(CHAT, "openai"), (ANTHROPIC, "anthropic")])
def test_an_unedited_message_gives_back_its_own_dict(records, provider):
    session = read_messages(records)
    assert session.provider == provider
    assert [message.id for message in session.messages] == ["0", "1", "2", "3"]
    assert all(write_message(m, provider)[0] is record for m, record in zip(session.messages, records, strict=True))


def test_plain_chat_shows_no_dialect_and_a_separate_system_comes_first():
    assert provider_hint(user([text("hi")])) is None
    session = read_messages([user("hi")], system="Be brief.")
    assert (session.provider, session.messages[0].id, session.messages[0].text) == ("anthropic", "system", "Be brief.")


def test_sdk_objects():
    blocks = [TextBlock(type="text", text="Reading."), ToolUseBlock(**use("c1"))]
    message = read_message({"role": "assistant", "content": blocks}, "0")
    assert (message.text, message.calls[0].id) == ("Reading.", "c1")
    assert write_message(message.with_parts(message.parts[1:]), "anthropic")[0]["content"][0] is blocks[1]
    reply = ChatCompletionMessage.model_validate(CHAT[1])
    assert provider_hint(reply) == "openai"
    assert read_message(reply, "1").parts == read_message(CHAT[1], "1").parts


@pytest.mark.parametrize("tag", [{"bioma": "FACT"}, {"additional_kwargs": {"bioma": "durable"}}, {"bioma": "Pin"}])
def test_pins(tag):
    assert read_message({**user("x"), **tag}, "0").pinned
    assert not read_message({**user("x"), "bioma": "other"}, "0").pinned


@pytest.mark.parametrize(
    ("content", "author"),
    [
        ("<returncode>0</returncode>", "tool"),
        ("OBSERVATION:\nok", "tool"),
        ("<tool_response>1</tool_response>", "tool"),
        ("<environment_context>x</environment_context>", "client"),
        ("<system-reminder>x</system-reminder>\nNever touch production", "person"),
        ("<command-name>/clear</command-name> <command-args></command-args>", "client"),
        ("<command-name>/review</command-name> <command-args>only the tests</command-args>", "person"),
        ([text("<ide_opened_file>a</ide_opened_file>"), text("Fix it")], "person"),
        ([result("c1"), text("<system-reminder>x</system-reminder>")], "tool"),
        ([IMAGE], "person"),
        ("What does <returncode> mean?", "person"),
    ],
)
def test_who_wrote_a_user_message(content, author):
    assert read_message(user(content), "0").author == author


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("hi", "is str"),
        ({"content": "x"}, "no role"),
        ({"role": "king", "content": "x"}, "'king'"),
        ({"role": "user"}, "no content"),
        (user(5), "int content"),
        ({"role": "assistant", "tool_calls": ["x"]}, "tool call"),
    ],
)
def test_bad_input_names_the_message_and_the_cause(record, cause):
    with pytest.raises(FormatError, match=f"Message 1 .*{cause}"):
        read_messages([user("fine"), record])


def test_an_anthropic_edit_keeps_unknown_fields_and_untouched_blocks():
    record = {**user([{**result("c1", [text(OUTPUT), IMAGE]), "x": 1}, result("c2"), {"type": "new", "y": 2}]), "z": 3}
    before = copy.deepcopy(record)
    message = read_message(record, "0")
    parts = [
        replace(message.parts[0], text="[cut]", media=()),
        ToolResult("c3", "none"),
        message.parts[2],
        Text("Note"),
    ]
    content = [{**result("c1", [text("[cut]")]), "x": 1}, result("c3", "none"), {"type": "new", "y": 2}, text("Note")]
    assert write_message(message.with_parts(parts), "anthropic") == [{**user(content), "z": 3}]
    assert record == before


def test_an_openai_edit_keeps_unknown_fields_and_leaves_no_empty_list():
    calls = [{**call("c1"), "index": 0}, call("c2")]
    record = {"role": "assistant", "content": "Reading.", "tool_calls": calls, "reasoning_content": "Hm.", "z": 3}
    message = read_message(record, "0")
    assert message.parts[0] == Thinking("Hm.", False, "reasoning_content")
    (edited,) = write_message(message.with_parts([replace(message.calls[0], arguments="{}")]), "openai")
    emptied = {**calls[0], "function": {"name": "read", "arguments": "{}"}}
    assert edited == {"role": "assistant", "content": None, "tool_calls": [emptied], "z": 3}
    assert write_message(message.with_parts(message.parts[1:2]), "openai") == [
        {"role": "assistant", "content": "Reading.", "z": 3}
    ]


def test_an_added_result_becomes_its_own_tool_message():
    message = read_message(CHAT[2], "2")
    added = {"role": "tool", "tool_call_id": "c2", "content": "none"}
    assert write_message(message.with_parts([*message.parts, ToolResult("c2", "none")]), "openai") == [CHAT[2], added]
    assert write_message(new_message("n", "system", "Note"), "openai") == [{"role": "system", "content": "Note"}]


def test_to_anthropic_meets_its_rules():
    system, messages = to_anthropic(
        read_messages(
            [
                {"role": "system", "content": "Be brief."},
                {
                    "role": "assistant",
                    "content": "",
                    "reasoning_content": "Hm.",
                    "tool_calls": [call("f.0"), call("b")],
                },
                user("Wait"),
                {"role": "tool", "tool_call_id": "f.0", "content": "one"},
                {"role": "tool", "tool_call_id": "lost", "content": "stray"},
                {"role": "assistant", "content": None, "tool_calls": [call("f.0")]},
                {"role": "tool", "tool_call_id": "f.0", "content": "two"},
            ]
        )
    )
    assert system == "Be brief."
    assert [message["role"] for message in messages] == ["user", "assistant", "user", "assistant", "user"]
    assert messages[1]["content"] == [use("f_0"), use("b")]
    assert messages[2]["content"] == [
        result("f_0", "one"),
        result("b", MISSING_RESULT),
        text("Wait"),
        text("[Tool result]\nstray"),
    ]
    repeated = messages[3]["content"][0]["id"]
    assert repeated != "f_0"
    assert messages[4]["content"] == [result(repeated, "two")]


def test_to_openai_puts_results_first_and_carries_images():
    messages = to_openai(read_messages([*ANTHROPIC[:2], user([result("c1"), text("See"), IMAGE])]))
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "user"]
    assert messages[3]["content"][1] == {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert to_anthropic(read_messages(messages))[1][2]["content"] == [result("c1"), text("See"), IMAGE]


def test_a_request_in_its_own_dialect_is_left_alone():
    legacy = [
        user("hi"),
        {"role": "assistant", "content": None, "function_call": {"name": "read", "arguments": "{}"}},
        {"role": "function", "name": "read", "content": "ok"},
    ]
    for records in (CHAT, CHAT[:2], legacy):
        assert to_openai(read_messages(records)) == records
    assert to_anthropic(read_messages(ANTHROPIC)) == (None, ANTHROPIC)
