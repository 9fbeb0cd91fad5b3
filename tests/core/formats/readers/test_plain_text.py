import pytest

from ctxlab.core import formats
from tests.support.cases import case
from tests.support.transcripts import (
    CHAT,
    document,
    session_texts,
)


def test_a_speaker_inside_a_code_block_is_text():
    (session,) = formats.read_text("User: Parse this\n```\nUser: bob\n```\nModel: x\nAssistant: Done")
    assert session_texts(session) == ["Parse this\n```\nUser: bob\n```\nModel: x", "Done"]


def test_a_paste_may_quote_json():
    (session,) = formats.read_text('User: Compare\n{"a": 1}\n{"a": 2}\nAssistant: They differ\n')
    assert session_texts(session) == ['Compare\n{"a": 1}\n{"a": 2}', "They differ"]


def test_json_pasted_in_a_code_fence():
    (session,) = formats.read_text(f"```json\n{document(CHAT).decode()}\n```\n")
    assert session.to_openai() == CHAT


@pytest.mark.parametrize(
    ("name", "count"),
    [("cutfence.txt", 6), ("closefence.txt", 4), ("yaml.txt", 2), ("paren.txt", 4), ("mdtable.md", 4)],
)
def test_no_turn_is_swallowed_or_made_up(name, count):
    session = case(name)
    assert (session.format, [m.role for m in session.messages]) == ("text", ["user", "assistant"] * (count // 2))


@pytest.mark.parametrize(
    ("paste", "count"),
    [
        ("User: a\nAssistant: b\n```\nx\nUser: go on\nAssistant: c\n```\ny\n```\nUser: d", 5),
        ("User: a\n````md\n```\nUser: bob\n```\n````\nAssistant: b", 2),
        ("User: a\nhost: db\nuser: postgres\nAssistant: b", 2),
        ("User: you wrote\n> Assistant: x\nAssistant: b", 2),
        ("User: a\n    Assistant: b\nUser: c\n    Assistant: d", 4),
    ],
)
def test_fences_settings_quotes_and_layouts(paste, count):
    assert len(next(formats.read_text(paste)).messages) == count


def test_a_model_in_brackets_is_read_and_a_conversation_in_a_block_is_noted():
    assert case("paren.txt").model == "gpt-4o"
    report = formats.ReadReport()
    list(formats.read_text("User: a\n```\nAssistant: b\nUser: c\n```", report=report))
    assert "holds a conversation" in report.notes[0].reason
