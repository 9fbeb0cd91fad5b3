import pytest

from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.editor.sizing import Sizing
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import agent_run, bulk, system
from tests.support.workbench import bench

SESSION = as_session([system(bulk(0, 900)), *agent_run(30)[1:]])


@pytest.mark.parametrize("sizing", [Sizing(percent, on) for percent in (5, 37, 99, 100) for on in (False, True)])
def test_the_controls_are_read_back_from_their_spec(sizing):
    assert Sizing.of(sizing.spec(SESSION.messages), SESSION.messages) == sizing


@pytest.mark.parametrize("spec", ["distill", "compact:target=4000", "compact:keep=1", "supersede:mode=report"])
def test_another_strategy_has_no_sizing(spec):
    assert Sizing.of(spec, SESSION.messages) is None


def test_a_size_applies_to_what_can_be_cut():
    figures = bench(SESSION, HandPlan(Sizing(50, False).spec(SESSION.messages))).figures()
    assert figures.tokens / figures.tokens_before == pytest.approx(0.5, abs=0.05)
