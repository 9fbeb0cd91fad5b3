"""Puts together what the proxy does around each call."""

from __future__ import annotations

from collections.abc import Callable

from ctxlab.live.calls import Capture
from ctxlab.live.failures import logged
from ctxlab.live.pauses import Pauses
from ctxlab.live.pruning import Pruning
from ctxlab.live.refusals import Refusals
from ctxlab.proxy.journals import Journals
from ctxlab.pruner import Pruner
from ctxlab.storage.journal import Call


def capture_for(spec: str | None, journals: Journals | None, tell: Callable[[Call], None] | None = None) -> Capture:
    """`tell` hears of each finished call, whether or not there are journals to keep it in."""
    pruning = None
    if spec is not None:
        pruner = Pruner(spec)
        pruner([])  # a strategy that cannot run must fail now, and not quietly on every call
        refusals = Refusals(journals.folder / ".refused" if journals else None)
        pruning = Pruning(pruner, refusals=refusals, pauses=Pauses(journals.folder / ".paused") if journals else None)
    if journals:
        with logged(f"make {journals.folder}"):
            journals.prepare()

    def record(call: Call) -> None:
        if journals:
            with logged("record a call"):
                journals.record(call)
        if tell:
            tell(call)

    return Capture(record if journals or tell else None, pruning)
