"""Subagents, compactions and newer layouts, each as its producer's schema has it."""

import json
import shutil
import zipfile

import pytest

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.core.model import CLEARED_BY_CLIENT
from tests.support.logs import LOGS, case, context, edited_case, records_of, typed
from tests.support.transcripts import jsonl


@pytest.mark.parametrize("key", ["conversation_id", "sessionId", "thread_id"])
def test_messages_that_name_their_conversations_are_told_apart(tmp_path, key):
    one, two, three, four = records_of("conversation-ids.jsonl")
    sessions = edited_case(tmp_path, [one, three, two, four], ("conversation_id", key))
    assert list(map(context, sessions)) == [["user1", "assistant1"], ["user2", "assistant2"]]


def test_conversations_may_be_numbered_as_pandas_writes_them(tmp_path):
    records = [
        record | {"conversation_id": n // 2 + 1.0} for n, record in enumerate(records_of("conversation-ids.jsonl"))
    ]
    assert len(edited_case(tmp_path, records)) == 2


@pytest.mark.parametrize("kind", ["toolRequest", "tool-invocation", "hologram"])
def test_unknown_blocks_are_named(tmp_path, kind):
    report = formats.ReadReport()
    edited_case(tmp_path, "unknown-blocks.jsonl", ("toolRequest", kind), report=report)
    assert any(kind in note.reason and "toolResponse" in note.reason for note in report.notes)


@pytest.mark.parametrize("change", [("", ""), ('"content":""', '"content":"Nine jars."'), ('"content":"",', "")])
def test_open_webui_output_items(tmp_path, change):
    (session,) = edited_case(tmp_path, "open-webui-output.json", change)
    assert context(session) == ["Count the jars.", "nine", "Nine jars."]
    assert [call.name for call in session.messages[1].calls] == ["count"]


def test_opencode_2(tmp_path):
    export = records_of("opencode-2.json")
    (session,) = edited_case(tmp_path, export, ('"reasoning":0', '"reasoning":5'))
    assert context(session) == ["Count the jars.", "Nine.", "nine"]
    assert (session.model, session.messages[1].usage.prompt, session.messages[1].usage.output) == (
        "claude-opus-5-5",
        900,
        25,
    )

    failed = ('"status":"completed"', '"status":"error","error":{"message":"No such file"}')
    assert edited_case(tmp_path, export, failed)[0].messages[2].results[0].is_error

    time, report = {"created": 1797000009000}, formats.ReadReport()
    export["messages"] += [
        {"id": "msg_3", "type": "idle", "time": time, "outcome": "succeeded"},
        {"id": "msg_4", "type": "compaction", "time": time, "status": "completed", "summary": "Nine jars."},
        {"id": "msg_5", "type": "synthetic", "time": time, "text": "Continue."},
        {"id": "msg_6", "type": "telepathy", "time": time},
    ]
    (session,) = edited_case(tmp_path, export, report=report)
    assert (context(session), typed(session)) == (["Nine jars.", "Continue."], ["Count the jars."])
    assert "telepathy" in report.skipped[0].reason


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (("", ""), ["Summary.", "New job.", "On it."]),
        (('"tail_start_id":"m3"', '"tail_start_id":"m4"'), ["Summary.", "On it."]),
        ((',"tail_start_id":"m3"', ""), ["Summary."]),
        (('"finish":"stop"', '"error":{"name":"Aborted"}'), ["Old job.", "Did it.", "New job.", "On it.", "Summary."]),
    ],
)
def test_an_opencode_summary_keeps_its_tail(tmp_path, change, kept):
    assert context(edited_case(tmp_path, "opencode-tail.json", change)[0]) == kept


@pytest.mark.parametrize(("time", "seen"), [(1797000000000, False), (1797000009000, True)])
def test_opencode_clears_a_result_at_its_time(tmp_path, time, seen):
    (session,) = edited_case(tmp_path, "opencode-cleared.json", ('"compacted":1797000000000', f'"compacted":{time}'))
    assert context(session) == ["Read it.", CLEARED_BY_CLIENT, "Read."]
    assert ("jar" in session.history(session.turns[-1])[-1].results[0].text) == seen


def test_copilot_subagents_are_sessions_of_their_own(tmp_path):
    events = records_of("copilot-subagent.jsonl")
    main, helper = case("copilot-subagent.jsonl")
    assert (context(main), helper.parent, typed(helper)) == (["Count the jars.", "nine"], main.id, [])
    other = [event | {"agentId": "g", "id": f"g{n}"} for n, event in enumerate(events[3:5])]
    assert len(edited_case(tmp_path, [*events[:4], *other, *events[4:]])) == 3
    both = edited_case(tmp_path, events, ('"content":"Helper words."', '"content":"Hi.","parentToolCallId":"c"'))
    assert [len(session.messages) for session in both] == [3, 2]


@pytest.mark.parametrize(
    ("change", "turns"),
    [(("", ""), 1), ((',"chunkCount":2', ""), 1), (('"k","chunkIndex":1', '"j","chunkIndex":0'), 2)],
)
def test_copilot_chunks_of_one_call_are_one_turn(tmp_path, change, turns):
    assert len(edited_case(tmp_path, "copilot-chunks.jsonl", change)[0].turns) == turns


@pytest.mark.parametrize(
    ("event", "kept"),
    [
        ({"type": "session.context_cleared", "data": {"messagesCleared": 2}}, []),
        ({"type": "session.snapshot_rewind", "data": {"upToEventId": "e2"}}, ["Count the jars."]),
    ],
)
def test_copilot_clears_and_rewinds(tmp_path, event, kept):
    assert context(edited_case(tmp_path, [*records_of("copilot-chunks.jsonl"), event])[0]) == kept


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ([], ["So far: job 0.", "Job 1.", "Done."]),
        ([('"summaries":[', '"summary":'), ('job 0."}]', 'job 0."}')], ["So far: job 0.", "Job 1.", "Done."]),
        ([('"toolCallRoundId":"r0"', '"toolCallRoundId":"r1"')], ["So far: job 0."]),
    ],
)
def test_a_copilot_chat_summary_is_a_compaction(tmp_path, changes, kept):
    (session,) = edited_case(tmp_path, "copilot-compaction.json", *changes)
    assert (context(session), len(session.compactions)) == (kept, 1)


@pytest.mark.parametrize("given", ["folder", "file", "zip"])
def test_clines_compaction_file_belongs_to_its_session(tmp_path, given):
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        for path in (LOGS / "cline").iterdir():
            archive.write(path, f"sessions/{path.name}")
    path = {"folder": LOGS / "cline", "file": LOGS / "cline/c.messages.json", "zip": tmp_path / "c.zip"}[given]
    (session,) = formats.read(path, report := formats.ReadReport())
    assert (context(session), report.skipped) == (["Summary.", "New job.", "On it."], [])
    assert json.loads(formats.write(session)) == records_of("cline/c.messages.json")


def test_clines_compaction_file_alone_or_damaged_says_so(tmp_path):
    with pytest.raises(FormatError, match="Cline's compaction file"):
        case("cline/c.compaction.json")
    shutil.copytree(LOGS / "cline", tmp_path / "c")
    (tmp_path / "c/c.compaction.json").write_text("{")
    (session,) = formats.read(tmp_path / "c", report := formats.ReadReport())
    assert len(session.history()) == 4 and "c.compaction.json" in report.skipped[0].reason


def test_a_providers_compaction_block_counts_in_pydantic_ai_and_langchain(tmp_path):
    def exchange(text, *parts):
        asked = {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": text}]}
        return [asked, {"kind": "response", "parts": [*parts, {"part_kind": "text", "content": "Done."}]}]

    pydantic = exchange("Old.") + exchange("Next.", {"part_kind": "compaction", "content": "So far."})
    blocks = [{"type": "compaction", "content": "So far."}, {"type": "text", "text": "Done."}]
    said = [("human", "Old."), ("ai", "Done."), ("human", "Next."), ("ai", blocks)]
    for records in (pydantic, [{"type": kind, "data": {"content": content}} for kind, content in said]):
        assert context(edited_case(tmp_path, records)[0]) == ["Done."]


def test_qwen_subagents_have_their_own_ids_and_name_their_parent(tmp_path):
    helper, main = case("qwen")
    (second,) = edited_case(tmp_path, "qwen/agent-h.jsonl", ('"agentId":"h"', '"agentId":"g"'))
    (unnamed,) = edited_case(tmp_path, "qwen/agent-h.jsonl", ('"agentId":"h",', ""))
    assert len({main.id, helper.id, second.id, unnamed.id}) == 4
    assert {helper.parent, second.parent, unnamed.parent} == {main.id}


CALL = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "count", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "nine"}


@pytest.mark.parametrize(
    "second",
    [[RESULT], [CALL, RESULT], [{"type": "function_call_output", "call_id": "c1", "output": "nine"}]],
)
def test_a_traced_call_that_repeats_only_the_result_continues_its_session(tmp_path, second):
    calls = [([{"role": "user", "content": "Count."}], CALL), (second, {"role": "assistant", "content": "Nine."})]
    observations = [
        {"id": f"o{n}", "traceId": "t", "type": "GENERATION", "startTime": f"2026-01-01T10:00:0{n}Z"}
        | {"input": prompt, "output": reply}
        for n, (prompt, reply) in enumerate(calls)
    ]
    (session,) = edited_case(tmp_path, {"trace": {}, "observations": observations})
    assert context(session) == ["Count.", "nine", "Nine."]


def test_claude_codes_copies_of_its_requests_are_bookkeeping(tmp_path):
    blob = {"type": "api-request-blob", "message": {"role": "user", "content": "A copy."}}
    (session,) = edited_case(
        tmp_path, [*records_of("wrapper-title.jsonl"), blob], report=(report := formats.ReadReport())
    )
    assert (len(session.messages), report.skipped, report.notes) == (2, [], [])


@pytest.mark.parametrize(
    ("records", "change"),
    [
        ("cline/c.messages.json", ('"version":1', '"version":2')),
        ("copilot-chunks.jsonl", ('"sessionId":"cp"', '"sessionId":"cp","version":7')),
        ("copilot-compaction.json", ('"sessionId":"v"', '"sessionId":"v","version":4')),
        ("wrapper-title.jsonl", ('"uuid"', '"version":"3.0.1","uuid"')),
        (
            "codex-injected-agents-md.jsonl",
            ('"session_meta","payload":{', '"session_meta","payload":{"cli_version":"1.0",'),
        ),
        ("opencode-tail.json", ('{"info":{', '{"info":{"version":"3.1.0",')),
        ({"schema_version": "ATIF-v1.7", "steps": [{"source": "user", "message": "Hi."}]}, ("v1.7", "v2.0")),
    ],
)
def test_an_unknown_version_is_said(tmp_path, records, change):
    known, unknown = formats.ReadReport(), formats.ReadReport()
    edited_case(tmp_path, records, report=known)
    edited_case(tmp_path, records, change, report=unknown)
    assert not known.notes and "only up to version" in unknown.notes[0].reason


def test_what_claude_code_keeps_beside_its_logs_is_not_taken_for_a_transcript(tmp_path):
    (tmp_path / "agent-a.jsonl").write_bytes(jsonl(*records_of("wrapper-title.jsonl")))
    (tmp_path / "agent-a.meta.json").write_text('{"agentType": "claude"}')
    (tmp_path / "tool-results").mkdir()
    (tmp_path / "tool-results" / "cut.txt").write_text("User: Hi\nAssistant: This is a tool's output.")
    sessions = list(formats.read(tmp_path, report := formats.ReadReport()))
    assert ([session.format for session in sessions], report.skipped) == (["claude-code"], [])
