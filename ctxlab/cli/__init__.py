"""The `ctxlab` command. Each subcommand imports the engine only when it runs, so that --help is quick."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated

import typer

from ctxlab.cli import analyze, compare, cost, decay, library, prune, serve
from ctxlab.cli.common import Db, warn
from ctxlab.core.errors import CtxlabError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

app.command()(serve.serve)
app.command("import")(library.import_)
app.command("list")(library.list_)
app.command()(analyze.analyze)
app.command()(cost.cost)
app.command()(prune.prune)
app.command()(compare.compare)
app.command()(compare.tune)
app.command()(prune.strategies)
app.command()(decay.check)
app.command()(decay.status)
app.command()(decay.reset)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    db: Db = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """See where a long LLM session went wrong, and which way of pruning it would have worked.

    With no command, it opens the dashboard.
    """
    if version:
        print(f"ctxlab {metadata.version('ctxlab')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        serve.serve(db=db)
    elif db is not None:
        context.default_map = {context.invoked_subcommand: {"db": db}}


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows pipe cannot encode every transcript
    try:
        app(arguments, prog_name="ctxlab")
    except CtxlabError as error:
        warn(f"ctxlab: {error}")
        raise SystemExit(1) from None
