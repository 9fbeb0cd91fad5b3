import pytest

import ctxlab
from ctxlab.core.facts import stated_facts
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import reply, user


def kinds(*messages):
    return [(fact.kind, fact.text) for fact in stated_facts(as_session(list(messages)).messages)]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("fact", "I have a severe peanut allergy."),
        ("fact", "I always go running on Sundays."),
        ("fact", "私は大阪に住んでいます。"),
        ("fact", "I'm a nurse."),
        ("preference", "I prefer window seats."),
        ("decision", "We decided on Postgres for the ledger."),
        ("instruction", "Never use emojis."),
        ("instruction", "Keep your answers short."),
        ("instruction", "Can you always include the sources?"),
        ("instruction", "回答は日本語でお願いします。"),
    ],
)
def test_a_statement_has_its_kind_and_its_own_words(kind, text):
    assert kinds(user(text)) == [(kind, text)]


@pytest.mark.parametrize(
    "text",
    [
        "Thanks!",
        "What time is it in Lima?",
        "Write a poem about rain.",
        "Never mind.",
        "Good point.",
        "火山について教えて。",
        "Now tell me about tides.",
        "Ha, I love that.",
    ],
)
def test_thanks_questions_and_requests_establish_nothing(text):
    assert kinds(user(text)) == []


def test_a_reply_counts_only_for_what_it_adds():
    found = kinds(
        user("My flight is on 3 May."),
        reply("Your flight is on 3 May. The booking code is QX7TP. Airports get busy in spring."),
    )
    assert [text for _, text in found] == ["My flight is on 3 May.", "The booking code is QX7TP."]


@pytest.mark.model
def test_each_fact_names_its_message_and_what_replaced_it():
    said = ["My budget is $65.", "I live in Porto.", "My budget is now $75.", "Actually, my budget is $80."]
    first, home, second, third = ctxlab.facts([message for text in said for message in (user(text), reply("Okay."))])
    assert [fact.index for fact in (first, home, second, third)] == [0, 2, 4, 6]
    assert (first.replaced_by, second.replaced_by) == (second, third)
    assert home.replaced_by is third.replaced_by is None
