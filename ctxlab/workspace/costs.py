"""Cost reports of stored sessions. Each ledger is stored, so a report only works out the sessions that changed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ctxlab.core.billing.attribution import Profile, profile
from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.copies import precedence, turn_key, without_copies
from ctxlab.core.billing.ledger import Ledger, ledger
from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.prices import Pricing, price_stamp
from ctxlab.core.billing.report import CostReport, Saving, cost_report
from ctxlab.core.errors import StoreError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.savings import pruning_savings
from ctxlab.storage import derived
from ctxlab.storage.store import SessionInfo
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.library import Library

T = TypeVar("T")

KIND = "cost"
METHOD = 2  # raise it when a change to billing or replays alters the figures, so that stored ones are redone


class _Account(Struct):
    stamp: str
    copied: set[str]  # the keys of its turns that another session is billed for
    ledger: Ledger


class Costs:
    def __init__(self, library: Library) -> None:
        self._library, self._store = library, library.store

    def report(self, progress: Progress = no_progress) -> CostReport:
        """Of the whole library. It also fills in the library's cost columns."""
        if self._store.costs.any_unpriced():
            self._store.delete_doc(KIND, "report")
        return self._kept("report", CostReport, lambda: self._new_report(progress))

    def savings(self, report: CostReport, progress: Progress = no_progress) -> list[Saving]:
        """What pruning would save of the whole library's bill. Replays take longest, so this comes apart."""
        return self._kept("savings", list[Saving], lambda: self._replayed(report, progress))

    def report_job(self, session_id: str | None = None) -> Job[CostReport]:
        def one(progress: Progress) -> CostReport:
            assert session_id is not None
            session = self._own_turns(session_id)
            copied = self._store.info(session_id).turns - len(session.turns)
            return cost_report([ledger(session, self._library.settings.pricing)], max(0, copied))

        jobs, key = self._library.jobs, ("cost", session_id, self._library_stamp())
        if session_id is not None:
            return jobs.submit(key, "Adding up the bill", "replay", one)
        job = jobs.submit(key, "Adding up the bills", "costs", self.report)
        if job.result is not None and self._store.costs.any_unpriced():  # the prices were changed, and changed back
            jobs.forget(job)
        return job

    def savings_job(self, report: CostReport, session_id: str | None = None) -> Job[list[Saving]]:
        work = self.savings if session_id is None else self._replayed
        key = "savings", session_id, self._library_stamp()
        return self._library.jobs.submit(key, "Trying pruning", "replay", lambda progress: work(report, progress))

    def profile_job(self, session: Session) -> Job[Profile]:
        pricing = self._library.settings.pricing
        key = "profile", session.id, self._stamp(self._store.info(session.id).digest)
        return self._library.jobs.submit(key, "Counting tokens", "replay", lambda _: profile(Bill(session, pricing)))

    def copied(self, session_id: str) -> set[str]:
        """The keys of its turns that another session is billed for."""
        return set((self._store.get_doc(KIND, "account", session_id) or {}).get("copied", ()))

    def catch_up(self) -> None:
        """Price, in the background, the sessions that an import or an earlier release left without a cost."""
        if self._store.costs.any_unpriced() and all(job.finished for job in self._library.jobs.in_lane("costs")):
            self.report_job()

    def redo_stale(self) -> None:
        """Work the library's cost columns out again if another release, or another price list, made them."""
        now, before = f"{METHOD} {price_stamp(Pricing())}", self._store.get_doc(KIND, "method")
        if before == now:
            return
        if before is not None:
            self._store.costs.clear()
        self._store.put_doc(KIND, "method", now)
        self.report_job()

    def _new_report(self, progress: Progress) -> CostReport:
        stored = self._store.docs_by_session(KIND, "account")
        infos = sorted(self._store.sessions(), key=lambda info: (precedence(info.parent, info.turns), info.id))
        billed: set[str] = set()
        accounts, problems = [], []
        for done, info in enumerate(infos):
            progress("Adding up the bills", done, len(infos))
            try:
                account = self._stored_account(stored.get(info.id), info, billed) or self._new_account(info, billed)
            except StoreError as error:
                if info.id in self._store:
                    problems.append(BillNote("unreadable", subject=str(error)))
                    self._store.costs.put(info.id, info.revision, derived.columns(None, False, None))
                continue
            total = account.ledger.total
            columns = derived.columns(total.usd if info.turns else None, bool(total.estimated_usd), total.hit_rate)
            if (info.cost_usd, info.priced) != (columns["cost_usd"], True):
                self._store.costs.put(info.id, info.revision, columns)
            billed.update(account.ledger.turn_keys)
            accounts.append(account)
        report = cost_report([account.ledger for account in accounts], sum(len(account.copied) for account in accounts))
        report.notes.extend(problems)
        return report

    def _stored_account(self, data: bytes | None, info: SessionInfo, billed: set[str]) -> _Account | None:
        with suppress(msgspec.DecodeError):  # from another release; it is only a cache
            account = msgspec.json.decode(data or b"", type=_Account)
            same_copies = account.copied <= billed and billed.isdisjoint(account.ledger.turn_keys)
            if same_copies and account.stamp == self._stamp(info.digest):
                return account
        return None

    def _new_account(self, info: SessionInfo, billed: set[str]) -> _Account:
        session = self._store.load(info.id)
        copied = billed.intersection(map(turn_key, session.messages))
        account = _Account(
            self._stamp(info.digest), copied, ledger(without_copies(session, copied), self._library.settings.pricing)
        )
        self._store.put_doc(KIND, "account", account, info.id)
        return account

    def _own_turns(self, session_id: str) -> Session:
        return without_copies(self._library.session(session_id), self.copied(session_id))

    def _replayed(self, report: CostReport, progress: Progress) -> list[Saving]:
        return pruning_savings(report, self._own_turns, Runner(self._library.settings.pricing), progress)

    def _kept(self, name: str, type: Any, make: Callable[[], T]) -> T:
        stamp, doc = self._library_stamp(), self._store.get_doc(KIND, name)
        value: T
        with suppress(msgspec.ValidationError):
            if doc is not None and doc["stamp"] == stamp:
                value = msgspec.convert(doc["value"], type)
                return value
        value = make()
        self._store.put_doc(KIND, name, {"stamp": stamp, "value": value})
        return value

    def _stamp(self, content: str) -> str:
        return f"{METHOD} {content} {price_stamp(self._library.settings.pricing)}"

    def _library_stamp(self) -> str:
        return self._stamp(self._store.costs.state())
