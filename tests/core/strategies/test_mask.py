import pytest

import ctxlab
from ctxlab.core.strategies.mask import MASK
from tests.support.chats import agent_run, bulk, call, reply, result, user


def masked(spec, messages):
    sent = ctxlab.Pruner(spec)(messages).messages
    return [message["tool_call_id"] for message in sent if message["content"] == MASK]


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        ("mask:keep=3", 7),
        ("mask:keep=3,step=5", 5),
        ("mask:keep=3,step=8", 0),
        ("mask:keep=0", 9),  # the newest round is protected
        ("mask:keep=3,trigger=100000", 0),
        ("mask:keep=3,trigger=1000", 7),
        ("mask:keep=3,clear_at_least=1000", 6),
    ],
)
def test_it_masks_the_oldest_results(spec, count):
    assert masked(spec, agent_run(10)) == [f"c{number}" for number in range(count)]


def test_excluded_tools_are_neither_masked_nor_counted():
    messages = [user("Go.")]
    for id, name in zip("abcd", ("read", "notes", "read", "notes"), strict=True):
        messages += [call(id, name), result(id, bulk(1))]
    assert masked("mask:keep=1,exclude=notes|other", messages) == ["a"]


def test_inputs_empties_the_arguments_of_masked_calls_only():
    sent = ctxlab.Pruner("mask:keep=1,inputs=true")(agent_run(2)).messages
    assert [m["tool_calls"][0]["function"]["arguments"] for m in sent if m.get("tool_calls")] == [
        "{}",
        '{"path": "src/file_1.py"}',
    ]


def test_output_that_comes_as_a_user_message_is_masked_and_the_task_is_not():
    output = user(f"<returncode>0</returncode>\n<output>\n{bulk(1)}</output>")
    messages = [user(bulk(0)), reply("ls"), output, reply("ls"), dict(output)]
    assert [m["content"] for m in ctxlab.Pruner("mask:keep=1")(messages).messages][::2] == [
        bulk(0),
        MASK,
        output["content"],
    ]
