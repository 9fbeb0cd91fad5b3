"""Collects the events of a streamed reply while the app reads them."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from ctxlab.core.providers.base import as_data
from ctxlab.core.text.json_values import Record
from ctxlab.live.failures import logged

_open: weakref.WeakSet[StreamTap] = weakref.WeakSet()


class StreamTap:
    """Hands a stream's events over once: when it ends, breaks, is closed or is dropped."""

    def __init__(self, is_last: Callable[[Record], bool], done: Callable[[list[Record]], None]) -> None:
        self._is_last, self._done = is_last, done
        self._events: list[Record] = []
        self._finished = False
        _open.add(self)

    def note(self, event: Record) -> None:
        self._events.append(event)
        if self._is_last(event):  # the caller may well stop at it
            self.finish()

    def finish(self) -> None:
        if not self._finished and self._events:
            self._finished = True
            with logged("record a streamed call"):
                self._done(self._events)

    def attach(self, stream: Any) -> Any:
        """What the caller should get in place of a stream of an SDK's event objects."""
        if inspect.isgenerator(stream):
            return self.follow(stream, stream.close)
        if inspect.isasyncgen(stream):
            return self.follow_async(stream, stream.aclose)
        return _Stream(stream, self)

    def _note_object(self, event: Any) -> None:
        with logged("read a stream's event"):
            self.note(as_data(event))

    def follow(self, events: Any, close: Callable[[], Any] | None = None) -> Iterator[Any]:
        try:
            for event in events:
                self._note_object(event)
                yield event
        finally:
            self.finish()
            if close:
                close()

    async def follow_async(self, events: Any, close: Callable[[], Any] | None = None) -> AsyncIterator[Any]:
        try:
            async for event in events:
                self._note_object(event)
                yield event
        finally:
            self.finish()
            if close:
                await close()


def finish_open_streams() -> None:
    for tap in list(_open):
        tap.finish()


class Delegate:
    """Passes for its target, also with `isinstance`, and leaves to it whatever a subclass does not define."""

    def __init__(self, target: Any) -> None:
        vars(self)["_target"] = target

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._target.__class__  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        if "_target" not in vars(self):  # while being copied or unpickled
            raise AttributeError(name)
        return getattr(self._target, name)


class _Stream(Delegate):
    def __init__(self, stream: Any, tap: StreamTap) -> None:
        super().__init__(stream)
        self._tap = tap
        self._events: Any = tap.follow_async(stream) if hasattr(stream, "__aiter__") else tap.follow(stream)

    def __iter__(self) -> Any:
        return self._events

    __aiter__ = __iter__

    def __next__(self) -> Any:
        return next(self._events)

    def __anext__(self) -> Any:
        return anext(self._events)

    def close(self) -> Any:
        self._tap.finish()
        return self._target.close()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()

    async def __aenter__(self) -> Any:
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self.close()


class StreamManager(Delegate):
    """Anthropic's `messages.stream()`, whose stream keeps the message so far."""

    def __init__(self, manager: Any, done: Callable[[Record], None]) -> None:
        super().__init__(manager)
        self._done = done
        self._stream: Any = None

    def __enter__(self) -> Any:
        self._stream = self._target.__enter__()
        return self._stream

    def __exit__(self, *error: Any) -> Any:
        self._finish()
        return self._target.__exit__(*error)

    async def __aenter__(self) -> Any:
        self._stream = await self._target.__aenter__()
        return self._stream

    async def __aexit__(self, *error: Any) -> Any:
        self._finish()
        return await self._target.__aexit__(*error)

    def _finish(self) -> None:
        try:
            message = self._stream.current_message_snapshot
        except (AssertionError, AttributeError, RuntimeError):  # nothing was read
            return
        with logged("record a streamed call"):
            self._done(as_data(message))
