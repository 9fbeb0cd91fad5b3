"""VS Code's Copilot chats: one JSON object, or JSONL of that object and then of changes to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from msgspec.structs import replace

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
from ctxlab.core.model import Compaction, Message, Part, Session, Text, Thinking, ToolCall, ToolResult, Unknown
from ctxlab.core.providers.blocks import read_content
from ctxlab.core.providers.usage import usage_of, with_terms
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
    usage = with_terms(usage, gateway="github-copilot")
    for number, parts in enumerate(replies, 1):
        if parts:
            own = usage if number == len(replies) else None
            messages += split_results(make_message(f"{id}.{number}", "assistant", parts, None, time, model, own))
    return messages


def _with_summaries(requests: list[tuple[Record, list[Message]]]) -> tuple[list[Message], list[Compaction]]:
    """The messages of all requests. A summary replaces everything up to and including the tool round that it names."""
    messages: list[Message] = []
    compactions: list[Compaction] = []
    round_ends: dict[str, int] = {}  # by a round's id: how many messages there were after it
    summary_places: set[int] = set()

    def compact(summary: Record) -> None:
        start, at = round_ends[as_text(summary.get("toolCallRoundId"))], len(messages)
        message = make_message(f"summary.{at}", "user", [Text(as_text(summary.get("text")))], None)
        messages.append(replace(message, author="client"))
        compactions.append(Compaction(at + 1, (at, *(n for n in range(start, at) if n not in summary_places))))
        summary_places.add(at)

    for request, own in requests:
        facts = as_dict(as_dict(request.get("result")).get("metadata"))
        due = list(map(as_dict, as_list(facts.get("summaries")) or [facts.get("summary")]))
        rounds = as_list(facts.get("toolCallRounds"))
        round_ids = {f"{own[0].id}.{n}": as_text(step.get("id")) for n, step in enumerate(rounds, 1)}
        for message in own:
            # The log does not say when a summary was made, so it is put before the first reply that could follow it.
            while message.is_reply and due and due[0] and as_text(due[0].get("toolCallRoundId")) in round_ends:
                compact(due.pop(0))
            messages.append(message)
            if round_id := round_ids.get(message.id.removesuffix(":results")):
                round_ends[round_id] = len(messages)
        for summary in due:
            if as_text(summary.get("toolCallRoundId")) in round_ends:
                compact(summary)
    return messages, compactions


def _session(chat: Record, source: Source) -> Session:
    source.check_version("Copilot chat", chat.get("version"), 3)
    requests = source.each_numbered(chat["requests"], lambda request, position: (request, _messages(request, position)))
    messages, compactions = _with_summaries(list(requests))
    id = session_id(NAME, chat.get("sessionId") or opening(messages))
    return with_model_rules(
        make_session(source, NAME, id, messages, chat.get("customTitle"), compactions=tuple(compactions))
    )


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
