import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.editor.fitting import fit, strength_of
from ctxlab.core.editor.hand_plan import Choice, HandPlan
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import agent_run, bulk, reply, user
from tests.support.shared import TRANSCRIPTS, needs_data
from tests.support.workbench import bench


def fitted(session, target, strength, plan=None):
    """The fit, and the workbench that the page would then show."""
    plan = plan or HandPlan()
    found = fit(bench(session, plan), plan, target, strength)
    workbench = bench(session, replace(plan, spec=found.spec))
    figures = workbench.figures()
    assert figures.tokens / figures.tokens_before == pytest.approx(found.share)
    assert (abs(found.share - target) > 0.05) == bool(found.reason)
    return found, workbench


@pytest.mark.parametrize("strength", ["gentle", "normal", "hard"])
@pytest.mark.parametrize("target", [0.4, 0.75])
def test_it_lands_within_five_points_with_the_choices_counted_in(strength, target):
    plan = HandPlan(choices={"3": Choice("keep"), "5": Choice("pin")})
    found, workbench = fitted(as_session(agent_run(24, lines=16)), target, strength, plan)
    assert found.reason == ""
    assert strength_of(found.spec) == strength
    assert "dropped" not in workbench.fates


def test_it_says_why_it_cannot_land():
    chat = as_session([message for n in range(9) for message in (user(bulk(n, 3)), reply(bulk(-n, 3)))])
    assert "Cut harder" in fitted(chat, 0.5, "gentle")[0].reason
    assert "cannot be cut" in fitted(chat, 0.01, "normal")[0].reason
    lump = as_session([user("Hi"), reply(bulk(1, 90)), user("And?"), reply("So.")])
    assert "jumps from" in fitted(lump, 0.5, "hard")[0].reason
    assert fitted(chat, 1.0, "normal")[0].spec == "none"


@needs_data
@pytest.mark.parametrize("target", [0.5, 0.75])
def test_it_lands_on_a_real_session(target):
    session = ctxlab.load(next(TRANSCRIPTS.glob("claude-code/JSSoundRecorder/7acd37a8-*.jsonl")))[0]
    assert fitted(session, target, "normal")[0].reason == ""
