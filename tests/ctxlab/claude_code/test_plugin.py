"""The plug-in's Python side."""

import json
import re
from pathlib import Path

import pytest

from ctxlab.claude_code.hook import HookRequest, answer
from ctxlab.claude_code.transcript import Transcript
from tests.support.chats import bulk
from tests.support.plugin_rows import MODEL, row, rows_of

TYPED_MIDWAY = (
    "<system-reminder>\nThe user sent a new message while you were working:\nLeave bdb.py alone.\n</system-reminder>"
)


def compacted(rows, tmp_path, target=0.2, **more):
    said = answer(HookRequest(rows, MODEL, **more), target, tmp_path / "watched")
    return [rows[one] if isinstance(one, int) else one for one in said["rows"]], said["rows"]


def test_it_cuts_to_the_target_and_keeps_prompts_by_their_handles(tmp_path):
    rows = rows_of(30)
    kept, answered = compacted(rows, tmp_path)
    assert len(json.dumps(kept)) < 0.27 * len(json.dumps(rows))
    assert (answered[0], answered[-1]) == (0, len(rows) - 1)
    assert not any(isinstance(one, int) and rows[one]["role"] == "assistant" for one in answered)  # no thinking stays
    calls = [use["tool_use_id"] for one in kept for use in one["toolUses"]]
    assert calls == [result["tool_use_id"] for one in kept for result in one.get("toolResults", ())]
    assert rows[-3] in kept and kept[-2]["text"] == "All reviewed."


@pytest.mark.parametrize("target", [0.2, 0.001])
@pytest.mark.parametrize("inside", [True, False], ids=["in the result", "beside it"])
def test_a_prompt_typed_during_a_turn_outlives_the_result_that_carried_it(tmp_path, inside, target):
    rows = rows_of(30)

    def shown(number):
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": bulk(number, 200)}
        if inside:
            return {"role": "user", "content": [result | {"content": f"{result['content']}\n\n{TYPED_MIDWAY}"}]}
        return {"role": "user", "content": [result, {"type": "text", "text": TYPED_MIDWAY}]}

    kept, _ = compacted(rows, tmp_path, target, api=[shown(3), shown(29)])
    assert [one["text"] for one in kept].count(TYPED_MIDWAY) == 1  # the newest result still carries its own


def test_cut_text_is_kept_beside_the_log_and_the_log_is_shown_to_the_dashboard(tmp_path):
    (log := tmp_path / "session.jsonl").touch()
    kept, _ = compacted(rows_of(30), tmp_path, log=str(log))
    named = Path(re.search(r"in (/\S+\.txt)", json.dumps(kept))[1])
    assert named.is_relative_to(tmp_path / "session" / "tool-results") and "plain filler" in named.read_text()
    assert (tmp_path / "watched" / log.name).resolve() == log


def test_a_target_out_of_reach_is_left_to_claude_code(tmp_path):
    rows = [row(role, bulk(number)) for number in range(20) for role in ("user", "assistant")]
    said = answer(HookRequest(rows, MODEL), 0.2, tmp_path)
    assert "rows" not in said and "cannot cut" in said["said"]


@pytest.mark.parametrize(
    ("rounds", "lines", "cold", "pays"),
    [
        (40, 200, False, True),
        (15, 200, False, False),
        (15, 200, True, True),
        (12, 900, False, False),
        (15, 20, True, False),
    ],
)
def test_between_turns_it_compacts_only_where_that_pays(tmp_path, rounds, lines, cold, pays):
    request = HookRequest([], MODEL, Transcript(rows_of(rounds, lines), []).messages, trial=True, cold=cold)
    assert ("rows" in answer(request, 0.2, tmp_path)) == pays
