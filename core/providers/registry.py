"""The provider APIs by name, and how to tell which one a list of messages belongs to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ctxlab.core.model import Message, Provider
from ctxlab.core.providers import anthropic, bedrock, gemini, openai_chat, responses, vercel, vercel_ui
from ctxlab.core.providers.base import ProviderApi
from ctxlab.core.text.json_values import Record, sdk_to_dict

# In the order in which each is offered a record.
_MODULES = (vercel_ui, gemini, responses, vercel, bedrock, openai_chat, anthropic)
PROVIDERS: dict[str, ProviderApi] = {module.API.name: module.API for module in _MODULES}
CHAT = openai_chat.API  # reads both dialects of chat dicts, so it is the default


def detect_api(records: Iterable[Any]) -> ProviderApi | None:
    """The API of the first record that shows one. None if all of them would do for several."""
    for record in map(sdk_to_dict, records):
        if not isinstance(record, dict) or (type(record.get("content")) is str and len(record) == 2):
            continue
        if CHAT.claims(record):
            return CHAT
        if api := next((api for api in PROVIDERS.values() if api.claims(record)), None):
            return api
    return None


def write_message(message: Message, provider: Provider) -> list[Record]:
    """The message as Anthropic's chat dicts if that is the `provider`, or else as OpenAI's."""
    return (anthropic.API if provider == "anthropic" else CHAT).write(message, {})
