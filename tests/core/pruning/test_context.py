"""`Context` does only each turn's new work. The reference does all of it again, and they must agree."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ctxlab.core.editor.context import EditableContext
from ctxlab.core.editor.hand_plan import Choice
from ctxlab.core.model import ToolResult
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.pruning.validity import faults
from ctxlab.core.text.tokens import message_tokens
from ctxlab.plugins import Strategy
from tests.support import reference
from tests.support.chats import agent_run, any_conversation, conversations


class Erratic(Strategy):
    """Changes its mind about some messages at every turn."""

    name = "erratic"
    stateless = False
    seed: int = 0
    stage: int = 0

    def decide(self, length, index):
        mood = length // (1 + index % 5)
        return random.Random(f"{self.seed} {mood} {index}").choice([*[None] * 5, "drop", "drop", "shorten", "insert"])

    def plan(self, history, plan):
        for index, message in history:
            action = self.decide(len(history), index)
            if action == "drop":
                plan.drop(index, "a whim")
            elif action == "shorten" and reference.shortened(message).parts != message.parts:
                plan.replace(index, reference.shortened(message), "a whim")
            elif action == "insert":
                plan.insert(index, reference.note(self.stage), "a whim")


chains = st.lists(st.integers(0, 999), min_size=1, max_size=3).map(
    lambda seeds: [Erratic(seed=seed, stage=stage) for stage, seed in enumerate(seeds)]
)
pin_sets = st.sets(st.integers(0, 20).map(str), max_size=3)


def without_refs(message):
    return replace(message, parts=tuple(replace(part, ref=None) for part in message.parts))


def agree_at_every_turn(dicts, chain, provider, pins, binds):
    messages = [without_refs(message) for message in as_session(dicts).messages]
    context = Context(chain, provider, pins=pins, binds_prefix=binds)
    start = 0
    for end in [index for index, message in enumerate(messages) if message.is_reply] + [len(messages)]:
        context.advance(messages[start:end])
        start, request = end, context.request
        expected = reference.sent(messages[:end], [strategy.decide for strategy in chain], provider, pins, binds)
        assert [(message.role, list(message.parts)) for message in request.messages] == expected
        assert request.tokens == sum(map(message_tokens, request.messages))
        assert list(faults(request.messages, provider)) == []


@settings(max_examples=150)
@given(any_conversation, chains, pin_sets, st.booleans())
def test_each_turn_is_what_working_it_out_afresh_gives(conversation, chain, pins, as_gemini):
    dialect, dicts = conversation
    agree_at_every_turn(dicts, chain, "gemini" if as_gemini else dialect, pins, binds=False)


@settings(max_examples=100)
@given(conversations("anthropic"), chains, pin_sets)
def test_so_it_is_where_signatures_bind_the_prefix(dicts, chain, pins):
    agree_at_every_turn(dicts, chain, "anthropic", pins, binds=True)


class Impostor(Strategy):
    name = "hand"

    def plan(self, history, plan):
        plan.replace(len(history) - 1, history.messages[-1].with_parts([ToolResult("c1", "cut")]), "a whim")


def test_only_real_edits_by_hand_may_rewrite_a_protected_message():
    messages = as_session(agent_run(2)[:-1]).messages
    context = EditableContext([Impostor()], "openai")
    context.advance(messages)
    assert context.request.messages[-1] is messages[-1]
    context.apply({messages[-1].id: Choice("edit", texts=("mine",))})
    assert context.request.messages[-1].results[0].text == "mine"
