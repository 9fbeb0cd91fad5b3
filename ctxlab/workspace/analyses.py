"""Drift and contradictions of stored sessions: run, stored with what produced them, and redone when that changes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from statistics import fmean
from typing import Literal, TypeVar

import msgspec

from ctxlab.core import drift
from ctxlab.core.conflicts import ConflictFinder, ConflictReport, ConflictSettings
from ctxlab.core.drift import Departure, DriftReport
from ctxlab.core.errors import CancelledError, CtxlabError, ModelUnavailableError, SpecError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.library import Library

Report = TypeVar("Report", DriftReport, ConflictReport)
Ruling = Literal["confirmed", "dismissed"]

SPARK_POINTS = 40
WARM_FINDERS = 8  # sessions whose next new message costs only its own pairs


class Analyses:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._store = library.store
        self._finder = lru_cache(WARM_FINDERS)(self._new_finder)

    # Any session, stored or not.

    def drift_of(self, session: Session, progress: Progress = no_progress) -> DriftReport:
        settings, anchors = self._library.settings.drift, self.anchors(session)
        return drift.analyze(session, anchors=anchors, progress=progress, settings=settings, cache=self._store.cache)

    def conflicts_of(self, session: Session, progress: Progress = no_progress) -> ConflictReport:
        """Dismissed conflicts are still in the report."""
        return self._finder_for(session.id).scan_session(session, progress)

    def anchors(self, session: Session) -> dict[str, str]:
        """The app's own, and those added here."""
        return {**session.meta.get("anchors", {}), **self._store.docs("anchor", session.id)}

    def rulings(self, session_id: str) -> dict[str, Ruling]:
        """What the user said of each conflict, by its key."""
        return self._store.docs("ruling", session_id)

    def ruled(self, session_id: str, ruling: Ruling) -> frozenset[str]:
        return frozenset(key for key, said in self.rulings(session_id).items() if said == ruling)

    # Stored sessions.

    def set_anchor(self, session_id: str, name: str, text: str | None) -> None:
        if text is None:
            self._store.delete_doc("anchor", name, session_id)
        elif not name.strip() or not text.strip():
            raise SpecError("An anchor needs a name and a text.")
        else:
            self._store.put_doc("anchor", name.strip(), text.strip(), session_id)

    def rule(self, session_id: str, key: str, ruling: Ruling | None) -> None:
        if ruling is None:
            self._store.delete_doc("ruling", key, session_id)
        else:
            self._store.put_doc("ruling", key, ruling, session_id)
        self.publish(session_id)

    def drift_job(self, session: Session) -> Job[DriftReport]:
        key = "drift", session.id, self._stamp("drift", session)
        return self._library.jobs.submit(key, "Measuring drift", "models", partial(self._drift, session))

    def conflict_job(self, session: Session) -> Job[ConflictReport]:
        key = "conflicts", session.id, self._stamp("conflicts", session)
        return self._library.jobs.submit(key, "Looking for contradictions", "models", partial(self._conflicts, session))

    def discard(self, session_id: str, kind: Literal["drift", "conflicts"]) -> None:
        """So that an incomplete analysis is tried again."""
        self._store.delete_doc("analysis", kind, session_id)

    def analyse_all(self, session_ids: Sequence[str]) -> Job[list[str]]:
        """Fill in the library's columns. The result lists what failed."""

        def work(progress: Progress) -> list[str]:
            problems: dict[str, None] = {}
            for done, session_id in enumerate(session_ids):

                def inner(label: str, _done: int, _total: int, done: int = done) -> None:
                    progress(f"Analysing session {done + 1:,} of {len(session_ids):,}", done, len(session_ids))

                inner("", 0, 0)
                if session_id in self._store:
                    problems.update(dict.fromkeys(self.analyse(self._library.session(session_id), inner)))
            return list(problems)

        return self._library.jobs.submit(("batch", time.monotonic_ns()), "Analysing sessions", "batch", work)

    def analyse(self, session: Session, progress: Progress = no_progress) -> list[str]:
        """Run and store both analyses. Returns why either failed."""
        problems = []
        self.publish(session.id)
        for run in (self._drift, self._conflicts):
            try:
                run(session, progress)
            except CancelledError:
                raise
            except CtxlabError as error:
                problems.append(str(error))
        return problems

    def explanation(self, session: Session, departure: Departure) -> Job[str]:
        """Sends excerpts to the LLM that the user chose."""
        llm = self._library.llm
        if llm is None:
            raise ModelUnavailableError("No LLM is chosen. Choose one in Settings.")
        key = "explanation", session.id, departure, self._library.settings.llm
        return self._library.jobs.submit(
            key, "Asking the LLM", "replay", lambda progress: drift.explain_with_llm(session, departure, llm)
        )

    def publish(self, session_id: str) -> None:
        """Put the up-to-date findings in the session's library row. One that is missing or incomplete is not a zero."""
        info, session = self._store.info(session_id), self._library.session(session_id)
        drifted = self.stored(session, "drift", DriftReport)
        found = self.stored(session, "conflicts", ConflictReport)
        spark = onsets = conflicts = None
        if drifted is not None:
            values = [point.alignment for point in drifted.points]
            size = math.ceil(len(values) / SPARK_POINTS) or 1
            spark = [round(fmean(values[at : at + size]), 3) for at in range(0, len(values), size)]
            onsets = len(drifted.onsets) if drifted.complete or drifted.onsets else None
        if found is not None:
            standing = found.without(self.ruled(session_id, "dismissed")).conflicts
            conflicts = len(standing) if found.complete or standing else None
        self._store.set_findings(session_id, info.revision, spark, onsets, conflicts)

    def stored(self, session: Session, kind: str, type: type[Report]) -> Report | None:
        doc = self._store.get_doc("analysis", kind, session.id)
        if doc is None or doc["stamp"] != self._stamp(kind, session):
            return None
        try:
            return msgspec.convert(doc["report"], type)
        except msgspec.ValidationError:  # from another release; it is only a cache
            return None

    def _drift(self, session: Session, progress: Progress) -> DriftReport:
        return self._kept(session, "drift", DriftReport, lambda: self.drift_of(session, progress))

    def _conflicts(self, session: Session, progress: Progress) -> ConflictReport:
        return self._kept(session, "conflicts", ConflictReport, lambda: self.conflicts_of(session, progress))

    def _kept(self, session: Session, kind: str, type: type[Report], run: Callable[[], Report]) -> Report:
        stamp = self._stamp(kind, session)
        report = self.stored(session, kind, type)
        if report is None:
            report = run()
            if stamp == self._stamp(kind, session) and self._library.is_current(session):
                self._store.put_doc("analysis", kind, {"stamp": stamp, "report": report}, session.id)
        self.publish(session.id)
        return report

    def _stamp(self, kind: str, session: Session) -> str:
        """Names the content, the models and the settings behind an analysis."""
        if kind == "drift":
            signature = drift.signature(self._library.settings.drift, self.anchors(session))
        else:
            signature = self._finder_for(session.id).signature
        return f"{self._store.info(session.id).digest} {len(session.messages)} {signature}"

    def _finder_for(self, session_id: str) -> ConflictFinder:
        settings = self._library.settings
        return self._finder(session_id, settings.conflicts, settings.llm if settings.llm_judges else None)

    def _new_finder(self, session_id: str, settings: ConflictSettings, llm: str | None) -> ConflictFinder:
        return ConflictFinder(settings, self._store.cache, self._library.llm if llm else None)
