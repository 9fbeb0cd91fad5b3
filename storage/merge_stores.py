"""Brings along what users did in a store that is being imported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import StoreError
from ctxlab.core.formats import Problem, ReadReport
from ctxlab.core.model import Session
from ctxlab.core.text.wording import count
from ctxlab.storage.documents import COMPARISON, COMPARISON_NAME, OPPOSED, Work
from ctxlab.storage.store import Store

_REPORTED = ("tag", "anchor", "ruling", "plan", "comparison")


class StoreMerger:
    """Settings and watched folders stay behind: a file must not choose a provider, or what is read on this machine."""

    def __init__(self, target: Store) -> None:
        self._added: Counter[str] = Counter()
        self._target = target
        self._work: list[tuple[Session, Work]] = []  # of the sessions that are read and not yet saved
        self._comparisons: list[tuple[str, Any]] = []
        self._renamed: dict[str, str] = {}

    def take_store(self, source: Store, name: str, report: ReadReport) -> None:
        try:
            for saved in source.docs(COMPARISON_NAME):
                self._comparisons.append((saved, source.get_doc(COMPARISON, saved)))
            if source.get_doc("settings", "all") or source.docs("watched"):
                report.notes.append(Problem(name, None, "Its settings and watched folders were not taken over."))
        except StoreError:
            report.skipped.append(Problem(name, None, "Its saved comparisons are damaged."))

    def take_session(self, source: Store, session: Session, name: str, report: ReadReport) -> Session:
        """Returns the session to save. One that is here already keeps the path that it has on this machine."""
        with suppress(StoreError):
            if (ours := self._target.load(session.id)).messages[:1] == session.messages[:1]:
                session = replace(session, source=ours.source)
        try:
            self._work.append((session, source.work(session.id)))
        except StoreError:
            report.skipped.append(Problem(name, None, f"The tags and plans of {session.title!r} are damaged."))
        return session

    def saved(self, sessions: Sequence[Session], stored_as: Sequence[str]) -> None:
        for session, session_id in zip(sessions, stored_as, strict=True):
            if self._work and self._work[0][0] is session:
                _, work = self._work.pop(0)
                self._added += self._target.add_work(session_id, work)
                self._renamed[session.id] = session_id

    def finish(self) -> str:
        """Save the comparisons, now that their sessions have ids here. Returns what was new, in sentences."""
        added = self._added
        for name, comparison in self._comparisons:
            if isinstance(comparison, dict):
                for outcome in comparison.get("outcomes", ()):
                    outcome["session_id"] = self._renamed.get(outcome["session_id"], outcome["session_id"])
                added["comparison"] += self._target.put_beside(COMPARISON, name, comparison)
        added["plan"] += added["draft"]
        new = ", ".join(count(added[kind], kind) for kind in _REPORTED if added[kind])
        said = [f"Brought along: {new}."] if new else []
        if added[OPPOSED]:
            said.append(f"It rules the other way on {count(added[OPPOSED], 'contradiction')}, where your rulings stay.")
        return " ".join(said)
