import pytest

from ctxlab.core.model import Message, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.pruning import rules
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.validity import FaultWatch
from ctxlab.plugins import Strategy

HI, CALL, RESULT, SIGNED = Text("Hi."), ToolCall("a", "ls", "{}"), ToolResult("a", "ok"), Thinking("hm", signed=True)
CUT = Text("This is dropped.")

# For each rule: a provider, and (role, parts...) of the messages of a request that breaks that rule alone.
BROKEN = {
    "calls have results": ("openai", [("user", HI), ("assistant", CALL), ("user", HI)]),
    "results first": ("anthropic", [("user", HI), ("assistant", CALL), ("user", HI, RESULT)]),
    "thinking is signed": ("anthropic", [("user", HI), ("assistant", Thinking("hm"), HI)]),
    "no blank text": ("anthropic", [("user", Text(" "), HI)]),
    "has content": ("anthropic", [("user", HI), ("assistant", SIGNED), ("user", HI)]),
    "whole characters": ("openai", [("user", Text("Half \ud83c"))]),
    "system in place": ("anthropic", [("user", HI), ("system", HI), ("assistant", CUT), ("user", HI)]),
    "user first": ("anthropic", [("assistant", HI), ("user", HI)]),
    "call follows user": ("gemini", [("user", HI), ("assistant", HI), ("assistant", CALL), ("tool", RESULT)]),
    "thinking first": (
        "anthropic",
        [("user", HI), ("assistant", HI), ("user", CUT), ("assistant", SIGNED, HI), ("user", HI)],
    ),
}


class Cut(Strategy):
    name = "cut"

    def plan(self, history, plan):
        for index, message in history:
            if CUT in message.parts:
                plan.drop(index, "asked for")


class CutWithoutRepair(Cut):
    repairs = False


def faults_left(strategy, provider, rows):
    context = Context([strategy], provider)
    watch = FaultWatch(context.request)
    messages = [Message(str(n), role, tuple(parts), "person") for n, (role, *parts) in enumerate(rows)]
    watch.update(context.advance(messages))
    return watch.faults


@pytest.mark.parametrize("rule", rules.RULES, ids=lambda rule: rule.name)
def test_a_rule_alone_finds_its_fault_and_mends_it(rule, monkeypatch):
    assert len(faults_left(CutWithoutRepair(), *BROKEN[rule.name])) == 1
    monkeypatch.setattr(rules, "RULES", [rule])
    assert len(faults_left(CutWithoutRepair(), *BROKEN[rule.name])) == 1
    assert faults_left(Cut(), *BROKEN[rule.name]) == []
