"""OpenAI chat and Anthropic files: a list of messages, an object with `messages`, or JSONL of either."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.csv_table import conversation_of
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import COMPACTION, SYSTEM_ID, Compaction, Message, Provider, Session, Unknown
from ctxlab.core.providers.anthropic import anthropic_tools, to_anthropic
from ctxlab.core.providers.base import held_history
from ctxlab.core.providers.blocks import joined_text
from ctxlab.core.providers.chat import dialect, provider_hint, read_message, read_system
from ctxlab.core.providers.openai_chat import openai_tools, to_openai
from ctxlab.core.providers.registry import write_message
from ctxlab.core.providers.usage import response_usage
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, first, has
from ctxlab.core.text.times import as_time

RESPONSE_ID = "response"


def is_message(record: Any) -> bool:
    return has(record, "role") and ("content" in record or "tool_calls" in record)


def holds_messages(record: Any) -> bool:
    """Whether it is a whole conversation: a list of chat dicts, or an object with one."""
    listed = record.get("messages") if isinstance(record, dict) else record
    return isinstance(listed, list) and (
        any(has(item, "role") for item in listed) or (not listed and listed is not record)
    )


def read_list(records: Iterable[Any], source: Source) -> list[Message]:
    return list(source.each_numbered(records, read_message))


def with_response_fields(message: Message, response: Any) -> Message:
    """A reply with the model, usage and time of the API response that it came in."""
    response = as_dict(response)
    return replace(
        message,
        model=as_name(response.get("model")) or message.model,
        usage=response_usage(response) or message.usage,
        time=message.time or as_time(response.get("created")),
    )


def with_model(messages: Iterable[Message], model: Any) -> list[Message]:
    """The messages, with this model on each reply that names none."""
    name = as_name(model)
    return [replace(m, model=name) if name and m.is_reply and not m.model else m for m in messages]


def logged_reply(response: Any) -> Any:
    """The reply in a response of either provider."""
    choices = as_list(as_dict(response).get("choices"))
    reply = as_dict(choices[0]).get("message") if choices else response
    return reply if is_message(reply) else None


def _conversation(
    records: Iterable[Any], envelope: Record | None, source: Source, position: int | None = None
) -> Session:
    """One conversation: the whole file, or the record at `position`."""
    outer = envelope or {}
    messages = read_system(outer.get("system")) + read_list(records, source)
    if reply := logged_reply(outer.get("response")):  # proxies log the last reply beside the request
        messages.append(with_response_fields(read_message(reply, RESPONSE_ID), outer["response"]))
    tools = tuple(as_list(first(outer, "tools", "functions")))
    provider = dialect((message.raw for message in messages), outer.get("system"), tools)
    name = "anthropic" if provider == "anthropic" else "openai-chat"
    id = session_id("chat", source.filename, position or 0, opening(messages))
    title = as_name(outer.get("title") or as_dict(outer.get("metadata")).get("title") or outer.get("instance_id"))
    raw: Any = {**envelope, "messages": None} if envelope else None if position is None else []
    messages = with_model(messages, outer.get("model"))
    if _has_inner_system(messages) and not any(provider_hint(message.raw) for message in messages):
        provider = "anthropic"  # it could go to either provider, and OpenAI accepts all that Anthropic's rules allow
    return make_session(
        source,
        name,
        id,
        messages,
        title,
        provider=provider,
        tools=tools,
        raw=raw,
        compactions=tuple(block_compactions(messages)),
        meta={"held_by_server": True} if held_history(outer) else {},
    )


def _has_inner_system(messages: list[Message]) -> bool:
    return bool(messages) and messages[0].role == "user" and any(message.role == "system" for message in messages)


def block_compactions(messages: list[Message]) -> Iterator[Compaction]:
    """After a reply with a compaction block, Anthropic shows the model nothing from before that block."""
    opening = list(takewhile(lambda index: messages[index].role == "system", range(len(messages))))
    for index, message in enumerate(messages[len(opening) + 1 :], len(opening) + 1):
        # One that holds nothing is a compaction that failed.
        if any(type(p) is Unknown and p.kind == COMPACTION and (p.text or p.unseen_tokens) for p in message.parts):
            yield Compaction(index + 1, (*opening, index))


def _listed_conversations(records: Iterable[Any], source: Source) -> Iterator[Session]:
    """A file of bare messages is one conversation, unless they name theirs as a table's rows do."""
    groups: dict[str, list[tuple[int | None, Any]]] = {}
    name = ""
    for record in records:
        name = conversation_of(as_dict(record)) or name
        groups.setdefault(name, []).append((source.line, record))
    if len(groups) > 1 and "" in groups:  # a header, or a system prompt, ahead of the first named message
        unnamed = groups.pop("")
        next(iter(groups.values()))[:0] = unnamed

    def tracked(numbered: list[tuple[int | None, Any]]) -> Iterator[Any]:
        for source.line, record in numbered:
            yield record
        source.line = None

    for number, (name, numbered) in enumerate(groups.items()):
        session = _conversation(tracked(numbered), None, source)
        yield replace(session, id=session_id(session.id, name)) if number else session


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    records = iter(records)
    head = []
    for record in records:
        head.append(record)
        if has(record, "role") or holds_messages(record):
            break
    if has(head[-1], "role"):
        yield from _listed_conversations(chain(head, records), source)
        return

    def conversation(numbered: tuple[int, Any]) -> Session:
        position, record = numbered
        if isinstance(record, list):
            return _conversation(record, None, source, position)
        if not isinstance(as_dict(record).get("messages"), list):
            raise FormatError("A record has no list of messages.")
        return _conversation(record["messages"], record, source, position)

    yield from source.each(enumerate(chain(head, records)), conversation)


def write(session: Session) -> list[Any]:
    provider: Provider = "anthropic" if session.format == "anthropic" else "openai"
    messages = list(session.messages)
    envelope = dict(session.raw) if isinstance(session.raw, dict) else None
    if envelope and logged_reply(envelope.get("response")):
        if messages and messages[-1].id == RESPONSE_ID and not messages[-1].edited:
            messages.pop()
        else:
            del envelope["response"]
    is_list = envelope is None and "shape" in session.meta  # one that no file held is written as a request
    system, dicts = [], []
    for message in messages:
        # Anthropic takes no system text among the messages.
        added = message.role == "system" and message.raw is None and provider == "anthropic"
        if message.id == SYSTEM_ID or (added and not is_list):
            system.append(message)
        elif message.edited or message.raw is None or isinstance(message.raw, list):
            dicts += write_message(replace(message, role="user") if added else message, provider)
        else:
            dicts.append(message.raw)
    if is_list:
        return dicts if session.raw is None else [dicts]
    envelope = envelope or ({"tools": list(session.tools)} if session.tools else {})
    if len(system) == 1 and system[0].raw and not system[0].edited:
        envelope["system"] = system[0].raw["content"]
    elif system or envelope.get("system"):
        envelope["system"] = joined_text(part for message in system for part in message.parts)
    return [{**envelope, "messages": dicts}]


def _is_anthropic(record: Any) -> bool:
    if has(record, "role"):
        return provider_hint(record) == "anthropic"
    return has(record, "system") and holds_messages(record)


def _to_anthropic(session: Session) -> list[Record]:
    system, messages = to_anthropic(session)
    request = {"system": system, "messages": messages, "tools": anthropic_tools(session)}
    return [{key: value for key, value in request.items() if value or key == "messages"}]


ANTHROPIC = Format("anthropic", "Anthropic messages", _is_anthropic, read, write, _to_anthropic)


def _is_openai(record: Any) -> bool:
    return is_message(record) or holds_messages(record)


def _to_openai(session: Session) -> list[Record]:
    tools = openai_tools(session)
    return [{"messages": to_openai(session), **({"tools": tools} if tools else {})}]


OPENAI = Format("openai-chat", "OpenAI chat", _is_openai, read, write, _to_openai)
