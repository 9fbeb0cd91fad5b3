"""The `proxy` command."""

from __future__ import annotations

import logging
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from ctxlab.cli.common import Db, warn
from ctxlab.core.errors import SpecError

DEFAULT_PORT = 8787  # the recipes name it too
MAX_BODY_MB = 64  # Anthropic takes 32 and OpenAI 50


def proxy(
    upstream: Annotated[str, typer.Option(metavar="URL", help="The provider. Each request's path is appended to it.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. With 0, any free one.")] = DEFAULT_PORT,
    spec: Annotated[
        str | None, typer.Option("--prune", metavar="SPEC", help="Prune each request. Default: only record.")
    ] = None,
    long_loops: Annotated[
        Literal["wait", "drop-block", "provider"],
        typer.Option(help="In a tool loop whose thinking is bound: wait, edit and drop it, or let Anthropic edit."),
    ] = "wait",
    folder: Annotated[
        Path | None, typer.Option("--record-to", metavar="DIR", help="For the journals. Default: beside the store.")
    ] = None,
    record: Annotated[bool, typer.Option(help="Keep journals, which hold the conversations' full text.")] = True,
    max_body: Annotated[int, typer.Option(min=1, metavar="MB", help="The largest body, unpacked too.")] = MAX_BODY_MB,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print no line for each call.")] = False,
    db: Db = None,
) -> None:
    """Stand between an app and its provider: record each model call, and prune it if asked."""
    from ctxlab.live.failures import logged
    from ctxlab.proxy import guards, server, summary
    from ctxlab.proxy.app import Proxy
    from ctxlab.proxy.journals import Journals
    from ctxlab.storage.paths import proxy_folder

    url = guards.upstream_url(upstream)
    if guards.is_own(url, port):
        raise SpecError("--upstream is the proxy's own address. Name the provider.")
    if folder and not record:
        raise SpecError("Give either --record-to or --no-record.")
    if long_loops != "wait" and spec is None:
        raise SpecError("--long-loops needs --prune. For the provider's editing alone, give --prune none.")
    journals = Journals(folder.expanduser().absolute() if folder else proxy_folder(db))
    logging.basicConfig(format="%(levelname)s: %(message)s")
    tell = None if quiet else lambda call: warn(summary.call_line(call))
    capture = server.capture_for(spec, journals if record else None, journals.folder, tell)
    on_failure = None if quiet else lambda status: warn(summary.failure_line(status))
    app = Proxy(url, capture, max_body * 2**20, long_loops, on_failure)
    with server.listen(port) as listener:
        doing = f"It prunes with {spec}." if spec else "It prunes nothing."
        warn(f"The proxy is at http://{server.ADDRESS}:{listener.getsockname()[1]}, in front of {url}. {doing}")
        if record:
            where = shlex.quote(str(journals.folder))
            serve = f" --watch {where}" if folder else f" --db {shlex.quote(str(db))}" if db else ""
            warn(f"It records to {where}. `ctxlab serve{serve}` shows the bill and what pruning saves.")
        warn("Ctrl-C stops it.")
        server.run(app, listener)
    with logged("sum up the run"):
        for line in summary.run_summary(list(journals.written), pruned=spec is not None):
            warn(line)
        for line in summary.why_unpruned(capture.pruner.outcomes) if spec and capture.pruner else ():
            warn(line)
