"""`import`, `reread` and `list`."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.common import Db, open_workspace, print_table, progress_bar, say, warn, warn_if_no_store
from ctxlab.core.errors import SpecError
from ctxlab.core.gc_pause import collector_paused
from ctxlab.core.text.wording import count

if TYPE_CHECKING:
    from ctxlab.storage.importing import Imported

COUNTED_AT_ONCE = 2000  # messages, whose trouble takes a tenth of a second to count; a larger import does not wait


def import_(
    paths: Annotated[list[Path] | None, typer.Argument(help="Transcripts, zips, folders or stores.")] = None,
    find: Annotated[
        bool, typer.Option("--find", help="Also take your Claude Code, Codex and Gemini CLI logs.")
    ] = False,
    db: Db = None,
) -> None:
    """Add sessions to the store. Running it again adds only what is new."""
    with collector_paused():
        from ctxlab.core.formats.discover import find_logs
        from ctxlab.storage.importing import Importer
        from ctxlab.storage.store import Store

        gc.freeze()  # the modules live as long as the process, so the collector need not search them

    wanted = [*(paths or ()), *(find_logs() if find else ())]
    if not wanted:
        raise SpecError(
            "No agent log was found in the usual folders." if find else "Name a path to import, or give --find."
        )
    with Store(db) as store, progress_bar() as progress:  # a `Workspace` would load the whole engine
        importer = Importer(store)
        imported = importer.paths(wanted, progress)
        is_small = imported.messages <= COUNTED_AT_ONCE
        if is_small:
            importer.look_for_trouble(imported, progress)
    for file in imported.report.files:
        say(str(file))
    report_problems(imported)
    say(imported.summary)
    if not is_small:
        warn("The dashboard counts their trouble when it opens.")
    elif imported.trouble:
        say(imported.trouble)
    if imported.errors or not imported.ids:
        raise typer.Exit(1)


def reread(
    ids: Annotated[list[str] | None, typer.Argument(help="Ids from `ctxlab list`. Default: every session.")] = None,
    db: Db = None,
) -> None:
    """Read stored sessions again with today's readers. They keep their tags, plans and rulings."""
    from ctxlab.storage.importing import Importer
    from ctxlab.storage.store import Store

    if warn_if_no_store(db):
        raise typer.Exit(1)
    with Store(db) as store, progress_bar() as progress:
        imported = Importer(store).again(ids or None, progress)
    report_problems(imported)
    say(imported.summary)
    if imported.errors:
        raise typer.Exit(1)


def report_problems(imported: Imported) -> None:
    for label, problems in imported.problems:
        for problem in problems:
            warn(f"{label}: {problem}")


def list_(
    query: Annotated[str, typer.Argument(help="Words to find in titles, tags or messages.")] = "",
    limit: Annotated[int, typer.Option(min=1, help="The most sessions to list.")] = 50,
    db: Db = None,
) -> None:
    """List or search the stored sessions, the newest first."""
    if warn_if_no_store(db):
        return
    with open_workspace(db) as workspace:
        rows, total = workspace.store.sessions(query, limit=limit), workspace.store.count(query)
    if rows:
        print_table(
            ("Id", "Title", "Format", "Messages", "Tokens"),
            ((row.id, row.title[:60], row.format, f"{row.messages:,}", f"~{row.tokens:,}") for row in rows),
            left=3,
        )
    warn(f"{len(rows):,} of {count(total, 'session')}.")
