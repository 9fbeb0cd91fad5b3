"""Messages as cards, each with one pane or several side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import streamlit as st
from msgspec import Struct, to_builtins

from ctxlab.core.model import Media, Message, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.replay.timeline import Entry
from ctxlab.core.text.literals import decoded, shown_texts
from ctxlab.core.text.tokens import message_tokens
from ctxlab.dashboard.components.mount import Event, mount
from ctxlab.dashboard.components.text import marked, snippet
from ctxlab.dashboard.palette import CLASSES, FATES

SHOWN_LENGTH = 20_000  # characters of one part; more is sent when it is asked for, or a page would be slow
VISIT = "message-visit"
DEEPEST_INDENT = 12  # spaces; more would leave a pane no room


class Pane(Struct):
    blocks: list[tuple[str, str]]  # (style, text)
    fate: str = ""
    colour: str = ""
    reason: str = ""


class Card(Struct):
    id: str
    index: int
    who: str
    colour: str
    detail: str
    panes: list[Pane]
    current: bool = False
    chosen: Sequence[str] = ()  # the actions that are pressed


def card(
    index: int,
    message: Message,
    panes: list[Pane],
    current: bool = False,
    chosen: Sequence[str] = (),
    tokens: int | None = None,
) -> Card:
    detail = f"~{tokens or message_tokens(message):,} tokens"
    return Card(message.id, index, who(message), CLASSES[message.kind], detail, panes, current, chosen)


def who(message: Message) -> str:
    if message.role == "system":
        return "system"
    who = {"tool": "tool output", "client": f"{message.role}, from the app"}.get(message.author, message.role)
    return "tool call" if who == "assistant" and message.kind == "tool" else who


def recorded(message: Message) -> Pane:
    return Pane(_blocks([message]))


def as_sent(entry: Entry) -> Pane:
    """What stands in a message's place, and why."""
    if entry.sent == (entry.message,):
        blocks = [] if entry.edits else [("aside", "unchanged")]
    else:
        blocks = _blocks(entry.sent) if entry.sent else []
    return Pane(blocks, entry.fate if entry.edits else "", FATES[entry.fate], entry.reason)


def preview(message: Message, length: int = 120) -> str:
    calls = " ".join(f"{call.name}({call.arguments[:length]})" for call in message.calls)
    results = " ".join(result.text[: length * 4] for result in message.results)
    return snippet(message.text or calls or results or next(shown_texts(message), ""), length)


def scroll_again() -> None:
    """For a callback: scroll to the message in focus, even if it is the same one as before."""
    st.session_state[VISIT] = st.session_state.get(VISIT, 0) + 1


def message_list(
    key: str,
    cards: Sequence[Card],
    titles: Sequence[str] = (),
    actions: Sequence[str] = (),
    on_event: Callable[[Event], None] | None = None,
    *,
    focus: int | None = None,
    query: str = "",
) -> Event | None:
    """The message whose index is `focus` is opened and scrolled to. The words of a search `query` are marked."""
    whole: set[str] = st.session_state.setdefault(f"whole-{key}", set())

    def react(event: Event) -> None:
        if event.action == "whole":
            whole.add(event.id)
        elif on_event is not None:
            on_event(event)

    shown = []
    for each in cards:
        limit = None if each.id in whole or (query and each.index == focus) else SHOWN_LENGTH
        shown.append({**to_builtins(each), "panes": [_shown(pane, limit, query) for pane in each.panes]})
    data = {"cards": shown, "titles": titles, "actions": actions, "focus": focus, "query": query}
    data["visit"] = st.session_state.get(VISIT, 0)
    return mount("messages", f"messages-{key}", data, react)


def _shown(pane: Pane, limit: int | None, query: str) -> dict[str, Any]:
    blocks = [(style, marked(text[:limit], query)) for style, text in pane.blocks]
    left_out = sum(max(0, len(text) - limit) for _, text in pane.blocks) if limit else 0
    return {**to_builtins(pane), "blocks": blocks, "leftOut": left_out}


def _blocks(messages: Iterable[Message]) -> list[tuple[str, str]]:
    blocks = []
    for message in messages:
        for part in message.parts:
            if isinstance(part, Text):
                blocks.append(("code" if message.author == "tool" else "", part.text))
            elif isinstance(part, ToolCall):
                blocks.append(("code", _call_text(part)))
            elif isinstance(part, ToolResult):
                blocks.append(("code", part.text or "(no output)"))
                blocks += [("aside", f"[{media.kind}]") for media in part.media]
            elif isinstance(part, Thinking):
                blocks.append(("aside", f"Thinking: {part.text or '(not recorded)'}"))
            else:
                blocks.append(("aside", f"[{part.kind}] {'' if isinstance(part, Media) else part.text}"))
    return blocks or [("aside", "(empty)")]


def _call_text(call: ToolCall) -> str:
    arguments = decoded(call.arguments)
    if not isinstance(arguments, dict):
        return f"{call.name}\n{call.arguments}"
    return "\n".join([call.name, *_argument_lines(arguments, "  ")])


def _argument_lines(arguments: dict[Any, Any], indent: str) -> Iterator[str]:
    """Nested texts are shown as they read, not as JSON spells them."""
    for name, value in arguments.items():
        items = value if isinstance(value, dict) else dict(enumerate(value, 1)) if isinstance(value, list) else None
        if items and len(indent) < DEEPEST_INDENT:
            yield f"{indent}{name}:"
            yield from _argument_lines(items, f"{indent}  ")
        else:
            yield f"{indent}{name}: {value}"
