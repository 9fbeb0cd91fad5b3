"""What happens around each model call: pruning before it, and recording after it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

import msgspec
from cachetools import LRUCache

from ctxlab.core.providers.base import Endpoint, ModelResponse, held_history
from ctxlab.core.providers.credentials import without_secrets, without_tool_secrets
from ctxlab.core.text.json_values import Record, as_dict, as_name, dumps, loads
from ctxlab.live.failures import logged
from ctxlab.live.pruning import LivePruner, PrunedRequest
from ctxlab.live.side_requests import side_request
from ctxlab.storage.journal import RecordedCall
from ctxlab.storage.journal_index import snapshot

Finish = Callable[[ModelResponse], None]

MAX_ITEM_CHARS = 8_000_000  # of the output items kept; a forgotten one is recorded as having left the context


class Capture:
    """Prunes each request with `pruner`, and gives `record` each finished call with its unpruned request."""

    def __init__(self, record: Callable[[RecordedCall], None] | None, pruner: LivePruner | None = None) -> None:
        self.record, self.pruner = record, pruner
        self.warned: set[str] = set()
        self._items: LRUCache[str, str] = LRUCache(MAX_ITEM_CHARS, len)  # the JSON of recent output items, by id
        self._lock = threading.Lock()

    def prune(self, endpoint: Endpoint, request: Record, counts: bool = False) -> PrunedRequest:
        return self.pruner(endpoint, request, counts) if self.pruner else PrunedRequest(request)

    def begin(self, endpoint: Endpoint, request: Record) -> tuple[Record, Finish | None]:
        """The request to send, and the function to call with its response. The app may change its own meanwhile."""
        with logged("record a call"):
            call = self.new_call(endpoint, request, time.time())
            pruned = self.prune(endpoint, request)
            call.audit = msgspec.to_builtins(pruned.audit)
            return pruned.request, lambda response: self.finish(call, response)
        return request, None

    def new_call(self, endpoint: Endpoint, request: Record, started: float) -> RecordedCall:
        messages, system, tools = endpoint.read_prompt(request)
        aside = side_request(request, messages)
        history = (aside and aside.history) or messages
        chat = endpoint.to_chat([without_tool_secrets(self._resolved(item)) for item in history])
        opening = [{"role": "system", "content": system}] if system else []
        return RecordedCall(
            provider=endpoint.provider,
            time=started,
            request=[snapshot(message) for message in (*opening, *chat)],
            model=as_name(request.get("model")),
            tools=dumps(without_secrets(list(tools))) if tools else None,
            after=held_history(request),
            kind=aside.kind if aside and aside.history else "turn",
        )

    def finish(self, call: RecordedCall, response: ModelResponse, ended: float | None = None) -> None:
        call.seconds = (ended or time.time()) - call.time
        call.model = response.model or call.model
        call.usage = response.usage
        call.partial = not response.complete
        call.handles = list(response.handles)
        with logged("record a call"):
            for item in response.items:
                if (id := as_name(item.get("id"))) and len(text := dumps(item)) <= MAX_ITEM_CHARS:
                    with self._lock:
                        self._items[id] = text
            call.reply = snapshot(without_tool_secrets(response.message)) if response.message else None
            if self.record:
                self.record(call)

    def _resolved(self, item: Any) -> Any:
        """The output item that an `item_reference` names. The Vercel AI SDK sends earlier replies that way."""
        if as_dict(item).get("type") != "item_reference":
            return item
        with self._lock:
            text = self._items.get(as_name(item.get("id")) or "")
        return loads(text) if text else item
