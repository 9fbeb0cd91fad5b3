"""Picks out the sentences that assert something."""

from __future__ import annotations

from ctxlab.core.conflicts.report import Claim
from ctxlab.core.conflicts.sentences import split_sentences
from ctxlab.core.model import Message


def spoken_text(message: Message, roles: tuple[str, ...]) -> str:
    """The text in which to look for claims. Tool output and what an app injected are nobody's word."""
    if message.role not in roles or (message.role != "system" and message.author not in ("person", "model")):
        return ""
    return message.text


def extract_claims(text: str, role: str, index: int, message_id: str) -> list[Claim]:
    return [
        Claim(text[s.start : s.end], "fact", index, role, message_id, s.start, s.end)
        for s in split_sentences(text)
        if text[s.end - 1] not in "?？:" and s.end - s.start > 12
    ]
