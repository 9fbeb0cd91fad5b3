"""Messages as cards, each with one pane or several side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from ctxlab.core.model import Media, Message, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.replay.timeline import Entry
from ctxlab.core.text.literals import decoded, shown_texts
from ctxlab.core.text.tokens import message_tokens
from ctxlab.dashboard.components.mount import Event, mount
from ctxlab.dashboard.components.text import snippet
from ctxlab.dashboard.palette import CLASSES, FATES

SHOWN_LENGTH = 20_000  # characters of one part; a page of longer ones would be slow to send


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
    chosen: str = ""  # the action that is pressed


def card(index: int, message: Message, panes: list[Pane], current: bool = False, chosen: str = "") -> Card:
    detail = f"~{message_tokens(message):,} tokens"
    return Card(message.id, index, _who(message), CLASSES[message.kind], detail, panes, current, chosen)


def _who(message: Message) -> str:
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


def message_list(
    key: str,
    cards: Sequence[Card],
    titles: Sequence[str] = (),
    actions: Sequence[str] = (),
    on_event: Callable[[Event], None] | None = None,
) -> Event | None:
    return mount("messages", f"messages-{key}", {"cards": cards, "titles": titles, "actions": actions}, on_event)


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
    return [(style, _bounded(text)) for style, text in blocks] or [("aside", "(empty)")]


def _call_text(call: ToolCall) -> str:
    arguments = decoded(call.arguments)
    if not isinstance(arguments, dict):
        return f"{call.name}\n{call.arguments}"
    return "\n".join([call.name, *(f"  {name}: {value}" for name, value in arguments.items())])


def _bounded(text: str) -> str:
    rest = len(text) - SHOWN_LENGTH
    return text if rest <= 0 else f"{text[:SHOWN_LENGTH]}\n[{rest:,} more characters are not shown on this page]"
