"""Chat dicts in memory, in OpenAI's dialect or Anthropic's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.identity import opening, session_id, title_of
from ctxlab.core.model import SYSTEM_ID, Message, Provider, Session
from ctxlab.core.providers.anthropic import write_anthropic
from ctxlab.core.providers.chat_reading import provider_hint, read_message
from ctxlab.core.providers.openai_chat import write_openai
from ctxlab.core.text.json_values import Record, as_dict, has, sdk_to_dict


def read_system(system: Any) -> list[Message]:
    """A system prompt that was given apart from the messages, if there is one, in any API's spelling."""
    if not system:
        return []
    content = as_dict(sdk_to_dict(system)).get("parts", system)  # Gemini wraps it
    if isinstance(content, list):
        content = [block for block in content if not has(block, "cachePoint")]
    return [
        replace(
            read_message({"role": "system", "content": content}, SYSTEM_ID), raw={"role": "system", "content": system}
        )
    ]


def dialect(records: Iterable[Any], system: Any = None, tools: Iterable[Any] = ()) -> Provider:
    """Whose request this is. A separate system prompt is Anthropic's way; plain chat counts as OpenAI's."""
    hint = next(filter(None, map(provider_hint, records)), None)
    return hint or ("anthropic" if system or any(has(tool, "input_schema") for tool in tools) else "openai")


def read_messages(records: Iterable[Any], system: Any = None, tools: Iterable[Any] | None = None) -> Session:
    """A session whose messages are named by position: "0", "1" and so on, after "system" if that is given."""
    if isinstance(records, (str, bytes, Mapping)) or not isinstance(records, Iterable):
        raise FormatError(f"Expected a list of messages, not {type(records).__name__}.")
    records, tools = list(records), tuple(tools or ())
    messages = (*read_system(system), *(read_message(record, str(index)) for index, record in enumerate(records)))
    provider = dialect(records, system, tools)
    name = "anthropic" if provider == "anthropic" else "openai-chat"
    return Session(session_id("chat", opening(messages)), messages, name, provider, title_of(messages), tools=tools)


def write_message(message: Message, provider: Provider) -> list[Record]:
    """The message in Anthropic's dialect, or else in OpenAI's. Unless edited or converted, that is its own dict."""
    return write_anthropic(message) if provider == "anthropic" else write_openai(message)
