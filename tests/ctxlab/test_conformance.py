"""Every block and item type of the installed SDKs goes through every strategy, and comes out as those types allow."""

import json

import pytest
from anthropic.types import ContentBlockParam
from anthropic.types.beta import BetaContentBlockParam, BetaMessageParam, beta_tool_result_block_param
from openai.types.chat import ChatCompletionContentPartParam, ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from typing_extensions import is_typeddict

import ctxlab
from ctxlab.core.strategies.registry import BUILT_IN
from tests.support.chats import Summariser, bulk, call, reply, result, user
from tests.support.provider_rules import openai_refusals, responses_refusals
from tests.support.sdk_types import conforms, fields, instance, members

SPECS = [
    "none",
    "distill:batch=1,keep=0,patience=0",
    "distill:budget=50",
    "compact:target=0.1,keep=0",
    "memory:budget=90,embedding=false",
    "mask:keep=0,inputs=true",
    "window:budget=50",
    "apoptosis:half_life=1",
    "apoptosis:half_life=20,tool_weight=0",
    "dedupe",
    "truncate:max_tokens=20,scope=all",
    "relevance:budget=50,recent=0",
    "summarize:trigger=50,keep=10",
]
LONG = bulk(0, 8)

# Each type is in one of these lists, or is one that pruning must leave as it is. A new type is of the second kind.
ANTHROPIC_READ = {
    "text",
    "image",
    "document",
    "search_result",
    "thinking",
    "redacted_thinking",
    "tool_use",
    "tool_result",
}
TOOLS = ("function_call", "custom_tool_call", "computer_call", "shell_call", "local_shell_call", "apply_patch_call")
RESPONSES_READ = {None, "message", "reasoning", *TOOLS, *(f"{tool}_output" for tool in TOOLS)}
GEMINI_READ = {"text", "inline_data", "file_data", "function_call", "function_response"}


def typed_dicts(*unions):
    kinds = [kind for union in unions for kind in members(union) if is_typeddict(kind)]
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


def pruned(messages, provider):
    for spec in SPECS:
        yield spec, ctxlab.Pruner(spec, thinking="drop_block", llm=Summariser())(messages, provider=provider)


def test_every_strategy_is_tried():
    assert {spec.partition(":")[0] for spec in SPECS} == set(BUILT_IN) - {"supersede"}  # which only edits text


def anthropic_round(id, content=LONG, before=(), after=()):
    use = {"type": "tool_use", "id": id, "name": "read", "input": {}}
    return [reply([*before, use]), user([{"type": "tool_result", "tool_use_id": id, "content": content}, *after])]


def check_anthropic(block, first_round):
    messages = [user(LONG), *first_round, *anthropic_round("b"), *anthropic_round("c"), reply("Done."), user("More.")]
    assert all(conforms(message, BetaMessageParam) for message in messages)
    for spec, outcome in pruned(messages, "anthropic"):
        assert all(conforms(message, BetaMessageParam) for message in outcome.messages), spec
        if block["type"] not in ANTHROPIC_READ:
            assert json.dumps(block) in json.dumps(outcome.messages), spec
            assert spec == "none" or block["type"] in " ".join(outcome.audit.notes)
        replay = ctxlab.replay([*outcome.messages, reply("Yes.")], "none")
        assert replay.summary.invalid_turns == replay.summary.turns_with_recorded_faults == 0, spec


@typed_dicts(ContentBlockParam, BetaContentBlockParam)
def test_anthropic_blocks(kind):
    block = instance(kind, LONG)
    if block["type"] in ("tool_use", "tool_result"):
        check_anthropic(block, anthropic_round("a"))
    elif conforms(reply([block]), BetaMessageParam):
        check_anthropic(block, anthropic_round("a", before=[block]))
    elif conforms(user([block]), BetaMessageParam):
        check_anthropic(block, anthropic_round("a", after=[block]))
    else:
        check_anthropic(block, [{"role": "system", "content": [block]}, *anthropic_round("a")])


@typed_dicts(beta_tool_result_block_param.Content)
def test_anthropic_blocks_inside_a_result(kind):
    block = instance(kind, LONG)
    check_anthropic(block, anthropic_round("a", [block, {"type": "text", "text": LONG}]))


@typed_dicts(ChatCompletionContentPartParam)
def test_chat_parts(kind):
    rounds = [message for id in "ab" for message in (call(id), result(id, LONG))]
    messages = [user([instance(kind, LONG), {"type": "text", "text": LONG}]), *rounds, reply("Done."), user("More.")]
    for spec, outcome in pruned(messages, "openai"):
        assert all(conforms(message, ChatCompletionMessageParam) for message in outcome.messages), spec
        assert openai_refusals(outcome.messages) == []


def item(kind, id="a"):
    made = instance(kind, LONG)
    made |= {key: id for key in ("id", "call_id") if key in made or (key == "call_id" and key in fields(kind))}
    return made | ({"output": LONG} if made.get("type") == "apply_patch_call_output" else {})


ITEMS = {item(kind).get("type"): kind for kind in reversed(members(ResponseInputItemParam))}


def responses_round(id, tool="function_call"):
    return [item(ITEMS[tool], id), item(ITEMS[f"{tool}_output"], id)]


@typed_dicts(ResponseInputItemParam)
def test_responses_items(kind):
    tried = item(kind)
    name = tried.get("type")
    tool = (name or "").removesuffix("_output")
    stem = {"tool_search": "tool_search_call"}.get(tool, tool)
    output = "tool_search_output" if stem == "tool_search_call" else f"{stem}_output"
    if stem in ITEMS and output in ITEMS:
        first = [tried if name == part else item(ITEMS[part]) for part in (stem, output)]
    else:
        first = [tried, *responses_round("z")]
    items = [user(LONG), *first, *responses_round("b"), *responses_round("c"), reply("Done."), user("More.")]
    assert all(conforms(one, ResponseInputItemParam) for one in items)
    for spec, outcome in pruned(items, "responses"):
        assert all(conforms(one, ResponseInputItemParam) for one in outcome.messages), spec
        assert responses_refusals(outcome.messages) == [], spec
        if name not in RESPONSES_READ:
            assert any(one is tried for one in outcome.messages), spec
        elif name in TOOLS and spec.startswith("mask"):
            assert outcome.messages[2] != items[2]


def test_gemini_parts():
    types = pytest.importorskip("google.genai.types")

    def tool_round(*before):
        asked = types.Part(function_call=types.FunctionCall(name="read", args={"a": LONG}), thought_signature=b"\xff")
        answer = types.Part.from_function_response(name="read", response={"output": LONG})
        return [types.Content(role="model", parts=[*before, asked]), types.Content(role="user", parts=[answer])]

    for name, field in types.Part.model_fields.items():
        kind = members(field.annotation)[0]
        value = kind() if hasattr(kind, "model_fields") else {str: LONG, bool: True, bytes: b"s"}.get(kind, {})
        value = next(iter(kind)) if hasattr(kind, "__members__") else value
        part = types.Part(**{name: value})
        first = tool_round() if name.startswith("function_") else tool_round(part)
        contents = [types.UserContent(LONG), *first, *tool_round(), types.ModelContent("Done."), types.UserContent("?")]
        spellings = [[c.model_dump(exclude_none=True, by_alias=alias) for c in contents] for alias in (False, True)]
        for given in (contents, *spellings):
            for spec, outcome in pruned(given, None):
                sent = [types.Content.model_validate(content) for content in outcome.messages]
                calls = [[p for p in content.parts if p.function_call] for content in sent]
                responses = [[p for p in content.parts if p.function_response] for content in sent]
                assert list(map(len, [[], *calls])) == list(map(len, [*responses, []])), (name, spec)
                assert all(p.thought_signature == b"\xff" for turn in calls for p in turn), (name, spec)
                assert sent[0].role == "user"
                if name not in GEMINI_READ:
                    assert any(part in content.parts for content in sent), (name, spec)
