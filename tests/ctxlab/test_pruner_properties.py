"""What holds for every strategy, on any history."""

from copy import deepcopy
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxlab
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import SPECS, Summariser, any_conversation, conversations, user
from tests.support.provider_rules import anthropic_refusals, blocks_of, openai_refusals

Pruner = partial(ctxlab.Pruner, llm=Summariser())
REFUSALS = {"openai": openai_refusals, "anthropic": anthropic_refusals}
modes = st.sampled_from(["auto", "drop_block"])
WITH_MODELS = [pytest.param(spec, marks=pytest.mark.model) for spec in ("supersede", "supersede:mode=annotate")]
every_spec = pytest.mark.parametrize("spec", [*SPECS, "summarize:trigger=300,keep=50", *WITH_MODELS])
few = settings(max_examples=25)


@every_spec
@few
@given(any_conversation, modes)
def test_the_request_is_valid_and_the_input_unchanged(spec, conversation, thinking):
    dialect, messages = conversation
    before = deepcopy(messages)
    sent = Pruner(spec, thinking=thinking)(messages).messages
    assert REFUSALS[dialect](sent) == []
    assert messages == before


@every_spec
@few
@given(any_conversation, modes, st.data())
def test_a_reused_pruner_agrees_with_a_new_one_also_after_an_edit_in_place(spec, conversation, thinking, data):
    _, messages = conversation
    reused = Pruner(spec, thinking=thinking)
    ends = [end for end, message in enumerate(messages) if message["role"] == "assistant"]
    for end in sorted({*ends, data.draw(st.integers(0, len(messages))), len(messages)}):
        assert reused(messages[:end]) == Pruner(spec, thinking=thinking)(messages[:end])
    edited = data.draw(st.sampled_from(messages))
    if isinstance(edited["content"], list):
        block = edited["content"][-1]
        block[{"tool_use": "input", "tool_result": "content", "text": "text"}[block["type"]]] = (
            {"a": 1} if block["type"] == "tool_use" else "edited " * 90
        )
    else:
        edited["content"] = "edited " * 90
    assert reused(messages) == Pruner(spec, thinking=thinking)(messages)


@every_spec
@few
@given(any_conversation)
def test_a_replay_sends_what_a_pruner_without_the_later_messages_would(spec, conversation):
    dialect, messages = conversation
    messages = [*messages, {"role": "assistant", "content": "Done."}]
    session = as_session(messages)
    replay = ctxlab.replay(messages, spec, llm=Summariser(), outdated=False)
    edits = {}
    for turn in replay.turns:
        edits.update({change.index: change.edits for change in turn.changes})
        audit = Pruner(spec)(messages[: turn.index], provider=session.provider).audit
        assert audit.tokens_after == turn.tokens
        assert audit.edits == tuple(edit for index in sorted(edits) for edit in edits[index])
    assert replay.summary.invalid_turns == 0, dialect


@every_spec
@few
@given(any_conversation, st.data())
def test_pins_system_text_and_the_newest_typed_message_stay(spec, conversation, data):
    _, messages = conversation
    messages = [*messages, user("The newest typed message. " * 40)]
    pins = data.draw(st.sets(st.integers(0, len(messages) - 1), max_size=3))
    pruned = Pruner(spec, thinking="drop_block")(messages, pins=pins)
    annotates = spec.startswith("supersede")  # whose note adds a block or a message, and takes nothing away
    # An insert is listed under the message that it goes before.
    allowed = ("insert", "replace") if annotates else ("insert",) if spec.startswith("summarize") else ()
    touched = [edit for edit in pruned.audit.edits if edit.index in pins and edit.by != "repair"]
    assert [edit for edit in touched if edit.action not in allowed] == []
    for index, message in enumerate(messages):
        plain = message["role"] != "tool" and isinstance(message["content"], str) and message["content"]
        if plain and (message["role"] == "system" or index == len(messages) - 1 or index in pins):
            if annotates:
                assert any(sent["content"] and blocks_of(sent)[0] == blocks_of(message)[0] for sent in pruned.messages)
            else:
                assert any(sent is message for sent in pruned.messages)


@pytest.mark.parametrize(
    "name", ["window", "relevance", "distill", "apoptosis:half_life=4+window", "mask:keep=0+relevance"]
)
@given(any_conversation, st.integers(1, 1500), st.sets(st.integers(0, 1), max_size=1))
def test_a_budget_holds_or_only_protected_messages_are_left_and_the_audit_says_so(name, conversation, budget, pins):
    _, messages = conversation
    pruner = Pruner(f"{name}:budget={budget}", thinking="drop_block")
    audit = pruner(messages, pins=[pin for pin in pins if pin < len(messages)]).audit
    assert (audit.tokens_after > budget) == any("could not be met" in note for note in audit.notes)
    if audit.tokens_after > budget:
        cut_or_protected = {edit.index for edit in audit.edits if edit.action in ("drop", "keep")}
        assert cut_or_protected >= {index for index, message in enumerate(messages) if message["role"] != "system"}


@given(conversations("anthropic"), st.sampled_from(SPECS))
def test_thinking_blocks_come_back_unchanged_or_not_at_all(messages, spec):
    sent = Pruner(spec, thinking="drop_block")(messages).messages
    for message in sent:
        for position, block in enumerate(blocks_of(message)):
            if block["type"] == "thinking":
                assert (position, block) == (0, {"type": "thinking", "thinking": "hm", "signature": "s"})
