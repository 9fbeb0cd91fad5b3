"""OpenAI Responses: a list of items, bare or as the `data`, `input` or `output` of an object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, peek
from ctxlab.core.formats.readers.shared.log import ItemLog, own_records
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Message, Session, Text
from ctxlab.core.providers.base import held_history
from ctxlab.core.providers.pairing import paired
from ctxlab.core.providers.responses import CALLS, INSTRUCTIONS_ID, edited_items, new_items
from ctxlab.core.providers.usage import response_usage
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, has

NAME = "openai-responses"
LISTS = ("data", "items", "input", "output")
_ITEMS = ("reasoning", "compaction", "item_reference")


def _is_item(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    blocks = as_list(record.get("content")) if "role" in record else []
    kind = as_text(record.get("type"))
    if kind in (*_ITEMS, *CALLS) or (kind.endswith(("_call", "_output")) and "call_id" in record):
        return True
    return any(as_dict(block).get("type") in ("input_text", "output_text") for block in blocks)


def _lists(record: Any) -> list[str]:
    """The keys under which an object holds items."""
    if not isinstance(record, dict) or "role" in record or "messages" in record:
        return []
    return [key for key in LISTS if any(_is_item(item) or has(item, "role") for item in as_list(record.get(key)))]


def recognise(record: Any) -> bool:
    return _is_item(record) or bool(_lists(record))


class _Items(ItemLog):
    model: str | None = None

    def take(self, record: Record) -> None:
        if "role" in record and self.reply is not None and "type" not in record:
            self.reply = None  # a reply that the app wrote back as plain text is whole
        self.add_item(record, record, model=self.model)


def _session(items: Iterable[Any], envelope: Record | None, source: Source) -> Session:
    log, outer = _Items(source), envelope or {}
    log.model = as_name(outer.get("model"))
    if text := as_name(outer.get("instructions")):
        log.add(Message(INSTRUCTIONS_ID, "system", (Text(text),), "client", raw=[]), derived=True)
    log.feed(items)
    if log.reply is not None:
        log.messages[log.reply] = replace(log.messages[log.reply], usage=response_usage(outer))
    id = session_id(NAME, source.filename, opening(log.messages))
    session = log.session(NAME, id, provider="responses", tools=tuple(as_list(outer.get("tools"))))
    if envelope is None:
        return replace(session, raw=None)
    lengths = {key: len(envelope[key]) for key in _lists(envelope)}
    if held_history(envelope):
        session = replace(session, meta={**session.meta, "held_by_server": True})
    return replace(session, raw={"envelope": envelope | dict.fromkeys(lengths), "lengths": lengths})


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    head, records = peek(records)
    if not _lists(head):
        yield _session(records, None, source)
        return
    yield from source.each(
        records,
        lambda record: _session([item for key in _lists(record) for item in record[key]], record, source),
    )


def _items(message: Message, items: list[Record]) -> list[Record]:
    if not items:
        return new_items(message)
    return [new for news in edited_items(message, items) for new in news] if message.edited else items


def write(session: Session) -> list[Record]:
    if not isinstance(session.raw, dict):
        return [item for message in session.messages for item in _items(message, own_records(message))]
    envelope, lengths = dict(session.raw["envelope"]), session.raw["lengths"]
    keys = list(lengths)
    items = [
        item
        for message in session.messages
        if message.id != INSTRUCTIONS_ID
        for item in _items(message, own_records(message))
    ]
    if as_name(envelope.get("instructions")):
        envelope["instructions"] = next((m.text for m in session.messages if m.id == INSTRUCTIONS_ID), None)
    if envelope.get("first_id") and items:
        envelope |= {key: items[at].get("id") for key, at in (("first_id", 0), ("last_id", -1)) if key in envelope}
    for key in reversed(keys):  # a response's output is the end of the conversation, and its input the rest
        cut = max(len(items) - lengths[key], 0) if key != keys[0] else 0
        envelope[key], items = items[cut:], items[:cut]
    return [envelope]


def convert(session: Session) -> list[Record]:
    items = []
    for message in paired(session.messages, unique=True):
        lines = own_records(message) if session.format == "codex" else []
        items += _items(message, [line["payload"] for line in lines])
    return items


FORMAT = Format(NAME, "OpenAI Responses", recognise, read, write, convert, shape="array")
