"""Watched folders, the alerts that they raise, and checks of what a user pastes or types."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.conflicts import ConflictReport
from ctxlab.core.drift import DriftReport
from ctxlab.core.errors import CtxlabError, FormatError
from ctxlab.core.formats.readers.chunks import read_chunks
from ctxlab.core.model import new_message
from ctxlab.core.progress import Progress
from ctxlab.workspace.analyses import Analyses
from ctxlab.workspace.library import Library

if TYPE_CHECKING:
    from ctxlab.storage.watch import Watcher

ALERTS_KEPT = 200
CONTINUED = "+continued"


class Alert(NamedTuple):
    time: float
    session_id: str
    kind: Literal["onset", "conflict", "not checked"]
    position: int | None  # the message's index
    text: str


class Live:
    def __init__(self, library: Library, analyses: Analyses) -> None:
        self._library = library
        self._analyses = analyses
        self._watcher: Watcher | None = None
        self._lock = threading.Lock()
        self._queued: set[str] = set()
        self._lost: list[str] = []
        self.changed: dict[str, float] = {}  # when each watched session last changed
        self.alerts: deque[Alert] = deque(maxlen=ALERTS_KEPT)

    @property
    def folders(self) -> list[Path]:
        return self._watcher.folders if self._watcher else []

    @property
    def problems(self) -> list[str]:
        return self._lost + [str(problem) for problem in (self._watcher.problems if self._watcher else ())]

    def resume(self) -> None:
        """Watch the folders that were added from a page in an earlier run."""
        for folder in self._library.store.docs("watched"):
            try:
                self.watch(Path(folder))
            except CtxlabError as error:
                self._lost.append(f"{error} It is no longer watched.")
                self._library.store.delete_doc("watched", folder)

    def watch(self, folder: Path, remember: bool = False) -> None:
        from ctxlab.storage.watch import Watcher  # most runs watch nothing

        folder = folder.expanduser().resolve()
        with self._lock:
            self._watcher = self._watcher or Watcher(self._library.store, self._on_change)
        self._watcher.add(folder)
        if remember:
            self._library.store.put_doc("watched", str(folder), True)

    def unwatch(self, folder: Path) -> None:
        self._library.store.delete_doc("watched", str(folder))
        if self._watcher:
            self._watcher.remove(folder)

    def stop(self) -> None:
        if self._watcher:
            self._watcher.stop()

    def paste(self, text: str, chunks: bool) -> str:
        """Store a pasted conversation, or chunks with a blank line between them. Returns the session's id."""
        if not text.strip():
            raise FormatError("Paste something first.")
        if chunks and text.lstrip()[0] not in "[{":
            session = read_chunks([chunk.strip() for chunk in re.split(r"\n\s*\n", text) if chunk.strip()])
        else:
            session = next(iter(formats.read_text(text, "The pasted text")))
        return self._library.store.save(session).id

    def add_message(self, session_id: str, role: Literal["user", "assistant"], text: str) -> str:
        """The message goes to a copy, so that the stored session still matches its file. Returns the copy's id."""
        if not text.strip():
            raise FormatError("Type a message first.")
        session = self._library.session(session_id)
        if not session.id.endswith(CONTINUED):
            session = replace(
                session, id=f"{session.id}-{time.time_ns():x}{CONTINUED}", title=f"{session.title} (continued)"
            )
        if session.format == "chunks":
            message = new_message(f"added-{len(session.messages)}", "user", text)
            if priorities := session.meta.get("priorities"):
                session = replace(session, meta={**session.meta, "priorities": [*priorities, None]})
        else:
            message = new_message(f"added-{len(session.messages)}", role, text, "person" if role == "user" else "model")
        return self._library.store.save(replace(session, messages=(*session.messages, message)), overwrite=True).id

    def _on_change(self, session_id: str) -> None:
        with self._lock:
            self.changed[session_id] = time.time()
            if session_id in self._queued:  # that check will see this change too
                return
            self._queued.add(session_id)
        key = "live", session_id, time.monotonic_ns()
        self._library.jobs.submit(key, "Checking a watched session", "live", partial(self._check, session_id))

    def _check(self, session_id: str, progress: Progress) -> None:
        with self._lock:
            self._queued.discard(session_id)
        analyses, session = self._analyses, self._library.session(session_id)
        found = [
            Alert(time.time(), session_id, "not checked", None, why) for why in analyses.analyse(session, progress)
        ]
        marks = [f"failure {alert.text}" for alert in found]
        if drifted := analyses.stored(session, "drift", DriftReport):
            for departure in drifted.departures:
                marks.append(f"onset {session.messages[departure.start].id}")
                found.append(Alert(time.time(), session_id, "onset", departure.start, departure.explanation))
        if report := analyses.stored(session, "conflicts", ConflictReport):
            for conflict in report.without(analyses.ruled(session_id, "dismissed")).conflicts:
                marks.append(conflict.key)
                found.append(Alert(time.time(), session_id, "conflict", conflict.claim_b.source_turn, conflict.summary))
        # Kept in the store, so that a restart does not raise them all again.
        raised = set(self._library.store.get_doc("alerts", "raised", session_id) or ())
        self.alerts.extendleft(alert for mark, alert in zip(marks, found, strict=True) if mark not in raised)
        self._library.store.put_doc("alerts", "raised", marks, session_id)
