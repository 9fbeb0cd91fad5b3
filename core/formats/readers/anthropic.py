"""Anthropic messages. The files have OpenAI chat's shapes, and the shared reader tells the dialects apart."""

from __future__ import annotations

from typing import Any

from ctxlab.core.formats.readers.shared import chat_file
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.model import Session
from ctxlab.core.providers.anthropic import to_anthropic
from ctxlab.core.providers.chat_reading import provider_hint
from ctxlab.core.providers.tools import anthropic_tools
from ctxlab.core.text.json_values import Record, has


def recognise(record: Any) -> bool:
    if has(record, "role"):
        return provider_hint(record) == "anthropic"
    return has(record, "system") and chat_file.holds_messages(record)


def convert(session: Session) -> list[Record]:
    system, messages = to_anthropic(session)
    request = {"system": system, "messages": messages, "tools": anthropic_tools(session)}
    return [{key: value for key, value in request.items() if value or key == "messages"}]


FORMAT = Format("anthropic", "Anthropic messages", recognise, chat_file.read, chat_file.write, convert)
