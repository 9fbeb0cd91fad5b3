"""The `Format` record, and the helpers that readers build messages and sessions with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Shape, Source
from ctxlab.core.identity import title_of
from ctxlab.core.model import Message, Part, Provider, Session, ToolResult, Usage
from ctxlab.core.providers.authors import require_role, role_and_author, with_text_results
from ctxlab.core.text.json_values import as_name, as_text
from ctxlab.core.text.times import as_time


@dataclass(frozen=True)
class Format:
    """A transcript format. `registry.FORMATS` lists them all."""

    name: str
    label: str
    recognise: Callable[[Any], bool]  # tried on each of a file's first records
    read: Callable[[Iterable[Any], Source], Iterable[Session]]  # from all of a file's records
    write: Callable[[Session], list[Any]] | None = None  # from a session of this format back to records
    convert: Callable[[Session], list[Any]] | None = None  # from a session of any other format to records
    shape: Shape = "object"  # of its files; a session that was read from another JSON shape is written in that
    suffix: str = ".json"
    # From an unedited session to the records that it was read from, for a format without `write`.
    recover: Callable[[Session], list[Any] | None] | None = None


def peek(records: Iterable[Any]) -> tuple[Any, Iterator[Any]]:
    """The first record, and all of them. It tells whether each is a conversation, or they make up one."""
    rest = iter(records)
    head = next(rest)
    return head, chain([head], rest)


def provider_of(model: str | None, default: Provider = "openai") -> Provider:
    """Whose rules hold for an agent that can run on any provider's model."""
    return "anthropic" if model and "claude" in model.lower() else default


def make_session(
    source: Source, format: str, id: str, messages: Iterable[Message], title: Any = None, **fields: Any
) -> Session:
    """A session with a title and with distinct message ids. `fields` are those of `Session`."""
    distinct: dict[str, Message] = {}
    for message in messages:
        while message.id in distinct:
            message = replace(message, id=f"{message.id}~{len(distinct)}")
        distinct[message.id] = message
    listed = tuple(with_text_results(list(distinct.values())))
    title = " ".join(as_text(title).split()) or title_of(listed) or source.filename
    meta = {"shape": source.shape, **fields.pop("meta", {})}
    return Session(id, listed, format, title=title, source=source.name, meta=meta, **fields)


def make_message(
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
    known, author = role_and_author(require_role(role), listed)
    message = Message(id, known, listed, author, as_time(time), raw=[] if record is None else [record])
    return replace(message, model=as_name(model), usage=usage) if message.is_reply else message


def split_results(reply: Message) -> list[Message]:
    """A reply that was recorded together with its results, as the two messages that a model sees."""
    results = tuple(part for part in reply.parts if type(part) is ToolResult)
    if not results or reply.role != "assistant":
        return [reply]
    own = replace(reply, parts=tuple(part for part in reply.parts if type(part) is not ToolResult))
    return [own, Message(f"{reply.id}:results", "tool", results, "tool", reply.time, raw=[])]


def with_model_rules(session: Session) -> Session:
    """The session with the validity rules of its model's provider, for an app that can run on any."""
    return replace(session, provider=provider_of(session.model))


def live_path(parents: Mapping[str, Any], times: Mapping[str, float], leaf: Any, root: Any = None) -> list[str]:
    """The ids from the root to `leaf` or, if that is not given, to the newest message that has no answer.

    Where a parent is missing from the file, the path goes on from the newest earlier message, so that nothing is lost.
    """
    split_results = {parent for parent in parents.values() if isinstance(parent, str)}
    ends = sorted((id for id in parents if id not in split_results), key=lambda id: times.get(id, 0.0))
    path: dict[str, None] = {}
    node = leaf if isinstance(leaf, str) and leaf in parents else next(reversed(ends), None)
    while node is not None and node not in path:
        path[node] = None
        parent = parents[node]
        if parent in (None, root) or not isinstance(parent, str):
            break
        if parent not in parents:
            limit = times.get(node, float("inf"))
            parent = next((id for id in reversed(ends) if id not in path and times.get(id, 0.0) <= limit), None)
        node = parent
    return list(reversed(path))
