"""VS Code's Copilot chats: one JSON object, or JSONL of that object and then of changes to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import (
    Format,
    make_message,
    make_session,
    peek,
    split_results,
    with_model_rules,
)
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Message, Part, Session, Text, Thinking, ToolCall, ToolResult, Unknown
from ctxlab.core.providers.blocks import read_content
from ctxlab.core.providers.usage import usage_of
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, first, has

NAME = "copilot-chat"
_WHOLE, _SET, _APPEND, _DELETE = range(4)  # the kinds of line


def recognise(record: Any) -> bool:
    chat = record["v"] if has(record, "kind", "v") else record
    return has(chat, "requests") and any(key in chat for key in ("responderUsername", "sessionId", "initialLocation"))


def _apply(chat: Record, change: Record) -> None:
    if change["kind"] not in (_SET, _APPEND, _DELETE):
        raise FormatError(f"A line has the unknown kind {str(change['kind'])[:40]!r}.")
    *path, last = change["k"]
    holder: Any = chat
    for key in path:
        holder = holder[key]
    if change["kind"] == _APPEND:
        items = as_list(holder.get(last) if isinstance(holder, dict) else holder[last])
        items[change.get("i", len(items)) :] = deepcopy(as_list(change.get("v")))
        holder[last] = items
    else:
        holder[last] = deepcopy(change.get("v"))


def _rendered(value: Any) -> str:
    """The text of a prompt element, which is a tree of nodes."""
    if isinstance(value, list):
        text = ""
        for node in value:
            starts_line = as_dict(node).get("lineBreakBefore") and text and not text.endswith("\n")
            text += ("\n" if starts_line else "") + _rendered(node)
        return text
    if isinstance(value, dict):
        return _rendered(first(value, "text", "children", "node", "value", "content"))
    return as_text(value)


def _shown(response: Any) -> list[Part]:
    """An answer as the panel showed it, for one whose model calls were not recorded."""
    texts, calls = [], []
    for item in map(as_dict, as_list(response)):
        kind, reference = item.get("kind"), as_dict(item.get("inlineReference"))
        if kind in (None, "markdownContent"):
            texts.append(_rendered(item))
        elif kind == "inlineReference":
            texts.append(as_text(item.get("name") or first(reference, "name", "path")).rpartition("/")[2])
        elif kind == "toolInvocationSerialized":
            calls.append(Unknown("attachment", _rendered(first(item, "pastTenseMessage", "invocationMessage"))))
    return [*read_content("".join(texts)), *calls]


def _round(step: Record, results: Record) -> list[Part]:
    thinking = _rendered(as_dict(step.get("thinking")).get("text"))
    parts: list[Part] = [Thinking(thinking)] if thinking else []
    parts += read_content(step.get("response"))
    for call in as_list(step.get("toolCalls")):
        id = as_text(call.get("id"))
        parts.append(ToolCall(id, as_text(call.get("name")), as_text(call.get("arguments"))))
        if id in results:
            parts.append(ToolResult(id, _rendered(results[id])))
    return parts


def _messages(request: Record, position: str) -> list[Message]:
    id, time = as_name(request.get("requestId")) or position, request.get("timestamp")
    outcome = as_dict(request.get("result"))
    facts = as_dict(outcome.get("metadata"))
    typed = _rendered(request["message"])
    sent = _rendered([facts.get("renderedGlobalContext"), facts.get("renderedUserMessage")])
    added = "".join(sent.rsplit(typed, 1)).strip() if typed else sent  # attached files, and the editor's state
    messages = [
        make_message(id, "user", [Text(typed), *([Unknown("attachment", added)] if added else [])], request, time)
    ]
    results = as_dict(facts.get("toolCallResults"))
    replies = [_round(step, results) for step in as_list(facts.get("toolCallRounds"))] or [
        _shown(request.get("response"))
    ]
    model = as_text(facts.get("resolvedModel") or request.get("modelId")).removeprefix("copilot/")
    counts = as_dict(outcome.get("usage")) or facts  # of the last model call
    usage = usage_of(counts.get("promptTokens"), first(counts, "completionTokens", "outputTokens"))
    for number, parts in enumerate(replies, 1):
        if parts:
            own = usage if number == len(replies) else None
            messages += split_results(make_message(f"{id}.{number}", "assistant", parts, None, time, model, own))
    return messages


def _session(chat: Record, source: Source) -> Session:
    messages = [message for some in source.each_numbered(chat["requests"], _messages) for message in some]
    id = session_id(NAME, chat.get("sessionId") or opening(messages))
    return with_model_rules(make_session(source, NAME, id, messages, chat.get("customTitle")))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    head, records = peek(records)
    if not has(head, "kind", "v"):
        yield from source.each(records, lambda chat: _session(chat, source))
        return
    chat: Record = {}

    def change(line: Record) -> None:
        if line["kind"] == _WHOLE:
            chat.clear()
            chat.update(deepcopy(line["v"]))  # the caller's records are never changed
        else:
            _apply(chat, line)

    list(source.each(records, change))
    yield _session(chat, source)


FORMAT = Format(NAME, "VS Code Copilot chat", recognise, read)
