import logging

import pytest

from ctxlab.core.conflicts.claims import extract_statements
from ctxlab.core.conflicts.filters import plausible, why_passed_over
from ctxlab.core.conflicts.pairs import Pair


def pair(*texts):
    a, b = (extract_statements(text, "user", index, "m")[-1] for index, text in enumerate(texts))
    return Pair(a, b, similarity=0.8, rank=0, pool=1, tool_runs=0, uses={})


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ("I love camping.", "My husband hates camping.", "another person"),
        ("Ana: I can make Friday.", "Ben: I can't make Friday.", "another speaker"),
        ("The timeout is 90 seconds.", "The timeout is 1.5 minutes.", "the same amount"),
        ("The card will be charged.", "The card has been charged.", "the same words"),
        ("兄は東京に住んでいます。", "妹は福岡に住んでいます。", "another topic"),
        ("The party is on Monday at 3pm.", "The party is on Friday at 5pm.", None),
        ("The prod database is Postgres 13.", "The production database runs Postgres 15.", None),
        ("I like a window seat.", "I like an aisle seat.", None),
        ("The freezer is at -18 degrees.", "The freezer is at 18 degrees.", None),
    ],
)
def test_why_a_pair_is_passed_over(a, b, reason):
    assert why_passed_over(pair(a, b)) == reason


def test_the_reason_is_logged(caplog):
    pairs = [pair("The port is 80.", "The port is 90."), pair("The host is red.", "The host is blue.")]
    with caplog.at_level(logging.DEBUG, "ctxlab.conflicts"):
        assert list(plausible(pairs, {"about ports": lambda pair: "port" in pair.a.words})) == pairs[1:]
    assert caplog.messages == ["Passed over (about ports): 'The port is 80.' and 'The port is 90.'"]


@pytest.mark.parametrize(
    ("a", "b", "levelled"),
    [
        ("The snack budget is $65.", "The budget is $75.", ("The snack budget is $65.", "The budget is $65.")),
        (
            "I have never been to Rome.",
            "I have been to Rome twice.",
            ("I have been to Rome twice.", "I have been to Rome."),
        ),
    ],
)
def test_levelling_takes_the_difference_out(a, b, levelled):
    assert pair(a, b).levelled == levelled
