"""Lets only the user who started the dashboard into it. Every user of a machine can reach a port on loopback."""

from __future__ import annotations

import hashlib
import secrets
import tempfile
from pathlib import Path

from filelock import FileLock
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

COOKIE_SECONDS = 400 * 24 * 3600  # the longest that browsers keep one
HEALTH = "/_stcore/health"  # it only says "ok"
REFUSAL = (
    "This Context Lab dashboard is private to the user who started it.\n\n"
    "Open the link that `ctxlab serve` printed in its terminal. It ends in ?token=... and is needed once for each "
    "browser.\n"
)


def user_token(path: Path) -> str:
    """The token in this file, which is made if it is missing. It outlasts a restart, so that cookies do too."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists() or not path.read_text().strip():
                # A temporary file is readable by its owner only.
                with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                    file.write(secrets.token_hex(24))
                Path(file.name).replace(path)
            return path.read_text().strip()
    except OSError:  # with a read-only home folder, each start has its own token
        return secrets.token_hex(24)


class TokenGate:
    """ASGI middleware that swaps the token in a link for a cookie, and refuses every request that has neither.

    Args:
        app: The application behind it, with its pages, websocket, uploads and downloads.
        token: The lasting token.
        launch_token: A token that works once. The browser that we open gets this one, because other users can read
            a process's command line.
    """

    def __init__(self, app: ASGIApp, token: str, launch_token: str) -> None:
        self._app, self._token = app, token
        self._launch_token: str | None = launch_token
        # Browsers share cookies between ports, so dashboards with different tokens need different names.
        self._cookie = f"ctxlab-{hashlib.sha256(token.encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == HEALTH
        await (self._app if is_open else self._handler(HTTPConnection(scope)))(scope, receive, send)

    def _handler(self, request: HTTPConnection) -> ASGIApp:
        signed_in = _matches(request.cookies.get(self._cookie), self._token)
        if request.scope["type"] == "websocket":
            return self._app if signed_in else WebSocketClose()
        given = request.query_params.get("token")
        if _matches(given, self._launch_token):
            signed_in, self._launch_token = True, None
        if not signed_in and not _matches(given, self._token):
            return PlainTextResponse(REFUSAL, 403)
        if given is None:
            return self._app
        response = RedirectResponse(request.url.remove_query_params("token"), 303)  # keeps it out of bookmarks
        response.set_cookie(self._cookie, self._token, COOKIE_SECONDS, httponly=True, samesite="lax")
        return response


def _matches(given: str | None, token: str | None) -> bool:
    return given is not None and token is not None and secrets.compare_digest(given.encode(), token.encode())
