"""Claude Code's JSONL logs, read in file order: walking `parentUuid` misses side branches and stops at gaps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.identity import session_id
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.io.times import as_time
from ctxlab.core.formats.io.values import Record, as_count, as_dict, as_list, as_name, as_text, has
from ctxlab.core.formats.readers.agents.claude_code.writing import convert, write
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.readers.shared.chat_file import is_message
from ctxlab.core.formats.readers.shared.log import Log, unknown_type
from ctxlab.core.formats.wire.authors import attribute, role_of
from ctxlab.core.formats.wire.blocks import read_content
from ctxlab.core.formats.wire.usage import read_usage
from ctxlab.core.model import Compaction, Message, Session

NAME = "claude-code"
CLIENT_MODEL = "<synthetic>"
TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}  # the best first
_KINDS = ("assistant", "user", "system")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def recognise(record: Any) -> bool:
    return has(record, "type") and (has(record, "uuid", "sessionId") or has(record, "uuid", "parentUuid"))


class _Thread(Log):
    """The main conversation of a log, or one subagent's."""

    def __init__(self, source: Source, sidechain: bool) -> None:
        super().__init__(source)
        self.sidechain = sidechain
        self.reply: int | None = None  # the latest reply, while more of its lines may follow
        self.round_end = 0  # where its next result goes
        self.nearest: dict[Any, str | None] = {}  # by a line's uuid: the message line at or above it in the graph
        self.typed_after: dict[str, int] = {}  # by a message line's uuid: what was first typed in answer to it

    def take(self, record: Record) -> None:
        kind, uuid = record.get("type"), record.get("uuid")
        if bool(record.get("isSidechain")) != self.sidechain or (uuid is not None and uuid in self.nearest):
            return  # another thread's line, or one that a resumed session wrote again
        above = self.nearest.get(record.get("parentUuid"))
        if kind not in _KINDS and is_message(record.get("message")) and (kind := role_of(kind)) not in _KINDS:
            raise unknown_type(record.get("type"))
        if kind == "assistant":
            self._reply(record)
        elif kind == "user":
            self._user(record, above)
        elif kind == "system":
            self._boundary(record)
        if uuid is not None:
            self.nearest[uuid] = uuid if kind in ("user", "assistant") else above

    def _id(self, record: Record) -> str:
        return as_name(record.get("uuid")) or str(len(self.slots))

    def _reply(self, record: Record) -> None:
        body = record["message"]
        usage = read_usage(body.get("usage"))
        if usage and (diagnostics := as_dict(body.get("diagnostics"))):
            usage = replace(usage, miss_reason=as_name(as_dict(diagnostics.get("cache_miss_reason")).get("type")))
        if self.reply is not None and _same_call((reply := self.messages[self.reply]).raw[0], record):
            # Each line repeats the usage, and the last has the final output count.
            if body["content"] == reply.raw[-1]["message"]["content"]:  # written again, with nothing new but that
                self.messages[self.reply] = replace(reply, usage=usage or reply.usage)
            else:
                parts = read_content(body["content"], len(reply.parts))
                self.extend(self.reply, record, parts, usage=usage or reply.usage)
            return
        parts, time = read_content(body["content"]), as_time(record.get("timestamp"))
        model = as_name(body.get("model"))
        if model == CLIENT_MODEL or record.get("isApiErrorMessage"):
            message = Message(self._id(record), "assistant", tuple(parts), "client", time, raw=[record])
        else:
            message = Message(self._id(record), "assistant", tuple(parts), "model", time, model, usage, raw=[record])
        self.reply = self.add(message)
        self.round_end = self.reply + 1

    def _user(self, record: Record, above: str | None) -> None:
        parts = read_content(record["message"]["content"])
        role, author = attribute("user", parts)
        if role == "user" and (record.get("isMeta") or record.get("isCompactSummary")):
            author = "client"
        message = Message(self._id(record), role, tuple(parts), author, as_time(record.get("timestamp")), raw=[record])
        if role == "tool" and self.reply is not None:
            self.round_end = self.add(message, at=self.round_end) + 1  # ahead of notes that came between results
            return
        if record.get("isCompactSummary") and self.messages and self.live(len(self.messages)):
            self._reset(None)  # early versions wrote no boundary
        if message.typed:
            self.reply = None
            if above in self.typed_after:  # the user went back and asked something else
                self.compact(self.live(self.typed_after[above]))
            elif above is not None:
                self.typed_after[above] = len(self.messages)
        self.add(message)

    def _boundary(self, record: Record) -> None:
        if record.get("subtype") == "compact_boundary":
            self._reset(as_count(as_dict(record.get("compactMetadata")).get("preTokens")) or None)
        elif record.get("subtype") == "microcompact_boundary":
            facts = as_dict(record.get("microcompactMetadata"))
            cleared = tuple(map(as_text, as_list(facts.get("compactedToolIds"))))
            tokens = as_count(facts.get("preTokens")) or None
            self.compactions.append(Compaction(len(self.messages), None, cleared, tokens))
            self.reply = None

    def _reset(self, tokens_before: int | None) -> None:
        self.compact((), tokens_before)
        self.reply = None

    def title(self) -> Any:
        titles = {
            slot["type"]: slot.get(TITLES[slot["type"]])
            for slot in self.slots
            if type(slot) is dict
            and as_name(slot.get("type")) in TITLES
            and (slot["type"] != "summary" or as_name(slot.get("leafUuid")) in self.nearest)  # most name other files
        }
        return next((titles[kind] for kind in TITLES if titles.get(kind)), None)


def _same_call(first: Record, record: Record) -> bool:
    id, requests = record["message"].get("id"), (first.get("requestId"), record.get("requestId"))
    return bool(id) and id == first["message"].get("id") and (None in requests or requests[0] == requests[1])


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    sidechains: dict[str, list[Record]] = {}
    agents: dict[str, str] = {}  # by a sidechain line's uuid

    def sorting() -> Iterator[Any]:
        for record in records:
            if type(record) is dict and record.get("isSidechain"):
                uuid, parent = as_text(record.get("uuid")), as_text(record.get("parentUuid"))
                # A line whose parent is missing continues the latest subagent.
                agent = as_name(record.get("agentId")) or agents.get(parent)
                agents[uuid] = agent or (next(reversed(sidechains), uuid) if parent else uuid)
                sidechains.setdefault(agents[uuid], []).append(record)
            yield record

    main = _Thread(source, sidechain=False)
    main.feed(sorting())
    if main.messages:
        # A resumed log opens with lines of the session before it, so a file named by its id is the surer guide.
        stem = PurePath(source.filename).stem
        opener = main.messages[0].raw[0]
        id = session_id(NAME, stem if _UUID.fullmatch(stem) else opener.get("sessionId") or main.messages[0].id)
        yield main.session(NAME, id, main.title(), provider="anthropic")
    for agent, lines in sidechains.items():
        thread = _Thread(source, sidechain=True)
        thread.feed(main.slots if len(sidechains) == 1 and not main.messages else lines)
        parent = id if main.messages else session_id(NAME, lines[0].get("sessionId"))
        yield thread.session(NAME, session_id(parent, agent), provider="anthropic", parent=parent)


FORMAT = Format(NAME, "Claude Code", recognise, read, write, convert, shape="lines", suffix=".jsonl")
