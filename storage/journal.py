"""Appends calls to a journal."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec

from ctxlab.core.formats.readers.journal import VERSION, JournalEntry, joined, numbers, read_entry
from ctxlab.core.model import Provider, Usage
from ctxlab.core.text.json_values import loads
from ctxlab.core.text.keys import text_key
from ctxlab.storage.decay import open_private
from ctxlab.storage.journal_index import KEY_LENGTH, JournalIndex, SentMessage, summary_line
from ctxlab.storage.locks import WriteLock
from ctxlab.storage.tail import Tail


@dataclass
class RecordedCall:
    """One call as the app made it."""

    provider: Provider
    time: float
    request: list[SentMessage]  # with its system prompt, and before any pruning
    model: str | None = None
    tools: str | None = None  # JSON text
    anchors: str | None = None  # JSON text
    after: str | None = None  # names history that the provider keeps
    audit: dict[str, Any] | None = None
    reply: SentMessage | None = None
    seconds: float = 0.0
    usage: Usage | None = None
    partial: bool = False
    handles: list[str] = field(default_factory=list)  # what a later call's `after` may call this one
    kind: Literal["turn", "compaction", "side"] = "turn"  # only a turn's reply joins the conversation
    thread: str | None = None  # the app's own name for the conversation


def new_id() -> str:
    return os.urandom(6).hex()  # not `random`, which apps seed and forked workers share


class Journal:
    """One run's view of a journal that other processes may write too. Whoever calls `append` holds a lock."""

    def __init__(self, path: Path, run: str | None = None) -> None:
        self._run = run or new_id()
        self._tail = Tail(path)
        self._index = JournalIndex()
        self._lock = WriteLock(path.with_suffix(""))  # that of the `.decay` file that it would lie beside

    @property
    def size(self) -> int:
        """The number of messages that have been indexed."""
        return sum(known.size for known in self._index.conversations.values())

    def record(self, call: RecordedCall) -> None:
        """Take the lock and append the call."""
        with self._lock.held():
            self.append(call)

    def read_ahead(self) -> None:
        """Read what earlier runs wrote, so that the first call need not. This alone needs no lock."""
        with suppress(FileNotFoundError), self._tail.path.open("rb", buffering=0) as file:
            self._catch_up(file)

    def append(self, call: RecordedCall, fingerprint: str | None = None) -> None:
        """`fingerprint` is the text of one that was frozen earlier. It is kept if the journal is empty."""
        with open(self._tail.path, "a+b", buffering=0, opener=open_private) as file:
            if self._catch_up(file):
                file.write(b"\n")  # ends the line of a writer that was killed, which would otherwise spoil ours
                self._catch_up(file)
            line = _encode(self._entry(call, None if self._index.conversations else fingerprint))
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(self._tail.offset)
                raise

    def _catch_up(self, file: BinaryIO) -> bool:
        """Index the lines that are new, this run's included. Returns whether the file ends in mid-line."""
        restarted, data, rest = self._tail.read_from(file)
        if restarted:
            self._index = JournalIndex()
        for line in data.splitlines():
            with suppress(ValueError, RecursionError):  # whoever loads the journal is told of such lines
                self._index.add(read_entry(loads(line)))
        return bool(rest)

    def _entry(self, call: RecordedCall, fingerprint: str | None) -> JournalEntry:
        known, context, new, restated = self._index.place(call.request, self._run, call.after)
        reply, summary = call.reply, None
        if call.kind != "turn" and known and call.reply:
            new = [sent for sent in new[restated:] if sent.key not in known.numbers]
            context = [*numbers(known.context), *range(known.size, known.size + len(new))]
            reply, summary, restated = None, summary_line(call.reply) if call.kind == "compaction" else None, 0
        audit = dict(call.audit or {})
        edits = {tuple(edit.values()): edit for edit in audit.pop("edits", ())}
        before = {tuple(edit.values()): place for place, edit in enumerate(known.edits if known else ())}
        shared: dict[str, Any] = {}

        def share(text: str) -> str:
            """Store what most calls repeat once for the whole journal."""
            key = text_key(text)[:KEY_LENGTH]
            if key not in self._index.shared:
                shared[key] = loads(text)
            return key

        return JournalEntry(
            ctxlab_journal=VERSION,
            id=new_id(),
            conversation=known.id if known else new_id(),
            run=self._run,
            time=round(call.time, 3),
            provider=call.provider,
            first=known.size if known else 0,
            messages=[share(sent.json) if sent.role == "system" else loads(sent.json) for sent in new],
            restated=restated,
            reply=loads(reply.json) if reply else None,
            summary=summary,
            side=call.kind == "side" or bool(call.thread and not (call.tools or known)),
            keys=[sent.key for sent in (*new, reply) if sent],
            context=joined((number, number + 1) for number in context),
            seconds=round(call.seconds, 3),
            partial=call.partial,
            model=call.model,
            usage=call.usage,
            handles=call.handles,
            tools=call.tools and share(call.tools),
            anchors=call.anchors and share(call.anchors),
            shared=shared,
            audit=audit or None,
            edits=[edit for key, edit in edits.items() if key not in before],
            undone=[place for key, place in before.items() if key not in edits],
            fingerprint=fingerprint,
        )


def _encode(entry: JournalEntry) -> bytes:
    try:
        return msgspec.json.encode(entry) + b"\n"
    except UnicodeEncodeError:  # a lone surrogate, which only an escape can hold
        return json.dumps(msgspec.to_builtins(entry), separators=(",", ":")).encode() + b"\n"
