"""Tool loops through the real SDKs, against a provider that refuses invalid requests."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import zstandard

import ctxlab
from ctxlab.core.billing.ledger import ledger
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.model import Usage
from ctxlab.proxy.journals import Journals
from ctxlab.storage.journal import Journal
from tests.support.calls import said, tool_round
from tests.support.chats import agent_run, user, with_replies
from tests.support.provider_server import Reply
from tests.support.proxy import MASK, PATHS, client_of, proxying, reply_to, sessions_in, tool_loop
from tests.support.strict_provider import MANY_SHELVES, look, shelves_in

CHAT = PATHS["chat"]
REQUEST = {"model": "gpt-4o", "messages": agent_run(4)[:-1]}


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", [*PATHS, "beta"])
def test_a_tool_loop_is_pruned_and_recorded_whole(provider, folder, caplog, api, streamed):
    provider.script_loop()
    with proxying(provider.url, MASK, folder) as proxy:
        tool_loop(client_of(proxy, api), api, streamed=streamed)
    assert [shelves_in(request) for request in provider.requests] == ["", "A", "B", "C", "D"]
    (session,) = sessions_in(folder)
    assert [result.text for message in session.messages for result in message.results] == list(map(look, "ABCD"))
    usages = [session.messages[index].usage for index in session.turns]
    assert [(usage.prompt, usage.cache_read, usage.output) for usage in usages] == [(100, 40, 7)] * 5
    assert session.messages[-1].text == "All are full."
    assert not (session.compactions or provider.refused or caplog.records)


@pytest.mark.parametrize("spec", ["window:budget=450", "relevance:budget=450,recent=1"])
@pytest.mark.parametrize("api", PATHS)
def test_other_strategies_send_valid_requests(provider, api, spec):
    provider.script_loop()
    with proxying(provider.url, spec) as proxy:
        tool_loop(client_of(proxy, api), api)
    assert shelves_in(provider.requests[-1]) in ("D", "CD")
    assert not provider.refused


def test_the_stand_in_does_refuse(provider):
    with proxying(provider.url) as proxy, pytest.raises(openai.BadRequestError, match="answered by"):
        reply_to(proxy.openai(), "chat", agent_run(1)[:3])


@pytest.mark.parametrize("spec", [None, "mask:keep=10"])
def test_a_request_with_nothing_to_prune_keeps_its_bytes(provider, folder, http, spec):
    body = json.dumps(REQUEST, indent=3).encode()
    with proxying(provider.url, spec, folder) as proxy:
        http.post(proxy.url + CHAT, content=body)
    assert provider.received[0].body == body


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
@pytest.mark.parametrize("spec", [None, MASK])
def test_a_compressed_request_is_read(provider, folder, http, spec, encoding, pack):
    body = pack(json.dumps(REQUEST).encode())
    with proxying(provider.url, spec, folder) as proxy:
        assert http.post(proxy.url + CHAT, content=body, headers={"content-encoding": encoding}).status_code == 200
    assert provider.requests[0]["messages"] == ctxlab.Pruner(spec or "none")(REQUEST["messages"]).messages
    assert (provider.received[0].body == body) == (spec is None)
    assert len(sessions_in(folder)[0].messages) == 11


def test_half_a_surrogate_pair_survives(provider, folder, http):
    messages = [*REQUEST["messages"], user("日本語 \\\ud83d")]
    with proxying(provider.url, MASK, folder) as proxy:
        http.post(proxy.url + CHAT, content=json.dumps(REQUEST | {"messages": messages}))
    assert provider.requests[0]["messages"] == ctxlab.Pruner(MASK)(messages).messages != messages
    assert len(sessions_in(folder)) == 1


@pytest.mark.parametrize("api", PATHS)
def test_distill_at_its_defaults_gives_the_same_bytes_after_a_restart(provider, folder, api):
    provider.script_loop(MANY_SHELVES)
    with proxying(provider.url, "distill", folder, 2**22) as proxy:
        history = tool_loop(client_of(proxy, api), api, MANY_SHELVES)
    with proxying(provider.url, "distill", folder, 2**22) as proxy:
        reply_to(client_of(proxy, api), api, history)
    assert provider.received[-1].body == provider.received[-2].body
    assert shelves_in(provider.requests[-1])[0] != "a" and not provider.refused
    assert [len(session.turns) for session in sessions_in(folder)] == [len(MANY_SHELVES) + 2]


def test_interleaved_conversations_are_told_apart_even_with_one_opening(provider, folder):
    histories = {"A": [user("Check.")], "B": [user("Check.")], "C": [user("You are a subagent. Look.")]}
    with proxying(provider.url, MASK, folder) as proxy:
        client = proxy.anthropic()
        for _ in range(3):
            for shelf, history in histories.items():
                provider.say(Reply(tool=("look", {"shelf": shelf})))
                history += tool_round("anthropic", reply_to(client, "anthropic", history), look(shelf))
    assert [shelves_in(request) for request in provider.requests[3:]] == list("ABCABC")
    outputs = [[result.text for m in session.messages for result in m.results] for session in sessions_in(folder)]
    assert sorted(outputs) == [[look(shelf)] * 2 for shelf in "ABC"]


def test_one_conversation_does_not_wait_for_anothers_pruning(provider, http, monkeypatch):
    streams = 50
    all_pruning, real = threading.Barrier(streams, timeout=20), ctxlab.Pruner._prune_list

    def send(number):
        request = {"model": "gpt-4o", "stream": True, "messages": [user(f"Task {number}."), *agent_run(2)[2:-1]]}
        return http.post(proxy.url + CHAT, json=request, timeout=30).status_code

    with proxying(provider.url, MASK) as proxy, ThreadPoolExecutor(streams) as pool:
        monkeypatch.setattr(ctxlab.Pruner, "_prune_list", lambda *given: (all_pruning.wait(), real(*given))[1])
        assert list(pool.map(send, range(streams))) == [200] * streams
    assert not all_pruning.broken


@pytest.mark.parametrize("api", PATHS)
def test_a_refused_request_is_sent_whole_once_and_its_conversation_left_alone(provider, folder, caplog, api):
    provider.also_refuses = lambda body: ["no"] * (shelves_in(body) == "B")
    provider.script_loop()
    with proxying(provider.url, MASK, folder) as proxy:
        history = tool_loop(client_of(proxy, api), api)
    assert [shelves_in(request) for request in provider.requests] == ["", "A", "AB", "ABC", "ABCD"]
    assert len(provider.refused) == caplog.text.count("refused a pruned request") == 1
    (session,) = sessions_in(folder)
    (alerted,) = [audit for audit in session.meta["audits"].values() if "alert" in audit]
    assert alerted["tokens_after"] == alerted["tokens_before"]
    with proxying(provider.url, MASK, folder) as proxy:
        reply_to(client_of(proxy, api), api, history)
        reply_to(client_of(proxy, api), api, [said(api, "Another task."), *history[1:]])
    assert [shelves_in(request) for request in provider.requests[-2:]] == ["ABCD", "D"]


def test_a_request_that_is_refused_whole_too_does_not_stop_pruning(provider, http):
    provider.say(Reply(status=400), Reply(status=400))
    with proxying(provider.url, MASK) as proxy:
        assert [http.post(proxy.url + CHAT, json=REQUEST).status_code for _ in range(2)] == [400, 200]
    assert [request == REQUEST for request in provider.requests] == [False, True, False]


@pytest.mark.parametrize("api", PATHS)
def test_a_request_for_a_summary_gets_the_cached_context_and_no_new_cut(provider, api):
    provider.script_loop("ABC")
    with proxying(provider.url, MASK) as proxy:
        client, history = client_of(proxy, api), [said(api, "Check the shelves.")]
        for shelf in "ABC":
            history += tool_round(api, reply_to(client, api, history), look(shelf))
        reply_to(client, api, [*history, said(api, "Your task is to create a detailed summary of the conversation.")])
    assert [shelves_in(request) for request in provider.requests[-2:]] == ["B", "BC"]
    assert not provider.refused


def test_hundreds_of_conversations_in_turn_are_neither_rebuilt_nor_read_again(provider, folder, http, monkeypatch):
    made = []
    for kind in (ctxlab.pruner.Context, Journal):
        monkeypatch.setattr(kind, "__init__", lambda *a, real=kind.__init__, **k: made.append(1) or real(*a, **k))
    with proxying(provider.url, MASK, folder) as proxy:
        for end in (4, 6):
            for number in range(140):
                messages = [user(f"Task {number}."), *agent_run(2, 1)[2:end]]
                http.post(proxy.url + CHAT, json=REQUEST | {"messages": messages}).raise_for_status()
    assert len(made) == 1 + 140 * 3  # the check of the spec; a context, a journal and its draft for each


def test_a_fault_in_pruning_sends_the_request_as_it_came(provider, folder, http, monkeypatch, caplog):
    with proxying(provider.url, MASK, folder) as proxy:
        monkeypatch.setattr(ctxlab.Pruner, "_prune_list", lambda *given: 1 / 0)
        assert http.post(proxy.url + CHAT, json=REQUEST).status_code == 200
    assert provider.requests == [REQUEST]
    assert "sent whole" in caplog.text and len(sessions_in(folder)) == 1


def test_a_full_disk_fails_no_call(provider, folder, monkeypatch, caplog):
    def full(*given):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Journals, "record", full)
    provider.script_loop()
    with proxying(provider.url, MASK, folder) as proxy:
        tool_loop(proxy.openai(), "chat", streamed=True)
    assert len(provider.requests) == 5
    assert caplog.text.count("No space left") == 1


@pytest.mark.parametrize("body", [b"", b"[1]", b"{", b'{"messages": 3}', b'{"messages": [7]}', b"[" * 100_000], ids=len)
def test_a_body_that_we_cannot_read_is_the_providers_to_judge(provider, folder, http, body):
    provider.acts.append(lambda handler: handler.send(418, "text/plain", "odd"))
    with proxying(provider.url, MASK, folder) as proxy:
        assert http.post(proxy.url + CHAT, content=body).status_code == 418
    assert [received.body for received in provider.received] == [body]


def test_tasks_that_open_with_the_same_notes_have_a_journal_each(provider, folder):
    with proxying(provider.url, None, folder) as proxy:
        for task in ("Count.", "Sort."):
            provider.script_loop("A")
            tool_loop(proxy.openai(), "chat", "A", history=[user("You are in /shop."), user(task)])
    assert [len(session.turns) for session in sessions_in(folder)] == [2, 2]
    assert len(list(folder.glob("*.jsonl"))) == 2


def test_a_clock_in_the_system_prompt_is_a_changed_prefix_and_a_summary_a_compaction(provider, folder, http):
    history = [user("Plan the move.")]
    with proxying(provider.url, None, folder) as proxy:
        for minute in range(4):
            if minute == 3:
                history[1:-2] = []
            provider.say(
                Reply(
                    answer := f"Pack the crates of room {minute} first, and label each with its floor and its weight."
                )
            )
            request = {"model": "claude-sonnet-4-5", "max_tokens": 9, "system": f"It is 9:0{minute}."}
            http.post(proxy.url + PATHS["anthropic"], json=request | {"messages": history}).raise_for_status()
            history += [{"role": "assistant", "content": answer}, user(f"Room {minute} is packed.")]
    (session,) = sessions_in(folder)
    billed = with_replies(session, usage=lambda n: Usage(9000 + 500 * n, 20, 0, 9000 + 500 * n))
    assert [miss.cause for miss in ledger(billed, Pricing()).misses] == [*["changed prefix"] * 2, "compaction"]


def test_replies_that_a_request_only_names_are_recorded_once_and_sent_as_names(provider, folder):
    history = [user("One.")]
    with proxying(provider.url, MASK, folder) as proxy:
        for text in ("Two.", "Three.", "Four."):
            (item,) = reply_to(proxy.openai(), "responses", history).output
            history += [{"type": "item_reference", "id": item.id}, user(text)]
    assert provider.requests[-1]["input"] == history[:5]
    (session,) = sessions_in(folder)
    assert [message.role for message in session.messages] == ["system", *["user", "assistant"] * 3]
    assert not session.compactions
