from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from ctxlab.core.backends.llm import ProviderLLM, make_llm
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress
from ctxlab.core.replay.prices import check_pricing
from ctxlab.importing import Imported, Importer
from ctxlab.storage.store import Store, default_path
from ctxlab.workspace.analyses import Analyses
from ctxlab.workspace.jobs import Job, Jobs
from ctxlab.workspace.live import Live
from ctxlab.workspace.replays import Replays
from ctxlab.workspace.saved import Saved, decode
from ctxlab.workspace.settings import Settings

OPEN_SESSIONS = 16  # kept decoded in memory


class Workspace:
    """One store, and everything that can be done with it. Safe to share between threads."""

    def __init__(self, db: str | os.PathLike[str] | None = None) -> None:
        self.store = Store(db)
        self.settings = decode(self.store.get_doc("settings", "all") or {}, Settings, "settings")
        self.jobs = Jobs()
        self.importer = Importer(self.store)
        self.analyses = Analyses(self)
        self.replays = Replays(self)
        self.saved = Saved(self.store)
        self.live = Live(self)
        self._load = lru_cache(OPEN_SESSIONS)(lambda id, revision, digest: self.store.load(id))
        self._llm = lru_cache(1)(make_llm)

    def close(self) -> None:
        self.live.stop()
        self.store.close()

    def session(self, session_id: str) -> Session:
        info = self.store.info(session_id)
        return self._load(session_id, info.revision, info.digest)

    def is_current(self, session: Session) -> bool:
        """Whether the store still holds the session as it is here."""
        return session.id in self.store and self.session(session.id).messages == session.messages

    @property
    def llm(self) -> ProviderLLM | None:
        """The LLM that the user chose, if any. Nothing is sent until it is asked something."""
        return self._llm(self.settings.llm) if self.settings.llm else None

    def save_settings(self, settings: Settings) -> None:
        check_pricing(settings.pricing)
        if settings.llm:
            make_llm(settings.llm)
        self.store.put_doc("settings", "all", _changed(to_builtins(settings), to_builtins(Settings())))
        if settings != self.settings:
            self.store.clear_findings()
        self.settings = settings

    def import_job(self, run: Callable[[Progress], Imported]) -> Job[Imported]:
        """Import in the background, then analyse what came in and index it for search."""

        def work(progress: Progress) -> Imported:
            imported = run(progress)
            if imported.ids:
                self.analyses.analyse_all(imported.ids)
                self.jobs.submit(("index", time.monotonic_ns()), "Indexing", "index", self.store.index)
            return imported

        return self.jobs.submit(("import", time.monotonic_ns()), "Importing", "import", work)


def _changed(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Only what the user changed is stored, so that a later release's better defaults reach them."""
    return {
        key: _changed(value, defaults[key]) if isinstance(defaults.get(key), dict) and defaults[key] else value
        for key, value in values.items()
        if value != defaults.get(key)
    }


def shared_workspace() -> Workspace:
    """The one that the launcher and every page of the dashboard use."""
    return _workspace_at(default_path())


@cache
def _workspace_at(path: Path) -> Workspace:
    workspace = Workspace(path)
    workspace.live.resume()
    return workspace
