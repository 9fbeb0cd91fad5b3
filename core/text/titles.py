"""A title from what a person typed, without what their app put around it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ctxlab.core.model import Message
from ctxlab.core.text.secrets import masked

TITLE_LENGTH = 80  # fits a table's cell
# A tag at either end of a line wraps the text. One inside a sentence is part of it.
_WRAPPING_TAG = re.compile(r"^ *<[\w-]+>|</[\w-]+>(?: *<[\w-]+>)?|<[\w-]+>$", re.MULTILINE)
_IDE_CONTEXT = re.compile(r"\A\s*# (?:Context from my IDE|Files mentioned).*?## My request(?: for Codex)?:", re.DOTALL)
_KEY_LIKE = re.compile(r"[A-Za-z0-9]{16}")


def title_of(messages: Sequence[Message]) -> str:
    """The start of the first thing that a person typed, or else that anyone said."""
    typed = (message.text for message in messages if message.typed and not re.fullmatch(r"/\w+", message.text))
    said = (message.text for message in messages if message.role != "system")
    for texts in (typed, said):
        for text in texts:
            text = without_ide_context(text)
            text = re.sub(r"<(ide_\w+|system-reminder|uploaded_files)>.*?</\1>", "", text[:4000], flags=re.DOTALL)
            if title := " ".join(_WRAPPING_TAG.sub(" ", text).split()):
                return _shortened(title)
    return ""


def _shortened(title: str) -> str:
    if len(title) > TITLE_LENGTH and _KEY_LIKE.search(title[TITLE_LENGTH - 16 : TITLE_LENGTH + 16]):
        title = masked(title[: 4 * TITLE_LENGTH])  # half a key could not be found, and masked, later
    return title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…"


def without_ide_context(text: str) -> str:
    """A prompt without the open tabs and selections that Codex's editor extension puts ahead of it."""
    return _IDE_CONTEXT.sub("", text)
