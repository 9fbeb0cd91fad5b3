"""What happens around each model call: pruning before it, and recording after it."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from ctxlab.core.text.json_values import as_name, dumps
from ctxlab.live.bodies import Bodies
from ctxlab.live.dialects.base import Answer, Arguments, Dialect
from ctxlab.live.failures import logged
from ctxlab.live.pruning import Outcome, Pruning
from ctxlab.live.references import References
from ctxlab.storage.journal import Call
from ctxlab.storage.journal_index import snapshot

Finish = Callable[[Answer], None]

_CREDENTIALS = ("authorization", "authorization_token", "headers", "server_url", "api_key")


class Capture:
    """`record` is given each finished call, with its request as it was before pruning."""

    def __init__(self, record: Callable[[Call], None] | None, pruning: Pruning | None = None) -> None:
        self.record = record
        self.pruning = pruning
        self.told: set[str] = set()  # the ways of calling that the app has been told are not captured
        self.bodies = Bodies()
        self._references = References()

    def prune(self, dialect: Dialect, arguments: Arguments) -> Outcome:
        """It does not raise: a fault sends the arguments as they came."""
        if self.pruning:
            with logged("prune a request, so it was sent whole"):
                return self.pruning(dialect, arguments)
        return Outcome(arguments)

    def begin(self, dialect: Dialect, arguments: Arguments) -> tuple[Arguments, Finish | None]:
        """The arguments to send, and what to tell of the answer. The app may change its own meanwhile."""
        call = None
        with logged("record a call"):
            call = self.new_call(dialect, arguments, time.time())
        if call is None:
            return arguments, None
        outcome = self.prune(dialect, arguments)
        call.audit = msgspec.to_builtins(outcome.audit)
        return outcome.arguments, partial(self.finish, call)

    def new_call(self, dialect: Dialect, arguments: Arguments, started: float) -> Call:
        request = dialect.request(self._references.resolved(arguments))
        return Call(
            provider=dialect.provider,
            time=started,
            request=[snapshot(message) for message in request.messages],
            model=as_name(arguments.get("model")),
            tools=dumps([_without_keys(tool) for tool in request.tools]) if request.tools else None,
            after=request.after,
        )

    def finish(self, call: Call, answer: Answer, ended: float | None = None) -> None:
        call.seconds = (ended or time.time()) - call.time
        call.model = answer.model or call.model
        call.usage = answer.usage
        call.partial = not answer.complete
        call.handles = list(answer.handles)
        with logged("record a call"):
            self._references.remember(answer.items)
            call.reply = snapshot(answer.message) if answer.message else None
            if self.record:
                self.record(call)


def _without_keys(tool: Any) -> Any:
    """The definition of a hosted MCP tool holds the credentials for its server."""
    return {key: value for key, value in tool.items() if key not in _CREDENTIALS} if isinstance(tool, dict) else tool
