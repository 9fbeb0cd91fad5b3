"""What must hold for each format, on a small example of each."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.registry import FORMATS
from ctxlab.core.model import Message, ToolCall, ToolResult, Usage, new_message
from ctxlab.storage import pieces
from tests.support import transcripts
from tests.support.more_transcripts import MORE
from tests.support.transcripts import (
    ANSWER,
    ASK,
    OUTPUT,
    gist,
    jsonl,
    pruned,
    read_all,
    read_one,
    values_in,
)

WITH_TOOLS, EXAMPLES = transcripts.WITH_TOOLS | MORE, transcripts.EXAMPLES | MORE
OWN = [name for name in WITH_TOOLS if name in formats.WRITABLE]
JSON = [name for name in EXAMPLES if name not in ("text", "csv")]
STORY = [
    ("user", "person", ASK, [], []),
    ("assistant", "model", "", ["read"], []),
    ("tool", "tool", "", [], [OUTPUT]),
    ("assistant", "model", ANSWER, [], []),
]


def test_every_reader_has_an_example():
    assert {format.name for format in FORMATS} - set(EXAMPLES) == {"decay", "journal"}


@pytest.mark.parametrize("name", WITH_TOOLS)
def test_reads_the_story_whatever_the_file_is_called(name):
    report = formats.ReadReport()
    session = read_one(WITH_TOOLS[name], "misleading.txt", report)
    assert (session.format, gist(session)) == (name, STORY)
    assert session.messages[1].calls[0].id == session.messages[2].results[0].call_id != ""
    assert report == formats.ReadReport([formats.FileRead("misleading.txt", name, 1, 4)])


@pytest.mark.parametrize("name", ["opencode", "cline", "amp", "copilot", "inspect", "pydantic-ai", "langsmith"])
def test_usage_has_the_whole_prompt_and_its_cached_parts(name):
    assert read_one(MORE[name]).messages[-1].usage == Usage(100, 5, 80, 10)


@pytest.mark.parametrize("name", [*OWN, "chunks"])
def test_unedited_comes_back_equal(name):
    assert values_in(formats.write(read_one(EXAMPLES[name]))) == values_in(EXAMPLES[name])


@pytest.mark.parametrize("name", OWN)
def test_edits_reach_the_file_and_leave_no_copy_of_what_was_cut(name):
    session = read_one(WITH_TOOLS[name])
    before = copy.deepcopy(session)
    edited = pruned(session, m2="[cut]", m3="Tea.")
    data = formats.write(edited)
    assert gist(read_one(data)) == gist(edited)
    assert b"espresso" not in data
    assert session == before


@pytest.mark.parametrize("name", OWN)
def test_dropped_inserted_and_placeholder_messages_reach_the_file(name):
    session = read_one(WITH_TOOLS[name])
    ask, reply, _, answer = session.messages
    placeholder = Message("p", "tool", (ToolResult(reply.calls[0].id, "[gone]"),), "client", edited=True)
    shorter = reply.with_parts(replace(p, arguments='{"path":"x"}') if type(p) is ToolCall else p for p in reply.parts)
    note = new_message("n", "user", "Summary.")
    again = read_one(formats.write(replace(session, messages=(note, shorter, placeholder, answer))))
    assert [message.text for message in again.messages] == ["Summary.", "", "", ANSWER]
    assert json.loads(again.messages[1].calls[0].arguments) == {"path": "x"}
    assert again.messages[2].results[0].text == "[gone]"
    assert again.messages[2].results[0].call_id == again.messages[1].calls[0].id
    assert gist(read_one(formats.write(replace(session, messages=(ask, answer))))) == [STORY[0], STORY[3]]


@pytest.mark.parametrize("target", ["openai-chat", "anthropic", "openai-responses", "claude-code"])
@pytest.mark.parametrize("name", WITH_TOOLS)
def test_converts(name, target):
    again = read_one(formats.write(read_one(WITH_TOOLS[name]), target))
    assert (again.format, gist(again)) == (target, STORY)


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: f"\n\n{text}\n \n".encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(way):
    for name, data in EXAMPLES.items():
        report = formats.ReadReport()
        assert read_one(SAVED[way](data.decode()), report=report) == read_one(data), name
        assert not report.skipped


@pytest.mark.parametrize("name", ["claude-code", "codex", "pi", "gemini-cli"])
def test_ids_stay_as_a_log_grows(name):
    lines = values_in(WITH_TOOLS[name])
    whole = read_one(WITH_TOOLS[name])
    for end in range(len(lines) - 2, len(lines) + 1):
        (part,) = formats.read_records(lines[:end], "test")
        assert part.id == whole.id
        assert [m.id for m in part.messages] == [m.id for m in whole.messages][: len(part.messages)]
    assert part == whole


ODD = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        10**30,
        1e308,
        float("nan"),
        "",
        "x",
        "\ud83d",
        "user",
        "²",
        [],
        [[]],
        [None],
        {},
        {"type": []},
        [{}],
    ]
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def check_survives(data):
    """It gives our own error, or sessions that can be stored and written."""
    try:
        sessions = read_all(data)
    except FormatError as error:
        assert str(error).startswith("test")
        return
    for session in sessions:
        assert len({message.id for message in session.messages}) == len(session.messages) > 0
        loaded = pieces.join(pieces.split(session), session.id, session.source)  # which checks every field's type
        assert gist(loaded) == gist(session)
        edited = replace(session, messages=tuple(m.with_parts(m.parts) for m in session.history()[1:]), compactions=())
        for name in formats.writable(session):
            assert formats.write(session, name)
            assert formats.write(edited, name)


@pytest.mark.parametrize("name", JSON)
@given(st.data())
def test_mutated_records(name, data):
    records = values_in(EXAMPLES[name])
    for _ in range(data.draw(st.integers(1, 3))):
        spots = list(places(records))
        holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        if len(spots) > 1 and holder is not records and data.draw(st.booleans()):
            del holder[key]
        else:
            holder[key] = copy.deepcopy(data.draw(ODD))
    check_survives(jsonl(*records))


@pytest.mark.parametrize("name", EXAMPLES)
@given(st.integers(0, 999), st.sampled_from([0, 1, 9, 10**6]), st.binary(max_size=4))
def test_mutated_bytes(name, place, removed, added):
    data = EXAMPLES[name]
    at = place * len(data) // 1000
    check_survives(data[:at] + added + data[at + removed :])
