"""Codex rollouts. Only `response_item` lines are messages: `event_msg` lines echo them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.agents.codex.writing import AGENT_MESSAGE, as_item, write
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.readers.shared.log import ItemLog, unknown_type
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import ExtraCall, Message, Session, Text, Usage
from ctxlab.core.providers.authors import from_agent, with_agent_task
from ctxlab.core.providers.responses import INSTRUCTIONS_ID, item_message
from ctxlab.core.providers.usage import read_usage, with_terms
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_name, as_text, first, has
from ctxlab.core.text.times import as_time

NAME = "codex"
COPY_GAP = 1.0  # seconds; a fork copies its parent's lines milliseconds apart, and a model takes longer to answer
_LINES = ("session_meta", "response_item", "turn_context", "event_msg")


def recognise(record: Any) -> bool:
    return has(record, "type", "payload") and record["type"] in _LINES


class _Rollout(ItemLog):
    header: Record | None = None
    model: str | None = None
    name: Any = None
    total: Any = None  # the cumulative usage last seen
    unbilled: int | None = None  # the latest reply, until its usage comes
    copying = False  # whether the lines are still a fork's copy of its parent's history
    copied = 0  # how many messages that copy holds
    clock = 0.0
    tier: Any = None

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.unclaimed: list[tuple[Usage, float | None]] = []  # from usage records that no reply has taken
        self.echoes: set[str] = set()  # Codex echoes each prompt that was submitted, and nothing that it injects

    def with_author(self, message: Message) -> Message:
        if message.role != "user" or message.pinned or not self.echoes:
            return message
        texts = [part.text.strip() for part in message.parts if type(part) is Text]
        if message.text and not self.echoes.isdisjoint(texts):
            return message if message.text.startswith("<") else replace(message, author="person")
        is_markup = all(text.startswith("<") and text.endswith(">") for text in texts)
        return replace(message, author="client") if message.typed and texts and is_markup else message

    def take(self, record: Record) -> None:
        kind, payload, time = record.get("type"), as_dict(record.get("payload")), as_time(record.get("timestamp"))
        if time and self.clock and time > self.clock + COPY_GAP:
            self.copying = False
        self.clock = max(self.clock, time or 0.0)
        if kind == "response_item" and payload.get("type") != "ghost_snapshot":
            self.add_item(as_item(payload), record, None if self.copying else time, self.model)
            if payload.get("type") == AGENT_MESSAGE:
                self._from_agent(payload)
            self.copied = len(self.messages) if self.copying else self.copied
            self.unbilled = self.unbilled if self.reply is None else self.reply
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "turn_context":
            self._settings(payload)
        elif kind == "token_usage_record" and not self.copying:
            self._usage_record(self._usage(payload.get("usage"), payload.get("response_id")), time)
        elif kind == "compacted":
            self._compacted(record, payload, time)
        elif kind == "session_meta" and self.header is not None:
            self.copying |= payload.get("id") != self.header.get("id")
        elif kind == "session_meta":
            self.header = payload
            self.source.check_version("Codex", payload.get("cli_version"), 0)
            if text := as_name(as_dict(payload.get("base_instructions")).get("text")):
                self.add(Message(INSTRUCTIONS_ID, "system", (Text(text),), "client", time, raw=[]), derived=True)
        elif kind != "response_item" and ("role" in payload or "call_id" in payload):
            raise unknown_type(kind)

    def _settings(self, settings: Record) -> None:
        self.model = as_name(settings.get("model")) or self.model
        self.tier = settings.get("service_tier", self.tier)

    def _usage(self, counts: Any, id: Any = None) -> Usage | None:
        gateway = as_dict(self.header).get("model_provider")
        return with_terms(read_usage(counts), id=id, tier=self.tier, gateway=None if gateway == "openai" else gateway)

    def _usage_record(self, usage: Usage | None, time: float | None) -> None:
        """Give the usage to the reply that it is for. A compaction has no reply, and two records may repeat a call."""
        counts = [(known.prompt, known.output) for known, _ in self.unclaimed[-1:]]
        if usage is None or (usage.prompt, usage.output) in counts:
            return
        index = next((i for i in reversed(range(len(self.messages))) if self.messages[i].is_reply), None)
        counted = None if index is None else self.messages[index].usage
        is_same = counted and (counted.prompt, counted.output) == (usage.prompt, usage.output)
        if index is not None and (is_same or (index == self.unbilled and counted is None)):
            self.messages[index] = replace(self.messages[index], usage=with_terms(counted or usage, id=usage.id))
        else:
            self.unclaimed.append((replace(usage, model=self.model), time))

    def _from_agent(self, item: Record) -> None:
        """Another agent's message is not typed. One from the parent agent is this agent's task, so it is pinned."""
        is_task = as_text(item.get("recipient")).startswith(f"{as_text(item.get('author'))}/")
        self.messages[-1] = replace(self.messages[-1], author="client", pinned=is_task)

    def _roll_back(self, turns: int) -> None:
        """The user undid this many turns, each from its prompt on."""
        live = self.live(len(self.messages))
        starts = [n for n, index in enumerate(live) if self.messages[index].typed or self.messages[index].pinned]
        if turns and starts:
            self.undo(live[: starts[-min(turns, len(starts))]])
        self.reply = self.unbilled = None

    def _event(self, event: Record) -> None:
        kind = event.get("type")
        if kind == "token_count" and (info := as_dict(event.get("info"))):
            total = info.get("total_token_usage")
            if total is not None and total == self.total:
                return
            if self.unbilled is not None and not self.copying:
                usage = self.messages[self.unbilled].usage or self._usage(info.get("last_token_usage"))
                if usage and self.unclaimed and self.unclaimed[-1][0].prompt == usage.prompt:
                    usage = replace(self.unclaimed.pop()[0], model=None)  # its record came ahead of the reply
                self.messages[self.unbilled] = replace(self.messages[self.unbilled], usage=usage)
            elif not self.copying and (usage := self._usage(info.get("last_token_usage"))) and usage.prompt:
                self._usage_record(usage, self.clock or None)
            self.total, self.reply, self.unbilled = total, None, None
        elif kind == "task_started":
            self.reply = None
            turn, thread = as_name(event.get("turn_id")), as_name(as_dict(self.header).get("id"))
            if turn and thread and turn[14:15] == thread[14:15] == "7" and turn > thread:  # these UUIDs sort by time
                self.copying = False
        elif kind == "user_message":
            self.echoes.add(as_text(event.get("message")).strip())
        elif kind == "thread_settings_applied":
            self._settings({"service_tier": None, **as_dict(event.get("thread_settings"))})
        elif kind == "thread_rolled_back":
            self._roll_back(as_count(event.get("num_turns")))
        elif kind == "thread_name_updated":
            self.name = event.get("thread_name")

    def _compacted(self, record: Record, payload: Record, time: float | None) -> None:
        live = self.live(len(self.messages))
        items = payload.get("replacement_history")
        kept = []
        if not isinstance(items, list):  # early versions kept what the user typed, and added a summary
            kept = [index for index in live if self.messages[index].typed]
            items = [{"type": "message", "role": "user", "content": payload.get("message")}]
        earlier = {(m.role, m.text): i for i in live if (m := self.messages[i]).text and not m.calls}
        for item in items:
            line = {"timestamp": record.get("timestamp"), "type": "response_item", "payload": item}
            message = item_message(str(len(self.slots)), as_item(item), line, time, None)
            index = earlier.pop((message.role, message.text), None)
            kept.append(self.add(replace(message, author="client"), derived=True) if index is None else index)
        restated = any(self.messages[index].role == "system" for index in kept)
        system = [i for i in live if self.messages[i].role == "system" and not (restated and self.messages[i].raw)]
        last = next((message.usage for message in reversed(self.messages) if message.usage), None)
        self.compact(dict.fromkeys(system + kept), last.prompt if last else None)
        self.reply = self.unbilled = None


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    log = _Rollout(source)
    log.feed(records)
    for index, message in enumerate(log.messages[: log.copied]):
        if message.is_reply:  # the call that wrote it is a turn of the parent
            log.messages[index] = replace(message, author="client")
    header = log.header or {}
    subagent = as_dict(header.get("source")).get("subagent")
    spawn = as_dict(as_dict(subagent).get("thread_spawn"))
    log.messages = list(map(log.with_author, log.messages))
    if spawn:
        log.messages[log.copied :] = with_agent_task(log.messages[log.copied :])
    elif subagent:  # Codex itself asks for a review or an approval
        log.messages = list(map(from_agent, log.messages))
        log.name = log.name or f"Codex subagent: {as_text(as_dict(subagent).get('other') or subagent)}"
    parent = first(header, "forked_from_id", "parent_thread_id") or spawn.get("parent_thread_id")
    id = session_id(NAME, header.get("id") or opening(log.messages))
    session = log.session(NAME, id, log.name, provider="responses", parent=session_id(NAME, parent) if parent else None)
    yield session.with_extra_calls(ExtraCall("compaction", usage, time) for usage, time in log.unclaimed)


FORMAT = Format(NAME, "Codex", recognise, read, write, shape="lines", suffix=".jsonl")
