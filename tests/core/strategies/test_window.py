import ctxlab
from tests.support.chats import agent_run


def test_it_keeps_the_newest_whole_rounds_that_fit():
    messages = agent_run(10)[:-1]
    pruned = ctxlab.Pruner("window:budget=1400")(messages)
    assert pruned.messages == messages[:2] + messages[-6:]
    assert pruned.audit.tokens_after <= 1400


def test_a_step_breaks_the_cache_less_often_and_costs_less():
    sliding, stepped = (ctxlab.replay(agent_run(60), f"window:budget=8000,step={step}").summary for step in (0, 4000))
    assert stepped.cache_breaks * 5 < sliding.cache_breaks
    assert stepped.relative_cost < 1 < sliding.relative_cost


def test_tool_definitions_count_against_the_budget():
    tools = [{"name": "read", "description": "word " * 600}]
    pruner, messages = ctxlab.Pruner("window:budget=2000"), agent_run(10)
    assert len(pruner(messages, tools=tools).messages) < len(pruner(messages).messages)


def test_protection_outranks_the_budget_and_the_audit_says_so():
    messages = agent_run(3)[:-1]
    pruned = ctxlab.Pruner("window:budget=10")(messages, pins=[3])
    assert pruned.messages == messages[:4] + messages[-2:]
    assert "budget of 10 tokens could not be met" in pruned.audit.notes[0]
    assert "its result is protected" in next(edit.reason for edit in pruned.audit.edits if edit.index == 2)
