import pytest

import ctxlab
from tests.support.chats import bulk, reply, system, user


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("The invoiceExporter retries three times.", "How often does the exporter retry an invoice?"),
        ("引っ越しは三月十日です。", "引っ越しはいつですか"),
    ],
)
def test_an_old_message_comes_back_when_the_newest_asks_about_it(fact, question):
    messages = [system(), user(fact)]
    for number in range(20):
        messages += [reply(bulk(number, 4)), user(f"Go on with part {number}.")]
    pruner = ctxlab.Pruner("relevance:budget=100,recent=1")
    assert user(fact) not in ctxlab.Pruner("window:budget=100")([*messages, reply("ok"), user(question)]).messages
    pruned = pruner([*messages, reply("ok"), user(question)])
    assert user(fact) in pruned.messages
    assert pruned.audit.tokens_after <= 100
