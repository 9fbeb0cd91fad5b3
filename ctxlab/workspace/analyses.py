"""Drift and contradictions of stored sessions: run, stored with what produced them, and redone when that changes."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ctxlab.core import drift
from ctxlab.core.backends.llm import LLM
from ctxlab.core.conflicts import ConflictFinder, ConflictReport, ConflictSettings
from ctxlab.core.drift import Departure, DriftReport
from ctxlab.core.errors import CancelledError, CtxlabError, ModelUnavailableError, SpecError, StoreError
from ctxlab.core.formats.readers.decay import missing_calls
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.text.wording import count
from ctxlab.storage.store import SessionInfo
from ctxlab.workspace import checks
from ctxlab.workspace.checks import KINDS, Check, Kind
from ctxlab.workspace.jobs import LLM_LANES, Job, Lane, unexpected
from ctxlab.workspace.library import Library

Report = TypeVar("Report", DriftReport, ConflictReport)
Ruling = Literal["confirmed", "dismissed"]

YIELD_SECONDS = 0.2  # between a waiting batch's looks at whether it was cancelled
WARM_FINDERS = 8  # sessions whose next new message costs only its own pairs
_REPORTS: dict[Kind, Any] = {"drift": DriftReport, "conflicts": ConflictReport}
_LABELS: dict[Kind, str] = {"drift": "Measuring drift", "conflicts": "Looking for contradictions"}


class CheckError(CtxlabError):
    """A check failed, and its stored status says so."""


class Analyses:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._store = library.store
        self._finder = lru_cache(WARM_FINDERS)(self._new_finder)
        self._publishing = threading.RLock()  # or a slow writer could lay an older status over a newer one
        self._running: Counter[tuple[str, Kind]] = Counter()
        self._batches: list[tuple[Job[Any], set[str]]] = []  # each with the sessions that it has yet to finish

    # Any session, stored or not.

    def drift_of(self, session: Session, progress: Progress = no_progress) -> DriftReport:
        settings, anchors = self._library.settings.drift, self.anchors(session)
        report = drift.analyze(session, anchors=anchors, progress=progress, settings=settings, cache=self._store.cache)
        if missing := missing_calls(session):
            why = (
                f"The file lacks the replies to {count(missing, 'call')}, so an onset may be missed. "
                "The Fingerprint chart has the scores of the others."
            )
            return replace(report, complete=False, notes=[why])
        return report

    def conflicts_of(self, session: Session, progress: Progress = no_progress) -> ConflictReport:
        """The user's rulings are not applied: see `standing`."""
        return self._finder_for(session.id).scan_session(session, progress)

    def report(self, session: Session, kind: Kind, progress: Progress = no_progress) -> Any:
        """One check's report. If the store holds this session, it keeps the report and the check's status."""
        if self._library.is_current(session):
            return self._run(session, kind, progress)
        return self.drift_of(session, progress) if kind == "drift" else self.conflicts_of(session, progress)

    def standing(self, session_id: str, report: ConflictReport) -> ConflictReport:
        """The report less what the user dismissed, and with what they confirmed among the likely conflicts."""
        return report.without(self.ruled(session_id, "dismissed")).confirming(self.ruled(session_id, "confirmed"))

    def anchors(self, session: Session) -> dict[str, str]:
        """The anchors that the app recorded, and those that the user added."""
        return {**session.meta.get("anchors", {}), **self._store.docs("anchor", session.id)}

    def rulings(self, session_id: str) -> dict[str, Ruling]:
        """What the user said of each conflict, by its key."""
        return self._store.docs("ruling", session_id)

    def ruled(self, session_id: str, ruling: Ruling) -> frozenset[str]:
        return frozenset(key for key, said in self.rulings(session_id).items() if said == ruling)

    # Stored sessions.

    def check(self, info: SessionInfo, kind: Kind) -> Check:
        """The status of one of a session's checks."""
        known = checks.recorded(info, kind)
        queued = any(info.id in waiting and not job.finished for job, waiting in self._batches)
        under_way = self._running[info.id, kind] or queued
        return Check("running") if under_way and known.state == "not run" else known

    def set_anchor(self, session_id: str, name: str, text: str | None, replace: bool = False) -> list[int]:
        """Set an anchor, and measure drift again. A `text` of None removes it, and returns its key in the trash."""
        removed = []
        if text is None:
            removed = self._store.trash.put_doc("anchor", name, session_id)
        elif not name.strip() or not text.strip():
            raise SpecError("An anchor needs a name and a text.")
        else:
            self._store.put_named("anchor", name.strip(), text.strip(), session_id, replace)
        self.publish(session_id)
        self.drift_job(self._library.session(session_id))
        return removed

    def rule(self, session_id: str, key: str, ruling: Ruling | None) -> None:
        if ruling is None:
            self._store.delete_doc("ruling", key, session_id)
        else:
            self._store.put_doc("ruling", key, ruling, session_id)
        self.publish(session_id)

    def drift_job(self, session: Session) -> Job[DriftReport]:
        return self._job(session, "drift")

    def conflict_job(self, session: Session) -> Job[ConflictReport]:
        return self._job(session, "conflicts")

    def discard(self, session_id: str, kind: Kind) -> None:
        """Forget an incomplete or failed analysis, so that it runs again."""
        self._store.delete_doc("analysis", kind, session_id)
        self.publish(session_id)

    def analyse_all(self, session_ids: Sequence[str]) -> Job[list[str]]:
        """Fill in the library's columns. The result lists what failed, of the checks that run on this machine."""
        if self._library.settings.llm_judges:
            self._batch(session_ids, "llm batch")
        return self._batch(session_ids, "batch")

    def _batch(self, session_ids: Sequence[str], lane: Lane) -> Job[list[str]]:
        waiting = set(session_ids)

        def work(progress: Progress) -> list[str]:
            problems: dict[str, None] = {}
            for done, session_id in enumerate(session_ids):

                def inner(label: str, _done: int, _total: int, done: int = done) -> None:
                    # The session on screen comes first, and would take twice as long beside a batch.
                    while shown := [job for job in self._library.jobs.in_lane("models") if not job.finished]:
                        progress("Waiting for the open session", done, len(session_ids))
                        shown[0].wait(YIELD_SECONDS)
                    progress(f"Analysing session {done + 1:,} of {len(session_ids):,}", done, len(session_ids))

                inner("", 0, 0)
                try:
                    failures = self.analyse(self._library.session(session_id), inner, with_llm=lane in LLM_LANES)
                except StoreError as error:
                    failures = [str(error)]
                if session_id in self._store:
                    problems.update(dict.fromkeys(failures))
                waiting.discard(session_id)
            return list(problems)

        job = self._library.jobs.submit((lane, time.monotonic_ns()), "Analysing sessions", lane, work)
        self.expect(job, waiting)
        return job

    def expect(self, job: Job[Any], session_ids: set[str]) -> None:
        """These sessions' checks count as running until the job ends, or takes them out of the set."""
        with self._publishing:
            self._batches = [*(batch for batch in self._batches if not batch[0].finished), (job, session_ids)]

    def analyse(self, session: Session, progress: Progress = no_progress, with_llm: bool = False) -> list[str]:
        """Run and store the local checks, or with `with_llm` those that ask the LLM. Returns why any failed."""
        problems = []
        for kind in (kind for kind in KINDS if self._asks_llm(kind) == with_llm):
            try:
                self._run(session, kind, progress)
            except CancelledError:
                raise
            except CtxlabError as error:
                problems.append(str(error))
        return problems

    def _asks_llm(self, kind: Kind) -> bool:
        return kind == "conflicts" and self._library.settings.llm_judges

    def signatures(self) -> dict[str, str]:
        """Names the rules, models and settings behind each kind of analysis."""
        return {"drift": drift.signature(self._library.settings.drift), "conflicts": self._finder_for("").signature}

    def redo_stale(self, before: Mapping[str, str] | None = None) -> None:
        """Redo what other settings or an earlier release found. `before` is by default the `signatures` last seen."""
        now = self.signatures()
        before = before or self._store.get_doc("analysis", "signatures") or {}
        if now != before:
            with self._publishing:
                self._store.clear_findings(
                    **{kind: now[kind] != before.get(kind) for kind in KINDS}, analysed_only=True
                )
            self._store.put_doc("analysis", "signatures", now)
        if due := self._store.unchecked(analysed_before=True):
            self.analyse_all(due)

    def explanation(self, session: Session, departure: Departure) -> Job[str]:
        """Sends excerpts to the LLM that the user chose."""
        llm = self._library.llm
        if llm is None:
            raise ModelUnavailableError("No LLM is chosen. Choose one in Settings.")
        key = "explanation", session.id, departure, self._library.settings.llm
        return self._library.jobs.submit(
            key, "Asking the LLM", "llm", lambda progress: drift.explain_with_llm(session, departure, llm)
        )

    def publish(self, session_id: str) -> None:
        """Put the current status of the session's checks in its library row."""
        with self._publishing:
            info, session = self._store.info(session_id), self._library.session(session_id)
            outcomes = {kind: self._outcome(session, kind) for kind in KINDS}
            spark = onsets = conflicts = None
            if isinstance(drifted := outcomes["drift"], DriftReport):
                spark, onsets = checks.sparkline(drifted), checks.counted(len(drifted.onsets), drifted.complete)
            if isinstance(found := outcomes["conflicts"], ConflictReport):
                conflicts = checks.counted(len(self.standing(session_id, found).findings), found.complete)
            gaps = {str(kind): gap for kind, outcome in outcomes.items() if (gap := checks.gap_in(outcome))}
            final = all(map(checks.is_final, outcomes.values()))
            self._store.set_findings(session_id, info.revision, spark, onsets, conflicts, gaps=gaps, checked=final)

    def stored(self, session: Session, kind: Kind, type: type[Report]) -> Report | None:
        outcome = self._outcome(session, kind)
        return outcome if isinstance(outcome, type) else None

    def _outcome(self, session: Session, kind: Kind) -> DriftReport | ConflictReport | str | None:
        """The stored report, or why the check failed, or None if it has not run on the session as it is."""
        doc = self._store.get_doc("analysis", kind, session.id)
        if doc is None or doc["stamp"] != self._stamp(kind, session):
            return None
        with suppress(msgspec.ValidationError):  # from another release; it is only a cache
            outcome: DriftReport | ConflictReport | str = msgspec.convert(doc["report"], _REPORTS[kind] | str)
            return outcome
        return None

    def _job(self, session: Session, kind: Kind) -> Job[Any]:
        """A finished job is also the cache of its report, but only while the stored status agrees with it."""
        key, work = (kind, session.id, self._stamp(kind, session)), partial(self._run, session, kind)
        lane: Lane = "llm" if self._asks_llm(kind) else "models"
        job = self._library.jobs.submit(key, _LABELS[kind], lane, work)
        if job.finished and (job.error is None or isinstance(job.exception, CheckError)):
            info = self._store.info(session.id)
            agrees = checks.gap_in(job.error or job.result) == info.gaps.get(kind)
            if not agrees or checks.recorded(info, kind).state == "not run":
                self._library.jobs.forget(job)
                job = self._library.jobs.submit(key, _LABELS[kind], lane, work)
        return job

    def _run(self, session: Session, kind: Kind, progress: Progress) -> DriftReport | ConflictReport:
        stamp, outcome = self._stamp(kind, session), self._outcome(session, kind)
        with self._publishing:
            self._running[session.id, kind] += 1
        try:
            if outcome is None or not checks.is_final(outcome):
                outcome = self._attempt(session, kind, progress)
                if stamp == self._stamp(kind, session) and self._library.is_current(session):
                    self._store.put_doc("analysis", kind, {"stamp": stamp, "report": outcome}, session.id)
            self.publish(session.id)
        finally:
            with self._publishing:
                self._running -= Counter([(session.id, kind)])
        if isinstance(outcome, str):
            raise CheckError(outcome)
        return outcome

    def _attempt(self, session: Session, kind: Kind, progress: Progress) -> DriftReport | ConflictReport | str:
        try:
            return self.drift_of(session, progress) if kind == "drift" else self.conflicts_of(session, progress)
        except CancelledError:
            raise
        except CtxlabError as error:
            return str(error)
        except Exception as error:
            return unexpected(_LABELS[kind], error)

    def _stamp(self, kind: Kind, session: Session) -> str:
        """Names the content, the models and the settings behind an analysis."""
        if kind == "drift":
            signature = drift.signature(self._library.settings.drift, self.anchors(session))
        else:
            signature = self._finder_for(session.id).signature
        return f"{self._store.info(session.id).digest} {len(session.messages)} {signature}"

    def _finder_for(self, session_id: str) -> ConflictFinder:
        settings = self._library.settings
        return self._finder(session_id, settings.conflicts, self._library.llm if settings.llm_judges else None)

    def _new_finder(self, session_id: str, settings: ConflictSettings, llm: LLM | None) -> ConflictFinder:
        return ConflictFinder(settings, self._store.cache, llm)
