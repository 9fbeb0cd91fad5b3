import pytest

from ctxlab.core import formats
from tests.support.cases import CASES
from tests.support.transcripts import (
    gist,
    read_one,
    session_texts,
)

PAIR = [("user", "person", "Hi; there, you", [], []), ("assistant", "model", "Hello", [], [])]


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


def test_a_table_reports_bad_rows_by_line_and_splits_conversations():
    table = 'conversation_id,role,content,time\na,user,"one\ntwo",1/2/24\na,king,x,\nb,user,x,,y\nb,user,"cut of'
    report = formats.ReadReport()
    sessions = formats.read_text(table, "t.csv", report)
    assert [session_texts(session) for session in sessions] == [
        ["one\ntwo"],
        ["cut of"],
    ]
    assert [problem.line for problem in report.skipped] == [4, 5]
    assert "has the role 'king'" in report.skipped[0].reason
    assert ["'1/2/24'" in report.notes[0].reason, "cut off" in report.notes[1].reason] == [True, True]


def test_a_japanese_table_from_excel():
    assert session_texts(read_one("role,content\nuser,こんにちは\n".encode("cp932"))) == ["こんにちは"]


@pytest.mark.parametrize(
    ("name", "expected", "note"),
    [
        ("merged.csv", [["a", "b"], ["c", "d"]], ""),
        ("convid.csv", [["a", "b"], ["c", "d"]], ""),
        ("desc.csv", [["a", "b", "c", "d"]], "sorted by their times"),
        ("openquote.csv", [["unclosed start", "ok", 'he is 5" tall', "fine"]], "A quote is not closed"),
    ],
)
def test_tables_as_spreadsheets_leave_them(name, expected, note):
    report = formats.ReadReport()
    assert [session_texts(session) for session in formats.read(CASES / name, report)] == expected
    assert [note in problem.reason for problem in report.notes] == [True] * bool(note)
