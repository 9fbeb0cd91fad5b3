"""Text that an export edits or drops is nowhere in the file."""

import pytest
from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.identity import title_after
from tests.support.transcripts import (
    claude_line,
    claude_reply,
    claude_user,
    codex_line,
    document,
    jsonl,
    pruned,
    read_one,
    result,
    said,
    text,
    use,
    values_in,
)

SECRET = "The password is hunter2."
SYSTEM = {"role": "system", "content": "Be brief."}
LOGS = {
    "claude-code": jsonl(
        {"type": "queue-operation", "operation": "enqueue", "content": SECRET},
        {"type": "queue-operation", "operation": "dequeue"},
        claude_user("u1", None, SECRET, planContent=SECRET),
        claude_line("h", "u1", "attachment", attachment={"type": "hook_success", "stdout": SECRET}),
        claude_reply("a1", "h", text("Noted.")),
        claude_line("s", "a1", "system", subtype="away_summary", content="You gave hunter2."),
        {"type": "last-prompt", "lastPrompt": SECRET, "leafUuid": "a1"},
        {"type": "ai-title", "aiTitle": "Storing hunter2"},
        {"type": "custom-title", "customTitle": "hunter2 work"},
        {"type": "summary", "summary": "About hunter2", "leafUuid": "a1"},
    ),
    "codex": jsonl(
        codex_line("session_meta", id="s"),
        codex_line("event_msg", type="user_message", message=SECRET),
        codex_line("response_item", **said("user", SECRET)),
        codex_line("response_item", **said("assistant", "Noted.")),
        codex_line("event_msg", type="item_completed", item={"content": [text(SECRET)]}),
        codex_line("event_msg", type="thread_name_updated", thread_name="Storing hunter2"),
        codex_line("event_msg", type="task_complete", last_agent_message=SECRET),
        codex_line("turn_context", user_instructions=SECRET),
    ),
    "pi": jsonl(
        {"type": "session", "id": "p", "cwd": "/x"},
        {"type": "message", "timestamp": 1, "message": {"role": "user", "content": SECRET}},
        {"type": "message", "timestamp": 1, "message": {"role": "assistant", "content": "Noted."}},
        {"type": "session_info", "name": "Storing hunter2"},
    ),
    "gemini-cli": jsonl(
        {"sessionId": "g", "projectHash": "h", "summary": "Storing hunter2"},
        {"id": "u", "type": "user", "content": SECRET, "displayContent": SECRET},
        {"id": "g", "type": "gemini", "content": "Noted."},
    ),
    "swe-agent": document(
        {"history": [{"role": "assistant", "content": SECRET, "thought": SECRET}, SYSTEM], "trajectory": [SECRET]}
    ),
    "mini-swe-agent": document(
        {
            "trajectory_format": "mini-swe-agent-1",
            "messages": [{"role": "assistant", "content": SECRET, "extra": {"response": SECRET}}, SYSTEM],
        }
    ),
}


@pytest.mark.parametrize("change", [{"m0": "The password is set."}, {"drop": [0]}], ids=["edited", "dropped"])
@pytest.mark.parametrize("name", LOGS)
def test_side_records_lose_the_text_too(name, change):
    session = read_one(LOGS[name])
    changed = pruned(session, **change)
    changed = replace(changed, title=title_after(session, changed.messages))
    for target in formats.writable(changed):
        assert b"hunter2" not in formats.write(changed, target), target


def test_what_the_screen_showed_of_an_edited_call_goes_and_the_rest_stays():
    write = {**use("c1"), "input": {"content": "hunter2"}}
    lines = [
        claude_user("u1", None, "Save it."),
        claude_reply("a1", "u1", write),
        claude_user("r1", "a1", [result("c1", "Saved.")], toolUseResult={"content": "hunter2"}),
        claude_reply("a2", "r1", use("c2")),
        claude_user("r2", "a2", [result("c2")], toolUseResult={"lines": 1}),
        {"type": "custom-title", "customTitle": "My own name"},
        {"type": "last-prompt", "lastPrompt": "Save it."},
    ]
    session = read_one(jsonl(*lines))
    reply = session.messages[1]
    messages = (session.messages[0], reply.with_parts([replace(reply.parts[0], arguments="{}")]), *session.messages[2:])
    data = formats.write(replace(session, messages=messages, title=title_after(session, messages)))
    assert b"hunter2" not in data
    assert values_in(data)[3:] == lines[3:]


def test_codex_echoes_follow_an_edit_so_that_a_resumed_session_shows_it():
    lines = values_in(formats.write(pruned(read_one(LOGS["codex"]), m0="It is set.")))
    assert lines[1]["payload"] == {"type": "user_message", "message": "It is set."}
