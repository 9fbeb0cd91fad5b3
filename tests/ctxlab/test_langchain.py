import asyncio

import pytest

pytest.importorskip("langchain_core")

from langchain_core.language_models import ParrotFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, convert_to_openai_messages
from langchain_core.prompts import ChatPromptTemplate

from ctxlab.langchain import BiomaDehydrator, Dehydrator, dehydrate_messages, signal_for
from tests.support.chats import bulk
from tests.support.provider_rules import openai_refusals


def chat():
    messages = [SystemMessage("Be brief."), HumanMessage("The key is 7.", additional_kwargs={"bioma": "Durable"})]
    for number in range(12):
        messages += [HumanMessage("Again."), AIMessage(f"Answer {number}.")]
    return [*messages, HumanMessage("Again.")]


def agent(content=lambda number: "Looking."):
    messages = [SystemMessage("Be brief."), HumanMessage("Go.")]
    for number in range(6):
        calls = [{"id": f"c{number}", "name": "read", "args": {"path": f"{number}.py"}}]
        messages += [
            AIMessage(content(number), tool_calls=calls),
            ToolMessage(bulk(number), tool_call_id=f"c{number}", name="read"),
        ]
    return messages


def test_it_gives_what_bioma_does_on_a_chat():
    bioma = pytest.importorskip("bioma_langchain")
    messages, ours, theirs = chat(), BiomaDehydrator(half_life=4), bioma.BiomaDehydrator(half_life=4)
    assert ours.invoke(messages) == theirs.invoke(messages)
    assert set(theirs.last_audit) <= set(ours.last_audit)
    assert all(ours.last_audit[key] == theirs.last_audit[key] for key in ("blocks_in", "blocks_kept", "blocks_purged"))
    for message in [*messages[:4], *agent(lambda number: "")[2:4]]:
        assert signal_for(message) == bioma.signal_for(message)


def test_survivors_are_the_very_objects_given():
    messages = chat()
    kept, audit = dehydrate_messages(messages, return_audit=True)
    assert [id(message) for message in kept] == [id(message) for message in messages[:2] + messages[-14:]]
    assert audit["blocks_purged"] == len(messages) - 16


@pytest.mark.parametrize("spec", [None, "mask:keep=1,inputs=true", "window:budget=500", "distill:batch=1,patience=0"])
def test_any_spec_leaves_a_valid_request_and_the_input_alone(spec):
    messages, dehydrator = agent(), Dehydrator(spec)
    kept = dehydrator.invoke(messages)
    assert openai_refusals(convert_to_openai_messages(kept)) == []
    assert dehydrator.last_audit["reduction"] > 0.3
    assert messages == agent()


def test_an_edited_message_keeps_its_type_and_other_fields():
    kept = Dehydrator("mask:keep=1,inputs=true").invoke(agent())
    assert kept[3] == ToolMessage("[Old tool output removed]", tool_call_id="c0", name="read")
    assert kept[2].tool_calls[0]["args"] == {}


def test_anthropics_signed_thinking_makes_edits_wait():
    def blocks(number):
        return [
            {"type": "thinking", "thinking": "hm", "signature": "s"},
            {"type": "tool_use", "id": f"c{number}", "name": "read", "input": {}},
        ]

    messages = agent(blocks)
    assert Dehydrator("mask:keep=1").invoke(messages) == messages
    assert Dehydrator("mask:keep=1", thinking="drop_block").invoke(messages)[3] != messages[3]


def test_it_works_in_a_chain_sync_and_async():
    dehydrator = Dehydrator("window:budget=30")
    chain = ChatPromptTemplate([("placeholder", "{history}")]) | dehydrator | ParrotFakeChatModel()
    assert chain.invoke({"history": chat()}).content == "Again."
    assert asyncio.run(chain.ainvoke({"history": chat()})).content == "Again."
    assert dehydrator.last_audit["tokens_after"] <= 30
    assert (dehydrator | ParrotFakeChatModel()).invoke("Hello").content == "Hello"


@pytest.mark.parametrize(("model", "waits"), [("claude-sonnet-4-5", False), ("claude-fable-5-1", True)])
def test_signed_reasoning_and_the_models_name_are_read_from_langchains_own_blocks(model, waits):
    messages = [HumanMessage("Go.")]
    for id in "abc":
        call = {"type": "tool_call", "id": id, "name": "read", "args": {}}
        reasoning = {"type": "reasoning", "reasoning": "hm", "extras": {"signature": "s"}}
        messages.append(AIMessage([reasoning, call], tool_calls=[call], response_metadata={"model_name": model}))
        messages.append(ToolMessage("filler " * 100, tool_call_id=id))
    sent = Dehydrator("mask:keep=1").invoke(messages)
    assert (sent == messages) == waits
    assert sent[1::2] == messages[1::2]
