"""What a format is, and what all readers share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Shape, Source
from ctxlab.core.identity import title_of
from ctxlab.core.model import Message, Provider, Session
from ctxlab.core.text.json_values import as_text


@dataclass(frozen=True)
class Format:
    """A transcript format. Its module defines one as `FORMAT`, and `registry.FORMATS` lists it."""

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
    listed = tuple(distinct.values())
    title = " ".join(as_text(title).split()) or title_of(listed) or source.filename
    meta = {"shape": source.shape, **fields.pop("meta", {})}
    return Session(id, listed, format, title=title, source=source.name, meta=meta, **fields)
