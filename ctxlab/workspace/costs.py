"""Cost reports of stored sessions. Each ledger is stored, so a report only works out the sessions that changed."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.billing import price_list
from ctxlab.core.billing.advice import Saving
from ctxlab.core.billing.attribution import Profile, profile
from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.copies import CallKeys, call_keys, find_copies, without_copies
from ctxlab.core.billing.ledger import Ledger, ledger
from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.prices import Pricing, price_stamp
from ctxlab.core.billing.reconcile import reconcile
from ctxlab.core.billing.report import CostReport, cost_report
from ctxlab.core.errors import StoreError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.replay.comparison import Comparison
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.savings import SPECS, pruning_savings
from ctxlab.storage.derived import Revision
from ctxlab.storage.filters import SessionFilter
from ctxlab.storage.store import Store
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.library import Library

KIND = "cost"
METHOD = 6  # raise it when a change to billing or replays alters the figures, so that stored ones are redone
EVERYTHING = SessionFilter()


class _Account(Struct):
    stamp: str
    keys: CallKeys
    copied: set[str]  # the keys of its calls that are billed to another session
    ledger: Ledger


class Books:
    """The ledgers of a whole store at one set of prices. Only one session is in memory at a time.

    Args:
        store: The store.
        pricing: The prices.
        save: Whether to keep the results in the store. Prices that are given for one command must not be kept.
    """

    def __init__(self, store: Store, pricing: Pricing, save: bool = True) -> None:
        self.store, self.pricing, self._save = store, pricing, save
        self._accounts: dict[str, _Account] = {}
        self._ledgers: dict[str, Ledger] = {}
        self._unreadable: list[BillNote] = []
        self._state: str | None = None
        self._lock = threading.Lock()

    @property
    def stamp(self) -> str:
        """Names all that the figures depend on, apart from the sessions. Days depend on the time zone."""
        return f"{METHOD} {time.tzname} {time.timezone} {price_stamp(self.pricing)}"

    @property
    def is_stale(self) -> bool:
        """Whether the library's cost and project columns need `update`."""
        return self.store.costs.any_unpriced() or self.store.get_doc(KIND, "state") != self.state

    @property
    def state(self) -> str:
        return f"{self.stamp} {self.store.costs.state()}"

    def update(self, progress: Progress = no_progress) -> dict[str, Ledger]:
        """Bring the ledgers up to date, and with them the library's columns. Return them by session id."""
        with self._lock:
            state = self.state
            if state != self._state or (self._save and self.is_stale):
                self._work_out(state, progress)
                self._state = state
            return self._ledgers

    def report(
        self, chosen: SessionFilter = EVERYTHING, ids: Collection[str] = (), progress: Progress = no_progress
    ) -> CostReport:
        """Return the report on the filter's calls. `ids` narrows it to those sessions and their subagents."""
        ledgers = self.update(progress)
        of_sessions = replace(chosen, since=None, until=None, model=None)  # the report applies those to each call
        wanted = self.store.ids(of_sessions, ids) if of_sessions or ids else ledgers
        report = cost_report([ledgers[id] for id in wanted if id in ledgers], chosen.calls)
        report.notes.extend(self._unreadable if not ids else ())
        return report

    def savings(self, report: CostReport, progress: Progress = no_progress) -> list[Saving]:
        """Return what pruning would save. Replays take longest, so they are apart from the report."""
        ledgers = self.update(progress)
        if any(one.name not in ledgers for one in report.by_session):
            raise StoreError("A session was deleted while its bill was being worked out.")
        unpruned = [one for one in report.by_session if ledgers[one.name].pruning_saved_usd is None]
        shares = {one.name: one.usd / (ledgers[one.name].total.usd or 1.0) for one in unpruned}
        return pruning_savings(report, self._try_pruning, shares, progress)

    def _try_pruning(self, session_id: str, progress: Progress) -> Comparison:
        """Each session's result is kept, so that a new filter or one more session does not replay the rest."""
        account = self._accounts[session_id]
        stamp = f"{account.stamp} {len(account.copied)} {SPECS}"
        kept = self.store.get_doc(KIND, "pruning", session_id) or {}
        if kept.get("stamp") == stamp:
            return msgspec.convert(kept["value"], Comparison)
        session = without_copies(self.store.load(session_id), account.copied)
        found = Runner(self.pricing, outdated=False).compare([session], SPECS, progress, detail=False)
        if self._save and not found.failures:
            self.store.put_doc(KIND, "pruning", {"stamp": stamp, "value": found}, session_id)
        return found

    def _work_out(self, state: str, progress: Progress) -> None:
        revisions, accounts, self._unreadable = self.store.costs.revisions(), {}, []
        stored = {} if self._accounts else self.store.docs_by_session(KIND, "account")
        repriced, stamp = set(), self.stamp
        for done, row in enumerate(revisions):
            progress("Adding up the bills", done, len(revisions))
            account = self._accounts.get(row.id) or _decoded(stored.pop(row.id, None))
            if account is None or account.stamp != f"{stamp} {row.digest}":
                account = self._new_account(row, account.copied if account else set())
                repriced.add(row.id)
            if account is not None:
                accounts[row.id] = account
        copies = find_copies({id: account.keys for id, account in accounts.items()})
        for done, row in enumerate(revisions):
            if row.id in accounts and accounts[row.id].copied != copies[row.id].keys():
                progress("Billing each call once", done, len(revisions))
                accounts[row.id] = self._new_account(row, set(copies[row.id])) or accounts[row.id]
                repriced.add(row.id)
        ledgers = {one.id: one for one in reconcile([account.ledger for account in accounts.values()], copies)}
        if self._save and self.is_stale:
            self.store.costs.put(revisions, ledgers, repriced)
            self.store.put_doc(KIND, "state", state)
        self._accounts, self._ledgers = accounts, ledgers

    def _new_account(self, row: Revision, copied: set[str]) -> _Account | None:
        try:
            session = self.store.load(row.id)
            own = without_copies(session, copied)
            found = ledger(own, self.pricing, len(session.turns) - len(own.turns))
            account = _Account(f"{self.stamp} {row.digest}", call_keys(session), copied, found)
            if self._save:
                self.store.put_doc(KIND, "account", account, row.id)
        except StoreError as error:
            if row.id in self.store:  # otherwise it was deleted a moment ago
                self._unreadable.append(BillNote("unreadable", subject=str(error)))
            return None
        return account


def _decoded(data: bytes | None) -> _Account | None:
    with suppress(msgspec.DecodeError):  # it is from another release, and only a cache
        return msgspec.json.decode(data or b"", type=_Account)
    return None


class Costs:
    """The workspace's books, and background jobs that read them."""

    def __init__(self, library: Library) -> None:
        self._library, self._store = library, library.store
        self._books = Books(self._store, library.settings.pricing)

    @property
    def books(self) -> Books:
        if self._books.pricing != self._library.settings.pricing:
            self._books = Books(self._store, self._library.settings.pricing)
        return self._books

    def report_job(self, session_id: str | None = None, chosen: SessionFilter = EVERYTHING) -> Job[CostReport]:
        books, ids = self.books, [session_id] if session_id else []
        tagged = tuple(self._store.ids(SessionFilter(tag=chosen.tag))) if chosen.tag else None
        key = "cost", session_id, chosen, tagged, books.state
        return self._library.jobs.submit(key, "Adding up the bills", "costs", lambda p: books.report(chosen, ids, p))

    def savings_job(self, report: CostReport) -> Job[list[Saving]]:
        books = self.books
        key = "savings", repr(report.total), len(report.by_session), books.state
        return self._library.jobs.submit(key, "Trying pruning", "replay", lambda p: books.savings(report, p))

    def profile_job(self, session: Session) -> Job[Profile]:
        books = self.books
        key = "profile", session.id, self._store.info(session.id).digest, books.stamp
        return self._library.jobs.submit(
            key, "Counting tokens", "replay", lambda _: profile(Bill(session, books.pricing))
        )

    def refresh_prices_job(self) -> Job[int]:
        """Download the current price list. The job's result is the number of models in it."""
        key = "prices", time.monotonic_ns()
        return self._library.jobs.submit(key, "Downloading prices", "import", lambda _: price_list.refresh())

    def is_copy(self, session_id: str) -> bool:
        """Return whether some of the session's calls are billed to another."""
        return bool((self._store.get_doc(KIND, "account", session_id) or {}).get("copied"))

    def catch_up(self) -> Job[object] | None:
        """Update the library's cost and project columns in the background, if they need it. Return that job."""
        books, jobs = self.books, self._library.jobs
        if not books.is_stale:
            return None
        waiting: Sequence[Job[object]] = [job for job in jobs.in_lane("costs") if not job.finished]
        if waiting:
            return waiting[0]
        job: Job[object] = jobs.submit(
            ("books", books.state), "Adding up the bills", "costs", lambda p: len(books.update(p))
        )
        if job.result is not None and books.is_stale:  # the prices were changed, and then changed back
            jobs.forget(job)
        return job
