"""The journal that a detector keeps beside its `.decay` file: one line per call, holding only what was new."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.identity import session_id
from ctxlab.core.model import Compaction, ExtraCall, Message, Provider, Session, Usage
from ctxlab.core.providers.chat import read_message
from ctxlab.core.text.json_values import as_count, as_dict, as_list, has

NAME = "journal"
VERSION = 1
MAX_CONTEXT = 1_000_000  # messages; ten times what any provider takes, and a damaged number cannot exhaust memory

Spans = list[tuple[int, int]]
"""Message numbers in order, as half-open ranges."""


class JournalEntry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One line. docs/live.md describes each field."""

    ctxlab_journal: int
    id: str
    conversation: str
    run: str
    time: float
    provider: Provider
    first: int  # a conversation numbers its messages from 0; this is the number of the first new one
    messages: list[dict[str, Any] | str]  # a string is a key of `shared`
    restated: int = 0  # how many of them are the app's new wording of its history
    reply: dict[str, Any] | None = None
    summary: str | None = None  # a line of the reply, if that was a summary for the agent's compaction and no turn
    side: bool = False  # the agent asked on the side, as for a title or a suggested prompt
    keys: list[str]
    context: Spans
    seconds: float = 0.0
    partial: bool = False
    model: str | None = None
    usage: Usage | None = None
    handles: list[str] = []
    tools: str | None = None
    anchors: str | None = None
    shared: dict[str, Any] = {}
    audit: dict[str, Any] | None = None  # its totals and notes
    edits: list[dict[str, Any]] = []  # those that the conversation's last call did not make
    undone: list[int] = []  # places, among that call's edits, of those that this one did not make
    fingerprint: str | None = None

    @property
    def context_after(self) -> Spans:
        """The context once the reply has joined it."""
        end = self.first + len(self.messages)
        return joined([*self.context, (end, end + (self.reply is not None))])

    @property
    def is_no_turn(self) -> bool:
        """Whether its reply was left out, as one that does not join the conversation."""
        return self.reply is None and (self.side or self.summary is not None)

    @property
    def extra_calls(self) -> list[ExtraCall]:
        """Its usage, for a call that is no turn."""
        usage = self.usage and replace(self.usage, model=self.model)
        return [ExtraCall("side" if self.summary is None else "compaction", usage, self.time)] if usage else []

    def all_edits(self, before: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """This call's edits, given those of the conversation's last call."""
        undone = set(self.undone)
        kept = [edit for place, edit in enumerate(before) if place not in undone]
        return sorted(kept + self.edits, key=lambda edit: as_count(edit.get("index")))


def joined(spans: Iterable[tuple[int, int]]) -> Spans:
    """The same numbers in the fewest spans."""
    result: Spans = []
    for start, end in spans:
        if result and result[-1][1] == start:
            result[-1] = (result[-1][0], end)
        elif end > start:
            result.append((start, end))
    return result


def numbers(spans: Spans) -> list[int]:
    return [number for start, end in spans for number in range(start, end)]


def recognise(record: Any) -> bool:
    return has(record, "ctxlab_journal")


def read_entry(record: Any) -> JournalEntry:
    version = as_dict(record).get("ctxlab_journal")
    if isinstance(version, int) and version > VERSION:
        raise FormatError(f"This call was recorded by a newer release (journal version {version}). Upgrade ctxlab.")
    try:
        entry = msgspec.convert(record, JournalEntry)
    except msgspec.ValidationError as error:
        raise FormatError(f"This is not a journal entry: {error}.") from error
    end = entry.first + len(entry.messages)
    if (
        len(entry.keys) != len(entry.messages) + (entry.reply is not None)
        or not 0 <= entry.restated <= len(entry.messages)
        or not all(0 <= start < stop <= end for start, stop in entry.context)
        or sum(stop - start for start, stop in entry.context) > MAX_CONTEXT
    ):
        raise FormatError("The message numbers of this journal entry do not agree.")
    return entry


@dataclass
class _Builder:
    """One session, call by call."""

    shared: dict[str, Any]
    messages: list[Message] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    extra_calls: list[ExtraCall] = field(default_factory=list)
    meta: dict[str, Any] = field(default_factory=lambda: {"restarts": [], "audits": {}, "partial": []})
    places: dict[tuple[str, int], int] = field(default_factory=dict)  # by conversation and number
    system_places: dict[str, int] = field(default_factory=dict)
    runs: set[str] = field(default_factory=set)
    edits: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # the last call's, by conversation
    last: JournalEntry | None = None

    def add(self, entry: JournalEntry) -> None:
        new = [
            self._message(entry, offset, self.shared.get(record) if isinstance(record, str) else record)
            for offset, record in enumerate(entry.messages)
        ]
        reply = self._message(entry, len(new), entry.reply)
        start = len(self.messages)
        self._place(entry, new)
        edits = self.edits[entry.conversation] = entry.all_edits(self.edits.get(entry.conversation, []))
        if reply:
            time = entry.time + entry.seconds
            self._append(entry, len(new), replace(reply, time=time, model=entry.model, usage=entry.usage))
            if entry.audit is not None:
                self.meta["audits"][reply.id] = {**entry.audit, "edits": edits}
            if entry.partial:
                self.meta["partial"].append(reply.id)
        else:  # an empty reply is no turn either, but it was paid for
            self.extra_calls += entry.extra_calls
        if len(self.messages) > start and entry.run not in self.runs:
            self.meta["restarts"] += [self.messages[start].id] if self.runs else []
            self.runs.add(entry.run)
        self.last = entry

    def _message(self, entry: JournalEntry, offset: int, record: Any) -> Message | None:
        return None if record is None else replace(read_message(record, f"{entry.id}.{offset}"), time=entry.time)

    def _append(self, entry: JournalEntry, offset: int, message: Message) -> None:
        self.places[entry.conversation, entry.first + offset] = len(self.messages)
        self.messages.append(message)

    def _place(self, entry: JournalEntry, new: list[Message | None]) -> None:
        """Add a request's new messages, after a compaction if it is not simply the last context and more."""
        at = len(self.messages)
        for offset, message in enumerate(new):
            if message is None:
                continue
            if message.role == "system" and entry.first == offset == 0:  # the next of several joined conversations
                place = self.system_places.setdefault(entry.keys[0], len(self.messages))
                if place < len(self.messages):
                    self.places[entry.conversation, 0] = place
                    continue
            restated = offset < entry.restated
            self._append(entry, offset, replace(message, author="client") if restated else message)
            at = len(self.messages) if restated else at
        if self.last is None:
            return
        grown = joined([*self.last.context_after, (entry.first, entry.first + len(new))])
        if self.last.conversation != entry.conversation or entry.context != grown:
            places = (self.places.get((entry.conversation, number), at) for number in numbers(entry.context))
            self.compactions.append(Compaction(at, tuple(place for place in places if place < at)))


def _system(calls: list[JournalEntry]) -> str | None:
    return next((record for record in calls[0].messages[:1] if isinstance(record, str)), None)


def _timelines(conversations: list[list[JournalEntry]]) -> Iterable[list[JournalEntry]]:
    """Each session's calls. Conversations are joined where they are one story that the app sent no history for.

    A growing journal can split a session but never merges two, so no stored session is left behind.
    """
    if all(len(calls) == 1 for calls in conversations):  # an app that never sends history
        return [[calls[0] for calls in conversations]] if conversations else []
    by_system = defaultdict(list)
    for calls in conversations:
        by_system[_system(calls)].append(calls)
    timelines: list[list[JournalEntry]] = []
    for group in by_system.values():
        if all(len(calls) == 1 for calls in group):
            timelines.append([calls[0] for calls in group])
            continue
        runs: dict[str, set[str]] = defaultdict(set)
        for calls in group:
            for call in calls:
                runs[call.run].add(call.conversation)
        previous = None
        for calls in group:  # an app with one conversation a run, which starts afresh when it restarts
            alone = all(len(runs[call.run]) == 1 for call in calls)
            if alone and previous and previous.time <= calls[0].time:
                timelines[-1] += calls
            else:
                timelines.append(list(calls))
            previous = calls[-1] if alone else None
    return sorted(timelines, key=lambda calls: calls[0].time)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    conversations: dict[str, list[JournalEntry]] = defaultdict(list)
    shared: dict[str, Any] = {}
    for entry in source.each(records, read_entry):
        conversations[entry.conversation].append(entry)
        shared |= entry.shared
    source.line = None
    main = [calls for calls in conversations.values() if not (len(calls) == 1 and calls[0].side)]
    aside = [calls[0] for calls in conversations.values() if main and len(calls) == 1 and calls[0].side]
    for number, calls in enumerate(_timelines(main or list(conversations.values()))):
        builder = _Builder(shared, extra_calls=[call for entry in aside if number == 0 for call in entry.extra_calls])
        if not list(source.each(calls, builder.add)) or not builder.messages:
            continue
        meta = builder.meta | {"anchors": as_dict(shared.get(calls[-1].anchors or ""))}
        if calls[0].fingerprint:
            meta["fingerprint_text"] = calls[0].fingerprint
        yield make_session(
            source,
            NAME,
            session_id(NAME, calls[0].conversation),
            builder.messages,
            provider=calls[-1].provider,
            compactions=tuple(builder.compactions),
            tools=tuple(as_list(shared.get(calls[-1].tools or ""))),
            meta=meta,
        ).with_extra_calls(builder.extra_calls)


FORMAT = Format(NAME, "Context Lab journal", recognise, read, shape="lines", suffix=".jsonl")
