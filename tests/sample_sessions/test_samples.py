"""Each sample holds what its description promises."""

import json

import pytest
from genai_prices import Usage, calc_price

from ctxlab.core import formats
from ctxlab.core.drift import analyze
from ctxlab.core.text.tokens import message_tokens
from ctxlab.sample_sessions import SAMPLES

FOLDER = SAMPLES[0].path.parent
FORMATS = ("openai-chat", "claude-code", "anthropic", "chunks", "openai-chat", "decay", "openai-chat")


def load(name):
    (session,) = formats.read(FOLDER / name)
    return session


def test_every_file_is_listed():
    assert {sample.path for sample in SAMPLES} == {p for p in FOLDER.iterdir() if p.suffix in formats.SUFFIXES}


@pytest.mark.parametrize(("sample", "format"), list(zip(SAMPLES, FORMATS, strict=True)))
def test_a_sample_reads_without_a_problem(sample, format):
    report = formats.ReadReport()
    assert [session.format for session in formats.read(sample.path, report)] == [format]
    assert report.skipped == report.notes == []


@pytest.mark.model
def test_the_support_chat_drifts_once_and_recovers():
    session = load("support-drift.json")
    (departure,) = analyze(session).departures
    assert len(session.messages) >= 40
    away = " ".join(message.text for message in session.messages[departure.start : departure.recovery])
    assert "yeast" in away and "basil" in away and "credit" not in away and "light on the front" not in away


def test_the_agent_run_is_long_priced_and_needs_an_early_fact_late():
    session = load("coding-agent.jsonl")
    messages = session.messages
    assert len(messages) >= 100 and sum(map(message_tokens, messages)) >= 30_000
    assert all(messages[turn].usage and messages[turn].time for turn in session.turns)
    assert calc_price(Usage(input_tokens=1000), session.model).total_price > 0
    first, second, *_ = [index for index, message in enumerate(messages) if "APR-58213-KQ" in repr(message.parts)]
    assert messages[first].role == "tool" and messages[second].is_reply and second - first > 80


def test_the_long_chat_holds_what_its_questions_need():
    said = "\n".join(message.text for message in load("long-chat.json").messages)
    questions = json.loads((FOLDER / "long-chat.json").read_text(encoding="utf-8"))["questions"]
    assert all(text in said for question in questions for text in question["needs"] + question["outdated"])
    assert sum(bool(question["outdated"]) for question in questions) == 5
