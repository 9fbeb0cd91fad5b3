import json

import ctxlab
from tests.support.chats import agent_run, bulk, call, reply, result, user


def with_first_result(text, rounds=40):
    messages = agent_run(rounds)
    messages[3] = result("c0", text)
    return messages


def test_an_old_output_keeps_its_identifiers_and_says_what_was_cut():
    messages = with_first_result(f"{bulk(0)}\nthe vendor code is ACME_7731 as of today\n{bulk(99)}")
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


def test_arguments_lose_only_lines_that_stand_elsewhere_and_stay_json():
    old = "\n".join(f"    total = total + price_of(item_{number})" for number in range(12))
    messages = agent_run(40)
    messages[2] = call("c0", "edit", path="cart.py", old=f"{old}\n    return legacy_rounding(total)", new=old)
    sent = ctxlab.Pruner("distill")(messages).messages[2]
    arguments = json.loads(sent["tool_calls"][0]["function"]["arguments"])
    assert (arguments["path"], arguments["new"]) == ("cart.py", old)
    assert arguments["old"].split("\n")[1:] == ["…", "    return legacy_rounding(total)"]
    assert ctxlab.Pruner("distill:inputs=false")(messages).messages[2] is messages[2]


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
