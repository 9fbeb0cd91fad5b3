import logging

import pytest

from ctxlab.core.conflicts.claims import extract_statements
from ctxlab.core.conflicts.judge import shortlist
from ctxlab.core.conflicts.pairs import Pair


def pair(*texts):
    a, b = (extract_statements(text, "user", index, "m")[-1] for index, text in enumerate(texts))
    return Pair(a, b, similarity=0.8, pool=1, uses={})


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ("Ana: I can make Friday.", "Ben: I can't make Friday.", "another speaker"),
        ("The timeout is 90 seconds.", "The timeout is 1.5 minutes.", "the same amount"),
        ("The card will be charged.", "The card has been charged.", "the same words"),
        ("The party is on Monday at 3pm.", "The party is on Friday at 5pm.", None),
        ("The prod database is Postgres 13.", "The production database runs Postgres 15.", None),
        ("I like a window seat.", "I like an aisle seat.", None),
        ("The freezer is at -18 degrees.", "The freezer is at 18 degrees.", None),
    ],
)
def test_why_a_pair_is_passed_over(a, b, reason):
    assert pair(a, b).why_passed_over == reason


def test_the_reason_is_logged(caplog):
    pairs = [pair("The wait is 2 hours.", "The wait is 120 minutes."), pair("The host is red.", "The host is blue.")]
    with caplog.at_level(logging.DEBUG, "ctxlab.conflicts"):
        assert shortlist(pairs, None) == pairs[1:]
    assert caplog.messages == ["Passed over (the same amount): 'The wait is 2 hours.' and 'The wait is 120 minutes.'"]


def test_a_cap_keeps_the_most_promising_pair_of_a_message():
    pairs = [pair("The host is red.", "The disk is full."), pair("The port is 80.", "The port is 90.")]
    assert shortlist(pairs, 1) == pairs[1:]


def test_a_short_claim_is_shown_with_what_came_before_it():
    found = pair("Let's do the grant application. The deadline is 4 April.", "The deadline is 9 May.")
    assert found.a.reading == "(Let's do the grant application.) The deadline is 4 April."
