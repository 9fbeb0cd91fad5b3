"""Runs the proxy on loopback."""

from __future__ import annotations

import asyncio
import gc
import logging
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ctxlab.core.errors import SpecError
from ctxlab.core.pruning.thinking import WAITING
from ctxlab.live.calls import Capture
from ctxlab.live.failures import logged
from ctxlab.live.pruning import LivePruner
from ctxlab.proxy.app import HANG_UP, Proxy
from ctxlab.proxy.journals import Journals
from ctxlab.pruner import Pruner
from ctxlab.storage.journal import RecordedCall

ADDRESS = "127.0.0.1"
IDLE_SECONDS = 600  # longer than any client keeps a connection, so that none is closed as a request sets out on it
STOP_SECONDS = 5  # for the calls under way, once told to stop
SWITCH_SECONDS = 0.0005  # Python's 5 ms is what each chunk of a stream would wait while another thread prunes
COLLECT_AFTER = 50_000  # new objects; at Python's 700, parsing one long request sets off several collections
_NO_LINGER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)  # this option makes closing send a reset


class _Connection(H11Protocol):
    """ASGI has no way to break a connection, which is how a client must learn that the upstream did."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {HANG_UP: self._hang_up}

    def _hang_up(self, reset: bool) -> None:
        if reset and not self.transport.is_closing():
            self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
        self.transport.close()


def listen(port: int) -> socket.socket:
    # asyncio turns off Nagle's delay only for a socket that names its protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    if sys.platform != "win32":  # there it would let two programs share the port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((ADDRESS, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise SpecError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None
    return listener


def server_for(proxy: Proxy) -> uvicorn.Server:
    config = uvicorn.Config(
        proxy,
        http=_Connection,
        ws="none",
        lifespan="off",
        access_log=False,  # some APIs take the key in the query
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    return uvicorn.Server(config)


def run(proxy: Proxy, listener: socket.socket) -> None:
    """Returns after Ctrl-C or SIGTERM."""
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()
    gc.set_threshold(COLLECT_AFTER)
    server = server_for(proxy)
    # Stopping cancels the calls under way, each of which uvicorn would report with a traceback.
    logging.getLogger("uvicorn.error").addFilter(lambda record: not server.should_exit)
    # That warning tells how to call `Pruner`. Here the summary at exit says what waited, and names the option.
    logging.getLogger("ctxlab").addFilter(lambda record: WAITING not in record.getMessage())
    with suppress(KeyboardInterrupt, SystemExit):  # uvicorn raises the signal again once it has stopped
        server.run([listener])
    proxy.close()


def capture_for(
    spec: str | None, journals: Journals | None, folder: Path, tell: Callable[[RecordedCall], None] | None = None
) -> Capture:
    """What the proxy does around each call.

    Args:
        spec: How to prune, if at all.
        journals: Where to record, if at all.
        folder: Keeps the hashes that say what thinking was signed for, with or without journals.
        tell: Is called with each finished call, recorded or not.
    """
    pruner = None if spec is None else Pruner(spec)
    if pruner:
        pruner([])  # a strategy that cannot run must fail now, and not quietly on every call
    live_pruner = LivePruner(pruner, journals.folder if journals else None, folder / ".signed")
    if journals:
        with logged(f"make {journals.folder}"):
            journals.prepare()

    def record(call: RecordedCall) -> None:
        if journals:
            with logged("record a call"):
                journals.record(call)
        if tell:
            tell(call)

    return Capture(record if journals or tell else None, live_pruner if pruner or live_pruner.signatures else None)
