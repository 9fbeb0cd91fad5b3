"""Watched folders, the alerts that they raise, and checks of what a user pastes or types."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ctxlab.core.conflicts import ConflictReport
from ctxlab.core.drift import DriftReport
from ctxlab.core.errors import StoreError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress
from ctxlab.core.text.json_values import as_dict, as_text
from ctxlab.storage.alerts import Alert, Finding
from ctxlab.storage.paths import proxy_folder
from ctxlab.workspace import checks, pasting
from ctxlab.workspace.analyses import Analyses
from ctxlab.workspace.library import Library
from ctxlab.workspace.trouble import Troubles

if TYPE_CHECKING:
    from ctxlab.storage.watch import Watcher

# A check that got no answer is tried again after the first wait, and after twice as long each time up to the last.
FIRST_WAIT, LAST_WAIT = 5.0, 60.0
NOT_CHECKED = "not checked"
_SUBJECTS = {"drift": "Drift was", "conflicts": "Contradictions were"}


class Live:
    def __init__(self, library: Library, analyses: Analyses, troubles: Troubles) -> None:
        self._library = library
        self._store = library.store
        self._analyses, self._troubles = analyses, troubles
        self._watcher: Watcher | None = None
        self._proxy_folder: Path | None = None
        self._lock = threading.Lock()
        self._queued: set[str] = set()
        self._unanswered: dict[str, None] = {}  # the sessions to check again, the one that has waited longest first
        self._retry: threading.Timer | None = None
        self._wait = FIRST_WAIT
        self._stopped = False
        self._pasted: dict[str, list[str]] = {}
        self.changed: dict[str, float] = {}  # when each watched session last changed

    @property
    def folders(self) -> list[Path]:
        """The proxy's is left out until the proxy has made it."""
        watched = self._watcher.folders if self._watcher else []
        return [folder for folder in watched if folder != self._proxy_folder or folder.is_dir()]

    @property
    def problems(self) -> list[str]:
        found = self._watcher.problems if self._watcher else ()
        return [str(problem) for problem in found if problem.file != str(self._proxy_folder)]

    @property
    def watched(self) -> list[str]:
        """The ids of the watched sessions, the last to change first."""
        changed = dict(self.changed)
        return self._store.held(sorted(changed, key=changed.__getitem__, reverse=True))

    @property
    def alerts(self) -> list[Alert]:
        return self._store.alerts.newest()

    def resume(self) -> None:
        """Watch the proxy's folder, and those added from a page in an earlier run. A missing one is waited for."""
        self._proxy_folder = proxy_folder(self._store.path).resolve()
        self._started().add(self._proxy_folder, missing_ok=True)
        for folder in self._store.docs("watched"):
            self._started().add(folder, missing_ok=True)

    def watch(self, folder: Path, remember: bool = False) -> None:
        path = self._started().add(folder)
        if remember:
            self._store.put_doc("watched", str(path), True)

    def unwatch(self, folder: Path) -> None:
        self._store.delete_doc("watched", str(folder))
        if self._watcher:
            self._watcher.remove(folder)
        for info in self._store.infos(list(self.changed)):
            source = Path(info.source)
            if source.is_relative_to(folder) and not any(map(source.is_relative_to, self.folders)):
                self.changed.pop(info.id, None)

    def stop(self) -> None:
        if self._watcher:
            self._watcher.stop()
        with self._lock:
            self._stopped, retry = True, self._retry
        if retry:
            retry.cancel()
            retry.join()

    def paste(self, text: str, chunks: bool) -> str:
        """Store what was pasted, and return the first session's id. `pasted_with` gives the others."""
        ids = [saved.id for saved in self._store.save_all(pasting.pasted_sessions(text, chunks), overwrite=True)]
        self._pasted.update(dict.fromkeys(ids, ids))
        return ids[0]

    def check(self, session_ids: Sequence[str]) -> None:
        """Check these in the background, as watched sessions are."""
        for session_id in reversed(session_ids):  # the newest request goes first
            self._queue(session_id)

    def unfinished(self) -> list[checks.State]:
        """The state of each check of a watched session that is not done."""
        infos = self._store.infos(list(self.changed))
        states = (self._analyses.check(info, kind).state for info in infos for kind in checks.KINDS)
        return [state for state in states if state != "done"]

    def pasted_with(self, session_id: str) -> list[str]:
        """All the sessions of the text that this one was pasted in."""
        return self._store.held(self._pasted.get(session_id, []))

    def add_message(self, session_id: str, role: Literal["user", "assistant"], text: str) -> str:
        """The message goes to a copy, whose id is returned."""
        return self._store.save(pasting.continued(self._library.session(session_id), role, text), overwrite=True).id

    def check_again_later(self, session_id: str) -> None:
        """Keep trying a session whose check got no answer from a model or a provider."""
        with self._lock:
            self._unanswered[session_id] = None
            if self._retry is None and not self._stopped:
                self._retry = threading.Timer(self._wait, self._try_again)
                self._retry.daemon = True
                self._retry.start()

    def _try_again(self) -> None:
        """One session stands for all, since what failed for one has most likely failed for the others."""
        with self._lock:
            self._retry, self._wait = None, min(2 * self._wait, LAST_WAIT)
            self._unanswered = dict.fromkeys(self._store.held(list(self._unanswered)))
            first = next(iter(self._unanswered), None)
        if first is not None:
            self._queue(first)

    def _started(self) -> Watcher:
        from ctxlab.storage.watch import Watcher  # only the dashboard watches

        with self._lock:
            self._watcher = self._watcher or Watcher(self._store, self._on_change)
            return self._watcher

    def _on_change(self, session_id: str) -> None:
        self.changed[session_id] = time.time()
        with suppress(OSError):  # at the start, every file is new to the watcher
            self.changed[session_id] = os.path.getmtime(self._store.info(session_id).source)
        self._queue(session_id)
        self._troubles.raise_alerts(session_id)  # here, so that it waits for no model

    def _queue(self, session_id: str) -> None:
        with self._lock:
            if session_id in self._queued:  # that check will see this change too
                return
            self._queued.add(session_id)
        key = "live", session_id, time.monotonic_ns()
        job = self._library.jobs.submit(key, "Checking a watched session", "live", partial(self._check, session_id))
        self._analyses.expect(job, {session_id})

    def _check(self, session_id: str, progress: Progress, with_llm: bool = False) -> None:
        """Run the local checks, and then queue the LLM's, so that a slow provider holds up no other session."""
        llm_follows = self._library.settings.llm_judges and not with_llm
        with self._lock:
            if not with_llm:
                self._queued.discard(session_id)
            retried = not llm_follows and self._unanswered.pop(session_id, False) is None
        try:
            session = self._library.session(session_id)
            if session_id in self.changed:
                self._store.alerts.add(session_id, _refusals(session))  # first, since these need no model
            self._analyses.analyse(session, progress, with_llm)
            info = self._store.info(session_id)
            if session_id in self.changed:
                self._raise_alerts(session)
        except StoreError:
            if session_id in self._store:
                raise
            return
        if llm_follows:
            key, work = ("live llm", session_id, time.monotonic_ns()), partial(self._check, session_id, with_llm=True)
            self._analyses.expect(self._library.jobs.submit(key, "Asking the LLM", "llm batch", work), {session_id})
        elif info.gaps and not info.checked:
            self.check_again_later(session_id)
        elif retried:
            with self._lock:
                self._wait, others = FIRST_WAIT, list(self._unanswered)
            self.check(others)

    def _raise_alerts(self, session: Session) -> None:
        analyses, info = self._analyses, self._store.info(session.id)
        raised, found = self._store.alerts.marks(session.id), []
        if drifted := analyses.stored(session, "drift", DriftReport):
            for departure in drifted.departures:
                # More replies can move an onset a little. It is still the same departure.
                marks = [f"onset {message.id}" for message in session.messages[departure.start : departure.recovery]]
                if raised.isdisjoint(marks):
                    found.append(Finding(marks[0], "onset", departure.start, departure.explanation))
        if report := analyses.stored(session, "conflicts", ConflictReport):
            for group in analyses.standing(session.id, report).findings:
                if raised.isdisjoint(conflict.key for conflict in group.conflicts):
                    first = group.conflicts[0]
                    found.append(Finding(first.key, "conflict", first.claim_b.source_turn, first.summary))
        for kind in checks.KINDS:
            check, mark = checks.recorded(info, kind), f"{NOT_CHECKED} {kind}"
            if check.state == "done":
                self._store.alerts.withdraw(session.id, raised & {mark})
            elif check.state != "not run":
                how = "not checked" if check.state == "failed" else "not fully checked"
                found.append(Finding(mark, NOT_CHECKED, None, f"{_SUBJECTS[kind]} {how}. {check.reason}"))
        self._store.alerts.add(session.id, [finding for finding in found if finding.mark not in raised])


def _refusals(session: Session) -> list[Finding]:
    """The pruned requests that the provider refused, as the session's journal has them."""
    audits = as_dict(session.meta.get("audits"))
    return [
        Finding(f"refused {message.id}", "refused", index, text)
        for index, message in enumerate(session.messages if audits else ())
        if (text := as_text(as_dict(audits.get(message.id)).get("alert")))
    ]
