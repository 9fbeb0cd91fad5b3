"""Whatever an app sends, the journal gives back each call's context, and stores little twice."""

import json
import stat
import tempfile
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.core import formats
from ctxlab.storage.journal import Journal, RecordedCall
from ctxlab.storage.journal_index import snapshot
from tests.support.calls import recorded
from tests.support.chats import reply as assistant
from tests.support.chats import user

SYSTEM = {"role": "system", "content": "Be helpful."}
clock = count(1_700_000_000)


def write(journal, request, reply):
    journal.append(
        RecordedCall("openai", next(clock), [snapshot(m) for m in request], "gpt-4o", reply=snapshot(assistant(reply)))
    )


def converse(journal, history, name, turns, keep=None):
    for _ in range(turns):
        history.append(user(f"{name} asks {len(history)}"))
        write(journal, [SYSTEM, *(history[-keep:] if keep else history)], reply := f"{name} hears {len(history)}")
        history.append(assistant(reply))
    return history


def contexts(sessions):
    """Each call's request and reply, in the order in which they were made."""
    calls = [[*s.history(turn), s.messages[turn]] for s in sessions for turn in s.turns if s.messages[turn].model]
    return [[(m.role, m.text) for m in call] for call in sorted(calls, key=lambda call: call[-1].time)]


def test_the_journal_grows_with_what_is_new_and_is_private(tmp_path):
    path = tmp_path / "a.jsonl"
    converse(Journal(path), [], "a", 200)
    lines = path.read_text().splitlines()
    assert len(lines[-1]) < len(lines[1]) + 20
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_trimmed_history_gives_compactions_and_one_whole_session(tmp_path):
    history = converse(Journal(tmp_path / "a.jsonl"), [], "a", 6, keep=3)
    (session,) = recorded(tmp_path / "a.jsonl")
    assert [message.raw for message in session.messages] == [SYSTEM, *history]
    assert [message.raw for message in session.history(session.turns[-1])] == [SYSTEM, *history[-4:-1]]
    assert len(session.compactions) == 4


def test_conversations_that_open_alike_and_get_the_same_replies_stay_apart(tmp_path):
    journal, histories = Journal(tmp_path / "a.jsonl"), {name: [] for name in "abc"}
    for turn in range(4):
        for name, history in histories.items():
            history.append(user(name if turn == 1 else "Go on"))
            write(journal, history, "OK")
            history.append(assistant("OK"))
    sessions = recorded(tmp_path / "a.jsonl")
    assert sorted(str([m.raw for m in session.messages]) for session in sessions) == list(map(str, histories.values()))
    assert not any(session.compactions for session in sessions)


def test_a_session_runs_across_restarts_with_or_without_its_history(tmp_path):
    path = tmp_path / "a.jsonl"
    history = converse(Journal(path), [], "a", 2)
    (before,) = recorded(path)
    converse(Journal(path), history, "a", 2)
    converse(Journal(path), [], "fresh", 2)
    (session,) = recorded(path)
    assert (session.id, session.messages[:5]) == (before.id, before.messages)
    assert [m.text for m in session.messages if m.id in session.meta["restarts"]] == ["a asks 4", "fresh asks 0"]
    assert [message.text for message in session.history(session.turns[-2])] == ["Be helpful.", "fresh asks 0"]


def test_an_app_that_sends_no_history_has_one_timeline(tmp_path):
    path = tmp_path / "a.jsonl"
    converse(Journal(path), [], "a", 5, keep=1)
    (session,) = recorded(path)
    assert [len(session.history(turn)) for turn in session.turns] == [2] * 5
    assert path.read_text().count("Be helpful.") == 1


def test_history_that_the_app_rewords_is_not_taken_for_new_turns(tmp_path):
    journal = Journal(tmp_path / "a.jsonl")
    write(journal, [user("One")], "<think>Hm.</think>First")
    write(journal, [user("One"), assistant("First"), user("Two")], "Second")
    write(journal, [user("One"), assistant("First"), user("Two"), assistant("Second"), user("Three")], "Third")
    (session,) = recorded(tmp_path / "a.jsonl")
    assert (len(session.turns), len(session.messages), len(session.compactions)) == (3, 7, 1)


@pytest.mark.parametrize("unrecorded", [1, 3, 4, 30])
def test_replies_that_were_never_recorded_double_nothing(tmp_path, unrecorded):
    journal = Journal(tmp_path / "a.jsonl")
    history = converse(journal, [], "a", 4)
    converse(Journal(tmp_path / "elsewhere.jsonl"), history, "a", unrecorded)
    converse(journal, history, "a", 2)
    (session,) = recorded(tmp_path / "a.jsonl")
    assert [message.raw for message in session.messages] == [SYSTEM, *history]
    assert (len(session.turns), session.compactions) == (6 + unrecorded, ())


def test_a_torn_line_costs_only_itself(tmp_path):
    path = tmp_path / "a.jsonl"
    history = converse(Journal(path), [], "a", 3)
    path.write_bytes(path.read_bytes()[:-40])
    converse(Journal(path), history, "a", 1)
    report = formats.ReadReport()
    (session,) = formats.read(path, report)
    assert [message.raw for message in session.messages] == [SYSTEM, *history]
    assert [problem.line for problem in report.skipped] == [3]


def test_a_journal_deleted_under_its_writer_starts_whole_again(tmp_path):
    path = tmp_path / "a.jsonl"
    history = converse(journal := Journal(path), [], "a", 2)
    path.unlink()
    converse(journal, history, "a", 1)
    assert [message.raw for message in recorded(path)[0].messages] == [SYSTEM, *history]


def test_lone_surrogates_and_line_separators_survive(tmp_path):
    write(Journal(tmp_path / "a.jsonl"), [user("half \ud83d")], "one\u2028line")
    assert [message.text for message in recorded(tmp_path / "a.jsonl")[0].messages] == ["half \ud83d", "one\u2028line"]
    assert json.loads((tmp_path / "a.jsonl").read_text())["ctxlab_journal"] == 1


MOVES = ("say", "say", "say", "trim", "edit", "rewind", "system", "restart", "forget")
WORDS = st.sampled_from(["yes", "no", "a long and distinctive answer " * 3, None])


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(MOVES), WORDS, WORDS), min_size=1, max_size=30))
def test_every_calls_context_comes_back_and_sessions_never_vanish(steps):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.jsonl")
        journal, histories, systems = Journal(path), [[], [], []], [[SYSTEM], [SYSTEM], []]
        expected, ids = [], set()
        for number, (who, move, asked, replied) in enumerate(steps):
            history = histories[who]
            if move == "trim":
                del history[:2]
            elif move == "edit" and history:
                history[0] = user(f"edited {number}")
            elif move == "rewind":
                del history[-2:]
            elif move == "system":
                systems[who] = [{"role": "system", "content": f"Rule {number}"}]
            elif move == "restart":
                journal = Journal(path)
            elif move == "forget":
                history.clear()
            history.append(user(asked or f"question {number}"))
            write(journal, [*systems[who], *history], reply := replied or f"answer {number}")
            history.append(assistant(reply))
            expected.append([(message["role"], message["content"]) for message in (*systems[who], *history)])
            sessions = recorded(path)
            assert ids <= (ids := {session.id for session in sessions})
        assert contexts(sessions) == expected
