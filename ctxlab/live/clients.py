"""Wraps a provider's client, and captures the calls that ask a model for a reply.

Anthropic's and OpenAI's own clients are followed at their HTTP transport. Any other is followed method by method.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import wraps
from typing import Any, Literal

from ctxlab.core.providers.anthropic import ENDPOINT as ANTHROPIC
from ctxlab.core.providers.base import Endpoint, as_data
from ctxlab.core.providers.gemini import ENDPOINT as GEMINI
from ctxlab.core.providers.openai_chat import ENDPOINT as CHAT
from ctxlab.core.providers.responses import ENDPOINT as RESPONSES
from ctxlab.core.text.json_values import Record
from ctxlab.live.calls import Capture, Finish
from ctxlab.live.failures import logged, warn_once
from ctxlab.live.streams import Delegate, StreamManager, StreamTap
from ctxlab.live.transport import capturing, in_thread, is_sdk_class, speaks_plain_http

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
_METHODS: dict[Path, tuple[Endpoint, Form]] = {
    **{(*path, name): (endpoint, form) for path, endpoint in _RESOURCES.items() for name, form in _FORMS.items()},
    **{(*aio, "models", name): (GEMINI, form) for aio in ((), ("aio",)) for name, form in _GEMINI_FORMS.items()},
}
_ON_THE_WAY = {path[:end] for path in _METHODS for end in range(1, len(path))}
_RAW = ("with_raw_response", "with_streaming_response")
_SENDING = {"messages", "chat", "responses", "beta", "post", *_RAW}  # what leads to a model call over HTTP


class WrappedClient(Delegate):
    """A client or one of its resources. Whatever is not a model call passes through."""

    def __init__(self, target: Any, capture: Capture, path: Path = ()) -> None:
        vars(self).update(_target=target, _capture=capture, _path=path)

    def __getattr__(self, name: str) -> Any:
        if "_target" not in vars(self):  # while being copied or unpickled
            raise AttributeError(name)
        if name in _SENDING and not self._path and self._sends_over_http(name):
            # Copied anew each time, so that a key that the app has changed since is the one sent.
            return getattr(capturing(self._target, self._capture), name)
        value, path = getattr(self._target, name), (*self._path, name)
        if path in _METHODS:
            return _observed(value, *_METHODS[path], self._capture)
        if path in _ON_THE_WAY:
            return WrappedClient(value, self._capture, path)
        if path in (("with_options",), ("copy",)):
            return wraps(value)(lambda *args, **options: WrappedClient(value(*args, **options), self._capture))
        if path in (("chats",), ("aio", "chats")):  # Gemini's chats call whichever `models` they are given
            return type(value)(modules=self.models)
        if name in (*_RAW, "tool_runner"):
            message = f"Context Lab neither records nor prunes calls through {name} on this kind of client."
            warn_once(message, self._capture.warned)
        return value

    def _sends_over_http(self, name: str) -> bool:
        """Not if a tracing library or a test has replaced one of these methods, since a copy would not have that."""
        if not speaks_plain_http(self._target):
            return False
        return not any(_is_replaced(self._target, path) for path in _METHODS if path[0] == name)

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


def _is_replaced(owner: Any, path: Path) -> bool:
    """An SDK keeps each resource in its owner's `vars` once it has been used, and no method."""
    *resources, method = path
    for name in resources:
        if (owner := vars(owner).get(name)) is None:
            return False
        if not is_sdk_class(type(owner)):
            return True
    return method in vars(owner) or hasattr(getattr(owner, method, None), "mock_calls")


def is_async(method: Any) -> bool:
    """The SDKs wrap their async methods in plain functions."""
    return inspect.iscoroutinefunction(inspect.unwrap(method, stop=inspect.iscoroutinefunction))


def materialize_iterators(arguments: Record) -> Record:
    """The arguments with lists in place of iterators, which could be read only once."""
    listed = ("messages", "input", "tools", "system")
    return arguments | {name: list(arguments[name]) for name in listed if isinstance(arguments.get(name), Iterator)}


def _observed(method: Any, endpoint: Endpoint, form: Form, capture: Capture) -> Any:
    def hand_back(result: Any, arguments: Record, finish: Finish | None) -> Any:
        if finish is None:
            return result
        if form == "reply" and not arguments.get("stream"):
            with logged("record a call"):
                finish(endpoint.read_response(as_data(result)))
            return result
        if form == "manager":
            return StreamManager(
                result,
                lambda message: finish(endpoint.read_response(message)._replace(complete="stop_reason" in message)),
            )
        return StreamTap(endpoint.ends_stream, lambda events: finish(endpoint.read_stream(events))).attach(result)

    def call(*args: Any, **arguments: Any) -> Any:
        arguments, finish = capture.begin(endpoint, materialize_iterators(arguments))
        return hand_back(method(*args, **arguments), arguments, finish)

    async def call_async(*args: Any, **arguments: Any) -> Any:
        if capture.pruner:
            arguments, finish = await in_thread(capture.begin, endpoint, materialize_iterators(arguments))
        else:
            arguments, finish = capture.begin(endpoint, materialize_iterators(arguments))
        return hand_back(await method(*args, **arguments), arguments, finish)

    return wraps(method)(call_async if is_async(method) else call)
