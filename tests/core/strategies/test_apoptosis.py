import json

import ctxlab
from ctxlab.core.model import Message, Text
from ctxlab.core.pruning.context import Context
from ctxlab.core.strategies.apoptosis import Apoptosis
from tests.support.chats import reply, system, user
from tests.support.shared import ROOT


def message_of(kind, index):
    role, author = {"system": ("system", "client"), "assistant": ("assistant", "model"), "tool": ("user", "tool")}.get(
        kind, ("user", "person")
    )
    return Message(str(index), role, (Text("text"),), author, pinned=kind == "fact")


def test_before_repair_it_decides_as_biomas_kernel_does():
    cases = [
        json.loads(line)
        for line in (ROOT / "tests" / "fixtures" / "apoptosis-decisions.jsonl").read_text().splitlines()
    ]
    assert len(cases) == 40
    for case in cases:
        messages = [message_of(kind, index) for index, kind in enumerate(case["classes"])]
        assert [message.kind for message in messages] == case["classes"]
        strategy = Apoptosis(
            half_life=case["half_life"], threshold=case["safe_threshold"], stable_prefix=case["stable_prefix"]
        )
        context = Context([strategy], "openai")
        context.advance(messages)
        # A "keep" is a drop that protection overruled.
        planned = {edit.index for edit in context.audit().edits if edit.by == "apoptosis" or edit.action == "keep"}
        assert [index for index in range(len(messages)) if index not in planned] == case["kept"]


def test_it_keeps_the_right_one_of_two_equal_messages_and_any_tagged_fact():
    fact = {**user("The key is in the vault."), "additional_kwargs": {"bioma": "FACT"}}
    messages = [system(), user("again"), fact, *[reply("ok"), user("more")] * 10, reply("ok"), user("again")]
    sent = ctxlab.Pruner("apoptosis")(messages).messages
    assert sent[1] is fact
    assert sent[-1] is messages[-1]
    assert not any(message is messages[1] for message in sent)


def test_a_separate_system_prompt_is_not_part_of_the_stable_prefix():
    messages = [user("first"), *[reply("ok"), user("more")] * 12]
    pruned = ctxlab.Pruner("apoptosis:stable_prefix=1")(messages, system="Be brief.")
    assert (pruned.messages[0], pruned.system) == (messages[0], "Be brief.")
    assert pruned.audit.edits[0].index == 1
