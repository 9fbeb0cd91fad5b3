from hypothesis import given
from hypothesis import strategies as st

import ctxlab
from ctxlab.core.editor.hand_plan import Choice, HandPlan
from ctxlab.core.providers.registry import write_message
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.replay.timeline import Timeline
from ctxlab.core.text.tokens import message_tokens
from tests.support.chats import SPECS, agent_run, any_conversation, bulk, reply, result
from tests.support.provider_rules import anthropic_refusals, openai_refusals
from tests.support.workbench import bench


def late_need():
    messages = agent_run(6)
    messages[3] = result("c0", f"{bulk(0)}\nvendor code ACME_7731\n{bulk(9)}")
    return as_session([*messages[:-1], reply("I used ACME_7731.")])


def test_a_cut_by_hand_shows_what_later_turns_would_miss_until_it_is_taken_back():
    workbench = bench(late_need(), HandPlan())
    for choice in (Choice("drop"), Choice("shorten", 50), Choice("edit", texts=("gone",))):
        workbench.apply({"3": choice})
        figures = workbench.figures()
        assert [(miss.need, miss.index, miss.by) for miss in figures.misses] == [("ACME_7731", 3, "hand")]
        assert figures.tokens < figures.tokens_before
        assert figures.faults == []
    workbench.apply({"3": Choice("edit", texts=("ACME_7731",))})
    assert workbench.figures().misses == []
    workbench.apply({})
    assert workbench.result() is workbench.session


def test_keeping_a_result_overrules_the_strategy_and_brings_its_call_back():
    workbench = bench(late_need(), HandPlan("window:budget=900"))
    assert len(workbench.figures().misses) == 1
    workbench.apply({"3": Choice("keep"), "no longer here": Choice("drop")})
    assert workbench.figures().misses == []
    assert [workbench.entry(slot).fate for slot in (2, 3, 4)] == ["protected", "protected", "dropped"]


def test_a_hand_may_rewrite_a_protected_message_but_not_drop_it():
    workbench = bench(late_need(), HandPlan(choices={"0": Choice("edit", texts=("Be kind.",)), "1": Choice("drop")}))
    assert [message.text for message in workbench.result().messages[:2]] == ["Be kind.", late_need().messages[1].text]
    assert "newest message that a person typed" in workbench.entry(1).reason


choices = st.dictionaries(
    st.integers(0, 20).map(str),
    st.sampled_from([Choice("keep"), Choice("drop"), Choice("shorten", 16), Choice("edit", texts=("new",))]),
    max_size=5,
)


@given(any_conversation, st.sampled_from(SPECS), choices, choices)
def test_changing_choices_gives_what_starting_with_them_would(conversation, spec, first, second):
    _, messages = conversation
    session = as_session(messages)
    stepwise, direct = (
        bench(session, HandPlan(spec, first, "drop_block")),
        bench(session, HandPlan(spec, second, "drop_block")),
    )
    stepwise.apply(second)
    assert stepwise.result() == direct.result()
    figures = stepwise.figures()
    assert {(miss.turn, miss.need) for miss in figures.misses} == {
        (miss.turn, miss.need) for miss in direct.figures().misses
    }
    assert figures._replace(misses=[]) == direct.figures()._replace(misses=[])
    assert figures.tokens == sum(message_tokens(one) for one in direct.result().messages if one.role != "system")
    records = [record for message in direct.result().messages for record in write_message(message, session.provider)]
    assert (anthropic_refusals if session.provider == "anthropic" else openai_refusals)(records) == figures.faults == []


@given(any_conversation, st.sampled_from(SPECS))
def test_a_timeline_gives_each_turns_context_back(conversation, spec):
    session = as_session(conversation[1])
    timeline = Timeline(session, ctxlab.replay(session, spec, outdated=False))
    for turn in timeline.replay.turns:
        sent = [sent for message in timeline.history(turn.number) for sent in timeline.entry(message, turn.number).sent]
        assert sum(map(message_tokens, sent)) == turn.tokens
