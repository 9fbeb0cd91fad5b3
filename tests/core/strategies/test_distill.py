import json

import pytest

import ctxlab
from ctxlab.sample_sessions import FOLDER
from tests.support.chats import agent_run, bulk, call, reply, result, user

STRENGTHS = "gentle", "normal", "hard"
WRITES = {"model": "gpt-5.1"}, {"cache_seconds": 3600}


def with_first_result(text, rounds=40):
    messages = agent_run(rounds)
    messages[3] = result("c0", text)
    return messages


def test_an_old_output_keeps_its_identifiers_and_says_what_was_cut():
    messages = with_first_result(f"{bulk(0)}\nthe vendor code is ACME_7731 as of today\n{bulk(99)}", rounds=120)
    left = ctxlab.Pruner("distill")(messages).messages[3]["content"]
    assert left.startswith("[Old output: ")
    assert "lines cut" in left
    assert "ACME_7731" in left
    assert len(left) < len(messages[3]["content"]) / 3


def test_json_output_keeps_values_beside_their_keys():
    order = {"order": {"order_id": "#W2378156", "status": "delivered"}, "log": bulk(0)}
    left = ctxlab.Pruner("distill:share=0.3")(with_first_result(json.dumps(order))).messages[3]["content"]
    assert "order: order_id=#W2378156, status=delivered" in left


def test_it_edits_rarely_and_saves_money():
    summary = ctxlab.replay(agent_run(120), "distill").summary
    assert 0 < summary.cache_breaks <= summary.turns / 8
    assert summary.relative_cost < 0.7
    assert summary.instructions_kept == 1


def test_old_arguments_leave_their_call_and_are_noted_in_its_result():
    old = "\n".join(f"    total = total + price_of(item_{number})" for number in range(40))
    messages = agent_run(120)
    messages[2] = call("c0", "edit", path="cart.py", old=f"{old}\n    return legacy_rounding(total)", new=old)
    sent = ctxlab.Pruner("distill")(messages).messages
    assert {"new": old} | json.loads(sent[2]["tool_calls"][0]["function"]["arguments"]) == {
        "path": "cart.py",
        "new": old,
    }
    assert "[Left out of the call, its old: " in sent[3]["content"]
    assert ctxlab.Pruner("distill:inputs=false")(messages).messages[2] is messages[2]


def test_each_strength_cuts_more_than_the_one_before():
    (session,) = ctxlab.load(FOLDER / "coding-agent.jsonl")
    gentle, normal, hard = (ctxlab.replay(session, f"distill:strength={each}").summary.tokens for each in STRENGTHS)
    assert gentle > normal > hard


def test_a_short_session_is_not_edited_unless_the_cuts_are_set_by_hand():
    messages = agent_run(8)
    assert not ctxlab.Pruner("distill")(messages).audit.edits
    left = ctxlab.Pruner("distill:batch=1,patience=0")(messages).messages[3]["content"]
    assert 0.15 < len(left) / len(messages[3]["content"]) < 0.4


def first_edit(spec, times=None, **options):
    """How many messages there were then."""
    messages, pruner = agent_run(80, tool="lint"), ctxlab.Pruner(spec, **options)
    for end in range(2, len(messages), 2):
        if pruner(messages[:end], times=(times or ())[:end]).audit.edits:
            return end
    return None


def test_it_edits_as_soon_as_a_pause_has_let_the_cache_expire():
    times, spec = [0] * 31 + [1000] * 200, "distill:cache_seconds=300"
    assert first_edit(spec, times) == 32 < first_edit(spec)
    assert first_edit(f"{spec},clock=false", times) == first_edit(spec, [0] * 231) == first_edit(spec)


def test_large_file_reads_are_cut_after_a_pause():
    messages = [*agent_run(15, lines=300, tool="Read"), user("Now the docs.")]
    assert ctxlab.Pruner("distill")(messages, times=[0] * (len(messages) - 1) + [9999]).audit.reduction > 0.5


def test_a_reused_pruner_follows_times_that_change():
    messages, pruner = agent_run(15, tool="lint")[:-1], ctxlab.Pruner("distill:cache_seconds=300")
    paused = [0] * 31 + [1000]
    assert not pruner(messages).audit.edits
    assert pruner(messages, times=paused).audit.edits
    assert not pruner(messages, times=[0] * 32).audit.edits
    with pytest.raises(ctxlab.CtxlabError, match="2 entries, for 32 messages"):
        pruner(messages, times=[0, 1])


def test_the_dearer_a_cache_write_the_fewer_the_checkpoints():
    messages = agent_run(150, tool="lint")
    cheap, dear = (ctxlab.replay(messages, "distill", **options).summary.cache_breaks for options in WRITES)
    assert cheap > dear > 0


def test_a_one_hour_mark_counts_as_the_lifetime():
    messages, times = agent_run(15, tool="lint")[:-1], [0] * 31 + [1000]
    marked = [*messages[:-1], {**messages[-1], "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    assert ctxlab.Pruner("distill")(messages, times=times).audit.edits
    assert not ctxlab.Pruner("distill")(marked, times=times).audit.edits


def test_what_a_person_said_inside_a_result_stays():
    refusal = "The tool use was rejected. To tell you how to proceed, the user said:\n" + "never touch that file " * 20
    assert ctxlab.Pruner("distill")(with_first_result(refusal)).messages[3]["content"] == refusal


def test_under_a_budget_typed_messages_go_last():
    messages = []
    for number in range(30):
        messages += [user(f"Rule {number}."), reply(bulk(number, 8))]
    pruned = ctxlab.Pruner("distill:budget=600")([*messages, user("Go.")])
    assert pruned.audit.tokens_after <= 600
    assert sum(message["role"] == "user" for message in pruned.messages) == 31
