from datetime import date

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.core.backends.cache import MemoryCache
from ctxlab.core.conflicts import ConflictFinder, ConflictReport, ConflictSettings
from ctxlab.core.errors import CancelledError, FormatError, ModelUnavailableError, SpecError
from ctxlab.core.model import Message, Session, Text
from ctxlab.core.providers.chat import read_messages

CACHE = MemoryCache()
PORTS = [("user", "The API listens on port 8080."), ("assistant", "Noted."), ("user", "The API listens on port 9090.")]
JAPANESE = [("user", "予算は30万円です。"), ("user", "予算は50万円です。")]
REFUNDS = ["Refunds are accepted within 30 days.", "", "Shipping is free. Refunds are accepted within 14 days."]


def history(lines):
    return read_messages([{"role": role, "content": text} for role, text in lines]).messages


def scan(lines, **options):
    return ConflictFinder(ConflictSettings(**options), CACHE).scan(history(lines))


@pytest.mark.model
@pytest.mark.parametrize(
    ("lines", "kind", "outdated"),
    [
        (PORTS, "changed_value", 0),
        (JAPANESE, "changed_value", 0),
        (
            [("user", "Mi presupuesto es de 500 euros."), ("user", "Mi presupuesto es de 900 euros.")],
            "changed_value",
            0,
        ),
        ([("user", "Always answer in French."), ("user", "Always answer in German.")], "reversed_instruction", 0),
        (
            [("assistant", "The card has no annual fee."), ("assistant", "The card's annual fee is $95.")],
            "self_contradiction",
            0,
        ),
        (
            [("system", "Returns are accepted within 30 days."), ("assistant", "Returns are accepted for 90 days.")],
            "system_breach",
            1,
        ),
    ],
)
def test_types_of_conflict(lines, kind, outdated):
    report = scan(lines)
    (conflict,) = report.conflicts
    assert (conflict.conflict_type, conflict.outdated.source_turn, report.complete) == (kind, outdated, True)
    assert 0.5 <= conflict.confidence <= 1
    assert msgspec.json.decode(msgspec.json.encode(report), type=ConflictReport) == report


@pytest.mark.model
@pytest.mark.parametrize(
    "lines",
    [
        [("assistant", "Order 123 is delivered."), ("assistant", "Order 456 is pending.")],
        [("user", "I love horror films."), ("assistant", "I hate horror films.")],
        [
            ("user", "The API listens on port 8080."),
            ("assistant", "```bash\ncat notes.txt\n```"),
            ("user", "<returncode>0</returncode>\nThe API listens on port 9090."),
        ],
        [("assistant", "The tests are failing."), ("tool", "ok"), ("assistant", "The tests are passing now.")],
        [
            ("assistant", "Your card will be charged $30."),
            ("tool", "ok"),
            ("assistant", "Your card has been charged $30."),
        ],
        [("user", "No, not that one."), ("user", "Yes, that's the one.")],
        [("user", "Please cancel order 123."), ("user", "Please keep order 456.")],
        [("user", "I love camping."), ("user", "My husband hates camping.")],
        [("user", "Use tabs in the Go files."), ("user", "Use spaces in the Python files.")],
        [("user", "I used to live in Lyon."), ("user", "I live in Nantes.")],
        [("user", "I speak Spanish."), ("user", "I speak Portuguese.")],
        [("user", "I work from home on Mondays."), ("user", "On Tuesdays I'm in the office.")],
    ],
)
def test_no_alarm(lines):
    assert scan(lines).conflicts == []


@pytest.mark.model
@pytest.mark.parametrize(
    "texts",
    [
        ("The freezer is set to -18 degrees.", "The freezer is set to 18 degrees."),
        ("The budget is $500.", "The budget is €500."),
        ("The service is written in C++.", "The service is written in C#."),
        ("The meeting is in room 4.", "The meeting is in room 7."),
        ("The shop closes on Mondays.", "The shop closes on Tuesdays."),
    ],
)
def test_one_changed_value_is_a_conflict_in_chat_and_in_chunks(texts):
    assert scan([("user", text) for text in texts]).has_conflicts
    assert ConflictFinder(cache=CACHE).scan_chunks(texts).has_conflicts


@pytest.mark.model
def test_facts_in_the_clauses_of_questions():
    earlier = "I'm hosting a movie night, and my snack budget is $65, so what should I buy?"
    later = "The kids want popcorn, but my snack budget is $75, can you make a list?"
    (conflict,) = scan([("user", earlier), ("user", later)]).conflicts
    assert (conflict.outdated.text, conflict.current.text) == ("my snack budget is $65", "my snack budget is $75")


@pytest.mark.model
def test_the_dates_that_open_search_snippets_are_no_conflict():
    snippets = [
        "Mar 14, 2021 ... The marathon starts at the harbour and follows the coast road.",
        "Jun 2, 2019 ... Runners in the marathon collect their numbers at the town hall.",
    ]
    report = ConflictFinder(cache=CACHE).scan_chunks(snippets)
    assert report.conflicts == []
    assert not any("2021" in conflict.summary for conflict in report.possible)


@pytest.mark.model
def test_delta_by_turn_and_dismissal():
    report = scan([*PORTS, ("user", "The logs are kept for a week.")])
    assert report.delta_by_turn == [(0, 0), (2, 1 / 2), (3, 1 / 3)]
    assert report.without({scan(PORTS).conflicts[0].key}).delta == 0


@pytest.mark.model
def test_a_confirmed_possible_conflict_counts_as_likely():
    report = scan(PORTS, threshold=1)
    confirmed = report.confirming({report.possible[0].key})
    sure = [msgspec.structs.replace(report.possible[0], sure=True)]
    assert (report.conflicts, confirmed.conflicts, confirmed.possible) == ([], sure, [])


LINES = [
    *PORTS,
    ("user", "I have no car."),
    ("user", "I have a car. It is red."),
    ("tool", "ok"),
    ("user", "Hi!"),
    *JAPANESE,
]


@pytest.mark.model
@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(LINES), max_size=7), min_size=2, max_size=3))
def test_a_reused_finder_agrees_with_a_new_one_and_never_looks_ahead(histories):
    finder = ConflictFinder(cache=CACHE)
    for lines in histories:
        whole = scan(lines)
        assert finder.scan(history(lines)) == whole
        for end in range(len(lines) + 1):
            so_far = [conflict for conflict in whole.conflicts if conflict.claim_b.source_turn < end]
            assert finder.scan(history(lines[:end])).conflicts == so_far


@pytest.mark.model
def test_a_new_message_costs_only_its_own_pairs():
    class Watched(MemoryCache):
        def get_many(self, namespace, keys):
            asked.extend(keys)
            return CACHE.get_many(namespace, keys)

    asked = []
    lines = [("user", f"The API listens on port {8000 + n}.") for n in range(7)]
    finder = ConflictFinder(cache=Watched())
    finder.scan(history(lines[:-1]))
    asked.clear()
    finder.scan(history(lines[:-1]))
    assert asked == []
    finder.scan(history(lines))
    assert len(asked) <= 1 + 3  # its vector, and three pairs


@pytest.mark.model
def test_a_cancelled_scan_leaves_the_finder_sound():
    def cancel(label, done, total):
        if label == "Comparing claims":
            raise CancelledError

    finder = ConflictFinder()
    with pytest.raises(CancelledError):
        finder.scan(history(PORTS), cancel)
    assert finder.scan(history(PORTS)) == scan(PORTS)


@pytest.mark.model
@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (JAPANESE, {"multilingual_nli_model": None}),
        (JAPANESE, {"multilingual_nli_model": "not a model name"}),
        ([("user", "ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ ᎠᏎᏃ.")], {}),
    ],
)
def test_text_that_cannot_be_read_is_flagged_and_the_rest_is_checked(lines, options):
    report = scan(PORTS + lines, **options)
    assert (len(report.conflicts), report.complete) == (1, False)
    assert "not checked" in report.notes[0]


@pytest.mark.model
def test_a_missing_main_model_is_an_error():
    with pytest.raises(ModelUnavailableError, match="not a model name"):
        scan(PORTS, nli_model="not a model name")


def test_nothing_to_check_says_so():
    assert "No statement" in scan([("user", "Hello?")]).notes[0]


@pytest.mark.model
@pytest.mark.parametrize(
    ("ranking", "loser"),
    [
        ({}, 0),
        ({"dates": ["2025-03-01", None, date(2024, 1, 1)]}, 2),
        ({"dates": ["2025-03-01", None, None]}, 0),
        ({"dates": ["2025-03-01", None, "2024-01-01T10:00:00Z"], "priorities": [1, 0, 2]}, 0),
    ],
)
def test_which_chunk_wins(ranking, loser):
    (conflict,) = ConflictFinder(cache=CACHE).scan_chunks(REFUNDS, **ranking).conflicts
    assert conflict.outdated.text == REFUNDS[loser]
    assert "Shipping" not in conflict.summary


@pytest.mark.model
def test_a_session_of_chunks():
    messages = tuple(Message(f"c{n}", "user", (Text(text),), "client", time=9 - n) for n, text in enumerate(REFUNDS))
    (conflict,) = ConflictFinder(cache=CACHE).scan_session(Session("s", messages, format="chunks")).conflicts
    assert conflict.outdated.message_id == "c2"


def test_bad_input():
    finder = ConflictFinder()
    with pytest.raises(FormatError, match="list of texts"):
        finder.scan_chunks("one text")
    with pytest.raises(SpecError, match="3 chunks but 1 dates"):
        finder.scan_chunks(REFUNDS, dates=[None])
    with pytest.raises(SpecError, match="01/02/2024"):
        finder.scan_chunks(["a"], dates=["01/02/2024"])


def test_the_signature_follows_the_settings():
    assert ConflictFinder().signature == scan([]).signature != scan([], threshold=0.9).signature
