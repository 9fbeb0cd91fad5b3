"""The reference transcripts, against counts and totals worked out here from the bare JSON."""

import json
import re
from functools import cache
from itertools import groupby

import pytest

from benchmarks.download import SOURCES, read_sources
from ctxlab.core import formats
from ctxlab.core.providers.anthropic import to_anthropic
from ctxlab.core.providers.openai_chat import to_openai
from tests.support.provider_rules import anthropic_refusals, openai_refusals
from tests.support.shared import TRANSCRIPTS, needs_data
from tests.support.transcripts import values_in

pytestmark = needs_data


def files(*folders):
    found = [path for folder in folders for path in sorted(TRANSCRIPTS.glob(f"{folder}/**/*.*")) if path.is_file()]
    return pytest.mark.parametrize(
        "path", [p for p in found if p.parent.name != "LICENSES"], ids=lambda path: path.name
    )


@cache
def loaded(path):
    report = formats.ReadReport()
    sessions = list(formats.read(path, report))
    assert (report.skipped, report.notes) == ([], [])
    return sessions


def messages(path):
    return [message for session in loaded(path) for message in session.messages]


def records(path):
    values = values_in(path.read_bytes())
    return values[0] if isinstance(values[0], list) else values


def counts(path):
    """Replies, calls and results."""
    found = messages(path)
    return (
        sum(m.role == "assistant" for m in found),
        sum(len(m.calls) for m in found),
        sum(len(m.results) for m in found),
    )


def usage(path):
    used = [message.usage for message in messages(path) if message.usage]
    return sum(one.prompt for one in used), sum(one.output for one in used)


def totals(dicts, prompt, output):
    return tuple(sum(one.get(key) or 0 for one in dicts for key in keys.split()) for keys in (prompt, output))


def test_every_listed_file_loads_under_an_id_of_its_own():
    listed = [TRANSCRIPTS.parent / source.file for source in read_sources(SOURCES)]
    paths = [path for path in listed if path.is_relative_to(TRANSCRIPTS)]
    ids = [session.id for path in paths for session in loaded(path)]
    assert len(set(ids)) == len(ids) >= len(paths) > 0


@files("*")
def test_written_back_equal_and_converted_without_losing_a_call(path):
    sessions = loaded(path)
    if sessions[0].format in formats.WRITABLE:
        assert values_in(formats.write(sessions)) == values_in(path.read_bytes())
    for session in sessions:
        if not session.messages[-1].calls:  # else the next move is the caller's
            assert openai_refusals(to_openai(session)) == anthropic_refusals(to_anthropic(session)[1]) == []
    for target in ("openai-chat", "anthropic"):
        (again,) = formats.read_bytes(formats.write(sessions[0], target), "again")
        calls, calls_again = ([call for m in s.messages for call in m.calls] for s in (sessions[0], again))
        assert len(calls_again) == len(calls)


@files("claude-code")
def test_claude_code(path):
    lines = [line["message"] for line in records(path) if line["type"] in ("user", "assistant")]
    replies = {line["id"]: line["usage"] for line in lines if line["role"] == "assistant"}
    blocks = [block["type"] for line in lines if isinstance(line["content"], list) for block in line["content"]]
    assert counts(path) == (len(replies), blocks.count("tool_use"), blocks.count("tool_result"))
    mid_turn = sum(line.get("operation") == "remove" for line in records(path))
    assert len(messages(path)) == len(replies) + sum(line["role"] == "user" for line in lines) + mid_turn
    prompt = "input_tokens cache_read_input_tokens cache_creation_input_tokens"
    assert usage(path) == totals(replies.values(), prompt, "output_tokens")


@files("codex")
def test_codex(path):
    lines = records(path)
    kinds = [line["payload"]["type"] for line in lines if line["type"] == "response_item"]
    calls = kinds.count("function_call") + kinds.count("custom_tool_call")
    assert counts(path)[1:] == (calls, sum(kind.endswith("_output") for kind in kinds))
    prompts = [m for m in messages(path) if m.typed or m.pinned]
    assert len(prompts) == sum(line["payload"].get("type") == "user_message" for line in lines)
    # Codex's own running total, less what it stood at when a fork had copied its parent's lines.
    running = [
        (line["timestamp"], info["total_token_usage"]) for line in lines if (info := line["payload"].get("info"))
    ]
    copied = [total for time, total in running if time[:19] == lines[0]["timestamp"][:19]][-1:]
    own, inherited = (totals(some, "input_tokens", "output_tokens") for some in ([running[-1][1]], copied))
    assert usage(path) == (own[0] - inherited[0], own[1] - inherited[1])


@files("openai-responses")
def test_responses(path):
    items = records(path)[0]["data"]
    ours = [item.get("role") == "user" or item["type"].endswith("_output") for item in items]
    replies = sum(not is_ours for is_ours, _ in groupby(ours))
    kinds = [item["type"] for item in items]
    assert counts(path) == (replies, kinds.count("function_call"), kinds.count("function_call_output"))
    assert len(messages(path)) == replies + sum(ours)


@files("langchain")
def test_langchain(path):
    said = [({"human": "user", "ai": "assistant"}[one["type"]], one["data"]["content"]) for one in records(path)]
    assert [(message.role, message.text) for message in messages(path)] == said


@files("pi")
def test_pi(path):
    lines = [line["message"] for line in records(path) if line["type"] == "message"]
    replies = [line for line in lines if line["role"] == "assistant"]
    calls = sum(block["type"] == "toolCall" for reply in replies for block in reply["content"])
    assert len(messages(path)) == len(lines)
    assert counts(path) == (len(replies), calls, sum(line["role"] == "toolResult" for line in lines))
    assert usage(path) == totals([reply["usage"] for reply in replies], "input cacheRead cacheWrite", "output")


@files("gemini-cli")
def test_gemini_cli(path):
    lines = records(path)
    replies = [line for line in lines[0].get("messages", lines) if line.get("type") == "gemini"]
    calls = sum(len(reply.get("toolCalls", [])) for reply in replies)
    assert counts(path) == (len(replies), calls, calls)
    assert sum(usage(path)) == sum(reply["tokens"]["total"] for reply in replies)


@files("tau-bench", "openai-chat", "openai-finetune", "swe-agent", "mini-swe-agent")
def test_lists_of_chat_dicts(path):
    runs = records(path)
    dicts = [one for run in runs for one in run.get("traj") or run.get("history") or run["messages"]]
    dicts += [run["response"]["choices"][0]["message"] for run in runs if "response" in run]
    assert len(loaded(path)) == len(runs)
    assert [message.role for message in messages(path)] == [one["role"] for one in dicts]
    assert counts(path)[1] == sum(len(one.get("tool_calls") or []) for one in dicts)
    assert usage(path)[0] == sum(
        map(int, re.findall(r'"prompt_tokens": (\d+)', json.dumps([dicts, runs[0].get("response")])))
    )


@files("chatgpt-export")
def test_chatgpt(path):
    for conversation, session in zip(records(path), loaded(path), strict=True):
        node, spoken = conversation["mapping"][conversation["current_node"]], []
        while node["parent"]:
            body = node["message"]
            content = body["content"]
            if body["author"]["role"] in ("user", "assistant") and (
                any(content.get("parts", [])) or content.get("text")
            ):
                spoken.insert(0, body["id"])
            node = conversation["mapping"][node["parent"]]
        assert [message.id for message in session.messages if message.typed or message.is_reply] == spoken


@files("claude-ai-export", "sharegpt")
def test_listed_conversations_alternate(path):
    for conversation, session in zip(records(path), loaded(path), strict=True):
        listed = conversation.get("chat_messages") or conversation["conversations"]
        assert [message.is_reply for message in session.messages] == [index % 2 == 1 for index in range(len(listed))]


@files("atif")
def test_atif(path):
    steps = [
        step["metrics"] for step in records(path)[0]["steps"] if "metrics" in step and not step.get("is_copied_context")
    ]
    assert usage(path) == totals(steps, "prompt_tokens", "completion_tokens")


@files("langfuse")
def test_langfuse(path):
    calls = [one["usageDetails"]["total"] for one in records(path)[0]["observations"] if one["model"]]
    assert (sum(m.is_reply for m in messages(path)), sum(usage(path))) == (len(calls), sum(calls))


@files("otel")
def test_otel(path):
    key = r'"(?:gen_ai\.usage\.input_tokens|llm\.token_count\.prompt)"'
    prompts = set(
        map(int, re.findall(key + r"[^0-9]{0,40}?(\d+)[\",}]", json.dumps(records(path)).replace('"int64"', "")))
    )
    assert sorted(m.usage.prompt for m in messages(path) if m.is_reply) == sorted(
        prompts
    )  # layers repeat a call's count


@files("openhands")
def test_openhands(path):
    responses = [
        event["tool_call_metadata"]["model_response"] for event in records(path) if "tool_call_metadata" in event
    ]
    calls = {response["id"]: response["usage"] for response in responses}
    assert counts(path)[1:] == (len(calls), len(calls))
    assert usage(path) == totals(calls.values(), "prompt_tokens", "completion_tokens")
