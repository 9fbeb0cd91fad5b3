"""What happens around each model call: pruning before it, and recording after it."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

import msgspec

from ctxlab.capture.dialects.base import Answer, Arguments, Dialect
from ctxlab.capture.failures import logged
from ctxlab.capture.pruning import Pruning
from ctxlab.core.formats.io.values import as_name, dumps
from ctxlab.storage.journal import Call
from ctxlab.storage.journal_index import snapshot

Finish = Callable[[Answer], None]


class Capture:
    """`record` is given each finished call, with its request as it was before pruning."""

    def __init__(self, record: Callable[[Call], None], pruning: Pruning | None = None) -> None:
        self._record = record
        self.pruning = pruning

    def begin(self, dialect: Dialect, arguments: Arguments) -> tuple[Arguments, Finish | None]:
        """The arguments to send, and what to tell of the answer. It does not raise: a fault sends them as they came."""
        call = None
        with logged("record a call"):
            call = _call(dialect, arguments)
        if call is None:
            return arguments, None
        if self.pruning:
            with logged("prune a request, so it was sent whole"):
                arguments, audit = self.pruning(dialect, arguments, call)
                call.audit = msgspec.to_builtins(audit)
        return arguments, partial(self._finish, call)

    def _finish(self, call: Call, answer: Answer) -> None:
        call.seconds = time.time() - call.time
        call.model = answer.model or call.model
        call.usage = answer.usage
        call.partial = not answer.complete
        call.handles = list(answer.handles)
        with logged("record a call"):
            call.reply = snapshot(answer.message) if answer.message else None
            self._record(call)


def _call(dialect: Dialect, arguments: Arguments) -> Call:
    request = dialect.request(arguments)
    return Call(
        provider=dialect.provider,
        time=time.time(),
        request=[snapshot(message) for message in request.messages],
        model=as_name(arguments.get("model")),
        tools=dumps(request.tools) if request.tools else None,
        after=request.after,
    )
