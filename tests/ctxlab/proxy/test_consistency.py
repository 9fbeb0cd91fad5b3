"""An agent on a model that binds its thinking, against a provider that keeps a cache and checks signatures."""

import json
import random
from types import SimpleNamespace

import httpx
import pytest

import ctxlab
from ctxlab.live import conversations
from ctxlab.live.failures import warn
from tests.support.chats import bulk
from tests.support.proxy import MASK, proxying, sessions_in
from tests.support.signing_provider import SigningProvider
from tests.support.workspace import eventually

ASK = "Your task is to create a detailed summary of the conversation so far."
SUMMARY = "The user asked for the files to be read, and all of them were plain filler."
CLAUDE_CODE = {"x-claude-code-session-id": "one"}


class Agent:
    """It keeps the whole history, and marks its last message for the cache, as Claude Code does."""

    def __init__(self, http):
        self.http, self.now, self.history, self.calls_left = http, 0, [], 0
        self.model, self.headers, self.lines = "claude-opus-5-5", {}, 30
        self.provider = SigningProvider(self.script, lambda: self.now)

    def script(self, body, headers):
        number = len(self.provider.requests)
        thinking = {"type": "thinking", "thinking": f"Thought {number}."}
        if ASK in json.dumps(body["messages"][-2:]):
            return [{"type": "text", "text": f"<analysis>Hm.</analysis>\n<summary>\n{SUMMARY}\n</summary>"}]
        if not self.calls_left:
            return [thinking, {"type": "text", "text": f"Done {number}."}]
        self.calls_left -= 1
        return [thinking, {"type": "tool_use", "id": f"t{number}", "name": "bash", "input": {"cmd": f"make {number}"}}]

    def post(self, server, messages=None, path=""):
        *earlier, last = messages or self.history
        marked = last | {"content": [*last["content"][:-1], last["content"][-1] | {"cache_control": {"type": "x"}}]}
        body = {"model": self.model, "max_tokens": 9, "thinking": {"type": "adaptive"}, "messages": [*earlier, marked]}
        return self.http.post(f"{server.url}/v1/messages{path}", json=body, headers=self.headers)

    def step(self, server):
        """One request. Returns whether the tool loop goes on."""
        content = self.post(server).raise_for_status().json()["content"]
        self.history.append({"role": "assistant", "content": content})
        if id := content[-1].get("id"):
            output = bulk(len(self.history), self.lines)
            self.history.append(user({"type": "tool_result", "tool_use_id": id, "content": output}))
        return bool(id)

    def say(self, calls=3):
        self.calls_left = calls
        self.history.append(user(f"Task {len(self.history)}."))

    def work(self, server, calls=3):
        self.say(calls)
        while self.step(server):
            pass

    @property
    def sent(self):
        return json.dumps(self.provider.requests[-1])

    @property
    def is_pruned(self):
        return json.dumps(self.history[2]["content"][0]["content"]) not in self.sent

    @property
    def hit_the_cache(self):
        before, last = self.provider.usages[-2:]
        return (
            last["cache_read_input_tokens"] >= before["cache_read_input_tokens"] + before["cache_creation_input_tokens"]
        )


def user(*blocks):
    return {"role": "user", "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]}


@pytest.fixture
def agent(http, monkeypatch):
    warn.cache_clear()
    agent = Agent(http)
    monkeypatch.setattr(conversations, "time", SimpleNamespace(time=lambda: agent.now))
    with agent.provider:
        yield agent


def pruned_by_distill(agent, proxy):
    """A long session with large outputs, and then a pause that outlasts the cache."""
    agent.lines = 300
    agent.work(proxy, 15)
    agent.work(proxy, 15)
    agent.now += 4000
    agent.work(proxy, 2)
    assert agent.is_pruned


@pytest.mark.parametrize("mid_loop", [False, True])
def test_a_summary_reads_the_cache_and_its_session_goes_on(agent, folder, mid_loop):
    with proxying(agent.provider.url, "distill", folder, 2**22) as proxy:
        pruned_by_distill(agent, proxy)
        asking = [*agent.history, user(ASK)]
        if mid_loop:
            agent.say()
            agent.step(proxy)
            asking = [*agent.history[:-1], user(*agent.history[-1]["content"], ASK)]
        turns = len(agent.provider.requests)
        agent.post(proxy, asking).raise_for_status()
        assert agent.hit_the_cache and agent.is_pruned and ASK in agent.sent
        agent.history = [user(f"This session is being continued from a previous conversation.\n{SUMMARY}")]
        agent.work(proxy, 1)
    (session,) = sessions_in(folder)
    assert (len(session.turns), len(session.compactions)) == (turns + 2, 1)
    assert [call.kind for call in session.extra_calls] == ["compaction"]
    assert len(session.history()) == 5 and not any(ASK in message.text for message in session.messages)
    assert not agent.provider.refused


def test_claude_codes_session_stays_one_across_a_compaction_and_a_restart(agent, folder):
    agent.headers = CLAUDE_CODE
    with proxying(agent.provider.url, None, folder) as proxy:
        agent.work(proxy)
        agent.post(proxy, [*agent.history, user(ASK)])
    agent.history = [user(f"This session is being continued from a previous conversation.\n{SUMMARY}")]
    for _ in range(2):
        with proxying(agent.provider.url, None, folder) as proxy:
            agent.work(proxy, 1)
    assert [len(session.turns) for session in sessions_in(folder)] == [8]


def test_claude_codes_titles_and_suggestions_are_billed_to_its_session_and_are_no_turns(agent, folder):
    agent.headers = CLAUDE_CODE
    with proxying(agent.provider.url, MASK, folder) as proxy:
        for number in range(2):
            agent.calls_left = 0
            agent.post(proxy, [user(f"Write title {number}.")])
            agent.work(proxy)
            agent.post(proxy, [*agent.history, user("[SUGGESTION MODE: Suggest what the user might type next.]")])
            assert agent.hit_the_cache
    (session,) = sessions_in(folder)
    assert (len(session.turns), session.compactions) == (8, ())
    assert [call.kind for call in session.extra_calls] == ["side"] * 4 and not agent.provider.refused


def test_a_reply_that_the_agent_keeps_behind_its_summary_loses_its_thinking_once(agent, folder):
    with proxying(agent.provider.url, "distill", folder) as proxy:
        agent.work(proxy)
        eventually(lambda: sum(len(session.turns) for session in sessions_in(folder)) == 4)
        agent.history = [user(SUMMARY), agent.history[-1]]
        agent.work(proxy, 1)
    assert "Thought 4." not in agent.sent and "Thought 5." in agent.sent
    assert agent.hit_the_cache and not agent.provider.refused


def test_count_tokens_counts_what_would_be_sent_and_leaves_no_trace(agent, folder):
    with proxying(agent.provider.url, "distill", folder, 2**22) as proxy:
        pruned_by_distill(agent, proxy)
        agent.say(0)
        counted = agent.post(proxy, path="/count_tokens").raise_for_status().json()["input_tokens"]
        agent.step(proxy)
    usage = agent.provider.usages[-1]
    assert counted == usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
    assert len(sessions_in(folder)[0].turns) == len(agent.provider.requests)
    assert agent.is_pruned and not agent.provider.refused


def test_after_a_restart_distill_knows_of_a_pause_and_then_keeps_the_cache(agent, folder):
    agent.lines = 300
    with proxying(agent.provider.url, "distill", folder, 2**22) as proxy:
        agent.work(proxy, 15)
        agent.work(proxy, 15)
    agent.now += 4000
    agent.say()
    for _ in range(2):
        with proxying(agent.provider.url, "distill", folder, 2**22) as proxy:
            agent.step(proxy)
    assert agent.is_pruned and agent.hit_the_cache and not agent.provider.refused
    assert (folder / ".paused").read_text().split()[1:] == ["4000"]


@pytest.mark.parametrize("recording", [True, False])
def test_joining_waits_for_the_loops_end_and_strips_once(agent, folder, recording):
    agent.work(agent.provider)
    agent.say()
    agent.step(agent.provider)
    with proxying(agent.provider.url, MASK, folder if recording else None) as proxy:
        while agent.step(proxy):
            assert agent.hit_the_cache and not agent.is_pruned
        agent.say()
        agent.step(proxy)
    with proxying(agent.provider.url, MASK, folder if recording else None) as proxy:
        agent.step(proxy)
    assert agent.is_pruned and agent.hit_the_cache and not agent.provider.refused


@pytest.mark.parametrize("cause", ["no spec", "fault", "refusal"])
def test_leaving_strips_once_and_later_thinking_stays(agent, folder, monkeypatch, cause):
    with proxying(agent.provider.url, MASK, folder) as proxy:
        agent.work(proxy)
        agent.work(proxy)
        assert agent.is_pruned
    with proxying(agent.provider.url, None if cause == "no spec" else MASK, folder) as proxy:
        if cause == "fault":
            monkeypatch.setattr(ctxlab.Pruner, "__call__", lambda *given, **named: 1 / 0)
        agent.provider.statuses = [400] * (cause == "refusal")
        agent.work(proxy)
        agent.work(proxy, 0)
    assert not agent.is_pruned and agent.hit_the_cache and not agent.provider.refused
    assert [f"Thought {number}." in agent.sent for number in range(1, 13)] == [True] * 4 + [False] * 4 + [True] * 4


@pytest.mark.parametrize("status", [429, 529, 500])
def test_a_refusal_and_then_an_overload_is_no_verdict_on_pruning(agent, folder, caplog, status):
    with proxying(agent.provider.url, MASK, folder) as proxy:
        agent.work(proxy)
        agent.say()
        agent.provider.statuses = [400, status]
        assert agent.post(proxy).status_code == status
        agent.step(proxy)
        agent.step(proxy)
    assert agent.is_pruned and agent.hit_the_cache and not agent.provider.refused and "refused" not in caplog.text


def test_if_the_notes_on_signatures_are_lost_one_refusal_mends_it(agent, tmp_path):
    with proxying(agent.provider.url, MASK, tmp_path / "one") as proxy:
        agent.work(proxy)
        agent.say()
        agent.step(proxy)
    with proxying(agent.provider.url, MASK, tmp_path / "other") as proxy:
        agent.step(proxy)
        agent.step(proxy)
    assert agent.is_pruned and agent.hit_the_cache and len(agent.provider.refused) == 1


@pytest.mark.parametrize("seed", range(3))
def test_no_change_of_spec_or_model_gets_a_request_refused(agent, folder, seed):
    rng = random.Random(seed)
    agent.say()
    for _ in range(8):
        with proxying(agent.provider.url, rng.choice([None, MASK, "window:budget=900", "distill"]), folder) as proxy:
            agent.model = rng.choice(["claude-opus-5-5", "claude-sonnet-5-5"])
            for _ in range(rng.randint(1, 5)):
                agent.post(proxy, path="/count_tokens")
                if not agent.step(proxy):
                    agent.post(proxy, [*agent.history, user(ASK)])
                    agent.say()
    assert not agent.provider.refused


def test_a_reminder_after_a_tool_result_does_not_end_the_loop(agent, folder):
    with proxying(agent.provider.url, MASK, folder) as proxy:
        agent.say(4)
        while agent.step(proxy):
            agent.history.append({"role": "system", "content": [{"type": "text", "text": "A file has changed."}]})
    assert not agent.is_pruned and agent.hit_the_cache and not agent.provider.refused


def test_with_drop_block_one_long_loop_is_pruned(agent, folder):
    with proxying(agent.provider.url, MASK, folder, long_loops="drop-block") as proxy:
        agent.work(proxy)
    assert agent.is_pruned and not agent.provider.refused


def test_the_providers_own_editing_is_asked_for_on_every_request(agent, folder):
    with proxying(agent.provider.url, MASK, folder, long_loops="provider") as proxy:
        agent.work(proxy)
    edits = [[edit["type"] for edit in sent["context_management"]["edits"]] for sent in agent.provider.requests]
    assert edits == [["clear_tool_uses_20250919"]] * 4


@pytest.mark.parametrize("limit", ["body", "window"])
@pytest.mark.parametrize("headers", [CLAUDE_CODE, {}], ids=["Claude Code", "an app"])
def test_claude_code_is_told_once_to_compact_before_its_whole_history_is_too_large(agent, headers, limit):
    agent.headers, agent.model, statuses = headers, "claude-haiku-4-5", []
    agent.lines, most = (30, 30_000) if limit == "body" else (1200, 2**22)
    agent.provider.problems = lambda *given: []  # this model checks no signature
    with proxying(agent.provider.url, MASK, max_body=most) as proxy:
        agent.say(15)
        for _ in range(16):
            agent.calls_left = 1
            try:
                agent.step(proxy)
            except httpx.HTTPStatusError as error:
                statuses.append((error.response.status_code, "prompt is too long" in error.response.text))
    assert statuses == [(400, True)] * bool(headers)
