import pytest

from ctxlab.core.editor.bulk import choose_all, kinds
from ctxlab.core.editor.hand_plan import Choice, HandPlan
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import agent_run, bulk, reply, user
from tests.support.workbench import bench


def two_tools():
    def round(*tools):
        calls = [{"type": "tool_use", "id": id, "name": id[:-1], "input": {}} for id in tools]
        results = [{"type": "tool_result", "tool_use_id": id, "content": bulk(id)} for id in tools]
        return [reply(calls), user(results)]

    rounds = [*round("grep1"), *round("grep2", "read2"), *round("read3"), *round("read4")]
    return as_session([user("Look."), *rounds, reply("Done.")])


@pytest.mark.parametrize("choice", [Choice("drop"), Choice("shorten", 20)])
def test_one_tools_output_is_cut_also_where_it_shares_a_message_with_anothers(choice):
    workbench = bench(two_tools(), HandPlan())
    plan, spared = choose_all(workbench, HandPlan(), dict(kinds(workbench))["Output of grep"], choice)
    workbench.apply(plan.choices)
    results = [result for message in workbench.result().messages for result in message.results]
    assert [result.call_id for result in results if result.text == bulk(result.call_id)] == ["read2", "read3", "read4"]
    assert (spared, workbench.figures().faults) == (0, [])


def test_shortening_many_brings_back_nothing_that_the_strategy_had_cut():
    plan = HandPlan("window:budget=1500")
    workbench = bench(as_session(agent_run(8)), plan)
    before, tokens = list(workbench.fates), workbench.figures().tokens
    workbench.apply(
        choose_all(workbench, plan, dict(kinds(workbench))["All tool output"], Choice("shorten", 50))[0].choices
    )
    assert [fate == "dropped" for fate in workbench.fates] == [fate == "dropped" for fate in before]
    assert workbench.figures().tokens < tokens
