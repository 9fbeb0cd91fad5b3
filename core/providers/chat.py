"""Reads chat dicts, the message shape that OpenAI chat and Anthropic share. `Pruner` does so on every call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.identity import opening, session_id, title_of
from ctxlab.core.model import SYSTEM_ID, Message, Part, Provider, Session, Text, Thinking, ToolCall, Unknown
from ctxlab.core.providers.authors import AUTHORS, ROLES, require_role, role_and_author, text_author, with_text_results
from ctxlab.core.providers.blocks import read_content, read_result
from ctxlab.core.providers.usage import response_usage
from ctxlab.core.text.json_values import Record, as_dict, as_name, as_text, first, has, sdk_to_dict
from ctxlab.core.text.times import as_time

PIN_TAGS = ("fact", "durable", "pin")
TIME_KEYS = ("timestamp", "created_at", "time")
_USUAL_KEYS = frozenset({"role", "content", "tool_calls", "tool_call_id", "name"})
_OPENAI_BLOCKS = ("image_url", "input_audio", "file", "refusal")
ANTHROPIC_BLOCKS = (
    *("thinking", "redacted_thinking", "image", "document", "search_result", "compaction"),
    *("container_upload", "tool_addition", "tool_removal", "mcp_tool_listing", "fallback"),
)


def read_message(record: Any, id: str) -> Message:
    """One chat dict of either dialect, or an SDK's object for one."""
    data = record if type(record) is dict else sdk_to_dict(record)
    if not isinstance(data, dict):
        raise FormatError(f"Message {id} is {type(record).__name__}, not a dict with a role and content.")
    name, content = data.get("role"), data.get("content")
    role = (ROLES.get(name) if type(name) is str else None) or require_role(name, f"Message {id}")
    parts: list[Part]
    if role == "tool":
        parts = [read_result(data.get("tool_call_id") or data.get("name"), content, data.get("is_error"))]
        author = AUTHORS[role]
    elif type(content) is str:
        parts = [Text(content, 0)] if content else []
        author = text_author(content) if role == "user" else AUTHORS[role]
    elif content is None and role != "assistant" and "content" not in data and "output_config" not in data:
        raise FormatError(f"Message {id} has no content.")
    elif isinstance(content, (int, float)):
        raise FormatError(f"Message {id} has {type(content).__name__} content, not text or a list of blocks.")
    else:
        parts = read_content(content)
        role, author = role_and_author(role, parts)
    if role == "assistant" and (calls := data.get("tool_calls")):
        if not isinstance(calls, (list, tuple)):
            raise FormatError(f"Message {id} has tool_calls that are not a list.")
        parts += [_read_call(sdk_to_dict(call), f"call:{index}", id) for index, call in enumerate(calls)]
    if _USUAL_KEYS.issuperset(data):
        return Message(id, role, tuple(parts), author, raw=record)
    if role == "assistant":
        parts = _with_reply_fields(data, parts)
    elif data.get("output_config"):
        parts.append(Unknown("output_config", "", "output_config"))
    time = as_time(first(data, *TIME_KEYS))
    model, usage = as_name(data.get("model")), response_usage(data)
    return Message(id, role, tuple(parts), author, time, model, usage, pinned=is_pinned(data), raw=record)


def is_pinned(data: Record) -> bool:
    tag = data.get("bioma") or as_dict(data.get("additional_kwargs")).get("bioma")
    return isinstance(tag, str) and tag.strip().lower() in PIN_TAGS


def _read_call(call: Any, ref: str, id: str) -> ToolCall:
    if not isinstance(call, dict):
        raise FormatError(f"Message {id} has a tool call that is not a dict.")
    function = as_dict(sdk_to_dict(call.get("function") or call.get("custom"))) or call
    arguments = first(function, "arguments", "input", "args")
    return ToolCall(as_text(call.get("id")), as_text(function.get("name")), as_text(arguments), ref)


def _with_reply_fields(data: Record, parts: list[Part]) -> list[Part]:
    """Add what a reply holds outside its content. Each part's ref is its key."""
    for key in ("reasoning_content", "reasoning"):
        if as_name(data.get(key)):
            parts.insert(0, Thinking(data[key], False, key))
            break
    if as_name(data.get("refusal")):
        parts.append(Text(data["refusal"], "refusal"))
    if function := as_dict(sdk_to_dict(data.get("function_call"))):  # it has no id: its result names the function
        name = as_text(function.get("name"))
        parts.append(ToolCall(name, name, as_text(function.get("arguments")), "function_call"))
    if data.get("audio"):  # it names a spoken reply that the provider keeps
        parts.append(Unknown("audio", as_text(as_dict(sdk_to_dict(data["audio"])).get("transcript")), "audio"))
    return parts


def provider_hint(record: Any) -> Provider | None:
    """The dialect of a chat dict, or None if it would do for both."""
    data = as_dict(sdk_to_dict(record))
    if data.get("role") in ("tool", "function", "developer") or data.get("tool_calls") or data.get("function_call"):
        return "openai"
    if "output_config" in data or "clear_at" in data:
        return "anthropic"
    content = data.get("content")
    if isinstance(content, (list, tuple)):
        for block in content:
            kind = as_text(as_dict(sdk_to_dict(block)).get("type"))
            if kind in ANTHROPIC_BLOCKS or kind.endswith(("tool_use", "tool_result")):
                return "anthropic"
            if kind in _OPENAI_BLOCKS:
                return "openai"
    return None


def is_chat_dict(message: Message, provider: Provider) -> bool:
    """Whether the message was read from a dict of this dialect. Other formats keep a list of records as `raw`."""
    if message.raw is None or isinstance(message.raw, list):
        return False
    return "role" in as_dict(sdk_to_dict(message.raw)) and provider_hint(message.raw) in (None, provider)


def read_system(system: Any) -> list[Message]:
    """A system prompt that was given apart from the messages, if there is one, in any API's spelling."""
    if not system:
        return []
    content = as_dict(sdk_to_dict(system)).get("parts", system)  # Gemini wraps it
    if isinstance(content, list):
        content = [block for block in content if not has(block, "cachePoint")]
    message = read_message({"role": "system", "content": content}, SYSTEM_ID)
    return [replace(message, raw={"role": "system", "content": system})]


def request_hint(system: Any, tools: Iterable[Any]) -> Provider | None:
    """Anthropic, if the request has a separate system prompt or Anthropic's tool definitions."""
    return "anthropic" if system or any(has(tool, "input_schema") for tool in tools) else None


def dialect(records: Iterable[Any], system: Any = None, tools: Iterable[Any] = ()) -> Provider:
    """The provider that a request of chat dicts is for. Plain chat counts as OpenAI's."""
    return next(filter(None, map(provider_hint, records)), None) or request_hint(system, tools) or "openai"


def read_messages(records: Iterable[Any], system: Any = None, tools: Iterable[Any] | None = None) -> Session:
    """A session whose messages are named by position: "0", "1" and so on, after "system" if that is given."""
    if isinstance(records, (str, bytes, Mapping)) or not isinstance(records, Iterable):
        raise FormatError(f"Expected a list of messages, not {type(records).__name__}.")
    records, tools = list(records), tuple(tools or ())
    messages = (*read_system(system), *with_text_results(read_records(records)))
    provider = dialect(records, system, tools)
    name = "anthropic" if provider == "anthropic" else "openai-chat"
    return Session(session_id("chat", opening(messages)), messages, name, provider, title_of(messages), tools=tools)


def read_records(records: Sequence[Any], start: int = 0) -> list[Message]:
    return [read_message(record, str(index)) for index, record in enumerate(records, start)]
