"""What an edited Claude Code log may keep of the lines and fields that are not messages."""

from __future__ import annotations

from ctxlab.core.formats.readers.shared.copies import Remains
from ctxlab.core.formats.readers.shared.log import recorded_ids
from ctxlab.core.model import Session
from ctxlab.core.providers.authors import role_of
from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.text.json_values import Record, as_dict, as_text

COPIES = ("toolUseResult", "mcpMeta", "planContent", "todos")  # fields in which a line repeats its message
_DIGESTS = {"ai-title": "aiTitle", "summary": "summary", "task-summary": "summary", "last-prompt": "lastPrompt"}
_NAMES = {"custom-title": "customTitle", "agent-name": "agentName"}


class SideRecords:
    def __init__(self, session: Session) -> None:
        self._title = session.title
        self._remains = Remains(session.messages)
        edited = [message for message in session.messages if message.edited]
        self._edited_calls = {call.id for message in edited for call in message.calls}
        self._only_output_was_cut = recorded_ids(session) <= {message.id for message in session.messages} and all(
            message.role == "tool" for message in edited
        )

    def kept(self, record: Record) -> Record | None:
        """The record without what it repeats of the text that was cut, or None if that is all that it is for."""
        kind = as_text(record.get("type"))
        if kind in ("progress", "queue-operation") or role_of(kind) in ("user", "assistant"):
            return None
        if record.get("subtype") == "away_summary":
            return None
        if kind in _DIGESTS and _DIGESTS[kind] in record:
            text = record[_DIGESTS[kind]]
            if kind == "last-prompt":
                is_sound = self._remains.hold(text) or self._only_output_was_cut
                return record if is_sound else {key: record[key] for key in record if key != "lastPrompt"}
            is_sound = self._remains.hold_words(text) or (self._only_output_was_cut and text == self._title)
            return record if is_sound else None
        if kind in _NAMES:
            name = record.get(_NAMES[kind])
            return record if name == self._title or self._remains.hold_words(name) else None
        shown = [record.get("attachment"), record.get("content")] if "uuid" in record else record
        return None if self._remains.is_repeated_in(shown) else record

    def without_copies(self, line: Record) -> Record:
        """An unedited line. What its tool showed on the screen may repeat an edited call, or another result."""
        if not any(key in line for key in COPIES):
            return line
        blocks = as_blocks(as_dict(line.get("message")).get("content"))
        answers_edit = any(isinstance(b, dict) and as_text(b.get("tool_use_id")) in self._edited_calls for b in blocks)
        if answers_edit or self._remains.is_repeated_in([line.get(key) for key in COPIES]):
            return {key: value for key, value in line.items() if key not in COPIES}
        return line
