import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.core.conflicts.claims import extract_statements
from ctxlab.core.conflicts.edits import REMOVED, remove_claims
from ctxlab.core.model import Message, Text, ToolCall


def claims(text, role="user"):
    return [statement.claim for statement in extract_statements(text, role, 0, "m")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Dr. Lee uses v1.2 at 9 a.m. on weekdays. it costs $4.50",
            ["Dr. Lee uses v1.2 at 9 a.m. on weekdays.", "it costs $4.50"],
        ),
        ("Notes:\n- the port is 80\n2. logs go to stdout", ["the port is 80", "logs go to stdout"]),
        ("My budget is 500, what would you get?", ["My budget is 500"]),
        ("The port is 80.\n```\nThe port is 90.\n```\n| The port is 70. |\n> The port is 60.", ["The port is 80."]),
        (
            "I'm planning a movie night, and I've set a snack budget of $65, so what should I buy?",
            ["I'm planning a movie night", "I've set a snack budget of $65"],
        ),
        ("How do I stretch my snack budget of $75?", ["my snack budget of $75"]),
        ("When I was a child, I lived in Lyon.", ["When I was a child, I lived in Lyon."]),
        ("Is the port 80? is the host up", []),
        ("Suppose we had ten servers. They run Debian.", []),
        ("If I moved to Rome, I would sell the car.", []),
        ('My boss said "the plan is far too slow."', []),
        ("Thanks a lot for the help! I don't remember the order number.", []),
        ("<system-reminder>The date is May 5.</system-reminder> The venue is booked.", ["The venue is booked."]),
        ("予算は9万円です。駅は近いですか。もし車があれば便利です。", ["予算は9万円です。"]),
    ],
)
def test_what_counts_as_a_claim(text, expected):
    assert [claim.text for claim in claims(text)] == expected


def test_an_assistants_steps_and_records_are_not_claims():
    text = "Let me read the file. I'm running it.\n- **Price:** $12\n- Size: big box\n- Size: tin box\nThe fee is $5."
    assert [claim.text for claim in claims(text, "assistant")] == ["The fee is $5."]


def test_types():
    found = claims("The build takes an hour. Never push to main. I prefer short answers.")
    assert [claim.type for claim in found] == ["fact", "rule", "preference"]


SENTENCES = [
    "The port is 80.",
    "I have a car, but it is old, so can we walk?",
    "We ship on Fridays!",
    "予算は9万円です。",
    "Is it up?",
    "half \ud83d a pair.",
]
texts = st.lists(st.sampled_from([*SENTENCES, " ", " ", "\n", "\n- ", "\r\n", "```", "**", "\u2028"])).map("".join)


@given(st.one_of(texts, st.text()), st.sampled_from(["system", "user", "assistant"]))
def test_spans_are_exact_and_in_order(text, role):
    found = claims(text, role)
    assert all(text[claim.start : claim.end] == claim.text for claim in found)
    edges = [edge for claim in found for edge in (claim.start, claim.end)]
    assert edges == sorted(edges)


def letters(text):
    return re.sub(r"but|so|\W", "", text.replace(REMOVED, "").lower())


@given(st.lists(texts, max_size=3), st.randoms())
def test_removing_claims_takes_no_other_word_but_a_conjunction(blocks, chance):
    call = ToolCall("1", "run", "{}")
    message = Message("m", "user", (*map(Text, blocks), call), "person")
    gone = [claim for claim in claims(message.text) if chance.random() < 0.5]
    left = [c for at, c in enumerate(message.text) if not any(claim.start <= at < claim.end for claim in gone)]
    result = remove_claims(message, gone)
    assert letters(result.text) == letters("".join(left))
    assert result.calls == [call]


def test_an_emptied_list_item_goes_with_its_bullet():
    message = Message("m", "user", (Text("Setup:\n- The port is 80. The host is blue.\n- Logs are kept."),), "person")
    assert remove_claims(message, claims(message.text)[:2]).text == "Setup:\n- Logs are kept."


@pytest.mark.parametrize(
    ("gone", "left"),
    [
        ([0], "We have six guests, so what should I buy?"),
        ([1], "The budget is $65, so what should I buy?"),
        ([0, 1], "What should I buy?"),
    ],
)
def test_a_clause_goes_with_the_word_that_joined_it(gone, left):
    text = "The budget is $65, and we have six guests, so what should I buy?"
    message = Message("m", "user", (Text(text),), "person")
    assert remove_claims(message, [claims(text)[n] for n in gone]).text == left
