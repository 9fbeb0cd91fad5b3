"""Asks the app's own client for an explanation. These calls are not recorded."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from ctxlab.core.errors import ModelUnavailableError
from ctxlab.core.providers.chat_reading import read_message
from ctxlab.detector.clients import is_async
from ctxlab.live.dialects.anthropic import ANTHROPIC
from ctxlab.live.dialects.base import as_data
from ctxlab.live.dialects.chat import CHAT
from ctxlab.live.dialects.gemini import GEMINI

DEFAULT_MODEL = "claude-haiku-4-5-20251001"
MAX_TOKENS = 200  # two sentences, in any language


def asker(client: Any, model: str | None, loop: asyncio.AbstractEventLoop | None) -> Callable[[str], str] | None:
    """What sends a prompt through this client, or None if explanations are to be local.

    An async client belongs to its event loop, so it is used only when that `loop` is waiting for the check.
    """
    if hasattr(client, "messages"):
        dialect, method, model = ANTHROPIC, client.messages.create, model or DEFAULT_MODEL
    elif not model:
        return None
    elif hasattr(client, "chat"):
        dialect, method = CHAT, client.chat.completions.create
    else:
        dialect, method = GEMINI, client.models.generate_content
    if is_async(method) and loop is None:
        return None

    def ask(prompt: str) -> str:
        sent: dict[str, Any] = {"messages": [{"role": "user", "content": prompt}]}
        if dialect is not CHAT:
            sent = {"contents": prompt} if dialect is GEMINI else {**sent, "max_tokens": MAX_TOKENS}
        response = method(model=model, **sent)
        if loop and is_async(method):
            response = asyncio.run_coroutine_threadsafe(response, loop).result()
        message = dialect.answer(as_data(response)).message
        if message and (text := read_message(message, "explanation").text).strip():
            return text
        raise ModelUnavailableError(f"{model} gave no answer.")

    return ask
