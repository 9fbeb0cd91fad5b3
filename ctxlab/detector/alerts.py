"""Notices the call at which a conversation's departure becomes a lasting one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from ctxlab.core.backends.cache import Cache
from ctxlab.core.drift import Departure, DriftSettings, analyze
from ctxlab.core.formats.readers.decay import DecayState, opening_messages
from ctxlab.core.model import Session
from ctxlab.core.providers.chat_reading import read_message
from ctxlab.core.text.json_values import loads
from ctxlab.live.failures import warn
from ctxlab.storage.journal_index import Sent

TRAIL_MESSAGES = 200  # enough to know what a long session has come to be about, and it bounds the work per call
MAX_TRAILS = 128  # conversations; one that was forgotten is picked up again from its own history
_NO_HISTORY = ""


class _Trail(NamedTuple):
    messages: tuple[Sent, ...]
    away: bool


class Onsets:
    """Keeps each conversation's last messages, since an app that trims its history may not send enough of them."""

    def __init__(self, embedding_model: str, cache: Cache) -> None:
        self._settings, self._cache = DriftSettings(embedding_model=embedding_model), cache
        self._trails: LRUCache[str, _Trail] = LRUCache(MAX_TRAILS)  # by the key of the reply that each ends with

    def after(
        self, state: DecayState, request: Sequence[Sent], reply: Sent, anchors: Mapping[str, str]
    ) -> Departure | None:
        """The departure that this reply confirms, if it is a new one."""
        said = [sent for sent in request if sent.role != "system"]
        last = max((index for index, sent in enumerate(said) if sent.role == "assistant"), default=-1)
        known = self._trails.pop(said[last].key if last >= 0 else _NO_HISTORY, None)
        if known is None:
            history = tuple(said[: last + 1])
            known = _Trail(history, self._departure(state, history, anchors) is not None)
        messages = (*known.messages, *said[last + 1 :], reply)[-TRAIL_MESSAGES:]
        departure = self._departure(state, messages, anchors)
        self._trails[reply.key] = _Trail(messages, departure is not None)
        if last < 0:
            self._trails[_NO_HISTORY] = self._trails[reply.key]
        return None if known.away else departure

    def _departure(self, state: DecayState, trail: Sequence[Sent], anchors: Mapping[str, str]) -> Departure | None:
        opening = opening_messages(state)
        seen = {message.text for message in opening if message.text}
        later = [read_message(loads(sent.json), str(index)) for index, sent in enumerate(trail)]
        session = Session("live", (*opening, *(message for message in later if message.text not in seen)))
        report = analyze(session, anchors=anchors, settings=self._settings, cache=self._cache)
        if not report.complete:
            warn("Context Lab cannot read the language of some replies, so on_drift may miss a departure.")
        last = report.departures[-1] if report.departures else None
        # Where the trail no longer reaches back to the opening, the gap looks like a departure. A new one is recent.
        if last is None or last.recovery is not None or last.start < len(session.messages) - TRAIL_MESSAGES // 2:
            return None
        return last
