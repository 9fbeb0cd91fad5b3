"""The `ctxlab` command. Each subcommand imports the engine only when it runs, so that --help is quick."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from ctxlab import __version__
from ctxlab.cli import analyze, claude_code, compare, cost, decay, library, proxy, prune, serve, verify
from ctxlab.cli.common import Db, warn
from ctxlab.core.errors import CtxlabError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

app.command()(serve.serve)
app.command("import")(library.import_)
app.command()(library.reread)
app.command("list")(library.list_)
app.command()(analyze.analyze)
app.command()(cost.cost)
app.command()(cost.prices)
app.command()(prune.prune)
app.command()(compare.compare)
app.command()(compare.tune)
app.command()(proxy.proxy)
app.add_typer(claude_code.app, name="claude-code")
app.command()(verify.verify)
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
        print(f"ctxlab {__version__}")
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
        with _unwinding_on_sigterm():
            try:
                app(arguments, prog_name="ctxlab")
            finally:
                sys.stdout.flush()  # so that a full device fails here, and not as Python exits
    except CtxlabError as error:
        warn(f"ctxlab: {error}")
        raise SystemExit(1) from None
    except ModuleNotFoundError as error:
        warn(f"ctxlab: This needs {error.name}, which the server install leaves out. Install all of Context Lab.")
        raise SystemExit(1) from None
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # `| head` has read enough
            warn(f"ctxlab: {error.filename or 'The output cannot be written'}: {error.strerror or error}.")
        if error.filename is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # what is still buffered would fail again
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python on the spot, which leaves workers and temporary files behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
