"""With the real local models."""

import pytest

import ctxlab
from ctxlab.core.formats.readers.chunks import read_chunks
from tests.support.chats import reply, system, user
from tests.support.provider_rules import anthropic_refusals

pytestmark = pytest.mark.model

CHAT = [
    user("The inventory API listens on port 8080. It logs to stdout."),
    reply("Understood."),
    user("The inventory API listens on port 9090."),
]


def test_prune_removes_just_the_outdated_sentence():
    pruned = ctxlab.Pruner("supersede")(CHAT)
    assert pruned.messages == [user("The inventory API logs to stdout."), *CHAT[1:]]
    assert "9090" in pruned.audit.edits[0].reason
    assert ctxlab.Pruner("supersede:scope=message")([system(), *CHAT]).messages == [system(), *CHAT[1:]]


def test_annotate_adds_a_note_where_the_provider_takes_one():
    for_openai = ctxlab.Pruner("supersede:mode=annotate")([system(), *CHAT]).messages
    assert [message["role"] for message in for_openai[-2:]] == ["system", "user"]
    assert "8080" in for_openai[-2]["content"]
    for_anthropic = ctxlab.Pruner("supersede:mode=annotate")(CHAT, system="Be brief.").messages
    assert anthropic_refusals(for_anthropic) == []
    assert for_anthropic[-1]["content"][0]["text"] == CHAT[-1]["content"]
    assert "8080" in for_anthropic[-1]["content"][-1]["text"]


def test_report_changes_nothing():
    pruned = ctxlab.Pruner("supersede:mode=report")(CHAT)
    assert pruned.messages == CHAT
    assert "8080" in pruned.audit.notes[0]


def test_a_dismissed_conflict_is_left_alone():
    (conflict,) = ctxlab.DeltaPrune(strategy="report")(CHAT).conflicts
    assert ctxlab.Pruner("supersede", dismissed=[conflict.key])(CHAT).messages == CHAT


def test_a_reused_pruner_agrees_and_a_pin_holds():
    pruner = ctxlab.Pruner("supersede")
    assert pruner(CHAT[:1]).messages == CHAT[:1]
    assert pruner(CHAT) == ctxlab.Pruner("supersede")(CHAT)
    assert pruner(CHAT, pins=[0]).messages == CHAT


def test_among_chunks_the_date_decides_even_against_the_last_one():
    chunks = [
        {"text": "Returns are accepted within 30 days of delivery.", "date": "2026-03-01"},
        {"text": "Returns are accepted within 14 days of delivery.", "date": "2024-03-01"},
    ]
    pruned = ctxlab.Pruner("supersede")(read_chunks(chunks)).messages
    assert [message.text for message in pruned.messages] == [chunks[0]["text"]]
