"""Gemini API contents, bare as in Gemini CLI's checkpoints, or in a request."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.formats.identity import opening, session_id
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.io.values import Record, as_dict, as_list, first, has
from ctxlab.core.formats.readers.shared.base import Format, make_session, peek
from ctxlab.core.formats.wire.respelling import read_respelled, with_call_ids
from ctxlab.core.model import Session

NAME = "gemini"


def recognise(record: Any) -> bool:
    return has(record, "role", "parts") or any(has(item, "parts") for item in as_list(as_dict(record).get("contents")))


def request_contents(request: Record) -> list[Any]:
    """A request's contents, after its system instruction."""
    system = first(as_dict(request.get("config")) | request, "system_instruction", "systemInstruction")
    opener = [{"role": "system", "parts": as_dict(system).get("parts", system)}] if system else []
    return opener + [{"role": "user", **content} for content in request["contents"]]


def _session(contents: Iterable[Any], source: Source) -> Session:
    messages = with_call_ids(source.each_numbered(contents, read_respelled))
    return make_session(source, NAME, session_id(NAME, source.filename, opening(messages)), messages, provider="gemini")


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    head, records = peek(records)
    if has(head, "contents"):
        yield from source.each(records, lambda request: _session(request_contents(request), source))
    else:
        yield _session(records, source)


FORMAT = Format(NAME, "Gemini contents", recognise, read)
