"""`serve`: starts the dashboard."""

from __future__ import annotations

import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.common import Db, open_workspace, progress_bar, warn
from ctxlab.cli.library import report_problems
from ctxlab.core.errors import SpecError

if TYPE_CHECKING:
    from ctxlab.workspace import Workspace

ADDRESS = "127.0.0.1"
FIRST_PORT = 8501
PORTS_TRIED = 50

# These outrank any Streamlit configuration of the user's: its defaults listen on every interface and
# send usage statistics.
OPTIONS = {
    "server.address": ADDRESS,
    "server.allowedHosts": [ADDRESS, "localhost"],
    "server.headless": True,  # we open the browser, with a token
    "server.fileWatcherType": "none",
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.maxUploadSize": 1024,
    "browser.serverAddress": ADDRESS,
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "viewer",
    "client.showErrorLinks": False,
    "global.developmentMode": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # a full collection after every click costs more the longer the open session is
    "theme.baseFontSize": 15,
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#2479B5",
}


def serve(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Transcripts or folders to import first, or a store.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")] = None,
    watch: Annotated[list[Path] | None, typer.Option(metavar="DIR", help="Follow the logs in this folder.")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
    db: Db = None,
) -> None:
    """Open the dashboard. It listens on this machine only, and lets in only you."""
    port = _free_port(port)
    with open_workspace(db) as workspace:
        workspace.resume()
        for folder in watch or ():
            workspace.live.watch(folder)
        if paths:
            _import_first(workspace, paths)
        _run_dashboard(workspace, port, no_browser)


def _import_first(workspace: Workspace, paths: list[Path]) -> None:
    with progress_bar() as progress:
        imported = workspace.importer.paths(paths, progress)
    report_problems(imported)
    warn(imported.summary)
    if not imported.ids:
        raise typer.Exit(1)
    workspace.analyses.analyse_all(imported.ids)


def _run_dashboard(workspace: Workspace, port: int, no_browser: bool) -> None:
    import streamlit as st
    from starlette.middleware import Middleware
    from streamlit import net_util

    from ctxlab.cli.access import TokenGate, user_token
    from ctxlab.storage.paths import token_path
    from ctxlab.workspace import share

    @asynccontextmanager
    async def on_start(app: object) -> AsyncIterator[None]:
        if not no_browser:  # in a thread, since opening some browsers blocks until they are closed
            threading.Thread(target=webbrowser.open, args=(link + launch_token,), daemon=True).start()
        yield

    # Before it refuses a foreign origin, Streamlit asks outside hosts for this machine's addresses. No option stops it.
    vars(net_util).update(get_internal_ip=lambda: None, get_external_ip=lambda: None)
    share(workspace)
    link, token, launch_token = f"http://{ADDRESS}:{port}/?token=", user_token(token_path()), secrets.token_hex(24)
    # `warn` would mask the token as a secret.
    print(f"Context Lab is at {link}{token}", file=sys.stderr)
    warn(f"Its store is {workspace.store.path}. Ctrl-C stops it.")
    sys.argv = [str(files("ctxlab.dashboard") / "app.py")]  # Streamlit puts the folder of argv[0] on the import path
    app = st.App(sys.argv[0], lifespan=on_start, middleware=[Middleware(TokenGate, token, launch_token)])
    app.run(config={**OPTIONS, "server.port": port})


def _free_port(wanted: int | None) -> int:
    cause: OSError | None = None
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + PORTS_TRIED):
        with socket.socket() as probe:
            if sys.platform != "win32":  # there it would let the probe share a port that is in use
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((ADDRESS, port))
            except OSError as error:
                cause = error
            else:
                return port
    raise SpecError(
        f"Port {wanted or FIRST_PORT} cannot be used ({cause and cause.strerror}). Choose another with --port."
    )
