"""OpenAI chat: a list of messages, an object with `messages`, or JSONL of either, as in fine-tuning files."""

from __future__ import annotations

from typing import Any

from ctxlab.core.formats.readers.shared import chat_file
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.model import Session
from ctxlab.core.providers.openai_chat import to_openai
from ctxlab.core.providers.tools import openai_tools
from ctxlab.core.text.json_values import Record


def recognise(record: Any) -> bool:
    return chat_file.is_message(record) or chat_file.holds_messages(record)


def convert(session: Session) -> list[Record]:
    tools = openai_tools(session)
    return [{"messages": to_openai(session), **({"tools": tools} if tools else {})}]


FORMAT = Format("openai-chat", "OpenAI chat", recognise, chat_file.read, chat_file.write, convert)
