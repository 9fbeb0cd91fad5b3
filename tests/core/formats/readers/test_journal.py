import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.core.model import Usage
from tests.support.calls import DECAY_FIXTURES, recorded

# Written by the first release. It must open in every later one, so never write it again.
VERSION_1 = DECAY_FIXTURES.parent / "journal" / "version-1.decay.jsonl"
RECORDS = [json.loads(line) for line in VERSION_1.read_text().splitlines()]


def test_a_version_1_journal_opens():
    shop, other = recorded(VERSION_1)
    assert [m.role for m in shop.messages] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
        *["user", "assistant"] * 2,
    ]
    assert shop.messages[2].calls[0].name == shop.tools[0]["name"] == "find_part"
    assert shop.messages[2].usage == Usage(100, 7, 40)
    assert (shop.provider, shop.model) == ("anthropic", "claude-haiku-4-5-20251001")
    assert shop.meta["restarts"] == [shop.messages[5].id]
    assert shop.meta["anchors"] == {"repairs": "Repairs and spare parts."}
    assert [edit["index"] for edit in shop.meta["audits"][shop.messages[6].id]["edits"]] == [2]
    assert [(c.at, c.kept) for c in shop.compactions] == [(7, (0, 5, 6))]
    assert (other.provider, other.meta["partial"]) == ("openai", [other.messages[-1].id])


def test_a_newer_releases_line_is_reported_and_the_rest_is_read():
    report = formats.ReadReport()
    sessions = list(formats.read_records([*RECORDS, {"ctxlab_journal": 2}], "app.decay.jsonl", report))
    assert len(sessions) == 2
    assert [(problem.line, "newer release" in problem.reason) for problem in report.skipped] == [
        (len(RECORDS) + 1, True)
    ]


VALUES = st.sampled_from([None, -1, 0, 3, 10**12, "", "x", [], [[0, 10**12]], [[2, 1]], [{}], ["x"], {}, {"role": 1}])


@given(st.lists(st.tuples(st.integers(0, len(RECORDS) - 1), st.sampled_from(sorted(set().union(*RECORDS))), VALUES)))
def test_damaged_entries_give_sound_sessions_or_our_error(changes):
    records = [dict(record) for record in RECORDS]
    for line, key, value in changes:
        records[line][key] = value
    with suppress(FormatError):
        for session in formats.read_records(records, "app.decay.jsonl"):
            assert all(len(session.history(turn)) <= turn for turn in session.turns)
