"""Replays a recorded session through the fingerprint rule, as if it had been checked after every turn."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from ctxlab.core.backends.embedding import Embedding, embed
from ctxlab.core.drift.fingerprint import Window, clean_text, extend_window, fingerprint_text, is_full, similarity
from ctxlab.core.formats.readers.decay import call_numbers, missing_calls
from ctxlab.core.model import Message, Session, Text
from ctxlab.core.progress import Progress

Scores = tuple[float, float | None]
"""Cumulative and recent. There is no recent score where a `.decay` file has forgotten the reply before."""


def fingerprint_scores(session: Session, embedder: Embedding, progress: Progress) -> list[Scores]:
    """For each turn that has a fingerprint. The turns before these have none."""
    fingerprint, first = _fingerprint(session)
    latest: list[str] = []
    for index in session.turns:
        text = _reply_text(session.messages[index])
        latest.append(text or (latest[-1] if latest else fingerprint))
    if first >= len(latest):
        return []
    vectors = embed(embedder, [clean_text(text) for text in (fingerprint, *latest[first:])], progress)
    calls = call_numbers(session)[first:] if missing_calls(session) else []
    after_gaps = {i for i, (a, b) in enumerate(pairwise(calls), 1) if a is None or b != a + 1}
    scores = [
        (similarity(vectors[0], now), None if i in after_gaps else similarity(vectors[i], now))
        for i, now in enumerate(vectors[1:])
    ]
    if checkpoint := session.meta.get("checkpoint_text"):  # a .decay file says where its last check left off
        scores[-1] = scores[-1][0], similarity(embed(embedder, [clean_text(checkpoint)])[0], vectors[-1])
    return scores


def _fingerprint(session: Session) -> tuple[str, int]:
    """Its text, and the number of turns before it existed."""
    messages, turns = session.messages, session.turns
    stored = session.meta.get("fingerprint_text")
    system = "\n".join(m.text for m in messages[: turns[0] if turns else 0] if m.role == "system")
    window: Window = []
    for turn, index in enumerate(turns):
        last_input = _as_sent(messages[index - 1], session) if index and messages[index - 1].role != "system" else None
        window = extend_window(window, last_input, _reply_text(messages[index]))
        if stored and fingerprint_text("", window) not in stored:
            return str(stored), turn  # it was frozen in an earlier conversation
        if is_full(window):
            return str(stored or fingerprint_text(system, window)), turn
    return (str(stored), max(len(turns) - 1, 0)) if stored else ("", len(turns))


def _reply_text(message: Message) -> str:
    return " ".join(part.text for part in message.parts if type(part) is Text).strip()


def _as_sent(message: Message, session: Session) -> dict[str, Any]:
    """The message as the detector would have seen it: all that matters is its text, or that it is a list of blocks."""
    results = message.results
    sent_as_blocks = isinstance(message.raw, dict) and isinstance(message.raw.get("content"), list)
    if sent_as_blocks or (results and session.provider == "anthropic"):
        return {"role": message.role, "content": list(message.parts)}
    if results:
        text = "\n".join(result.text for result in results)
        return {"role": message.role, "content": text, "tool_call_id": results[0].call_id}
    return {"role": message.role, "content": message.text}
