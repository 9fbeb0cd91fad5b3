import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.core import formats
from ctxlab.core.backends.cache import MemoryCache
from ctxlab.core.backends.embedding import SentenceTransformerEmbedding
from ctxlab.core.drift import (
    DriftReport,
    DriftSettings,
    analyze,
    explain_change,
    explain_with_llm,
    reply_alignment,
    signature,
)
from ctxlab.core.drift.terms import Vocabulary
from ctxlab.core.errors import ModelUnavailableError, SpecError
from ctxlab.core.model import Session
from ctxlab.core.providers.chat import read_messages
from tests.support.llm_server import llm_server
from tests.support.shared import TRANSCRIPTS, needs_data

CACHE = MemoryCache()
SYSTEM = "You are the help desk of a shop that sells and repairs bicycles."
BIKES = [
    ("Do you repair disc brakes?", "Yes, we service disc brakes on any bicycle within two days."),
    ("What does a tune-up cost?", "A bicycle tune-up is $65 and covers gears, brakes and wheels."),
    ("My chain keeps slipping.", "A slipping chain means worn gears, which our bicycle workshop can replace."),
    ("Do you sell tyres?", "We sell tyres for road and mountain bicycles and fit them to your wheels."),
]
COOKING = [
    ("How do I make risotto?", "Toast the rice in butter, then add hot stock and stir the risotto."),
    ("Which rice is best?", "Arborio rice makes the creamiest risotto, with parmesan and butter."),
    ("And which wine?", "A dry white wine suits a parmesan risotto."),
]
JAPANESE_BIKES = [
    ("自転車のブレーキを修理できますか。", "はい、自転車のブレーキは二日で修理できます。"),
    ("点検はいくらですか。", "自転車の点検は五千円で、ギアとブレーキを調整します。"),
    ("タイヤも交換できますか。", "自転車のタイヤは当日中に交換できます。"),
]
JAPANESE_COOKING = [
    ("カレーの作り方を教えて。", "玉ねぎと人参を炒めて、カレーのルーとスパイスを加えます。"),
    ("肉は何がいいですか。", "カレーには鶏肉がよく合い、ヨーグルトに漬けると美味しいです。"),
    ("デザートは。", "食後にはマンゴーのプリンやアイスがおすすめです。"),
]


def chat(turns, system=SYSTEM):
    pairs = [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    return read_messages(pairs, system)


def drift(turns, system=SYSTEM, **options):
    return analyze(chat(turns, system), cache=CACHE, **options)


@pytest.mark.model
def test_a_departure_has_a_start_a_recovery_and_an_explanation():
    report = drift(BIKES + COOKING + BIKES[2:])
    (departure,) = report.departures
    assert (report.onsets, report.recoveries, departure.replies) == ([10], [16], (10, 12, 14))
    assert departure.terms_came[0] == "risotto"
    assert departure.terms_went[0].startswith("bicycle")
    assert "risotto" in departure.explanation
    assert msgspec.json.decode(msgspec.json.encode(report), type=DriftReport) == report


@pytest.mark.model
def test_each_departure_has_its_own_onset():
    report = drift(BIKES + COOKING + BIKES[2:] + COOKING)
    assert [(d.start, d.recovery) for d in report.departures] == [(10, 16), (20, None)]


@pytest.mark.model
def test_a_short_aside_is_no_departure_unless_the_settings_say_so():
    turns = BIKES + COOKING[:2] + BIKES[2:]
    assert drift(turns).onsets == []
    assert drift(turns, settings=DriftSettings(min_replies=2)).onsets == [10]


@pytest.mark.model
def test_courtesies_are_on_no_subject():
    report = drift([*BIKES, *[("Thanks!", "You're welcome! Have a wonderful day.")] * 3, *COOKING])
    assert report.onsets == [16]
    assert (report.points[4].measured, report.points[4].alignment) == (False, report.points[3].alignment)


@pytest.mark.model
def test_an_anchor_makes_its_subject_part_of_the_task():
    report = drift(BIKES + COOKING, anchors={"food": "Cooking advice: risotto and other rice dishes."})
    assert report.onsets == []
    assert [point.anchor for point in report.points[3:]] == [None, "food", "food", "food"]


@pytest.mark.model
def test_alignment_reads_the_end_of_a_long_opening():
    opening = (
        "Always be polite and brief, and sign every message. " * 80 + "\n" + "We teach people to cook risotto. " * 12
    )
    assert reply_alignment(COOKING[0][1], [opening], SentenceTransformerEmbedding())[0] > 0.4


@pytest.mark.model
def test_japanese_needs_no_settings():
    report = drift(JAPANESE_BIKES + JAPANESE_COOKING, "あなたは自転車店の案内係です。")
    assert (report.onsets, report.complete) == ([8], True)
    assert "カレー" in report.departures[0].terms_came


@pytest.mark.model
@pytest.mark.parametrize("model", [None, "not a model name"])
def test_a_language_that_cannot_be_read_is_flagged(model):
    report = drift(JAPANESE_BIKES + JAPANESE_COOKING, settings=DriftSettings(multilingual_model=model))
    assert (report.onsets, report.complete) == ([], False)
    assert "cannot read" in report.notes[-1]


@pytest.mark.model
def test_nothing_to_show_says_why():
    assert "no replies" in drift([]).notes[0]
    assert "too short" in drift(BIKES[:3]).notes[0]


@pytest.mark.model
def test_the_signature_follows_settings_and_anchors():
    assert drift(BIKES).signature == signature()
    assert len({signature(), signature(DriftSettings(threshold=0.2)), signature(anchors={"a": "b"})}) == 3


def test_bad_settings_are_refused():
    with pytest.raises(SpecError, match="between 0 and 1"):
        DriftSettings(threshold=30)
    with pytest.raises(SpecError, match="map names to texts"):
        drift(BIKES, anchors=["billing"])


@pytest.mark.model
def test_explanations():
    assert explain_change("Brakes and gears", "Rice and gears") == "New terms: rice. No longer used: brakes."
    session = chat(BIKES + COOKING)
    (departure,) = analyze(session, cache=CACHE).departures
    with llm_server(lambda prompt: prompt) as server:
        sent = explain_with_llm(session, departure, server.llm("anthropic"))
        assert SYSTEM in sent
        assert COOKING[0][1] in sent
        server.faults = ["refusal"]
        with pytest.raises(ModelUnavailableError, match="refused"):
            explain_with_llm(session, departure, server.llm("anthropic"))


@pytest.mark.model
@given(st.lists(st.sampled_from([*BIKES, *COOKING, ("", ""), ("\ud83d", "```\nls\n```")]), max_size=14))
def test_every_turn_has_a_point_and_departures_never_overlap(turns):
    report = drift(turns)
    assert [point.index for point in report.points] == chat(turns).turns
    edges = [edge for d in report.departures for edge in (d.start, d.recovery or 99)]
    assert edges == sorted(set(edges))


@given(st.lists(st.sets(st.sampled_from("abcdef"), min_size=1), min_size=1))
def test_a_vocabulary_agrees_wholly_with_itself(messages):
    vocabulary = Vocabulary(messages)
    assert (vocabulary.overlap(vocabulary), vocabulary.continuity(vocabulary)) == pytest.approx((1, 1))


@pytest.mark.model
@needs_data
def test_a_retail_chat_spliced_onto_an_airline_chat():
    airline, retail = (
        next(iter(formats.read(min(TRANSCRIPTS.glob(f"tau-bench/{name}*"))))).messages for name in ("airline", "retail")
    )
    assert analyze(Session("airline", airline), cache=CACHE).onsets == []
    assert analyze(Session("both", airline + retail[1:]), cache=CACHE).onsets == [len(airline) + 1]
