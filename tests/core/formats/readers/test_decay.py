import json
import shutil

import pytest

from ctxlab.core import formats
from ctxlab.core.drift import analyze
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.readers.decay import accumulate, call_numbers, missing_calls
from tests.support.calls import DECAY_FIXTURES, SCRIPT, recorded

STEPS = SCRIPT["steps"]


def edited(name="second-session", **fields):
    state = json.loads((DECAY_FIXTURES / f"{name}.decay").read_text()) | fields
    return next(formats.read_text(json.dumps(state), "app.decay"))


def test_a_bare_file_is_its_opening_its_checkpoint_and_its_latest_reply():
    session = edited()
    opening = [text for step in STEPS[:3] for text in (step["user"], step["assistant"])]
    assert [m.text for m in session.messages] == [
        SCRIPT["system"],
        *opening,
        STEPS[5]["assistant"],
        STEPS[6]["assistant"],
    ]
    assert session.meta["decay"] == {"session_count": 2, "total_turns": 7, "context_frozen": True}
    assert (session.format, session.provider) == ("decay", "anthropic")


def test_a_file_without_a_fingerprint_repeats_nothing():
    session = edited("not-yet-fingerprinted")
    assert [message.role for message in session.messages] == ["system", "user", "assistant"]
    assert "fingerprint_text" not in session.meta


@pytest.mark.model
def test_the_last_reply_scores_as_contextdecay_would_score_it():
    fingerprint = edited().meta["fingerprint_text"]
    cumulative, recent = STEPS[6]["cumulative"]["score"], STEPS[6]["recent"]["score"]
    checkpoints = {STEPS[5]["assistant"]: recent, fingerprint: cumulative, STEPS[6]["assistant"]: 1.0}
    for checkpoint, expected in checkpoints.items():
        point = analyze(edited(checkpoint_text=checkpoint)).points[-1]
        assert (point.score, point.recent) == pytest.approx((cumulative, expected), abs=0.0005)


def test_copies_of_one_app_are_different_sessions_and_one_file_keeps_its_id():
    assert len({session.id.partition("~")[0] for session in recorded(DECAY_FIXTURES)}) == 3
    assert edited("not-yet-fingerprinted").id == edited().id


def test_accumulate_adds_each_reply_once_as_the_window_fills_and_freezes():
    session = edited("not-yet-fingerprinted")
    for name in ("first-session", "first-session", "second-session", "second-session"):
        session = accumulate(session, edited(name))
    replies = [message.text for message in session.messages if message.is_reply]
    assert replies == [STEPS[turn]["assistant"] for turn in (0, 1, 2, 3, 5, 6)]
    assert session.meta["restarts"] == [session.messages[-2].id]


def test_an_earlier_copy_goes_in_at_its_place():
    first, second = edited("first-session"), edited()
    late, in_order = accumulate(second, first), accumulate(first, second)
    assert [message.text for message in late.messages] == [message.text for message in in_order.messages]
    assert late.meta["decay"] == second.meta["decay"]
    assert accumulate(late, first) == accumulate(late, second) == late
    assert (call_numbers(late), missing_calls(late), missing_calls(first)) == ([1, 2, 3, 4, None, 7], 1, 0)


def test_a_file_with_a_journal_loads_as_the_journal_once(tmp_path):
    shutil.copy(DECAY_FIXTURES / "second-session.decay", tmp_path / "app.decay")
    shutil.copy(DECAY_FIXTURES.parent / "journal" / "version-1.decay.jsonl", tmp_path / "app.decay.jsonl")
    expected = recorded(tmp_path / "app.decay.jsonl")
    assert recorded(tmp_path / "app.decay") == recorded(tmp_path) == expected
    (tmp_path / "app.decay.jsonl").write_text("")
    assert [session.format for session in recorded(tmp_path / "app.decay")] == ["decay"]


def test_a_wrong_value_is_named():
    with pytest.raises(FormatError, match=r"app\.decay.*total_turns"):
        edited(total_turns="seven")
