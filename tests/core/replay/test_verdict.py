import pytest

from ctxlab.core.replay.comparison import Outcome, gather
from ctxlab.core.replay.results import Totals, summarise
from ctxlab.core.replay.verdict import verdict


def comparison(**net_costs):
    """Each session's input costs $8 unpruned, and its output $2."""
    outcomes = []
    for spec, costs in net_costs.items():
        for number, net in enumerate(costs):
            totals = Totals(1, 10, 5, 10, net / 2, 8.0, net_cost_usd=net, output_cost_usd=2.0, literal_needs=50)
            outcomes.append(Outcome(str(number), "", summarise(spec, [totals], 1, ()), ()))
    return gather(list(net_costs), outcomes, [])


def test_it_gives_the_net_saving_its_share_of_the_whole_bill_an_interval_and_the_sessions_that_lose():
    judged = verdict(comparison(good=[4, 5, 6, 4, 5, 9, 4, 3], poor=[7.5] * 8))
    found = judged.evidence
    assert (judged.best, judged.firm) == ("good", True)
    assert (found.net_saving_usd, found.share_of_bill, found.sessions_costing_more) == (24, 0.3, 1)
    assert 0 < found.interval[0] < 0.3 < found.interval[1] <= 0.5
    assert judged.headline.startswith("Ship good. It saves $24.00 net, or 30.0% of the whole bill (95% interval")
    assert "1 of 8 sessions would cost more" in judged.headline


@pytest.mark.parametrize(("costs", "why"), [([4, 4], "this has 2"), ([1, 9, 9, 9, 8, 9], "disagree")])
def test_it_says_when_the_evidence_is_too_thin(costs, why):
    judged = verdict(comparison(only=costs))
    assert not judged.firm
    assert judged.headline.startswith("The evidence is too thin to choose") and why in judged.headline


def test_it_says_when_two_cannot_be_told_apart():
    judged = verdict(comparison(one=[4, 6, 4, 6, 4, 5], other=[6, 4, 6, 4, 5, 5]))
    assert judged.headline.endswith("cannot tell it from other.")


def test_a_saving_that_reading_again_eats_up_is_none():
    judged = verdict(comparison(harsh=[10] * 6))
    assert (judged.best, judged.evidence) == ("none", None)
    assert "reading again what it cut costs $30.00" in judged.warnings[0]
