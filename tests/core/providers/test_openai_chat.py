from msgspec.structs import replace

from ctxlab.core.model import Thinking, ToolResult, new_message
from ctxlab.core.providers.anthropic import to_anthropic
from ctxlab.core.providers.chat import read_message, read_messages
from ctxlab.core.providers.openai_chat import to_openai
from ctxlab.core.providers.registry import write_message
from tests.support.chats import user
from tests.support.transcripts import ANTHROPIC, CHAT, IMAGE, call, result, text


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


def test_to_openai_puts_results_first_and_carries_images():
    messages = to_openai(read_messages([*ANTHROPIC[:2], user([result("c1"), text("See"), IMAGE])]))
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "user"]
    assert messages[3]["content"][1] == {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert to_anthropic(read_messages(messages))[1][2]["content"] == [result("c1"), text("See"), IMAGE]
