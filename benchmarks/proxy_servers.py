"""What the proxy is measured against, each run as `python -m benchmarks.proxy_servers [UPSTREAM]`.

With no argument it is a provider that does no work. With one, it is a bare forwarder on the proxy's libraries.
"""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import suppress

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect, Request
from starlette.responses import StreamingResponse
from starlette.routing import Route

from ctxlab.proxy.server import listen
from tests.support.provider_server import Reply, anthropic_answer

MODEL = "claude-sonnet-4-5"


def scripted(number: int) -> tuple[dict[str, object], list[dict[str, object]]]:
    """The reply to the request of that number, whole and as events."""
    return anthropic_answer(Reply("Let me read the next file.", ("read", {"path": f"src/m{number}.py"})), number, MODEL)


async def answer(request: Request) -> StreamingResponse:
    with suppress(ClientDisconnect):  # the proxy was killed
        await request.body()
    pause = float(request.headers.get("x-pause", 0))

    async def events() -> AsyncIterator[str]:
        for event in scripted(int(request.headers.get("x-number", 0)))[1]:
            yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
            await asyncio.sleep(pause)

    return StreamingResponse(events(), media_type="text/event-stream")


def forwarder(upstream: str) -> Route:
    client = httpx.AsyncClient(base_url=upstream, timeout=None, trust_env=False)

    async def forward(request: Request) -> StreamingResponse:
        headers = [(name, value) for name, value in request.headers.raw if name != b"host"]
        sent = client.build_request("POST", request.url.path, headers=headers, content=await request.body())
        got = await client.send(sent, stream=True)
        kind = got.headers["content-type"]
        return StreamingResponse(got.aiter_raw(), got.status_code, None, kind, BackgroundTask(got.aclose))

    return Route("/v1/messages", forward, methods=["POST"])


if __name__ == "__main__":
    route = forwarder(sys.argv[1]) if sys.argv[1:] else Route("/v1/messages", answer, methods=["POST"])
    config = uvicorn.Config(Starlette(routes=[route]), log_level="error", timeout_keep_alive=600)
    with listen(0) as listener:
        print(listener.getsockname()[1], flush=True)
        uvicorn.Server(config).run([listener])
