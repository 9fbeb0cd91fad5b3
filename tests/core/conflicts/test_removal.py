"""What pruning removes, with the real models: never a fact that still holds."""

import pytest

import ctxlab
from ctxlab.core.conflicts import ConflictFinder
from ctxlab.core.conflicts.edits import REMOVED, outdated_claims, remove_claims
from ctxlab.core.conflicts.report import QUICK
from ctxlab.core.providers.chat import read_messages
from ctxlab.sample_sessions import FOLDER

pytestmark = pytest.mark.model


def chat(*texts):
    turns = [({"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}) for text in texts]
    return [message for turn in turns for message in turn][:-1]


def pruned(*texts):
    return ctxlab.DeltaPrune(strategy="prune")(chat(*texts))


def said(result):
    return [message["content"] for message in result.messages if message["role"] == "user"]


@pytest.mark.parametrize(
    "texts",
    [
        ("We tested the parser with Python 3.10.", "We tested the parser with Python 3.12."),
        ("I ran the installer on Windows 10.", "I ran the installer on Windows 11."),
        ("We interviewed a candidate on Monday.", "We interviewed a candidate on Thursday."),
    ],
)
def test_two_facts_that_both_hold_are_no_conflict(texts):
    result = pruned(*texts)
    assert (result.conflicts, result.messages) == ([], chat(*texts))


@pytest.mark.parametrize(
    ("texts", "stays"),
    [
        (
            (
                "Our message queue is RabbitMQ, deployed on two servers.",
                "The message queue has been migrated: we switched from RabbitMQ to Kafka because of throughput.",
            ),
            "deployed on two servers",
        ),
        (("The dinner is on Friday in the garden room.", "The dinner has moved to Saturday."), "garden room"),
        (("My laptop is a ThinkPad with a cracked screen.", "My laptop is a MacBook now."), "cracked screen"),
        (("I ran 5 km.", "I ran 8 km."), "5 km"),
        (("The budget is $65.", "The budget is $75.", "Scrap that, keep it as it was before."), "$65"),
        (("Show prices in euros. Our auditor insists on it.", "Show prices in dollars from now on."), "euros. Our"),
        (("How do I stretch my snack budget of $65?", "My snack budget is now $75."), "stretch my snack budget of $65"),
    ],
)
def test_what_may_still_hold_or_is_leaned_on_stays(texts, stays):
    assert stays in said(pruned(*texts))[0]


def test_where_both_stay_a_note_says_which_is_newer():
    result = pruned("Show prices in euros. Our auditor insists on it.", "Show prices in dollars from now on.")
    (note,) = [message["content"] for message in result.messages if message["role"] == "system"]
    assert 'Earlier: "Show prices in euros." Later: "Show prices in dollars from now on."' in note


def test_a_confirmed_statement_goes_and_leaves_a_mark_if_its_neighbour_leans_on_it():
    messages = read_messages(
        chat("Show prices in euros. Our auditor insists on it.", "Show prices in dollars.")
    ).messages
    report = ConflictFinder().scan(messages)
    (claim,) = outdated_claims(report.confirming({report.conflicts[0].key}).conflicts)[0]
    assert remove_claims(messages[0], [claim]).text == f"{REMOVED} Our auditor insists on it."


@pytest.mark.parametrize("settings", [None, QUICK])
def test_a_value_that_changes_twice_is_one_finding(settings):
    texts = "The snack budget is $65.", "The snack budget is now $75.", "We raised the snack budget to $80."
    report = ConflictFinder(settings).scan(read_messages(chat(*texts)).messages)
    (finding,) = report.findings
    assert tuple(claim.text for claim in finding.history) == texts
    assert {conflict.outdated.text for conflict in report.conflicts if conflict.sure} == set(texts[:2])


def test_delta_prunes_own_examples_are_found():
    assert pruned("My favorite food is curry.", "I hate curry. I like ramen.").has_conflicts
    chunks = ["Product ships in 3–5 business days.", "All orders arrive next day guaranteed."]
    assert ctxlab.DeltaPrune().filter_chunks(chunks).has_conflicts


def test_supersede_keeps_what_holds_in_the_samples():
    def sent(name):
        messages = ctxlab.load(FOLDER / name)[0].to_openai()
        return messages, ctxlab.Pruner("supersede")(messages).messages

    before, after = sent("coding-agent.jsonl")
    assert after == before
    text = str(sent("changing-facts.json")[1])
    assert "step-free access" in text
    assert "insists on it" not in text or "Always book refundable hotel rooms. Our finance team insists" in text
