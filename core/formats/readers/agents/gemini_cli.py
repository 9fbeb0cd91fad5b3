"""Gemini CLI chats: one JSON object, or JSONL in which a message is written again whenever it changes.

A reply's record holds its calls and their results too, so it becomes two messages.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, peek
from ctxlab.core.formats.readers.shared.copies import RemainingText
from ctxlab.core.formats.readers.shared.log import Log, own_records, source_records, unknown_type
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Media, Message, Part, Session, Thinking, ToolCall, ToolResult
from ctxlab.core.providers.authors import role_and_author, role_of
from ctxlab.core.providers.blocks import as_blocks, call_input, joined_text, part_text, read_content
from ctxlab.core.providers.normalize import normalize_block
from ctxlab.core.providers.usage import usage_of
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text, has
from ctxlab.core.text.times import as_time, iso_time

NAME = "gemini-cli"
RESULTS = ":results"  # after the id of the reply that they answer
NOTICES = ("info", "warning", "error")  # shown to the user, and never sent to the model


def recognise(record: Any) -> bool:
    return has(record, "sessionId", "projectHash") or (
        has(record, "id", "type") and as_text(record["type"]).lower() == "gemini"
    )


def _parts(content: Any) -> list[Part]:
    return read_content([normalize_block(block) for block in as_blocks(content)])


def _result(call: Record, id: str, index: int) -> ToolResult:
    parts = _parts(call.get("result"))
    answered = [part.call_id for part in parts if type(part) is ToolResult]
    if len(answered) > 1 and id in answered:
        # A restated history gives each of several parallel calls the results of all. Media follows its result.
        start = next(n for n, part in enumerate(parts) if type(part) is ToolResult and part.call_id == id)
        parts = [parts[start], *takewhile(lambda part: type(part) is not ToolResult, parts[start + 1 :])]
    media = tuple(part for part in parts if type(part) is Media)
    text = joined_text(part for part in parts if type(part) is not Media)
    return ToolResult(id, text, call.get("status") in ("error", "cancelled"), media, f"call:{index}")


def _messages(record: Record, id: str, unanswered: Container[str] = ()) -> list[Message]:
    """`unanswered` has the ids of the calls whose results are not in their own record, as after a compression."""
    time, content = as_time(record.get("timestamp")), _parts(record.get("content"))
    said = [part for part in content if not isinstance(part, (ToolCall, ToolResult))]
    if role_of(record["type"]) == "user":
        due = tuple(replace(p, ref=None) for p in content if type(p) is ToolResult and p.call_id in unanswered)
        answers = [Message(id + RESULTS, "tool", due, "tool", time, raw=[])] if due else []
        return answers + (
            [Message(id, "user", tuple(said), role_and_author("user", said)[1], time, raw=[record])] if said else []
        )
    thoughts: list[Part] = [
        Thinking(": ".join(filter(None, (thought.get("subject"), thought.get("description")))), False, f"thought:{i}")
        for i, thought in enumerate(as_list(record.get("thoughts")))
    ]
    calls, results = [], []
    for index, call in enumerate(as_list(record.get("toolCalls"))):
        call_id = as_name(call.get("id")) or f"call_{id}_{index}"
        calls.append(ToolCall(call_id, as_text(call.get("name")), as_text(call.get("args")), f"call:{index}"))
        if call.get("result") is not None:
            results.append(_result(call, call_id, index))
    calls = calls or [part for part in content if type(part) is ToolCall]
    tokens = as_dict(record.get("tokens"))
    prompt = as_count(tokens.get("input")) + as_count(tokens.get("tool"))
    output = as_count(tokens.get("output")) + as_count(tokens.get("thoughts"))  # thinking is billed as output
    usage = usage_of(prompt, output, tokens.get("cached") or 0, thinking=tokens.get("thoughts"))
    model = as_name(record.get("model"))
    reply = Message(id, "assistant", (*thoughts, *said, *calls), "model", time, model, usage, raw=[record])
    if not results:
        return [reply]
    finished = as_time(record["toolCalls"][-1].get("timestamp")) or time
    return [reply, Message(id + RESULTS, "tool", tuple(results), "tool", finished, raw=[])]


class _GeminiLog(Log):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.header: Record = {}
        self.compressing = False  # whether a restated history replaces messages that were read before
        self.places: dict[str, int] = {}  # each message's index, by its id
        self.latest: dict[str, tuple[Record, list[str]]] = {}  # by id: the record last read, and its messages' ids
        self.unanswered: set[str] = set()  # the latest reply's calls that its record has no result for

    def take(self, record: Record) -> None:
        if "$set" in record:
            self.header = self.header | record["$set"]
            if isinstance(history := record["$set"].get("messages"), list):
                self._restate(history)
        elif "$rewindTo" in record:
            if (index := self.places.get(record["$rewindTo"])) is not None:
                self.undo(self.live(index))
        elif "sessionId" in record:
            self.header = self.header | record
        else:
            self._put(record, derived=False)

    def _put(self, record: Record, derived: bool) -> list[str]:
        if role_of(kind := record.get("type")) not in ("user", "assistant"):
            if record.get("content") and as_text(kind).lower() not in NOTICES:
                self.source.reject(unknown_type(kind))
            return []
        id = as_name(record.get("id")) or str(len(self.slots))
        if derived and (known := self.latest.get(id)) and known[0] == record:  # most of a restated history
            return known[1]
        messages = _messages(record, id, self.unanswered)
        if messages and messages[0].is_reply:
            answered = {result.call_id for result in messages[-1].results}
            self.unanswered = {call.id for call in messages[0].calls} - answered
        for message in messages:
            index = self.places.get(message.id)
            if index is None:
                if derived and message.is_reply and self.compressing and not message.usage:
                    message = replace(message, author="client")  # a copy under a new id, or the app's own "Got it"
                self.places[message.id] = self.add(message, derived=derived or not message.raw)
            elif not message.raw:
                self.messages[index] = message
            elif not derived:
                self.extend(index, record, ())
                self.messages[index] = replace(message, raw=self.messages[index].raw)
        self.latest[id] = record, (ids := [message.id for message in messages])
        return ids

    def _restate(self, history: list[Any]) -> None:
        """The whole history, written out again after the app has changed it."""
        self.compressing = bool(self.messages)
        ids = [id for record in history for id in self._put(record, derived=True)]
        if (kept := [self.places[id] for id in dict.fromkeys(ids)]) != self.live(len(self.messages)):
            self.compact(kept)


def _session(records: Iterable[Any], source: Source) -> Session:
    log = _GeminiLog(source)
    log.feed(records)
    id = session_id(NAME, log.header.get("sessionId") or opening(log.messages))
    return log.session(NAME, id, as_name(log.header.get("summary")), provider="gemini")


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    head, records = peek(records)
    if isinstance(as_dict(head).get("messages"), list):
        yield from source.each(records, lambda chat: _session([{**chat, "messages": None}, *chat["messages"]], source))
    else:
        yield _session(records, source)


def _says(call: Record, result: ToolResult) -> bool:
    """Whether the recorded call has this result, and no other call's."""
    alone = sum(type(part) is ToolResult for part in _parts(call.get("result"))) <= 1
    return (
        alone and call.get("result") is not None and replace(_result(call, result.call_id, 0), ref=result.ref) == result
    )


def _call(call: ToolCall, old: Record, result: ToolResult | None) -> Record:
    written = {"status": "success", **old, "id": old.get("id", call.id), "name": call.name, "args": call_input(call)}
    if written["args"] != old.get("args"):  # what the app showed of the call repeats its arguments
        written = {key: value for key, value in written.items() if key not in ("description", "resultDisplay")}
    if result is None:
        written.pop("result", None)
    elif not _says(old, result):
        response = {"id": call.id, "name": call.name, "response": {"output": part_text(result)}}
        written["result"] = [{"functionResponse": response}]
        written.pop("resultDisplay", None)  # a second copy of the output as it was
    return written


def _record(message: Message, answers: list[Message]) -> Record:
    blank = {"id": message.id, "timestamp": iso_time(message.time), "type": "user"}
    old = next(reversed(own_records(message)), blank | ({"type": "gemini"} if message.role == "assistant" else {}))
    record = dict(old)
    said = [part for part in message.parts if not isinstance(part, (ToolCall, Thinking))]
    if said != _parts(old.get("content")):
        record["content"] = [{"text": joined_text(said)}] if isinstance(old.get("content"), list) else joined_text(said)
        record.pop("displayContent", None)  # a second copy of the text as it was
    if "thoughts" in old:
        refs = {part.ref for part in message.parts}
        record["thoughts"] = [one for i, one in enumerate(as_list(old["thoughts"])) if f"thought:{i}" in refs]
    if message.calls or "toolCalls" in old:
        calls = {f"call:{index}": call for index, call in enumerate(as_list(old.get("toolCalls")))}
        results = {result.call_id: result for answer in answers for result in answer.results}
        record["toolCalls"] = [_call(c, calls.get(c.ref, {}), results.get(c.id)) for c in message.calls]
    return record


def write(session: Session) -> list[Record]:
    """The chat in the layout that it was read from; once pruned, with only the live context."""
    records = source_records(session)
    if records is None:
        rounds: list[tuple[Message, list[Message]]] = []
        for message in session.history():
            if message.role == "tool" and rounds:
                rounds[-1][1].append(message)
            else:
                rounds.append((message, []))
        records = [dict(slot) for slot in session.raw if has(slot, "sessionId")][:1]
        if records and not RemainingText(session.messages).has_words(records[0].get("summary")):
            del records[0]["summary"]
        records += [_record(*pair) for pair in rounds]
    return [{**records[0], "messages": records[1:]}] if records and has(records[0], "messages") else records


FORMAT = Format(NAME, "Gemini CLI", recognise, read, write)
