"""The state that all parts of a workspace share: the store, the settings and the background jobs."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ctxlab.core.backends.llm import ProviderLLM, make_llm
from ctxlab.core.backends.llm.consent import Consent
from ctxlab.core.billing.prices import check_pricing
from ctxlab.core.model import Session
from ctxlab.storage.store import Store
from ctxlab.workspace.jobs import LLM_LANES, Jobs
from ctxlab.workspace.saved import decode
from ctxlab.workspace.settings import Settings, changed_settings

OPEN_SESSIONS = 16  # kept decoded in memory


class Library:
    def __init__(self, db: str | os.PathLike[str] | None = None) -> None:
        self.store = Store(db)
        self.settings = decode(self.store.get_doc("settings", "all") or {}, Settings, "settings")
        self.jobs = Jobs()
        self._load = lru_cache(OPEN_SESSIONS)(lambda id, revision, digest: self.store.load(id))
        self.llm = self._chosen_llm()  # nothing is sent until it is asked something

    def close(self) -> None:
        self._stop_llm()
        self.jobs.close()
        self.store.close()

    def session(self, session_id: str) -> Session:
        info = self.store.info(session_id)
        return self._load(session_id, info.revision, info.digest)

    def is_current(self, session: Session) -> bool:
        """Whether the store still holds the session as it is here."""
        return session.id in self.store and self.session(session.id).messages == session.messages

    def _chosen_llm(self) -> ProviderLLM | None:
        def still_agreed() -> bool:
            return decode(self.store.get_doc("settings", "all") or {}, Settings, "settings").llm_use == agreed

        if not self.settings.llm:
            return None
        llm, agreed = make_llm(self.settings.llm), self.settings.llm_use
        llm.consent = Consent(still_agreed)
        return llm

    def _stop_llm(self) -> None:
        """Cancel all that is queued for the LLM or waiting for it."""
        llm, self.llm = self.llm, None
        for job in self.jobs.in_lane(*LLM_LANES):
            job.cancel()
            self.jobs.forget(job)
        if llm:
            llm.withdraw_consent()

    def save_settings(self, settings: Settings) -> None:
        self.change_settings(lambda old: settings)

    def change_settings(self, make: Callable[[Settings], Settings]) -> None:
        """Change the settings as the store has them now, which another process may have changed."""
        settings = self.settings

        def change(doc: Any) -> dict[str, Any]:
            nonlocal settings
            settings = make(decode(doc or {}, Settings, "settings"))
            check_pricing(settings.pricing)
            if settings.llm:
                make_llm(settings.llm)
            return changed_settings(settings)

        self.store.change_doc("settings", "all", change)
        before, self.settings = self.settings, settings
        if settings.llm_use != before.llm_use:
            self._stop_llm()
            self.llm = self._chosen_llm()
