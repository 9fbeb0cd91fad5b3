import random

import pytest

from ctxlab.core.verify.marks import Marks
from ctxlab.core.verify.report import AnswerPair, ModelAnswer, Verification, differences


def pair(has_miss, whole, pruned):
    answers = (ModelAnswer("", Marks(same, same, (), False)) for same in (whole, pruned))
    return AnswerPair("s", "", 1, ("x",) * has_miss, "", *answers)


def test_each_kind_of_turn_counts_by_how_often_it_occurs():
    pairs = [pair(True, True, False)] * 10 + [pair(False, True, True)] * 10
    found = differences(pairs, {True: 10, False: 90})[0]
    assert (found.whole, found.pruned) == pytest.approx((1, 0.9))


@pytest.mark.parametrize(("with_miss", "without"), [(0.6, 0.6), (0.1, 0.6), (0.0, 0.2)])
def test_the_interval_holds_the_true_difference(with_miss, without):
    rng, chances = random.Random(0), {True: with_miss, False: without}
    truth, held = 0.2 * with_miss + 0.8 * without - 0.6, 0
    for _ in range(400):
        pairs = [pair(kind, rng.random() < 0.6, rng.random() < chances[kind]) for kind in (True, False) * 15]
        found = differences(pairs, {True: 20, False: 80})[0]
        held += found.low <= truth <= found.high
    assert 0.92 <= held / 400 < 1


@pytest.mark.parametrize(
    ("lost", "kept", "planned", "figures", "conclusion"),
    [
        (3, 2, 5, "40% of the time with mask, down from 100%", "Too few turns to tell"),
        (0, 5, 5, "100% of the time with mask, against 100%", "Too few turns to tell"),
        (0, 30, 60, "Incomplete", "Too few turns to tell"),
        (0, 30, 30, "100% of the time", "No harm"),
        (15, 15, 30, "50% of the time with mask, down from 100%", "does worse"),
    ],
)
def test_the_headline_leads_with_the_loss_and_claims_no_more_than_the_sample_shows(
    lost, kept, planned, figures, conclusion
):
    pairs = (pair(True, True, False),) * lost + (pair(True, True, True),) * kept
    result = Verification("mask", "m", planned, pairs, differences(pairs, {True: 1}), 0, (), ())
    assert result.headline.index(figures) < result.headline.index(conclusion)
    assert result.harmless == (conclusion == "No harm")
