"""Puts the parts of a workspace together."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from ctxlab.core.progress import Progress
from ctxlab.storage.importing import Imported, Importer
from ctxlab.workspace.analyses import Analyses
from ctxlab.workspace.costs import Costs
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.library import Library
from ctxlab.workspace.live import Live
from ctxlab.workspace.replays import Replays
from ctxlab.workspace.saved import SavedWork


class Workspace(Library):
    """One store, and everything that can be done with it. Safe to share between threads."""

    def __init__(self, db: str | os.PathLike[str] | None = None) -> None:
        super().__init__(db)
        self.importer = Importer(self.store)
        self.analyses = Analyses(self)
        self.replays = Replays(self, self.analyses)
        self.costs = Costs(self)
        self.saved = SavedWork(self.store)
        self.live = Live(self, self.analyses)

    def close(self) -> None:
        self.live.stop()
        super().close()

    def import_job(self, run: Callable[[Progress], Imported]) -> Job[Imported]:
        """Import in the background, then analyse what came in and index it for search."""

        def work(progress: Progress) -> Imported:
            imported = run(progress)
            if imported.ids:
                self.costs.report_job()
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
    """The one that `ctxlab serve` opened or, under a plain `streamlit run`, one on the default store."""
    global _shared
    if _shared is None:
        _shared = Workspace()
        _shared.live.resume()
    return _shared
