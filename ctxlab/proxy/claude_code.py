"""What the proxy does for Claude Code alone."""

from __future__ import annotations

from starlette.datastructures import Headers

from ctxlab.core.billing import price_list
from ctxlab.core.text.json_values import as_text
from ctxlab.live.exchange import Exchange
from ctxlab.live.failures import log
from ctxlab.proxy.guards import RefusedError

PROVIDER_BODY_LIMIT = 32 * 2**20
LONG_WINDOW = 1_000_000  # also taken for a model that the price list does not know
FULL = 0.85  # of the window or the body limit; the rest is room for one more round and the request for a summary


def thread_of(headers: Headers) -> str | None:
    """The id of the session, with that of the subagent if one is calling."""
    session = headers.get("x-claude-code-session-id")
    return session and f"{session} {headers.get('x-claude-code-agent-id', '')}"


def require_room(exchange: Exchange, headers: Headers, size: int, max_body: int) -> None:
    """Make Claude Code compact before its whole history, of `size` bytes, can no longer be sent.

    It goes by the usage that it is told, which is the pruned size, and also compacts when a prompt is called too long.
    A conversation is told so once, in case automatic compaction is off.
    """
    conversation = exchange.pruned.conversation
    if conversation is None or conversation.told_to_compact or not thread_of(headers):
        return
    found = price_list.find(as_text(exchange.request.get("model")))
    listed = found.model.context_window if found and found.exact else None
    window = LONG_WINDOW if "context-1m" in headers.get("anthropic-beta", "") else listed or LONG_WINDOW
    if conversation.whole_prompt > FULL * window or size > FULL * min(max_body, PROVIDER_BODY_LIMIT):
        conversation.told_to_compact = True
        log.warning("Claude Code's unpruned history has nearly reached a limit, so it was told to compact.")
        raise RefusedError(400, "prompt is too long, before pruning. Compact the conversation.")
