"""Session logs of Factory's Droid. Their lines look like pi's, but hold Anthropic's blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message, with_model_rules
from ctxlab.core.formats.readers.shared.log import Log, source_records, unknown_type
from ctxlab.core.identity import session_id
from ctxlab.core.model import ExtraCall, Session, Text
from ctxlab.core.providers.blocks import read_content
from ctxlab.core.providers.usage import read_usage, usage_of
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_name, has

NAME = "droid"


def recognise(record: Any) -> bool:
    return has(record, "type", "id") and record["type"] == "session_start"


class _DroidLog(Log):
    header: Record | None = None

    def take(self, record: Record) -> None:
        kind, id = record.get("type"), as_name(record.get("id")) or str(len(self.slots))
        if kind == "session_start":
            self.header = self.header or record
            self.source.check_version("Droid", record.get("version"), 2)
        elif kind == "message":
            body = record["message"]
            parts, usage = read_content(body["content"]), read_usage(body.get("usage"))
            self.add(
                make_message(id, body.get("role"), parts, record, record.get("timestamp"), body.get("model"), usage)
            )
        elif kind == "compaction_state" and (summary := as_name(record.get("summaryText"))):
            anchor = as_dict(record.get("anchorMessage")).get("id")  # the last message that the summary covers
            end = len(self.messages)
            start = next((index + 1 for index, one in enumerate(self.messages) if one.id == anchor), end)
            message = make_message(id, "user", [Text(summary)], record, record.get("timestamp"))
            kept = [index for index in self.live(end) if index >= start]
            self.compact([self.add(replace(message, author="client")), *kept])
        elif has(record.get("message"), "role"):
            raise unknown_type(kind)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    log = _DroidLog(source)
    log.feed(records)
    header = log.header or {}
    session = with_model_rules(log.session(NAME, session_id(NAME, header.get("id")), header.get("title")))
    yield session.with_extra_calls(_totals(source, log.messages[-1].time if log.messages else None))


def _totals(source: Source, time: float | None) -> Iterator[ExtraCall]:
    """Droid keeps a session's model and usage in `ID.settings.json`, beside its log."""
    settings = as_dict(source.beside(f"{source.filename.removesuffix('.jsonl')}.settings.json"))
    counts = as_dict(settings.get("tokenUsage"))
    read, written = as_count(counts.get("cacheReadTokens")), as_count(counts.get("cacheCreationTokens"))
    if usage := usage_of(
        as_count(counts.get("inputTokens")) + read + written, counts.get("outputTokens"), read, written
    ):
        yield ExtraCall("total", replace(usage, model=as_name(settings.get("model"))), time)


FORMAT = Format(NAME, "Droid", recognise, read, recover=source_records)
