import pytest

import ctxlab
from tests.support.chats import bulk, call, reply, result, user

LATER, EARLIER = "[Same text as in a later message]", "[Same text as in an earlier message]"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [("dedupe", [LATER, LATER, bulk(1), "ok"]), ("dedupe:keep=oldest", [bulk(1), EARLIER, EARLIER, "ok"])],
)
def test_one_copy_stays(spec, expected):
    messages = [user("Go.")]
    for id, text in zip("abcd", (bulk(1), bulk(1), bulk(1), "ok"), strict=True):
        messages += [call(id), result(id, text)]
    assert [m["content"] for m in ctxlab.Pruner(spec)(messages).messages if m["role"] == "tool"] == expected


def test_a_repeated_instruction_stays():
    messages = [user(bulk(1)), reply("ok"), user(bulk(1)), reply("ok"), user("Go.")]
    assert ctxlab.Pruner("dedupe")(messages).messages == messages


def test_the_other_copy_comes_back_when_an_earlier_strategy_drops_the_one_kept():
    messages = [user("Go.")]
    for id, text in zip("abcd", (bulk(1), bulk(1), bulk(2), "ok"), strict=True):
        messages += [call(id), result(id, text)]
    sent = ctxlab.Pruner("window:budget=900+dedupe:keep=oldest")(messages).messages
    assert [m["content"] for m in sent if m["role"] == "tool"] == [bulk(1), bulk(2), "ok"]
