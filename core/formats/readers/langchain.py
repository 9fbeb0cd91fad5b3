"""LangChain messages, as `messages_to_dict`, `dumpd` or `model_dump` write them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.chat import block_compactions
from ctxlab.core.formats.readers.shared.base import Format, make_session, peek, provider_of
from ctxlab.core.formats.readers.shared.log import own_records
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Message, Session, ToolCall, ToolResult
from ctxlab.core.providers.blocks import call_input, joined_text, result_content, write_content
from ctxlab.core.providers.chat import read_message
from ctxlab.core.providers.openai_chat import openai_block
from ctxlab.core.providers.usage import with_terms
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_text, first, has

NAME = "langchain"
TYPES = {"system": "system", "user": "human", "assistant": "ai", "tool": "tool"}
_BODIES = ("data", "kwargs")
_REPEATED_CALLS = ("tool_call", "function_call")


def _body(record: Any) -> Record:
    return as_dict(first(as_dict(record), *_BODIES)) or as_dict(record)


def _type(record: Record) -> str:
    name = as_list(record.get("id"))[-1:] if record.get("type") == "constructor" else [record.get("type")]
    return "".join(map(as_text, name)).removesuffix("Chunk").removesuffix("Message").lower()


def is_message(record: Any) -> bool:
    return (
        has(record, "type")
        and "role" not in record
        and "content" in _body(record)
        and _type(record) in (*TYPES.values(), "chat", "function")
        and "sessionId" not in record
    )


def _holds_messages(record: Any) -> bool:
    return any(map(is_message, as_list(as_dict(record).get("messages"))[:3]))


def recognise(record: Any) -> bool:
    return is_message(record) or _holds_messages(record)


def read_one(record: Record, id: str) -> Message:
    body = _body(record)
    extra, facts = as_dict(body.get("additional_kwargs")), as_dict(body.get("response_metadata"))
    # Anthropic's models put each call in the content as well.
    inline = {
        as_text(block.get("id"))
        for block in map(as_dict, as_list(body.get("content")))
        if block.get("type") == "tool_use"
    }
    calls = as_list(body.get("tool_calls") or extra.get("tool_calls"))
    content = body.get("content")
    if calls and isinstance(content, list):  # LangChain's own blocks and OpenAI's repeat the calls too
        content = [block for block in content if as_dict(block).get("type") not in _REPEATED_CALLS]
    data = {
        **body,
        "content": content,
        "role": body.get("role") or _type(record),
        "tool_calls": [call for call in calls if as_text(call.get("id")) not in inline],
        "function_call": extra.get("function_call"),
        "is_error": body.get("status") == "error",
        "model": first(facts, "model_name", "model"),
        "usage": body.get("usage_metadata") or first(facts, "token_usage", "usage"),
    }
    message = read_message(data, id)
    usage = with_terms(message.usage, tier=facts.get("service_tier"), gateway=facts.get("model_provider"))
    return replace(message, usage=usage, raw=[record])


def _session(records: Iterable[Any], envelope: Record | None, source: Source) -> Session:
    messages = list(source.each_numbered(records, read_one))
    id = session_id(NAME, source.filename, opening(messages))
    provider = provider_of(next((message.model for message in reversed(messages) if message.model), None))
    raw, compactions = envelope and {**envelope, "messages": None}, tuple(block_compactions(messages))
    return make_session(source, NAME, id, messages, provider=provider, compactions=compactions, raw=raw)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    head, records = peek(records)
    if _holds_messages(head):
        yield from source.each(records, lambda state: _session(state["messages"], state, source))
    else:
        yield _session(records, None, source)


def _with_body(record: Record, **fields: Any) -> Record:
    key = next((key for key in _BODIES if as_dict(record.get(key))), None)
    return {**record, **fields} if key is None else {**record, key: {**record[key], **fields}}


def _records(message: Message) -> list[Record]:
    old = next(iter(own_records(message)), None)
    if old and not message.edited:
        return [old]
    body = _body(old)
    records = [
        _with_body(old, content=result_content(body.get("content"), result))
        if old and result.ref is not None
        else {"type": "tool", "data": {"content": result.text, "tool_call_id": result.call_id}}
        for result in message.results
    ]
    said = [part for part in message.parts if not isinstance(part, (ToolCall, ToolResult))]
    if not said and not message.calls:
        return records
    fields: Record = {"content": joined_text(said)}
    if old is None or message.role == "tool":
        old = {"type": "human" if message.role == "tool" else TYPES[message.role], "data": fields}
    else:
        content = body.get("content")
        if message.calls and isinstance(content, list):
            content = [block for block in content if as_dict(block).get("type") not in _REPEATED_CALLS]
        fields["content"] = write_content(content, said, lambda part: openai_block(message, part)) or ""
    if message.role == "assistant":
        extra = as_dict(body.get("additional_kwargs"))
        fields["additional_kwargs"] = {key: extra[key] for key in extra if key not in ("tool_calls", "function_call")}
        fields["tool_calls"] = [
            {"name": call.name, "args": call_input(call), "id": call.id, "type": "tool_call"} for call in message.calls
        ]
    return [*records, _with_body(old, **fields)]


def write(session: Session) -> list[Record]:
    records = [record for message in session.messages for record in _records(message)]
    return [{**session.raw, "messages": records}] if session.raw else records


FORMAT = Format(NAME, "LangChain", recognise, read, write, shape="array")
