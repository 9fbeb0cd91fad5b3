"""Listens to a stream without standing between it and the caller, who keeps the SDK's own object.

Anthropic's and OpenAI's SDKs offer no hook for this, so it relies on two of their private attributes: a stream's
`_iterator` and a stream manager's `__api_request`. Where one is missing, the call goes on unrecorded, with a warning.
"""

from __future__ import annotations

import inspect
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any

from ctxlab.capture.dialects.base import as_data
from ctxlab.capture.failures import logged
from ctxlab.core.formats.io.values import Record

_open: weakref.WeakSet[Tap] = weakref.WeakSet()


class Tap:
    """Collects a stream's events, and hands them over once: when it ends, breaks, is closed or is dropped."""

    def __init__(self, is_last: Callable[[Record], bool], done: Callable[[list[Record]], None]) -> None:
        self._is_last, self._done = is_last, done
        self._events: list[Record] = []
        self._finished = self._reading = False
        _open.add(self)

    def finish(self) -> None:
        if not self._finished and self._events:
            self._finished = True
            with logged("record a streamed call"):
                self._done(self._events)

    def attach(self, stream: Any) -> Any:
        """The stream that the caller should get."""
        if inspect.isgenerator(stream):
            return self._follow(stream)
        if inspect.isasyncgen(stream):
            return self._follow_async(stream)
        with logged("follow a stream"):
            events = stream._iterator
            if isinstance(events, AsyncIterator):
                stream._iterator = self._follow_async(events)
                self._hear_closing(stream.response, "aclose")
            else:
                stream._iterator = self._follow(events)
                self._hear_closing(stream.response, "close")
        return stream

    def attach_to_manager(self, manager: Any) -> Any:
        """A manager sends its request when its `with` block is entered."""
        with logged("follow a stream"):
            (name,) = [name for name in vars(manager) if name.endswith("__api_request")]
            send = getattr(manager, name)
            tapped = _Sending(send, self) if inspect.isawaitable(send) else lambda: self.attach(send())
            setattr(manager, name, tapped)
        return manager

    def _hear_closing(self, response: Any, name: str) -> None:
        """Every way to close a stream closes its HTTP response."""
        close = getattr(response, name)

        def closing() -> Any:
            if not self._reading:  # the SDK closes it too, as it reads the last events
                self.finish()
            return close()

        setattr(response, name, closing)

    def _note(self, event: Any) -> None:
        self._reading = False
        with logged("read a stream's event"):
            self._events.append(data := as_data(event))
            if self._is_last(data):  # the caller may well stop at it
                self.finish()

    def _follow(self, events: Any) -> Iterator[Any]:
        try:
            self._reading = True
            for event in events:
                self._note(event)
                yield event
                self._reading = True
        finally:
            self.finish()
            with suppress(AttributeError):
                events.close()

    async def _follow_async(self, events: Any) -> AsyncIterator[Any]:
        try:
            self._reading = True
            async for event in events:
                self._note(event)
                yield event
                self._reading = True
        finally:
            self.finish()
            with suppress(AttributeError):
                await events.aclose()


class _Sending:
    def __init__(self, request: Awaitable[Any], tap: Tap) -> None:
        self._request, self._tap = request, tap

    def __await__(self) -> Any:
        return self._tap.attach((yield from self._request.__await__()))


def finish_open_streams() -> None:
    for tap in list(_open):
        tap.finish()
