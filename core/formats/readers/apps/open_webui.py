"""Open WebUI's exports. A reply holds its reasoning and its tool rounds, as HTML in its text or as items."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import (
    Format,
    live_path,
    make_message,
    make_session,
    split_results,
    with_model_rules,
)
from ctxlab.core.identity import session_id
from ctxlab.core.model import SYSTEM_ID, Media, Message, Part, Session, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.providers import responses
from ctxlab.core.providers.authors import role_of
from ctxlab.core.providers.blocks import read_content
from ctxlab.core.providers.normalize import with_call_ids
from ctxlab.core.providers.usage import read_usage, usage_of, with_terms
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, try_parse_json
from ctxlab.core.text.times import as_time

NAME = "open-webui"
_DETAILS = re.compile(r'<details type="(reasoning|tool_calls)"([^<>]*)>((?:(?!<details ).)*?)</details>\n?', re.DOTALL)
_ATTRIBUTE = re.compile(r' (\w+)="([^"]*)"')


def _chat(record: Any) -> Record:
    return as_dict(as_dict(record).get("chat")) or as_dict(record)


def recognise(record: Any) -> bool:
    return isinstance(as_dict(_chat(record).get("history")).get("messages"), dict)


def _value(attribute: str) -> str:
    """An attribute is escaped for HTML, and what it holds is often a JSON string."""
    text = html.unescape(attribute)
    return as_text(inner[0]) if isinstance(inner := try_parse_json(f"[{text}]"), list) and len(inner) == 1 else text


def _html_parts(content: str) -> list[Part]:
    parts: list[Part] = []
    start = 0
    for found in _DETAILS.finditer(content):
        parts += read_content(content[start : found.start()].strip())
        start = found.end()
        if found[1] == "reasoning":
            quoted = html.unescape(found[3].rpartition("</summary>")[2])
            parts.append(Thinking(re.sub(r"(?m)^> ?", "", quoted).strip()))
            continue
        facts = dict(_ATTRIBUTE.findall(found[2]))
        parts.append(ToolCall(facts.get("id", ""), facts.get("name", ""), _value(facts.get("arguments", ""))))
        if "result" in facts:
            parts.append(ToolResult(facts.get("id", ""), _value(facts["result"])))
    parts += read_content(content[start:].strip() if start else content)
    return parts


def _replies(entry: Record) -> list[list[Part]]:
    """The parts of each model call behind one answer. Newer versions keep it as Responses items, under `output`."""
    items = as_list(entry.get("output"))
    parts = [part for item in items for part in responses.read_item(item)[1]] or _html_parts(entry.get("content") or "")
    replies: list[list[Part]] = [[]]
    for part in parts:
        if replies[-1] and type(replies[-1][-1]) is ToolResult and type(part) is not ToolCall:
            replies.append([])
        replies[-1].append(part)
    return replies


def _messages(entry: Record, id: str) -> list[Message]:
    content, time = "" if entry.get("output") else entry["content"], entry.get("timestamp")
    if role_of(entry.get("role")) != "assistant" or not isinstance(content, str):
        files = [Media("image" if file.get("type") == "image" else "document") for file in as_list(entry.get("files"))]
        return [make_message(id, entry.get("role"), [*read_content(content), *files], entry, time, entry.get("model"))]
    counts = as_dict(entry.get("usage")) or as_dict(entry.get("info"))
    usage = read_usage(counts) or usage_of(counts.get("prompt_eval_count"), counts.get("eval_count"))  # or Ollama's
    usage = with_terms(usage, gateway="ollama") if "eval_count" in counts else usage
    *earlier, last = _replies(entry)
    replies = [
        make_message(f"{id}.{n}", "assistant", one, None, time, entry.get("model")) for n, one in enumerate(earlier)
    ]
    replies.append(make_message(id, "assistant", last, entry, time, entry.get("model"), usage))
    return [message for reply in replies for message in split_results(reply)]


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def conversation(record: Record) -> Session:
        chat = _chat(record)
        entries = {id: as_dict(entry) for id, entry in chat["history"]["messages"].items()}
        times = {id: time for id, entry in entries.items() if (time := as_time(entry.get("timestamp")))}
        parents = {id: entry.get("parentId") for id, entry in entries.items()}
        live = live_path(parents, times, chat["history"].get("currentId"))
        source.abandoned += len(entries) - len(live)
        runs = source.each_numbered([entries[id] for id in live], _messages)
        messages = with_call_ids(message for run in runs for message in run)
        if system := as_name(as_dict(chat.get("params")).get("system") or chat.get("system")):
            messages.insert(0, make_message(SYSTEM_ID, "system", [Text(system)], None))
        id = session_id(NAME, record.get("id") or live[:1])
        return with_model_rules(make_session(source, NAME, id, messages, record.get("title") or chat.get("title")))

    return source.each(records, conversation)


FORMAT = Format(NAME, "Open WebUI", recognise, read)
