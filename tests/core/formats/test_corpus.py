"""The public corpus and the files of further formats, against what is worked out here from the bare JSON."""

import json
import re
from collections import Counter

import pytest
import zstandard

import ctxlab
from ctxlab.core import formats
from ctxlab.core.billing.copies import billed_once
from ctxlab.core.pruning.validity import recorded_faults
from tests.support.shared import DATA, needs_data

pytestmark = needs_data

MORE = DATA / "more-formats"
NOT_TYPED = re.compile(r"\s*(<[a-z_-]+[ >]|\[Request interrupted|/\w+$|Caveat: |$)")


def words(content):
    return content if isinstance(content, str) else "\n".join(b["text"] for b in content if b["type"] == "text")


def claude_code(lines):
    prompts, calls, results = [], [], []
    for line in {line.get("uuid", n): line for n, line in enumerate(lines)}.values():
        content = line.get("message", {}).get("content", [])
        blocks = content if isinstance(content, list) else []
        calls += [block["id"] for block in blocks if block["type"] == "tool_use"]
        results += [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if line["type"] == "user" and not (line.get("isMeta") or line.get("isCompactSummary")):
            prompts.append(words(content))
    # All that was queued reached the model, unless the user took it back or the log ends first.
    left = [n for n, line in enumerate(lines) if line.get("operation") in ("remove", "dequeue")]
    lines = lines[: max(left, default=0)]
    queued = [words(line["content"]) for line in lines if line.get("operation") == "enqueue" and "content" in line]
    taken_back = [line.get("content") for line in lines if line.get("operation") == "popAll"]
    queued = [text for text in queued if not text.startswith("/")]  # a command arrives in tags
    prompts += [text for text in queued if text not in taken_back and not any(text in one for one in prompts)]
    return [text for text in prompts if not NOT_TYPED.match(text)], calls, results


def codex(lines):
    events = [line["payload"] for line in lines if line["type"] == "event_msg"]
    items = [line["payload"] for line in lines if line["type"] == "response_item" and line["payload"].get("call_id")]
    return (
        [event["message"] for event in events if event["type"] == "user_message"],
        [item["call_id"] for item in items if not item["type"].endswith("_output")],
        [item["call_id"] for item in items if item["type"].endswith("_output")],
    )


@pytest.mark.parametrize("path", sorted(DATA.glob("corpus/*/*.zst")), ids=lambda path: path.name)
def test_every_typed_prompt_call_and_result_is_found(path):
    with zstandard.open(path, "rb") as file:
        data = file.read()
    report = formats.ReadReport()
    messages = [message for session in formats.read(path, report) for message in session.messages]
    assert (report.skipped, report.notes) == ([], [])
    # A subagent's brief and an accepted plan are prompts that nobody typed, and are pinned instead.
    typed = [message.text for message in messages if message.typed or (message.role == "user" and message.pinned)]
    if path.parent.name not in ("claude-code", "codex"):
        sent = [one for one in json.loads(data)["messages"] if one["role"] != "exit"]
        assert [message.text for message in messages] == [words(one["content"]) for one in sent]
        assert typed == [words(sent[1]["content"])]
        return
    lines = [json.loads(line) for line in data.split(b"\n") if line.strip()]
    prompts, calls, results = (codex if path.parent.name == "codex" else claude_code)(lines)
    assert [text for text, times in Counter(prompts).items() if sum(text in one for one in typed) < times] == []
    assert len([text for text in typed if not NOT_TYPED.match(text)]) <= len(prompts)
    assert Counter(call.id for message in messages for call in message.calls) == Counter(calls)
    assert Counter(result.call_id for message in messages for result in message.results) == Counter(results)


@pytest.mark.parametrize("path", sorted(MORE.glob("langfuse/*")), ids=lambda path: path.name)
def test_langfuse_traces(path):
    calls = [one for one in json.loads(path.read_bytes())["observations"] if one["type"] == "GENERATION"]
    innermost = [one for one in calls if not any(other["parentObservationId"] == one["id"] for other in calls)]
    sessions = list(formats.read(path))
    replies = [session.messages[index] for session in sessions for index in session.turns]
    totals = sorted(one["usageDetails"]["total"] for one in innermost)
    assert sorted(reply.usage.prompt + reply.usage.output for reply in replies) == totals
    assert len(sessions) == 1 + ("12-04" in path.name)  # there, a second agent judges the first
    for session in sessions:
        assert not recorded_faults(session)
        assert not [m.text for m in session.messages if m.text.startswith(("{", "[{", "system: ", "None"))]


@pytest.mark.parametrize(
    ("name", "format", "counts"),  # typed messages, turns, calls and results
    [
        ("amp/thread.json", "amp", (1, 3, 4, 4)),
        ("copilot-chat/event-stream.jsonl", "copilot", (1, 2, 2, 2)),
        ("copilot-chat/session.json", "copilot-chat", (3, 5, 2, 2)),
        ("copilot-chat/session.jsonl", "copilot-chat", (3, 5, 2, 2)),
        ("copilot-cli/small.jsonl", "copilot", (2, 4, 3, 3)),
        ("cursor/git-ai.jsonl", "cursor", (1, 10, 10, 0)),
        ("droid/session.jsonl", "droid", (1, 5, 5, 5)),
        ("iflow/session.jsonl", "claude-code", (1, 4, 6, 6)),
        ("inspect/log_images_tc.json", "inspect", (1, 1, 0, 0)),
        ("inspect/log_streaming.eval", "inspect", (1, 1, 0, 0)),
        ("inspect/websearch.eval", "inspect", (1, 1, 0, 0)),
        ("langsmith/wrap_openai.json", "langsmith", (1, 1, 0, 0)),
        ("open-webui/chat.json", "open-webui", (1, 1, 0, 0)),
        ("opencode/export.json", "opencode", (1, 1, 1, 1)),
        ("qwen-code/session.jsonl", "qwen-code", (2, 2, 1, 0)),
    ],
)
def test_further_formats(name, format, counts):
    report = formats.ReadReport()
    session, *_ = formats.read(MORE / name, report)
    found = [(m.typed, m.is_reply, len(m.calls), len(m.results)) for m in session.messages]
    assert (session.format, tuple(map(sum, zip(*found, strict=True))), report.skipped) == (format, counts, [])


def test_cline():
    record = json.loads((path := MORE / "cline/session.messages.json").read_bytes())
    (session,) = formats.read(path)
    prompts = [one["metrics"]["inputTokens"] for one in record["messages"] if "metrics" in one]
    assert [message.usage.prompt for message in session.messages if message.usage] == prompts
    assert json.loads(formats.write(session)) == record


@pytest.mark.parametrize("target", [0.5, 0.05])
@pytest.mark.parametrize("path", sorted(DATA.glob("corpus/codex/*.zst")), ids=lambda path: path.name)
def test_a_pruned_copy_of_a_codex_log_adds_no_call_to_the_bill(path, target, tmp_path):
    session = next(formats.read(path))
    (tmp_path / "copy.jsonl").write_bytes(formats.write(ctxlab.compact(session, target).messages))
    _, copy = billed_once([session, next(formats.read(tmp_path / "copy.jsonl"))])
    assert not [message.usage for message in copy.messages if message.usage] and not copy.extra_calls
