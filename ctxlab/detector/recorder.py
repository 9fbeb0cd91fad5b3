"""What the detector does with each captured call: it writes the files at once, and looks for drift later."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache

from ctxlab.core.backends.cache import Cache
from ctxlab.core.drift import Departure, DriftSettings, analyze, explain_change
from ctxlab.core.formats.readers.decay import DecayState, opening_messages
from ctxlab.core.model import Session, Text
from ctxlab.core.providers.chat import read_message
from ctxlab.core.text.json_values import dumps, loads
from ctxlab.detector.background import Worker
from ctxlab.detector.files import DetectorFiles
from ctxlab.detector.scores import DecayReport, DecayScorer
from ctxlab.detector.state import after_call, with_vectors
from ctxlab.live.failures import logged, warn
from ctxlab.storage.journal import RecordedCall
from ctxlab.storage.journal_index import SentMessage

TRAIL_MESSAGES = 200  # enough to know what a long session has come to be about, and it bounds the work per call
MAX_TRAILS = 128  # conversations; one that was forgotten is picked up again from its own history
_NO_HISTORY = ""


class _Trail(NamedTuple):
    messages: tuple[SentMessage, ...]
    away: bool


class OnsetWatcher:
    """Keeps each conversation's last messages, since an app that trims its history may not send enough of them."""

    def __init__(self, embedding_model: str, cache: Cache) -> None:
        self._settings, self._cache = DriftSettings(embedding_model=embedding_model), cache
        self._trails: LRUCache[str, _Trail] = LRUCache(MAX_TRAILS)  # by the key of the reply that each ends with

    def after(
        self, state: DecayState, request: Sequence[SentMessage], reply: SentMessage, anchors: Mapping[str, str]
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

    def _departure(
        self, state: DecayState, trail: Sequence[SentMessage], anchors: Mapping[str, str]
    ) -> Departure | None:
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


RETRY_SECONDS = 60.0  # after a model failed to load; each try can wait on the network
ALERT_SECONDS = 2.0  # the longest that scoring waits for a lull when someone is listening for drift
VECTOR_SECONDS = 30.0  # and otherwise, when only contextdecay's reader needs the vectors
MAX_UNSCORED = 200  # calls held for `on_drift` while a model downloads


class Recorder:
    def __init__(
        self, files: DetectorFiles, checker: DecayScorer, on_drift: Callable[[DecayReport], object] | None
    ) -> None:
        self.files, self.checker, self.on_drift = files, checker, on_drift
        self.anchors: dict[str, str] = {}  # replaced, never changed, as other threads read it
        self.worker = Worker(self._catch_up, ALERT_SECONDS if on_drift else VECTOR_SECONDS)
        self._onsets = OnsetWatcher(checker.embedder.model_name, checker.cache)
        self._unscored: deque[tuple[DecayState, list[SentMessage], SentMessage]] = deque(maxlen=MAX_UNSCORED)
        self._retry_at = 0.0

    def record(self, call: RecordedCall) -> None:
        if self.files.busy:
            threading.Thread(target=self.record, args=(call,), daemon=False).start()
            return
        call.anchors = dumps(self.anchors) if self.anchors else None
        parts = read_message(loads(call.reply.json), "reply").parts if call.reply else ()
        text = " ".join(part.text for part in parts if type(part) is Text)
        ends = [*(sent for sent in call.request[:-1] if sent.role == "system"), *call.request[-1:]]
        state = self.files.update(partial(after_call, request=ends, reply=text), call)
        if self.on_drift and call.reply and state.context_frozen:
            self._unscored.append((state, call.request[-TRAIL_MESSAGES:], call.reply))
        self.worker.wake()

    def _catch_up(self) -> None:
        if time.monotonic() < self._retry_at:
            return
        self._retry_at = time.monotonic() + RETRY_SECONDS
        with logged("score the latest reply"):
            vectors = self.checker.vectors(self.files.current())
            self.files.update(partial(with_vectors, vectors=vectors))
            while self._unscored:
                self._look_for_onset(*self._unscored.popleft())
            self._retry_at = 0.0

    def _look_for_onset(self, state: DecayState, request: list[SentMessage], reply: SentMessage) -> None:
        if (departure := self._onsets.after(state, request, reply, self.anchors)) and self.on_drift:
            report = self.checker.report(state, self.anchors, explain_change)
            report.onset = departure.explanation
            with logged("finish the on_drift callback"):
                self.on_drift(report)
