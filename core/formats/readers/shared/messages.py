"""Messages from parts, for the formats that spell their own blocks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.readers.shared.base import provider_of
from ctxlab.core.model import Message, Part, Session, ToolResult, Usage
from ctxlab.core.providers.authors import attribute, require_role
from ctxlab.core.text.json_values import as_name
from ctxlab.core.text.times import as_time


def spoken(
    id: str,
    role: Any,
    parts: Iterable[Part],
    record: Any,
    time: Any = None,
    model: Any = None,
    usage: Usage | None = None,
) -> Message:
    """The message that `record` holds, with its real author. Only a reply has a model and usage."""
    listed = tuple(parts)
    known, author = attribute(require_role(role), listed)
    message = Message(id, known, listed, author, as_time(time), raw=[] if record is None else [record])
    return replace(message, model=as_name(model), usage=usage) if message.is_reply else message


def answered(reply: Message) -> list[Message]:
    """A reply that was recorded together with its results, as the two messages that a model sees."""
    results = tuple(part for part in reply.parts if type(part) is ToolResult)
    if not results or reply.role != "assistant":
        return [reply]
    own = replace(reply, parts=tuple(part for part in reply.parts if type(part) is not ToolResult))
    return [own, Message(f"{reply.id}:results", "tool", results, "tool", reply.time, raw=[])]


def for_its_model(session: Session) -> Session:
    """The session of an app that can run on any provider, under the rules of the one that it ran on."""
    return replace(session, provider=provider_of(session.model))
