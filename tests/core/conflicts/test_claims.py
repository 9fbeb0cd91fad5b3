import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.core.conflicts import remove_claims
from ctxlab.core.conflicts.claims import extract_statements
from ctxlab.core.conflicts.quantities import amounts_in, compare_amounts
from ctxlab.core.conflicts.subjects import why_unrelated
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


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ("Order 123 is delivered.", "Order 456 is pending.", "other_subject"),
        (
            "Order 123 has shipped. It arrives on Monday.",
            "Order 456 has shipped. It arrives on Friday.",
            "other_subject",
        ),
        ("Please cancel order 123.", "Please keep order 456.", "other_name"),
        ("I love camping.", "My husband hates camping.", "other_person"),
        ("Ana: I can make Friday.", "Ben: I can't make Friday.", "other_speaker"),
        ("Use tabs in the Go files.", "Use spaces in the Python files.", "other_scope"),
        ("I used to live in Lyon.", "I live in Nantes.", "other_time"),
        ("I speak Spanish.", "I speak Portuguese.", "addition"),
        ("I love spicy food.", "My husband can't stand spicy food, so I need something mild.", "other_person"),
        ("I work from home on Mondays.", "On Tuesdays I'm in the office.", "other_day"),
        ("The shop closes on Mondays.", "The shop closes on Tuesdays.", None),
        ("The timeout is 90 seconds.", "The timeout is 1.5 minutes.", "same_amount"),
        ("兄は東京に住んでいます。", "妹は福岡に住んでいます。", "other_topic"),
        ("The meeting is in room 4.", "The meeting is in room 7.", None),
        ("The party is on Monday at 3pm.", "The party is on Friday at 5pm.", None),
        ("The prod database is Postgres 13.", "The production database runs Postgres 15.", None),
        ("I like a window seat.", "I like an aisle seat.", None),
    ],
)
def test_the_same_thing(a, b, reason):
    assert why_unrelated(*(extract_statements(text, "user", 0, "m")[-1] for text in (a, b))) == reason


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("24 months", "a two-year term", True),
        ("$1,500 a month", "18k a year", True),
        ("3 pm", "15:00", True),
        ("between 10 and 15 thousand", "13,200", True),
        ("90分", "1時間半", True),
        ("port 8080", "port 8081", False),
        ("3 pm", "3 am", False),
        ("5 km", "5 miles", False),
        ("under 500", "twenty-one hundred", False),
    ],
)
def test_amounts(a, b, same):
    assert compare_amounts(amounts_in(a), amounts_in(b)) == (not same, same)


SENTENCES = ["The port is 80.", "We ship on Fridays!", "予算は9万円です。", "Is it up?", "half \ud83d a pair."]
texts = st.lists(st.sampled_from([*SENTENCES, " ", " ", "\n", "\n- ", "\r\n", "```", "**", "\u2028"])).map("".join)


@given(st.one_of(texts, st.text()), st.sampled_from(["system", "user", "assistant"]))
def test_spans_are_exact_and_in_order(text, role):
    found = claims(text, role)
    assert all(text[claim.start : claim.end] == claim.text for claim in found)
    edges = [edge for claim in found for edge in (claim.start, claim.end)]
    assert edges == sorted(edges)


@given(st.lists(texts, max_size=3), st.randoms())
def test_removing_claims_takes_no_other_word(blocks, chance):
    call = ToolCall("1", "run", "{}")
    message = Message("m", "user", (*map(Text, blocks), call), "person")
    gone = [claim for claim in claims(message.text) if chance.random() < 0.5]
    left = [c for at, c in enumerate(message.text) if not any(claim.start <= at < claim.end for claim in gone)]
    result = remove_claims(message, gone)
    assert list(filter(str.isalnum, result.text)) == list(filter(str.isalnum, left))
    assert result.calls == [call]


def test_an_emptied_list_item_goes_with_its_bullet():
    message = Message("m", "user", (Text("Setup:\n- The port is 80. The host is blue.\n- Logs are kept."),), "person")
    assert remove_claims(message, claims(message.text)[:2]).text == "Setup:\n- Logs are kept."
