"""`import`, `reread` and `list`."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctxlab.cli.choosing import Branch, Project, Since, Tag, Until, check_names, filter_of
from ctxlab.cli.common import AsJson, Db, open_workspace, print_table, progress_bar, say, warn, warn_if_no_store
from ctxlab.core.errors import SpecError
from ctxlab.core.gc_pause import collector_paused
from ctxlab.core.text.wording import count, dollars

if TYPE_CHECKING:
    from ctxlab.storage.importing import Imported
    from ctxlab.storage.store import SessionInfo

SORT_NAMES = {"date": "updated", "findings": "worst"}
COLUMNS = "Id", "Date", "Project", "Title", "Format", "Messages", "Tokens", "Cost", "Trouble", "Onsets", "Conflicts"
TITLE_LENGTH = 60
COUNTED_AT_ONCE = 2000  # messages, whose trouble takes a tenth of a second to count; a larger import does not wait


def import_(
    paths: Annotated[list[Path] | None, typer.Argument(help="Transcripts, zips, folders or stores.")] = None,
    find: Annotated[
        bool, typer.Option("--find", help="Also take the logs in your coding agents' usual folders.")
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
    limit: Annotated[int, typer.Option(min=1, help="The most sessions to list, not counting subagents.")] = 50,
    sort: Annotated[
        str, typer.Option(help="date, project, cost, findings, trouble, conflicts, title, messages or tokens.")
    ] = "date",
    reverse: Annotated[bool, typer.Option("--reverse", help="Sort the other way.")] = False,
    since: Since = None,
    until: Until = None,
    project: Project = None,
    branch: Branch = None,
    used_model: Annotated[
        str | None, typer.Option("--used-model", "--model", help="Only models with this in their name.")
    ] = None,
    tag: Tag = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """List or search the stored sessions, the newest first. Other commands take the ids that it prints."""
    from ctxlab.storage.store import ORDERS
    from ctxlab.workspace import exports

    chosen, order = filter_of(since, until, project, branch, used_model, tag), SORT_NAMES.get(sort, sort)
    if order not in ORDERS:
        names = [*SORT_NAMES, *(name for name in ORDERS if name not in SORT_NAMES.values())]
        raise SpecError(f"Sessions cannot be sorted by {sort!r}. Choose from: {', '.join(names)}.")
    if warn_if_no_store(db):
        return
    with open_workspace(db) as workspace, progress_bar() as progress:
        store, descending = workspace.store, (order not in ("title", "project")) != reverse
        if workspace.costs.books.is_stale:
            workspace.costs.books.update(progress)
        check_names(store, chosen)
        if order in ("worst", "trouble"):
            store.trouble.count(store.trouble.uncounted(), progress)
        top = store.sessions(query, order, descending, limit, chosen=chosen, top_level=True)
        under = store.subagents([row.id for row in top], query, chosen)
        rows = [row for parent in top for row in (parent, *under[parent.id])]
        store.trouble.count([row.id for row in rows if row.trouble is None], progress)
        rows, total = store.infos([row.id for row in rows]), store.count(query, chosen=chosen)
        copies = {row.id for row in rows if row.cost_usd == 0 and workspace.costs.is_copy(row.id)}
    if as_json:
        print(exports.as_json(list(map(_record, rows))), end="")
    elif rows:
        print_table(COLUMNS, (_cells(row, row.id not in under, row.id in copies) for row in rows), left=5)
    warn(f"{len(rows):,} of {count(total, 'session')}.")
    if not all(row.checked for row in rows) and not as_json:
        warn("– marks a check that has not run. `ctxlab analyze ID` or the dashboard's Library runs them.")


def _record(row: SessionInfo) -> dict[str, Any]:
    from msgspec.structs import asdict

    from ctxlab.core.billing.ledger import local_day

    hidden = "revision", "digest", "sparkline", "priced", "cost_estimated", "cost_partial"
    shown = {name: value for name, value in asdict(row).items() if name not in hidden}
    return {**shown, "date": local_day(row.updated), "certainty": row.certainty}


def _cells(row: SessionInfo, nested: bool, is_copy: bool) -> list[str]:
    from ctxlab.core.billing.ledger import local_day

    def found(number: int | None, check: str = "") -> str:
        return "–" if number is None else f"{number:,}{'+' * (check in row.gaps)}"

    return [
        row.id,
        local_day(row.updated),
        row.project or "–",
        f"{'↳ ' * nested}{row.title[:TITLE_LENGTH]}",
        row.format,
        f"{row.messages:,}",
        f"~{row.tokens:,}",
        "copy" if is_copy else "–" if row.cost_usd is None else dollars(row.cost_usd, row.certainty),
        found(None if row.trouble is None else sum(row.trouble.values())),
        found(row.onsets, "drift"),
        found(row.conflicts, "conflicts"),
    ]
