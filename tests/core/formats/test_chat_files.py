"""Chat files, exports, traces, tables, pasted text and chunks."""

import json

import pytest

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.readers.chunks import read_chunks
from ctxlab.core.model import Media, Usage
from tests.support.transcripts import (
    ANSWER,
    ANTHROPIC,
    ASK,
    CHAT,
    EXAMPLES,
    OUTPUT,
    WITH_TOOLS,
    chatgpt_node,
    document,
    generation,
    gist,
    jsonl,
    otlp_span,
    pruned,
    read_all,
    read_one,
    text,
    values_in,
)

PAIR = [("user", "person", "Hi; there, you", [], []), ("assistant", "model", "Hello", [], [])]


def texts(session):
    return [message.text for message in session.messages]


@pytest.mark.parametrize(
    "data",
    [
        document(CHAT),
        jsonl(*CHAT),
        jsonl(CHAT, CHAT[:2]),
        document([CHAT, CHAT[:2]]),
        jsonl({"messages": CHAT}, {"messages": [CHAT[0], {"role": "assistant", "tool_calls": CHAT[1]["tool_calls"]}]}),
        document({"system": [text("Be brief.")], "messages": ANTHROPIC}),
        document([{**CHAT[0], "name": None, "tool_calls": None, "tool_call_id": None}]),
    ],
)
def test_each_shape_of_chat_file_comes_back_equal(data):
    sessions = read_all(data)
    assert len({session.id for session in sessions}) == len(sessions)
    assert values_in(formats.write(sessions)) == values_in(data)


def test_other_words_for_roles():
    session = read_one([{"role": role, "content": "x"} for role in ("SYSTEM", "Human", "AI", " USER ")])
    assert [record["role"] for record in session.to_openai()] == ["system", "user", "assistant", "user"]


def test_a_logged_response_is_the_last_reply():
    log = {"messages": CHAT[:3], "response": {"choices": [{"message": CHAT[3]}], "usage": {"prompt_tokens": 9}}}
    session = read_one(log)
    assert (session.messages[-1].text, session.messages[-1].usage) == (ANSWER, Usage(9))
    assert values_in(formats.write(session)) == [log]
    assert texts(read_one(formats.write(pruned(session, m3="Tea."))))[-1:] == ["Tea."]


def test_chatgpt_follows_the_current_branch_and_bridges_a_missing_parent():
    mapping = {
        "q": chatgpt_node(None, "user", "Q", 1e9),
        "first": chatgpt_node("q", "assistant", "First", 1e9 + 1),
        "second": chatgpt_node("q", "assistant", "Second", 1e9 + 2),
    }
    report = formats.ReadReport()
    assert texts(read_one({"mapping": mapping, "current_node": "first"}, report=report)) == ["Q", "First"]
    assert str(report.files[0]) == "test: chatgpt, 1 session, 2 messages (1 more on abandoned branches left out)"
    assert texts(read_one({"mapping": mapping, "current_node": "second"})) == ["Q", "Second"]
    mapping["more"] = chatgpt_node("gone", "user", None, 1e9 + 3, parts=[{"asset_pointer": "x"}, "More"])
    session = read_one({"mapping": mapping, "current_node": None})
    assert (texts(session), session.messages[2].parts[0]) == (["Q", "Second", "More"], Media("image"))


def test_chatgpt_content_that_has_no_parts():
    mapping = {
        "c": chatgpt_node(None, "user", None, content_type="user_editable_context", user_instructions="Be brief."),
        "q": chatgpt_node("c", "user", ASK),
        "call": chatgpt_node("q", "assistant", None, recipient="browser", content_type="code", text="open(0)"),
        "quote": chatgpt_node("call", "tool", None, content_type="tether_quote", text=OUTPUT),
    }
    assert gist(read_one({"mapping": mapping, "current_node": "quote"})) == [
        ("system", "client", "Be brief.", [], []),
        ("user", "person", ASK, [], []),
        ("assistant", "model", "", ["browser"], []),
        ("tool", "tool", "", [], [OUTPUT]),
    ]


def test_a_call_written_as_text_is_answered_by_tool_output():
    said = [("user", ASK), ("assistant", "<function=bash>ls</function>"), ("user", "OBSERVATION:\ncafé.txt")]
    session = read_one({"messages": [{"role": role, "content": content} for role, content in said]})
    assert [message.author for message in session.messages] == ["person", "model", "tool"]


def test_claude_ai_follows_parent_links_and_keeps_attachments():
    entries = [
        {"uuid": "q", "sender": "human", "text": "Q", "attachments": [{"extracted_content": OUTPUT}]},
        {"uuid": "a", "sender": "assistant", "text": "First", "parent_message_uuid": "q"},
        {"uuid": "b", "sender": "assistant", "text": "Second", "parent_message_uuid": "q"},
    ]
    session = read_one(
        {"chat_messages": entries, "current_leaf_message_uuid": "a"}, report=(report := formats.ReadReport())
    )
    assert report.files[0].abandoned == 1
    assert session.to_openai() == [
        {"role": "user", "content": f"Q\n\n{OUTPUT}"},
        {"role": "assistant", "content": "First"},
    ]


def test_nested_generations_are_one_call_each():
    session = read_one(WITH_TOOLS["langfuse"])
    assert [message.usage for message in session.messages if message.is_reply] == [Usage(100, 5), Usage(120, 0, 90)]


def test_calls_that_do_not_continue_one_another_are_separate_sessions():
    calls = [generation("g1", None, 1, "Plan it", "A plan"), generation("g2", None, 2, ASK, ANSWER)]
    assert [texts(session) for session in read_all({"trace": {}, "observations": calls})] == [
        ["Plan it", "A plan"],
        [ASK, ANSWER],
    ]


def test_every_otel_envelope_and_spelling():
    request = {"contents": [{"role": "user", "parts": [{"text": ASK}]}]}
    spellings = [
        {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.text": ASK,
            "llm.output_messages.0.message.content": ANSWER,
            "llm.token_count.prompt": "9",
        },
        {
            "gcp.vertex.agent.llm_request": json.dumps(request),
            "gcp.vertex.agent.llm_response": json.dumps({"content": {"parts": [{"text": ANSWER}]}}),
            "gen_ai.usage.input_tokens": "9",
        },
    ]
    for found in spellings:
        span = otlp_span("s1", "", 0, **found)
        for envelope in (
            [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}],
            {"batches": [{"instrumentationLibrarySpans": [{"spans": [span]}]}]},
            {"data": [{"spans": [{"spanID": "s1", "tags": [{"key": k, "value": v} for k, v in found.items()]}]}]},
            {"spans": [{"context": {"trace_id": 2**100, "span_id": 1}, "attributes": found}]},
        ):
            session = read_one(envelope)
            assert (texts(session), session.messages[1].usage) == ([ASK, ANSWER], Usage(9))


@pytest.mark.parametrize(
    "saved",
    [
        'role,content\nuser,"Hi; there, you"\nassistant,Hello\n',
        'Support chat;\n\nRole;Content\nHuman;"Hi; there, you"\n;\nAI;Hello',
        "sep=\t\n#\tMessage \tSpeaker\n1\tHi; there, you\tUSER\n2\tHello\tbot\n",
        'user,"Hi; there, you"\nassistant,Hello\n',
        "User: Hi; there, you\nAssistant: Hello",
        "My chat\n\n**Human:** Hi; there, you\n\n**AI**: Hello\n",
        "## User\nHi; there, you\n## Assistant\n\nHello",
        "You said:\nHi; there, you\nChatGPT said:\nHello",
        "[10:02] USER : Hi; there, you\n[10:03] bot：Hello",
        "\x1b[1;32mUser: \x1b[0mHi; there, you\n\x1b[1m\x1b[38;5;33mAssistant\x1b[0m: Hello",
    ],
)
def test_tables_and_pastes_as_people_write_them(saved):
    (session,) = formats.read_text(saved)
    assert gist(session) == PAIR


def test_a_speaker_inside_a_code_block_is_text():
    (session,) = formats.read_text("User: Parse this\n```\nUser: bob\n```\nModel: x\nAssistant: Done")
    assert texts(session) == ["Parse this\n```\nUser: bob\n```\nModel: x", "Done"]


def test_a_table_reports_bad_rows_by_line_and_splits_conversations():
    table = 'conversation_id,role,content,time\na,user,"one\ntwo",1/2/24\na,king,x,\nb,user,x,,y\nb,user,"cut of'
    report = formats.ReadReport()
    assert [texts(session) for session in formats.read_text(table, "t.csv", report)] == [["one\ntwo"], ["cut of"]]
    assert [problem.line for problem in report.skipped] == [4, 5]
    assert "has the role 'king'" in report.skipped[0].reason
    assert ["'1/2/24'" in report.notes[0].reason, "cut off" in report.notes[1].reason] == [True, True]


def test_a_japanese_table_from_excel():
    assert texts(read_one("role,content\nuser,こんにちは\n".encode("cp932"))) == ["こんにちは"]


def test_chunks_keep_dates_priorities_and_empty_places():
    session = read_one(EXAMPLES["chunks"])
    assert gist(session) == [("user", "client", words, [], []) for words in (OUTPUT, ANSWER, ASK)]
    assert (session.messages[0].time, session.meta["priorities"]) == (1740787200.0, [2, None, None])
    assert texts(read_chunks(["a", "", "b"])) == ["a", "", "b"]
    with pytest.raises(FormatError, match="Chunk 1 has no text"):
        read_chunks(["a", 5])


def test_a_paste_may_quote_json():
    (session,) = formats.read_text('User: Compare\n{"a": 1}\n{"a": 2}\nAssistant: They differ\n')
    assert texts(session) == ['Compare\n{"a": 1}\n{"a": 2}', "They differ"]


def test_json_pasted_in_a_code_fence():
    (session,) = formats.read_text(f"```json\n{document(CHAT).decode()}\n```\n")
    assert session.to_openai() == CHAT


@pytest.mark.parametrize(
    "date", ["2025/03/13", "13/03/2025", "3/13/2025 12:00 AM", "13.03.2025", "March 13, 2025", 1741824e6]
)
def test_dates_as_people_write_them_unless_ambiguous(date):
    report = formats.ReadReport()
    session = read_one([{"text": "a", "date": date}, {"text": "b", "date": "01/02/2025"}], report=report)
    assert [message.time for message in session.messages] == [1741824000.0, None]
    assert "'01/02/2025' are ambiguous" in report.notes[0].reason
