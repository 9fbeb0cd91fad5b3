"""Codex rollouts that resume, with no echo of what was cut."""

from __future__ import annotations

from ctxlab.core.formats.readers.shared.copies import RemainingText
from ctxlab.core.formats.readers.shared.log import interleave, own_records, source_records
from ctxlab.core.model import Message, Session
from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.providers.responses import INSTRUCTIONS_ID, edited_items, new_items
from ctxlab.core.text.json_values import Record, as_dict, as_text
from ctxlab.core.text.times import iso_time

AGENT_MESSAGE = "agent_message"  # as an item, what another agent sent to this one
# Codex redraws a resumed conversation from these events. Each is given with the key of its text.
_ECHOES = {"user_message": "message", "agent_message": "message", "agent_reasoning": "text"}
# Any other event may repeat a call or its output, and a rollback would undo one turn more.
_WORDLESS = ("token_count", "task_started", "turn_aborted", "context_compacted", "thread_settings_applied")
_INSTRUCTIONS = ("instructions", "user_instructions", "developer_instructions")


def as_item(payload: Record) -> Record:
    """The payload as a Responses item."""
    return {**payload, "role": "user"} if payload.get("type") == AGENT_MESSAGE else payload


def _as_payload(item: Record) -> Record:
    return {key: item[key] for key in item if key != "role"} if item.get("type") == AGENT_MESSAGE else item


def write(session: Session) -> list[Record]:
    """The rollout; once pruned, with only the live context, since `compacted` lines would bring back what was cut."""
    if (unchanged := source_records(session)) is not None:
        return unchanged
    messages = session.history()
    side = _SideRecords(messages, session.title)
    lines: list[Record] = []
    stamp = iso_time(session.messages[0].time if session.messages else None)
    unbilled = False  # the last reply that was written has not had its usage yet
    for item in interleave(session, messages, lambda record: record.get("type") != "event_msg"):
        start = len(lines)
        if not isinstance(item, Message):
            if _is_usage(item) and not unbilled:  # its reply is gone, and alone it would read as one more call
                continue
            unbilled &= not _is_usage(item)
            if (payload := side.kept(item.get("type"), as_dict(item.get("payload")))) is not None:
                lines.append({**item, "payload": payload})
        elif item.id == INSTRUCTIONS_ID:
            continue  # it is written in the header
        elif not (records := own_records(item)):
            lines += [{"timestamp": stamp, "type": "response_item", "payload": new} for new in new_items(item)]
        elif item.edited:
            edits = edited_items(item, [as_item(record["payload"]) for record in records])
            for old, news in zip(records, edits, strict=True):
                lines += [{**old, "payload": _as_payload(new)} for new in news]
        else:
            lines += records
        if isinstance(item, Message) and item.is_reply and lines[start:]:
            unbilled = True
            if item.edited and "timestamp" in (first := next(iter(own_records(item)), {})):
                # A copy of a turn is known by its time, which was that of the reasoning that may now be gone.
                lines[start] = {**lines[start], "timestamp": first["timestamp"]}
        stamp = lines[-1].get("timestamp", stamp) if lines else stamp
    return lines


def _is_usage(record: Record) -> bool:
    payload = as_dict(record.get("payload"))
    return payload.get("type") == "token_count" and bool(payload.get("info"))


class _SideRecords:
    def __init__(self, messages: list[Message], title: str) -> None:
        self._remains, self._title = RemainingText(messages), title
        self._instructions = next((message.text for message in messages if message.id == INSTRUCTIONS_ID), None)
        self._rewritten: dict[str, str] = {}  # each edited text, by what it was
        for message in messages:
            if message.edited and message.text:
                for record in own_records(message):
                    for block in as_blocks(record["payload"].get("content")):
                        self._rewritten[as_text(as_dict(block).get("text"))] = message.text

    def kept(self, kind: object, payload: Record) -> Record | None:
        """A line's payload without what it repeats of the text that was cut, or None to leave the line out."""
        if kind == "event_msg":
            return self._event(payload)
        if kind not in ("session_meta", "turn_context"):
            return None if kind == "compacted" or self._remains.repeats_cut_text(payload) else payload
        payload = {
            key: payload[key] for key in payload if key not in _INSTRUCTIONS or self._remains.has_lines(payload[key])
        }
        if base := as_dict(payload.get("base_instructions")):
            payload["base_instructions"] = self._instructions and {**base, "text": self._instructions}
        return payload

    def _event(self, event: Record) -> Record | None:
        kind = as_text(event.get("type"))
        if kind in _ECHOES:
            text = as_text(event.get(_ECHOES[kind]))
            if text in self._rewritten:
                return {"type": kind, _ECHOES[kind]: self._rewritten[text]}
            return event if self._remains.has_lines(text) else None
        if kind == "task_complete":
            is_safe = self._remains.has_lines(event.get("last_agent_message"))
            return event if is_safe else {**event, "last_agent_message": None}
        if kind == "thread_name_updated":
            name = event.get("thread_name")
            return event if name == self._title or self._remains.has_words(name) else None
        return event if kind in _WORDLESS else None
