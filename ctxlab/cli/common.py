"""Options and terminal output that the commands share. Results go to standard output, all else to standard error."""

from __future__ import annotations

import os
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.core.errors import FormatError
from ctxlab.core.progress import Progress
from ctxlab.core.text.secrets import masked
from ctxlab.core.text.wording import count

if TYPE_CHECKING:
    from ctxlab.core.billing.prices import Pricing
    from ctxlab.core.formats import ReadReport
    from ctxlab.core.model import Session
    from ctxlab.core.replay.questions import Question
    from ctxlab.workspace import Workspace

Db = Annotated[Path | None, typer.Option("--db", help="The store. Default: CTXLAB_DB, or your data folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Paths = Annotated[list[Path], typer.Argument(help="Transcripts, zips, folders, stores, or ids from `ctxlab list`.")]

PROBLEMS_SHOWN = 20


def printable(text: str, instead: str = "\ufffd") -> str:
    """A transcript must not send commands to the terminal, or hide text with invisible characters and overrides.

    Terminal output ends up in CI logs, so secrets are masked too.
    """
    return "".join(char if _is_shown(char) else instead for char in masked(text))


def _is_shown(char: str) -> bool:
    return char.isprintable() or char in "\n\t" or unicodedata.category(char) == "Zs"  # spaces of other widths


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def warn_of(label: str, problems: Sequence[object]) -> None:
    for problem in problems[:PROBLEMS_SHOWN]:
        warn(f"{label} {problem}")
    if len(problems) > PROBLEMS_SHOWN:
        warn(f"{label} {len(problems) - PROBLEMS_SHOWN:,} more; `ctxlab import` lists them all.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """The first `left` columns are text, and the rest figures. Nothing is cut to fit: a spec must be copied whole."""
    from rich.cells import cell_len

    lines = [[printable(" ".join(cell.split())) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for width, cell in zip(widths, line, strict=True)]
        cells = [cell + pad if n < left else pad + cell for n, (cell, pad) in enumerate(zip(line, pads, strict=True))]
        print("  ".join(cells).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere, a line now and then, so that a log shows that the run is alive."""
    if not sys.stderr.isatty():
        yield _LogLines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
    from rich.progress import Progress as Bar

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Bar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda label, done, total: bar.update(
            task, description=printable(label), completed=done, total=total or None
        )


class _LogLines:
    SECONDS = 2.0

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, label: str, done: int, total: int) -> None:
        if time.monotonic() - self._last > self.SECONDS:
            self._last = time.monotonic()
            warn(f"{label}: {done:,} of {total:,}" if total else label)


def warn_if_no_store(db: Path | None) -> bool:
    """Whether `--db` or CTXLAB_DB names no file. A command that only reads asks first, since opening makes a store."""
    if db is None and (named := os.environ.get("CTXLAB_DB")):
        db = Path(named)
    missing = db is not None and not db.expanduser().exists()
    if missing:
        warn(f"There is no store at {db}. `ctxlab import` makes one.")
    return missing


def open_workspace(db: Path | None) -> closing[Workspace]:
    from ctxlab.workspace import Workspace  # so that --help need not wait for SQLAlchemy

    workspace = Workspace(db)
    if refusal := workspace.store.refusal:
        warn(f"Note: {refusal} It is only read, and nothing is cached.")
    return closing(workspace)


def stored_sessions(ids: Sequence[str], db: Path | None) -> list[Session]:
    """Load those of these ids that the store holds. A store that does not exist is not made."""
    from ctxlab.storage.paths import default_path

    if not ids or not (db or default_path()).expanduser().is_file():
        return []
    from ctxlab.storage.store import Store

    with Store(db) as store:
        return [store.load(id) for id in store.held(ids)]


def warn_of_reading(errors: Sequence[object], report: ReadReport) -> None:
    warn_of("Skipped", [*errors, *report.skipped])
    warn_of("Passed over:", report.passed_over_by_type())
    warn_of("Note:", report.notes)


def read_sessions(paths: Sequence[Path], db: Path | None = None) -> list[Session]:
    """Read every session in these paths or stored ids, once. Among several files, a bad one does not stop the rest."""
    from msgspec.structs import replace

    from ctxlab.core.formats import ReadReport
    from ctxlab.storage.sources import read_path

    report, errors = ReadReport(), []
    found: dict[str, Session] = {}
    for path in paths:
        try:
            stored = [] if os.path.lexists(path) else stored_sessions([str(path)], db)
            for session in stored or read_path(path, report):
                if (known := found.get(session.id)) is None:
                    found[session.id] = session
                elif known.messages != session.messages:
                    sibling = replace(session, id=f"{session.id}~{len(found)}")
                    found[sibling.id] = sibling
        except FormatError as error:
            if len(paths) == 1 or not path.expanduser().exists():
                raise
            errors.append(error)
    warn_of_reading(errors, report)
    if not found:
        raise FormatError(f"No session was found in {', '.join(map(str, paths))}.")
    return list(found.values())


Model = Annotated[str | None, typer.Option(help="Price every turn as this model. Default: the recorded one.")]
OwnPrice = Annotated[
    str | None, typer.Option(help="INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]] in $ per million tokens.")
]
CacheSeconds = Annotated[
    int | None, typer.Option(min=0, help="How long the prompt cache lasts. Default: as in the log.")
]


Questions = Annotated[
    Path | None, typer.Option("--questions", help="A CSV or JSON file of questions, each with the text that it needs.")
]


def questions_for(sessions: Sequence[Session], path: Path | None) -> dict[str, list[Question]]:
    """The file's questions, by the id of each session that holds what they need."""
    from ctxlab.core.replay.questions import assign, load_questions

    if path is None:
        return {}
    found, left_out = assign(load_questions(path), sessions)
    if left_out:
        example = left_out[0].question[:80]
        warn(f"Left out {count(len(left_out), 'question')} whose text no session here holds, such as “{example}”")
    return found


def pricing_of(stored: Pricing, model: str | None, price: str | None, cache_seconds: int | None = None) -> Pricing:
    from msgspec.structs import replace

    from ctxlab.core.billing.prices import check_pricing, parse_price

    pricing = replace(
        stored,
        model=model or stored.model,
        prices={"*": parse_price(price)} if price else stored.prices,
        cache_seconds=stored.cache_seconds if cache_seconds is None else cache_seconds,
    )
    check_pricing(pricing)
    return pricing
