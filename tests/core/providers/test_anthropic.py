import copy

from msgspec.structs import replace

from ctxlab.core.model import Text, ToolResult
from ctxlab.core.placeholders import MISSING_RESULT
from ctxlab.core.providers.anthropic import to_anthropic
from ctxlab.core.providers.chat import read_message, read_messages
from ctxlab.core.providers.registry import write_message
from tests.support.chats import user
from tests.support.transcripts import IMAGE, OUTPUT, call, result, text, use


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
