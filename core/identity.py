"""A session's id and title, made from what it says."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from ctxlab.core.model import Media, Message, Session, ToolCall
from ctxlab.core.text.json_values import as_text
from ctxlab.core.text.keys import text_key
from ctxlab.core.text.secrets import masked

TITLE_LENGTH = 80  # fits a table's cell
# A tag at either end of a line wraps the text. One inside a sentence is part of it.
_WRAPPING_TAG = re.compile(r"^ *<[\w-]+>|</[\w-]+>(?: *<[\w-]+>)?|<[\w-]+>$", re.MULTILINE)
_IDE_CONTEXT = re.compile(r"\A\s*# (?:Context from my IDE|Files mentioned).*?## My request(?: for Codex)?:", re.DOTALL)
_APP_BLOCK = re.compile(
    r"<(ide_\w+|system-\w+|uploaded_files|command-message|\w+[-_](?:instructions?|context|details))\b[^<>]*>.*?</\1>",
    re.DOTALL,
)
_LINE_MARK = re.compile(r"^ {0,3}(?:#{1,6} |> |```\w*$)", re.MULTILINE)
# Bold, code and links. Underscores and lone stars stay, since names and globs have those.
_MARKED_TEXT = re.compile(r"(?<![\w/*])\*\*(?![\s/*])([^*\n]+)\*\*|`([^`\n]+)`|\[([^\[\]\n]+)\]\([^()\s]+\)")
SEARCHED_CHARS = 20_000  # an app's instructions may run to several pages ahead of the prompt
_KEY_LIKE = re.compile(r"[A-Za-z0-9]{16}")


def title_of(messages: Sequence[Message]) -> str:
    """The start of the first thing that a person typed or an agent was told to do, or else that anyone said."""
    tasks = (message.text for message in messages if message.typed or (message.pinned and message.role == "user"))
    typed = (text for text in tasks if not re.fullmatch(r"/\w+", text))
    said = (message.text for message in messages if message.role != "system")
    for texts in (typed, said):
        for text in texts:
            text = _APP_BLOCK.sub("", without_ide_context(text)[:SEARCHED_CHARS])
            if title := " ".join(_without_markdown(_WRAPPING_TAG.sub(" ", text)).split()):
                return _shortened(title)
    return ""


def _without_markdown(text: str) -> str:
    return _MARKED_TEXT.sub(lambda found: found[found.lastindex or 0], _LINE_MARK.sub("", text))


def _shortened(title: str) -> str:
    if len(title) > TITLE_LENGTH and _KEY_LIKE.search(title[TITLE_LENGTH - 16 : TITLE_LENGTH + 16]):
        title = masked(title[: 4 * TITLE_LENGTH])  # half a key could not be found, and masked, later
    return title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…"


def without_ide_context(text: str) -> str:
    """A prompt without the open tabs and selections that Codex's editor extension puts ahead of it."""
    return _IDE_CONTEXT.sub("", text)


ID_LENGTH = 16  # 64 bits: no clash by chance among millions of sessions
_WORD = re.compile(r"[^\W_]+")


def session_id(*identity: Any) -> str:
    """An id from whatever marks a conversation out and stays the same as it grows."""
    return text_key(*map(as_text, identity))[:ID_LENGTH]


def content_key(messages: Iterable[Message]) -> str:
    """The identity of a finished conversation: all that it says."""
    texts: list[str] = []
    for message in messages:
        texts.append(message.role)
        texts += part_texts(message)
    return text_key(*texts)


def part_texts(message: Message) -> list[str]:
    return [
        p.kind if isinstance(p, Media) else p.arguments if isinstance(p, ToolCall) else p.text for p in message.parts
    ]


def opening(messages: Sequence[Message]) -> str:
    """The identity of a conversation that may grow: what it says up to the first message after the system's."""
    end = next((index for index, message in enumerate(messages) if message.role != "system"), 0)
    return content_key(messages[: end + 1])


def words_in(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())}


def title_after(session: Session, messages: Sequence[Message]) -> str:
    """The title for a session that now holds only these messages. It must not repeat what was cut from them."""

    def holds(some: Sequence[Message], word: str) -> bool:
        return any(word in text.casefold() for message in some for text in part_texts(message))

    if session.title == title_of(session.messages):
        return title_of(messages)
    repeats = any(not holds(messages, word) and holds(session.messages, word) for word in words_in([session.title]))
    return title_of(messages) if repeats else session.title
