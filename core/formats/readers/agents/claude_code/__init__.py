"""Claude Code's JSONL logs, read in file order: walking `parentUuid` misses side branches and stops at gaps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.agents.claude_code.queue import ABSORBED_ID, absorbed_prompts, queued_command
from ctxlab.core.formats.readers.agents.claude_code.spending import with_spending
from ctxlab.core.formats.readers.agents.claude_code.writing import convert, write
from ctxlab.core.formats.readers.chat import is_message
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.readers.shared.log import Log, unknown_type
from ctxlab.core.identity import session_id
from ctxlab.core.model import Compaction, Message, Part, Session, Text, ToolCall, ToolResult
from ctxlab.core.providers.authors import from_agent, role_and_author, role_of
from ctxlab.core.providers.blocks import as_blocks, read_content
from ctxlab.core.providers.normalize import function_output
from ctxlab.core.providers.usage import response_usage
from ctxlab.core.text.json_values import (
    Record,
    as_count,
    as_dict,
    as_list,
    as_name,
    as_text,
    first,
    has,
    try_parse_json,
)
from ctxlab.core.text.times import as_time

NAME = "claude-code"
CLIENT_MODEL = "<synthetic>"
TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}  # the best first
BETWEEN_TURNS = "ctxlab: Compacted between turns"  # how our plug-in's notice opens, when it chose the moment
_TYPED_SOURCES = ("typed", "queued")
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
        self.absorbed: dict[int, Any] = {}  # see `absorbed_prompts`
        self.summary_due: Record | None = None  # the latest boundary's facts, until its summary comes
        self.calls: set[tuple[str, str]] = set()  # each call's id and arguments, since iFlow repeats calls
        self.checkpoints: dict[str, str] = {}  # why a plug-in compacted, "asked" or "paid", by the compaction's `at`
        self.cause = "asked"  # of the next compaction

    def take(self, record: Record) -> None:
        kind, uuid = record.get("type"), record.get("uuid")
        if bool(record.get("isSidechain")) != self.sidechain or (uuid is not None and uuid in self.nearest):
            return  # another thread's line, or one that a resumed session wrote again
        above = self.nearest.get(record.get("parentUuid"))
        if kind not in _KINDS and is_message(record.get("message")):
            if as_text(kind).startswith("api-request"):  # a copy of what was sent, which other lines hold as messages
                return
            if (kind := role_of(kind)) not in _KINDS:
                raise unknown_type(record.get("type"))
        if kind == "assistant":
            self._reply(record)
        elif kind == "user":
            self._user(record, above)
        elif kind == "system":
            self._boundary(record)
        elif command := queued_command(record):
            self._queued(record, command)
            kind = "user"
        elif id(record) in self.absorbed:
            self._queued(record, {"prompt": self.absorbed[id(record)]})
        if uuid is not None:
            self.nearest[uuid] = uuid if kind in ("user", "assistant") else above

    def _id(self, record: Record) -> str:
        return as_name(record.get("uuid")) or str(len(self.slots))

    def _reply(self, record: Record) -> None:
        body = record["message"]
        usage = response_usage(body)
        if usage and (diagnostics := as_dict(body.get("diagnostics"))):
            usage = replace(usage, miss_reason=as_name(as_dict(diagnostics.get("cache_miss_reason")).get("type")))
        if self.reply is not None and self._continues(reply := self.messages[self.reply], record):
            # Each line repeats the usage, and the last has the final output count.
            if body["content"] == reply.raw[-1]["message"]["content"]:  # written again, with nothing new but that
                self.messages[self.reply] = replace(reply, usage=usage or reply.usage)
            else:
                blocks = sum(len(as_blocks(line["message"]["content"])) for line in reply.raw)
                parts = self._new_parts(body, blocks, reply.calls)
                self.extend(self.reply, record, parts, usage=usage or reply.usage)
            return
        parts, time = self._new_parts(body, 0, []), as_time(record.get("timestamp"))
        model = as_name(body.get("model"))
        if model == CLIENT_MODEL or record.get("isApiErrorMessage"):
            message = Message(self._id(record), "assistant", tuple(parts), "client", time, raw=[record])
        else:
            message = Message(self._id(record), "assistant", tuple(parts), "model", time, model, usage, raw=[record])
        if model == CLIENT_MODEL and self.summary_due is not None and self.compactions[-1].kept == ():
            # A plug-in compacted. What it kept is written out again, with no summary before it.
            self.checkpoints[str(self.compactions[-1].at)] = self.summary_due["cause"]
        self.reply = self.add(message)
        self.round_end = self.reply + 1
        self.summary_due = None

    def _continues(self, reply: Message, record: Record) -> bool:
        """iFlow writes this layout too, but with a new id on each line of a reply, and the last call over again."""
        if _same_call(reply.raw[0], record):
            # Some gateways give every reply one id. A prompt that has grown since a result then shows a new call.
            usage = response_usage(record["message"])
            grew = usage and reply.usage and 0 < reply.usage.prompt != usage.prompt > 0
            return not grew or self.messages[-1] is reply or bool(record.get("requestId"))
        if not reply.calls or self.messages[-1] is not reply:
            return False
        ids = {call.id for call in reply.calls}
        return any(as_name(as_dict(block).get("id")) in ids for block in as_blocks(record["message"]["content"]))

    def _new_parts(self, body: Record, start: int, earlier: list[ToolCall]) -> list[Part]:
        """A line's parts, less the calls that it repeats. Other gateways reuse ids for new calls."""
        parts = read_content(body["content"], start)
        is_iflow = as_text(body.get("id")).startswith("response-")
        known = self.calls if is_iflow else {(call.id, call.arguments) for call in earlier}
        new = [part for part in parts if type(part) is not ToolCall or (part.id, part.arguments) not in known]
        known.update((part.id, part.arguments) for part in new if type(part) is ToolCall)
        return new

    def _queued(self, record: Record, command: Record) -> None:
        """Add a queued prompt. It joins the running turn, so more of that turn's results may follow."""
        parts = read_content(command["prompt"])
        is_own = command.get("commandMode", "prompt") == "prompt" and _is_human(command)
        is_own = is_own and not has(try_parse_json(command["prompt"]), "task_id")  # a background task's notice
        author = role_and_author("user", parts)[1] if is_own else "client"
        derived = "attachment" not in record
        id = f"{ABSORBED_ID}{len(self.slots)}" if derived else self._id(record)
        time = as_time(record.get("timestamp"))
        self.add(Message(id, "user", tuple(parts), author, time, raw=[] if derived else [record]), derived=derived)

    def _user(self, record: Record, above: str | None) -> None:
        parts = [_unwrapped(part) for part in read_content(record["message"]["content"])]
        role, author = role_and_author("user", parts)
        if author == "person" and not _is_human(record):
            author = "client"
        elif role == "user" and record.get("promptSource") in _TYPED_SOURCES and not _is_command(parts):
            author = "person"
        if role == "user" and (record.get("isMeta") or record.get("isCompactSummary")):
            author = "client"
        message = Message(self._id(record), role, tuple(parts), author, as_time(record.get("timestamp")), raw=[record])
        if role == "tool" and self.reply is not None:
            self.round_end = self.add(message, at=self.round_end) + 1  # ahead of notes that came between results
            return
        if record.get("isCompactSummary"):
            self._summary(message)
            return
        if message.typed:
            self.reply = None
            if above in self.typed_after:  # the user went back and asked something else
                self.undo(self.live(self.typed_after[above]))
            elif above is not None:
                self.typed_after[above] = len(self.messages)
        # A subagent's prompts are its parent's, and an accepted plan is the model's own text.
        self.add(from_agent(message) if self.sidechain or "planContent" in record else message)

    def _summary(self, message: Message) -> None:
        facts, self.summary_due = self.summary_due, None
        if facts is None and self.live(len(self.messages)):  # early versions wrote no boundary
            self.compact(())
            self.reply = None
        index = self.add(message)
        anchor = as_dict(first(facts or {}, "preservedMessages", "preservedSegment")).get("anchorUuid")
        if anchor == message.id and (last := self.compactions[-1]).kept:  # what was preserved follows the summary
            self.compactions[-1] = replace(last, at=index + 1, kept=(*range(last.at, index + 1), *last.kept))

    def _preserved(self, facts: Record) -> list[int]:
        """The messages that a compaction left in the context, which it lists or gives as a range."""
        uuids = {
            self.nearest.get(as_name(uuid)) for uuid in as_list(as_dict(facts.get("preservedMessages")).get("uuids"))
        }
        segment = as_dict(facts.get("preservedSegment"))
        ends = {self.nearest.get(as_name(segment.get(key))) for key in ("headUuid", "tailUuid")}
        if not (wanted := uuids - {None} or ends - {None}):
            return []
        live = self.live(len(self.messages))
        found = [n for n, i in enumerate(live) if any(line.get("uuid") in wanted for line in self.messages[i].raw)]
        if not found:
            return []
        chosen = set(found)
        span = range(found[0], found[-1] + 1)  # a prompt that only the queue records has no uuid to be listed by
        return [live[n] for n in span if n in chosen or not uuids or not self.messages[live[n]].raw]

    def _boundary(self, record: Record) -> None:
        if record.get("subtype") == "compact_boundary":
            self.summary_due = facts = as_dict(record.get("compactMetadata")) | {"cause": self.cause}
            self.cause = "asked"
            self.compact(self._preserved(facts), as_count(facts.get("preTokens")) or None)
            self.reply = None
        elif record.get("subtype") == "microcompact_boundary":
            facts = as_dict(record.get("microcompactMetadata"))
            cleared = tuple(map(as_text, as_list(facts.get("compactedToolIds"))))
            tokens = as_count(facts.get("preTokens")) or None
            self.compactions.append(Compaction(len(self.messages), None, cleared, tokens))
            self.reply = None
        elif as_text(record.get("content")).startswith(BETWEEN_TURNS):
            self.cause = "paid"

    def session(self, format: str, id: str, title: Any = None, **fields: Any) -> Session:
        meta = {"checkpoints": self.checkpoints} if self.checkpoints else {}
        return super().session(format, id, title, meta=meta, **fields)

    def title(self) -> Any:
        titles = {
            slot["type"]: slot.get(TITLES[slot["type"]])
            for slot in self.slots
            if type(slot) is dict
            and as_name(slot.get("type")) in TITLES
            and (slot["type"] != "summary" or as_name(slot.get("leafUuid")) in self.nearest)  # most name other files
        }
        return next((titles[kind] for kind in TITLES if titles.get(kind)), None)


def _is_human(line: Record) -> bool:
    """Newer versions say where a prompt came from: a person, a background task or another agent."""
    is_apps = line.get("isMeta") or line.get("promptSource") == "system"
    return as_dict(line.get("origin")).get("kind", "human") == "human" and not is_apps


def _is_command(parts: list[Part]) -> bool:
    """Claude Code wraps a command in tags, and a command alone says nothing to the model."""
    return any(type(part) is Text and part.text.startswith("<command-") for part in parts)


def _unwrapped(part: Part) -> Part:
    """iFlow records a result together with what it showed on the screen."""
    if type(part) is not ToolResult or not part.text.startswith('{"callId"'):
        return part
    sent = [
        as_dict(as_dict(one).get("functionResponse"))
        for one in as_blocks(as_dict(try_parse_json(part.text)).get("responseParts"))
    ]
    return replace(part, text=as_text(function_output(sent[0].get("response")))) if sent and sent[0] else part


def _same_call(opener: Record, record: Record) -> bool:
    id, requests = record["message"].get("id"), (opener.get("requestId"), record.get("requestId"))
    return bool(id) and id == opener["message"].get("id") and (None in requests or requests[0] == requests[1])


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    sidechains: dict[str, list[Record]] = {}
    agents: dict[str, str] = {}  # by a sidechain line's uuid

    numbered = [(source.line, record) for record in records]  # a later line may deliver what was queued

    def sorting() -> Iterator[Any]:
        for line, record in numbered:
            source.line = line
            if type(record) is dict and record.get("isSidechain"):
                uuid, parent = as_text(record.get("uuid")), as_text(record.get("parentUuid"))
                # A line whose parent is missing continues the latest subagent.
                agent = as_name(record.get("agentId")) or agents.get(parent)
                agents[uuid] = agent or (next(reversed(sidechains), uuid) if parent else uuid)
                sidechains.setdefault(agents[uuid], []).append(record)
            yield record
        source.line = None

    main = _Thread(source, sidechain=False)
    main.absorbed = absorbed_prompts(record for _, record in numbered)
    main.feed(sorting())
    if main.messages:
        # A resumed log opens with lines of the session before it, so a file named by its id is the surer guide.
        stem = PurePath(source.filename).stem
        opener: Record = next(iter(main.messages[0].raw), {})
        source.check_version("Claude Code", as_dict(next(iter(main.messages[-1].raw), opener)).get("version"), 2)
        id = session_id(NAME, stem if _UUID.fullmatch(stem) else opener.get("sessionId") or main.messages[0].id)
        yield with_spending(main.session(NAME, id, main.title(), provider="anthropic"))
    for agent, lines in sidechains.items():
        thread = _Thread(source, sidechain=True)
        thread.feed(main.slots if len(sidechains) == 1 and not main.messages else lines)
        parent = id if main.messages else session_id(NAME, lines[0].get("sessionId"))
        yield with_spending(thread.session(NAME, session_id(parent, agent), provider="anthropic", parent=parent))


FORMAT = Format(NAME, "Claude Code", recognise, read, write, convert, shape="lines", suffix=".jsonl")
