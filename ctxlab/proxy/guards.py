"""What the proxy refuses, and which headers it passes on."""

from __future__ import annotations

import io
import re
import zlib
from collections.abc import Iterable

import httpx
from starlette.datastructures import Headers

from ctxlab.core.errors import SpecError
from ctxlab.core.formats.io.compression import Unpacked, decompressor_for

RawHeaders = list[tuple[bytes, bytes]]

_LOOPBACK = r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?"
_OWN_HOST = re.compile(_LOOPBACK, re.IGNORECASE)
_OWN_ORIGIN = re.compile(f"https?://{_LOOPBACK}", re.IGNORECASE)
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding "
    b"upgrade http2-settings".split()
)


class RefusedError(Exception):
    """The proxy answers this request itself."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def upstream_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 2**16:
        raise SpecError("--upstream must be an address such as https://api.anthropic.com.")
    if url.userinfo or url.query or url.fragment:
        raise SpecError("--upstream takes no password or query. The app sends its own key, and its own query.")
    return url


def is_own(url: httpx.URL, port: int) -> bool:
    return url.port == port and _OWN_HOST.fullmatch(url.netloc.decode()) is not None


def check_request(headers: Headers, target: bytes) -> None:
    """A web page can send requests to this machine, and through its own DNS read the answers."""
    hosts = headers.getlist("host")
    if len(hosts) != 1 or not _OWN_HOST.fullmatch(hosts[0]):
        raise RefusedError(403, "Requests must be addressed to 127.0.0.1 or localhost.")
    if not all(map(_OWN_ORIGIN.fullmatch, headers.getlist("origin"))) or headers.get("sec-fetch-site") == "cross-site":
        raise RefusedError(403, "Requests from other sites' pages are refused.")
    if not target.startswith(b"/"):
        raise RefusedError(400, "Give the proxy's address as the base URL. It forwards only to --upstream.")
    if "websocket" in headers.get("upgrade", "").lower():
        raise RefusedError(426, "No websockets. Use HTTP.")  # the status on which Codex falls back at once


def too_large(limit: int) -> RefusedError:
    return RefusedError(413, f"The request's body is over {limit / 2**20:g} MB. Raise --max-body to allow it.")


def unpacked(body: bytes, encoding: str, limit: int) -> bytes | None:
    """What a body holds. None if it is damaged or of an encoding that we lack; one that was cut off gives its start."""
    encoding = encoding.strip().lower()
    if encoding in ("", "identity"):
        return body
    new = zlib.decompressobj if encoding == "deflate" else decompressor_for(body[:4])
    if new is None or encoding not in ("deflate", "gzip", "x-gzip", "zstd"):
        return None
    stream = Unpacked(io.BytesIO(body), new)
    data = io.BufferedReader(stream).read(limit + 1)
    if len(data) > limit:
        raise too_large(limit)
    return data if stream.damage in (None, "cut off") else None


def passed_on(headers: Iterable[tuple[bytes, bytes]], *others: bytes) -> RawHeaders:
    """The headers less those that concern one connection only, and less `others`."""
    lowered = [(name.lower(), value) for name, value in headers]
    named = {word.strip().lower() for name, value in lowered if name == b"connection" for word in value.split(b",")}
    return [(name, value) for name, value in lowered if not (name in _HOP_BY_HOP or name in named or name in others)]


def without_brotli(headers: RawHeaders) -> RawHeaders:
    """We cannot unpack Brotli to record a response, so the upstream is offered the client's other encodings."""
    return [(name, _others_than_brotli(value) if name == b"accept-encoding" else value) for name, value in headers]


def _others_than_brotli(accepted: bytes) -> bytes:
    kept = [word for word in accepted.split(b",") if word.partition(b";")[0].strip() != b"br"]
    return b",".join(kept).strip() or b"identity"
