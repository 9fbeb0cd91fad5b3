"""Amp's threads: Anthropic's blocks, but a result is the `run` of its call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message, make_session, with_model_rules
from ctxlab.core.identity import session_id
from ctxlab.core.model import Message, Part, Session
from ctxlab.core.providers.blocks import as_blocks, read_block, read_result
from ctxlab.core.providers.usage import usage_of
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_text, first, has

NAME = "amp"


def recognise(record: Any) -> bool:
    return has(record, "v", "id", "messages") and as_text(record["id"]).startswith("T-")


def _part(block: Any, ref: int) -> Part:
    if not has(block, "toolUseID"):
        return read_block(block, ref)
    run = as_dict(block.get("run"))
    output = first(run, "result", "error", "reason", "status")
    if isinstance(text := first(as_dict(output), "content", "output", "message"), str):
        output = text
    return read_result(block["toolUseID"], output, run.get("status") != "done", ref)


def _message(record: Record, id: str, ledger: dict[str, Record]) -> Message:
    event = ledger.get(str(record.get("messageId")), {})
    counts = as_dict(record.get("usage"))
    if event:  # the ledger lacks the cache counts, which only the message has
        tokens = as_dict(event.get("tokens"))
        counts = {"inputTokens": tokens.get("input"), "outputTokens": tokens.get("output"), **event, **counts}
    read, written = as_count(counts.get("cacheReadInputTokens")), as_count(counts.get("cacheCreationInputTokens"))
    usage = usage_of(as_count(counts.get("inputTokens")) + read + written, counts.get("outputTokens"), read, written)
    parts = [_part(block, ref) for ref, block in enumerate(as_blocks(record["content"]))]
    time = counts.get("timestamp") or as_dict(record.get("meta")).get("sentAt")
    if record.get("role") == "info":  # the app's own, such as a summary
        return replace(make_message(id, "user", parts, record, time), author="client")
    return make_message(id, record.get("role"), parts, record, time, counts.get("model"), usage)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def thread(record: Record) -> Session:
        events = map(as_dict, as_list(as_dict(record.get("usageLedger")).get("events")))
        ledger = {str(event["toMessageId"]): event for event in events if "toMessageId" in event}
        messages = source.each_numbered(record["messages"], lambda message, id: _message(message, id, ledger))
        tree = as_dict(next(iter(as_list(as_dict(as_dict(record.get("env")).get("initial")).get("trees"))), None))
        git = as_dict(tree.get("repository"))
        branch = as_text(git.get("ref")).removeprefix("refs/heads/")
        meta = {"origin": {"uri": tree.get("uri"), "repository": git.get("url"), "branch": branch}}
        id = session_id(NAME, record["id"])
        return with_model_rules(make_session(source, NAME, id, messages, record.get("title"), meta=meta))

    return source.each(records, thread)


FORMAT = Format(NAME, "Amp", recognise, read)
