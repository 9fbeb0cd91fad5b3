"""A session's id and title, made from what it says."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from ctxlab.core.formats.io.values import as_text
from ctxlab.core.model import Media, Message, ToolCall
from ctxlab.core.text.keys import text_key

TITLE_LENGTH = 80  # fits a table's cell
ID_LENGTH = 16  # 64 bits: no clash by chance among millions of sessions
# A tag at either end of a line wraps the text. One inside a sentence is part of it.
_WRAPPING_TAG = re.compile(r"^ *<[\w-]+>|</[\w-]+>(?: *<[\w-]+>)?|<[\w-]+>$", re.MULTILINE)


def session_id(*identity: Any) -> str:
    """An id from whatever marks a conversation out and stays the same as it grows."""
    return text_key(*map(as_text, identity))[:ID_LENGTH]


def content_key(messages: Iterable[Message]) -> str:
    """The identity of a finished conversation: all that it says."""
    texts: list[str] = []
    for message in messages:
        texts.append(message.role)
        texts += [
            p.kind if isinstance(p, Media) else p.arguments if isinstance(p, ToolCall) else p.text
            for p in message.parts
        ]
    return text_key(*texts)


def opening(messages: Sequence[Message]) -> str:
    """The identity of a conversation that may grow: what it says up to the first message after the system's."""
    end = next((index for index, message in enumerate(messages) if message.role != "system"), 0)
    return content_key(messages[: end + 1])


def title_of(messages: Sequence[Message]) -> str:
    """The start of the first thing that a person typed, or else that anyone said."""
    typed = (message.text for message in messages if message.typed and not re.fullmatch(r"/\w+", message.text))
    said = (message.text for message in messages if message.role != "system")
    for texts in (typed, said):
        for text in texts:
            text = re.sub(r"<(ide_\w+|system-reminder|uploaded_files)>.*?</\1>", "", text[:4000], flags=re.DOTALL)
            if title := " ".join(_WRAPPING_TAG.sub(" ", text).split()):
                return title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…"
    return ""
