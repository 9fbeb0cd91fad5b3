"""Logs in which the context is not simply all that was recorded."""

import pytest
from msgspec.structs import replace

from ctxlab.core import formats
from tests.support.cases import CASES, case, outputs, typed
from tests.support.transcripts import jsonl, pruned, read_one, texts, values_in

PRESERVED = ["Summary.", "Kept question.", "Kept answer.", "After.", "Fine."]


def live_only(session):
    return replace(session, messages=tuple(session.history()), compactions=())


@pytest.mark.parametrize("without", ["", "preservedSegment", "preservedMessages"])
def test_messages_that_claude_code_preserved_follow_its_summary(without):
    lines = values_in((CASES / "claude-preserved.jsonl").read_bytes())
    lines[4]["compactMetadata"].pop(without, None)
    session = read_one(jsonl(*lines))
    assert texts(session.history()) == PRESERVED
    assert texts(read_one(formats.write(live_only(session))).history()) == PRESERVED
    assert texts(read_one(formats.write(pruned(session, m6="Good."))).history()) == [*PRESERVED[:-1], "Good."]


def test_messages_preserved_at_the_boundary_come_before_the_summary():
    lines = values_in((CASES / "claude-preserved.jsonl").read_bytes())
    lines[4]["compactMetadata"] = {"preservedSegment": {"headUuid": "u1", "anchorUuid": "b", "tailUuid": "a1"}}
    session = read_one(jsonl(*lines))
    expected = ["Old question.", "Old answer.", "Summary.", "After.", "Fine."]
    assert texts(session.history()) == texts(read_one(formats.write(live_only(session))).history()) == expected


@pytest.mark.parametrize("target", ["codex", "openai-chat", "anthropic", "openai-responses", "claude-code"])
def test_a_turn_that_codex_rolled_back_is_out_of_the_context(target):
    session = case("codex-rollback.jsonl")
    for one in (session, live_only(session)):
        assert typed(read_one(formats.write(one, target)).history()) == ["Plan the garden.", "Keep the oak."]
    assert b"Cut down" not in formats.write(live_only(session)) + formats.write(session, "markdown")


def test_a_pruned_rollout_does_not_roll_back_again():
    session = pruned(case("codex-rollback.jsonl"), m3="[cut]")
    assert texts(read_one(formats.write(session)).history()) == texts(session.history())


def test_a_pi_branch_from_the_root_starts_afresh():
    assert texts(case("pi-root-branch.jsonl").history()) == ["Second try.", "B."]


def test_gemini_copies_after_a_compression_are_live_and_are_no_turns():
    session = case("gemini-compressed.jsonl")
    assert len(session.turns) == 3
    for one in (session, read_one(formats.write(live_only(session)))):
        assert [call.id for message in one.history() for call in message.calls] == ["c1"]
        assert outputs(one.history()) == ["apples"]
        assert typed(one.history()) == ["List.", "More."]


def test_each_of_geminis_parallel_calls_has_its_own_result():
    session = case("gemini-parallel-sync.jsonl")
    assert outputs(session.history()) == ["apples", "pears"]
    assert b"pears" not in formats.write(pruned(session, m2="[cut]"))
