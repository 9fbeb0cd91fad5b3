import itertools

from hypothesis import given
from hypothesis import strategies as st

from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.pruning.strategy import Strategy
from ctxlab.core.pruning.validity import FaultWatch, faults
from ctxlab.core.replay.run import Replayer
from tests.support.chats import agent_run, any_conversation, call, reply, user
from tests.support.provider_rules import openai_refusals


class Careless(Strategy):
    """Drops some messages, with no repair."""

    name = "careless"
    repairs = False
    stateless = False
    every: int = 3

    def plan(self, history, plan):
        for index, _ in history:
            if (index + len(history)) % self.every == 0:
                plan.drop(index, "careless")


@given(any_conversation, st.integers(2, 5))
def test_checking_only_what_changed_finds_what_a_full_check_does(conversation, every):
    dialect, messages = conversation
    context = Context([Careless(every=every)], dialect)
    watch = FaultWatch(context.request)
    for message in as_session(messages).messages:
        watch.update(context.advance([message]))
        slots = context.request.slots
        after_cut = [slot[0].id for before, slot in itertools.pairwise(slots) if slot and not before]
        found = list(faults(context.request.messages, dialect, after_cut=after_cut))
        assert sorted(watch.faults) == sorted(found)
        if dialect == "openai":
            assert bool(found) == bool(openai_refusals([message.raw for message in context.request.messages]))


def test_a_replay_counts_the_faults_a_strategy_causes_apart_from_the_recordings():
    assert Replayer(as_session(agent_run(8))).run([Careless()]).summary.invalid_turns > 0
    faulty = Replayer(as_session([user("Go."), call("a"), user("Stop."), reply("Fine.")])).run([Careless(every=99)])
    assert (faulty.summary.invalid_turns, faulty.summary.turns_with_recorded_faults) == (0, 1)
    assert faulty.recorded_faults == ("message 1: call a has no result",)
