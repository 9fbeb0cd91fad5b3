"""What the detector does with each captured call: the files at once, and embedding later."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from ctxlab.core.drift import explain_change
from ctxlab.core.formats.readers.decay import DecayState
from ctxlab.core.model import Text
from ctxlab.core.providers.chat_reading import read_message
from ctxlab.core.text.json_values import dumps, loads
from ctxlab.detector.alerts import TRAIL_MESSAGES, Onsets
from ctxlab.detector.background import Worker
from ctxlab.detector.check import Checker
from ctxlab.detector.files import Files
from ctxlab.detector.report import DecayReport
from ctxlab.detector.state import after_call, with_vectors
from ctxlab.live.failures import logged
from ctxlab.storage.journal import Call
from ctxlab.storage.journal_index import Sent

RETRY_SECONDS = 60.0  # after a model failed to load; each try can wait on the network
ALERT_SECONDS = 2.0  # the longest that scoring waits for a lull when someone is listening for drift
VECTOR_SECONDS = 30.0  # and otherwise, when only contextdecay's reader needs the vectors
MAX_UNSCORED = 200  # calls held for `on_drift` while a model downloads


class Recorder:
    def __init__(self, files: Files, checker: Checker, on_drift: Callable[[DecayReport], object] | None) -> None:
        self.files, self.checker, self.on_drift = files, checker, on_drift
        self.anchors: dict[str, str] = {}  # replaced, never changed, as other threads read it
        self.worker = Worker(self._catch_up, ALERT_SECONDS if on_drift else VECTOR_SECONDS)
        self._onsets = Onsets(checker.embedder.model_name, checker.cache)
        self._unscored: deque[tuple[DecayState, list[Sent], Sent]] = deque(maxlen=MAX_UNSCORED)
        self._retry_at = 0.0

    def record(self, call: Call) -> None:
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

    def _look_for_onset(self, state: DecayState, request: list[Sent], reply: Sent) -> None:
        if (departure := self._onsets.after(state, request, reply, self.anchors)) and self.on_drift:
            report = self.checker.report(state, self.anchors, explain_change)
            report.onset = departure.explanation
            with logged("finish the on_drift callback"):
                self.on_drift(report)
