"""Stands in front of a provider's client, and reports the calls that ask a model for a reply."""

from __future__ import annotations

import asyncio
import inspect
from functools import wraps
from typing import Any, Literal

from ctxlab.capture.calls import Capture, Finish
from ctxlab.capture.dialects.anthropic import ANTHROPIC
from ctxlab.capture.dialects.base import Arguments, Dialect, as_data, settled
from ctxlab.capture.dialects.chat import CHAT
from ctxlab.capture.dialects.gemini import GEMINI
from ctxlab.capture.dialects.responses import RESPONSES
from ctxlab.capture.failures import logged
from ctxlab.detector.streams import Tap

Path = tuple[str, ...]
Form = Literal["reply", "stream", "manager"]  # "reply" gives a stream too, when called with stream=True

_RESOURCES = {
    ("messages",): ANTHROPIC,
    ("beta", "messages"): ANTHROPIC,
    ("chat", "completions"): CHAT,
    ("beta", "chat", "completions"): CHAT,
    ("responses",): RESPONSES,
}
_FORMS: dict[str, Form] = {"create": "reply", "parse": "reply", "stream": "manager"}
_GEMINI_FORMS: dict[str, Form] = {"generate_content": "reply", "generate_content_stream": "stream"}
_METHODS: dict[Path, tuple[Dialect, Form]] = {
    **{(*path, name): (dialect, form) for path, dialect in _RESOURCES.items() for name, form in _FORMS.items()},
    **{(*aio, "models", name): (GEMINI, form) for aio in ((), ("aio",)) for name, form in _GEMINI_FORMS.items()},
}
_ON_THE_WAY = {path[:end] for path in _METHODS for end in range(1, len(path))}


class Wrapped:
    """A client or one of its resources. Whatever is not a model call passes through."""

    def __init__(self, target: Any, capture: Capture, path: Path = ()) -> None:
        vars(self).update(_target=target, _capture=capture, _path=path)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Code that is handed a client checks its type, as Gemini's own chats do."""
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        if "_target" not in vars(self):  # while being copied or unpickled
            raise AttributeError(name)
        value, path = getattr(self._target, name), (*self._path, name)
        if path in _METHODS:
            return _observed(value, *_METHODS[path], self._capture)
        if path in _ON_THE_WAY:
            return Wrapped(value, self._capture, path)
        if path in (("with_options",), ("copy",)):
            return wraps(value)(lambda *args, **options: Wrapped(value(*args, **options), self._capture))
        if path in (("chats",), ("aio", "chats")):  # Gemini's chats call whichever `models` they are given
            return type(value)(modules=self.models)
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self._target, name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._target)})

    def __enter__(self) -> Any:
        self._target.__enter__()
        return self

    def __exit__(self, *error: Any) -> Any:
        return self._target.__exit__(*error)

    async def __aenter__(self) -> Any:
        await self._target.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> Any:
        return await self._target.__aexit__(*error)


def is_async(method: Any) -> bool:
    """The SDKs wrap their async methods in plain functions."""
    return inspect.iscoroutinefunction(inspect.unwrap(method, stop=inspect.iscoroutinefunction))


def _observed(method: Any, dialect: Dialect, form: Form, capture: Capture) -> Any:
    def hand_back(result: Any, arguments: Arguments, finish: Finish | None) -> Any:
        if finish is None:
            return result
        if form == "reply" and not arguments.get("stream"):
            with logged("record a call"):
                finish(dialect.answer(as_data(result)))
            return result
        tap = Tap(dialect.ends_stream, lambda events: finish(dialect.fold(events)))
        return tap.attach_to_manager(result) if form == "manager" else tap.attach(result)

    def call(*args: Any, **arguments: Any) -> Any:
        arguments, finish = capture.begin(dialect, settled(arguments))
        return hand_back(method(*args, **arguments), arguments, finish)

    async def call_async(*args: Any, **arguments: Any) -> Any:
        if capture.pruning and _in_asyncio():  # a strategy may run a model, which must not hold up the event loop
            arguments, finish = await asyncio.to_thread(capture.begin, dialect, settled(arguments))
        else:
            arguments, finish = capture.begin(dialect, settled(arguments))
        return hand_back(await method(*args, **arguments), arguments, finish)

    return wraps(method)(call_async if is_async(method) else call)


def _in_asyncio() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:  # Trio
        return False
