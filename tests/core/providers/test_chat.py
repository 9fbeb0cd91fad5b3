import pytest
from anthropic.types import TextBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage

from ctxlab.core.errors import FormatError
from ctxlab.core.providers.anthropic import to_anthropic
from ctxlab.core.providers.chat import provider_hint, read_message, read_messages
from ctxlab.core.providers.openai_chat import to_openai
from ctxlab.core.providers.registry import write_message
from tests.support.chats import user
from tests.support.transcripts import ANTHROPIC, CHAT, text, use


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


def test_a_request_in_its_own_dialect_is_left_alone():
    legacy = [
        user("hi"),
        {"role": "assistant", "content": None, "function_call": {"name": "read", "arguments": "{}"}},
        {"role": "function", "name": "read", "content": "ok"},
    ]
    for records in (CHAT, CHAT[:2], legacy):
        assert to_openai(read_messages(records)) == records
    assert to_anthropic(read_messages(ANTHROPIC)) == (None, ANTHROPIC)
