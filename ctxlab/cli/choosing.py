"""Which sessions a command works on: files, stored ids or the whole library, narrowed by the shared filter."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.common import progress_bar, read_sessions, warn_of_reading
from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.progress import Progress
from ctxlab.core.text.wording import first_few

if TYPE_CHECKING:
    from ctxlab.core.billing.prices import Pricing
    from ctxlab.core.model import Session
    from ctxlab.storage.filters import SessionFilter
    from ctxlab.storage.store import Store
    from ctxlab.workspace import Workspace
    from ctxlab.workspace.costs import Books

Sources = Annotated[
    list[Path] | None,
    typer.Argument(help="Transcripts, zips, folders, stores, or ids from `ctxlab list`. Default: the library."),
]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="From this day (2026-03-14) or month, in local time.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Up to and including this day or month.")]
Project = Annotated[str | None, typer.Option(help="Only this project, as `ctxlab list` names it.")]
Branch = Annotated[str | None, typer.Option(help="Only this git branch.")]
UsedModel = Annotated[str | None, typer.Option(help="Only models with this in their name.")]
Tag = Annotated[str | None, typer.Option(help="Only sessions with this tag.")]

NAMES_SHOWN = 12


def filter_of(
    since: str | None, until: str | None, project: str | None, branch: str | None, model: str | None, tag: str | None
) -> SessionFilter:
    from ctxlab.storage.filters import SessionFilter, parse_day

    return SessionFilter(parse_day(since), parse_day(until, last=True), project, branch, model, tag)


def check_names(store: Store, chosen: SessionFilter) -> None:
    """Refuse a project, branch or tag that no session has, so that a typing error does not read as a bill of zero."""
    choices = store.choices()
    for kind, name, known in (
        ("project", chosen.project, choices.projects),
        ("branch", chosen.branch, choices.branches),
        ("tag", chosen.tag, store.tags()),
    ):
        if name and name not in known:
            others = f"Choose from: {', '.join(first_few(known, NAMES_SHOWN))}." if known else "None has one."
            raise SpecError(f"No session has the {kind} {name!r}. {others}")


@contextmanager
def open_books(
    workspace: Workspace, sources: Sequence[Path], chosen: SessionFilter, pricing: Pricing, progress: Progress
) -> Iterator[tuple[Books, list[str]]]:
    """Yield the books that hold these sources, and the ids to keep to (none for all).

    Files go through a temporary store, one at a time. So they take little memory, and give the library's figures.
    """
    from ctxlab.storage.filters import SessionFilter
    from ctxlab.storage.importing import Importer
    from ctxlab.storage.store import Store
    from ctxlab.workspace.costs import Books

    ids = workspace.store.held([str(source) for source in sources if not os.path.lexists(source)])
    if ids:
        workspace.costs.books.update(progress)  # which finds their subagents
    if files := [source for source in sources if str(source) not in ids]:
        with tempfile.TemporaryDirectory(prefix="ctxlab-") as folder, Store(Path(folder, "files.db")) as store:
            imported = Importer(store).paths(files, progress)
            if imported.errors and (len(sources) == 1 or not all(os.path.exists(path.expanduser()) for path in files)):
                raise FormatError(" ".join(imported.errors))
            warn_of_reading(imported.errors, imported.report)
            for id in workspace.store.ids(SessionFilter(), ids) if ids else ():
                store.save(workspace.store.load(id))
            if not store.count():
                raise FormatError(f"No session was found in {', '.join(map(str, sources))}.")
            books = Books(store, pricing)
            books.update(progress)
            check_names(store, chosen)
            yield books, []
        return
    if not workspace.store.count():
        raise SpecError("The library is empty. Name a path, or add sessions with `ctxlab import`.")
    books = workspace.costs.books
    if chosen:
        books.update(progress)
        check_names(workspace.store, chosen)
    yield books if pricing == books.pricing else Books(workspace.store, pricing, save=False), ids


def chosen_sessions(workspace: Workspace, sources: Sequence[Path] | None, chosen: SessionFilter) -> list[Session]:
    """Return the whole sessions that the sources hold and the filter takes."""
    if sources and not chosen:
        return read_sessions(sources, workspace.store.path)
    pricing = workspace.settings.pricing
    with progress_bar() as progress, open_books(workspace, sources or (), chosen, pricing, progress) as (books, ids):
        sessions = [books.store.load(id) for id in sorted(books.store.ids(chosen, ids))]
    if not sessions:
        raise SpecError("No session matches the filter.")
    return sessions
