import random

import pytest

from ctxlab.core.verify.marks import Marks
from ctxlab.core.verify.report import AnswerPair, ModelAnswer, differences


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
