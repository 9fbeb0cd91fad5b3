import pytest

from ctxlab.core.editor.hand_plan import Choice, HandPlan
from ctxlab.core.model import Thinking
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import agent_run, reply, user
from tests.support.workbench import bench

KEEP, PIN, DROP = Choice("keep"), Choice("pin"), Choice("drop")
EDIT, SHORTEN = Choice("edit", texts=("My own words. " * 40,)), Choice("shorten", 20)


def plan_of(*choices, spec="window:budget=900", id="3"):
    plan = HandPlan(spec)
    for choice in choices:
        plan = plan.choosing([id], choice)
    return plan


@pytest.mark.parametrize(
    ("choices", "standing"),
    [
        ([EDIT, PIN], {"edit", "pin"}),
        ([PIN, EDIT], {"edit", "pin"}),
        ([KEEP, EDIT, PIN, SHORTEN], {"keep", "edit", "pin", "shorten"}),
        ([PIN, DROP], {"pin"}),
        ([KEEP, DROP], {"drop"}),
        ([DROP, EDIT], {"edit"}),
        ([SHORTEN, EDIT], {"edit"}),
        ([EDIT, DROP, KEEP], {"edit", "keep"}),
    ],
)
def test_choices_combine(choices, standing):
    plan = plan_of(*choices)
    assert set(plan.actions("3")) == standing
    assert plan.pins == ({"3"} if "pin" in standing else set())
    assert plan.choices["3"].texts == (EDIT.texts if "edit" in standing else ())


@pytest.mark.parametrize("choices", [[EDIT], [SHORTEN], [EDIT, PIN], [EDIT, SHORTEN]])
def test_a_rewritten_result_is_sent_with_its_call_though_the_strategy_dropped_both(choices):
    workbench = bench(as_session(agent_run(6)), plan_of(*choices))
    sent = {message.id: message for message in workbench.result().messages}
    assert sent["2"].calls[0].id == sent["3"].results[0].call_id
    assert sent["3"].results[0].text.startswith("My own" if EDIT in choices else "line 0")
    assert (len(sent["3"].results[0].text) < 200) == (SHORTEN in choices)
    assert (workbench.fates[3], workbench.figures().faults) == ("edited", [])


def test_a_drop_that_protection_overrules_does_not_bring_back_what_was_edited_out():
    workbench = bench(as_session(agent_run(2)), plan_of(Choice("edit", texts=("Fix it.",)), DROP, spec="none", id="1"))
    assert workbench.result().messages[1].text == "Fix it."


def test_a_budget_that_choices_break_blames_them():
    (note,) = bench(as_session(agent_run(6)), plan_of(KEEP)).figures().notes
    assert "by hand adds" in note and "placeholders" not in note


@pytest.mark.parametrize("spec", ["none", "dedupe"])
def test_thinking_that_an_edit_outdates_is_stripped_until_the_edit_is_taken_back(spec):
    def thoughts():
        return sum(type(part) is Thinking for message in workbench.result().messages for part in message.parts)

    thought = reply([{"type": "thinking", "thinking": "hm", "signature": "s"}, {"type": "text", "text": "Yes."}])
    workbench = bench(as_session([user("One"), thought, user("Two"), thought, user("Three")]), HandPlan(spec))
    for id, left in (("0", 0), ("2", 1), ("4", 2)):
        workbench.apply({id: EDIT})
        assert thoughts() == left
