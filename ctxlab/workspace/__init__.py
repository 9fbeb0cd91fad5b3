"""`Workspace` joins the store to the engine. The CLI and the dashboard both go through it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable

from ctxlab.core.errors import StoreError
from ctxlab.core.progress import Progress
from ctxlab.storage.importing import Imported, Importer
from ctxlab.workspace.analyses import Analyses
from ctxlab.workspace.costs import Costs
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.library import Library
from ctxlab.workspace.live import Live
from ctxlab.workspace.replays import Replays, Verifying
from ctxlab.workspace.saved import SavedWork
from ctxlab.workspace.settings import Settings
from ctxlab.workspace.trouble import Troubles


class Workspace(Library):
    """One store, and everything that can be done with it. Safe to share between threads."""

    def __init__(self, db: str | os.PathLike[str] | None = None) -> None:
        super().__init__(db)
        self.importer = Importer(self.store)
        self.analyses = Analyses(self)
        self.replays = Replays(self, self.analyses)
        self.verifying = Verifying(self, self.replays)
        self.costs = Costs(self)
        self.saved = SavedWork(self.store)
        self.trouble = Troubles(self)
        self.live = Live(self, self.analyses, self.trouble)

    def close(self) -> None:
        self.live.stop()
        super().close()

    def resume(self) -> None:
        """Take up what a dashboard does by itself. A command that only reads the store has no need to."""
        self.live.resume()
        self.trouble.catch_up()
        self.jobs.submit("resume", "Tidying the store", "index", self._tidy)

    def _tidy(self, progress: Progress) -> None:
        if not self.store.refusal:
            self.store.trash.expire()
        self.analyses.redo_stale()
        self.costs.catch_up()

    def change_settings(self, make: Callable[[Settings], Settings]) -> None:
        """The analyses that the change affects are redone in the background."""
        before = self.analyses.signatures()
        super().change_settings(make)
        if self.analyses.signatures() != before:
            self.analyses.redo_stale(before)

    def restore(self, keys: Iterable[int]) -> None:
        """Put these back from the trash."""
        for key in keys:
            if (restored := self.store.trash.restore(key)) and restored.session_id:
                self.analyses.publish(restored.session_id)
        self.analyses.redo_stale()

    def import_job(self, run: Callable[[Progress], Imported]) -> Job[Imported]:
        """Import in the background, then analyse what came in and index it for search."""

        def work(progress: Progress) -> Imported:
            imported = run(progress)
            if imported.ids:
                self.importer.look_for_trouble(imported, progress)
                self.costs.catch_up()
                self.analyses.analyse_all(imported.ids)
                self.jobs.submit(("index", time.monotonic_ns()), "Indexing", "index", self.store.index)
            return imported

        return self.jobs.submit(("import", time.monotonic_ns()), "Importing", "import", work)


_shared: Workspace | None = None


def share(workspace: Workspace) -> None:
    """Make this the dashboard's workspace. Streamlit runs pages as scripts, which take no arguments."""
    global _shared
    _shared = workspace


def shared_workspace() -> Workspace:
    """The workspace that `ctxlab serve` opened. A plain `streamlit run` gets none, since it would let anyone in."""
    if _shared is None:
        raise StoreError("Start the dashboard with `ctxlab serve`.")
    return _shared
