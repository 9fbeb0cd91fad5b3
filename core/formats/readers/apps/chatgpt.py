"""ChatGPT's data export. Each conversation is a tree, and its session is the branch that was left on screen."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, live_path, make_session
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Media, Message, Part, Session, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.providers.authors import AUTHORS, require_role
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, first, has
from ctxlab.core.text.times import as_time

NAME = "chatgpt"
CONTEXTS = ("user_editable_context", "model_editable_context")  # custom instructions and memories
_TEXT_KEYS = ("title", "url", "text", "result", "summary", "user_profile", "user_instructions", "model_set_context")


def recognise(record: Any) -> bool:
    return has(record, "mapping") and ("current_node" in record or "create_time" in record)


def _parts(content: Record) -> list[Part]:
    kind = content.get("content_type")
    if kind == "thoughts":
        return [Thinking(as_text(thought.get("content"))) for thought in as_list(content.get("thoughts"))]
    if "parts" not in content:
        text = "\n".join(filter(None, (as_name(content.get(key)) for key in _TEXT_KEYS)))
        return [Text(text)] if text else []
    parts: list[Part] = []
    for part in filter(None, as_list(content["parts"])):
        if isinstance(part, dict) and "text" not in part:
            parts.append(Media("audio" if "audio" in as_text(part.get("content_type")) else "image"))
        else:
            parts.append(Text(as_text(part["text"] if isinstance(part, dict) else part)))
    return parts


def _add(messages: list[Message], id: str, node: Record, default_model: str | None) -> None:
    content = as_dict(node.get("content"))
    parts, time = _parts(content), as_time(node.get("create_time"))
    text = "\n".join(part.text for part in parts if type(part) is Text)
    role = "system" if content.get("content_type") in CONTEXTS else require_role(node["author"]["role"])
    facts, last = as_dict(node.get("metadata")), messages[-1] if messages else None
    if role == "assistant" and (recipient := as_name(node.get("recipient"))) not in (None, "all"):
        parts = [ToolCall(f"call_{id}", as_text(recipient), text)]
    if role == "tool" and last and (last.calls or last.results):
        media = tuple(part for part in parts if type(part) is Media)
        if last.calls:
            result = ToolResult(last.calls[0].id, text, False, media)
            messages.append(Message(id, "tool", (result,), "tool", time, raw=[node]))
        else:  # one call's output can take several nodes
            old = last.results[0]
            result = replace(old, text="\n\n".join(filter(None, (old.text, text))), media=old.media + media)
            messages[-1] = replace(last, parts=(result,), raw=[*last.raw, node])
    elif parts and role == "assistant" and last and last.kind == "thinking":
        messages[-1] = replace(last, parts=(*last.parts, *parts), raw=[*last.raw, node])
    elif parts:
        model = (as_name(facts.get("model_slug")) or default_model) if role == "assistant" else None
        author = "client" if role == "user" and facts.get("is_visually_hidden_from_conversation") else AUTHORS[role]
        messages.append(Message(id, "user" if role == "tool" else role, tuple(parts), author, time, model, raw=[node]))


def _conversation(record: Record, source: Source) -> Session:
    nodes = {id: as_dict(node) for id, node in record["mapping"].items()}
    bodies = {id: body for id, node in nodes.items() if (body := as_dict(node.get("message")))}
    times = {id: time for id, body in bodies.items() if (time := as_time(body.get("create_time")))}
    path = live_path({id: node.get("parent") for id, node in nodes.items()}, times, record.get("current_node"))
    source.abandoned += len(bodies.keys() - path)
    messages: list[Message] = []
    model = as_name(record.get("default_model_slug"))
    list(source.each(filter(bodies.get, path), lambda id: _add(messages, id, bodies[id], model)))
    id = session_id(NAME, first(record, "conversation_id", "id") or [record.get("create_time"), opening(messages)])
    return make_session(source, NAME, id, messages, record.get("title"))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    return source.each(records, lambda record: _conversation(record, source))


FORMAT = Format(NAME, "ChatGPT export", recognise, read)
