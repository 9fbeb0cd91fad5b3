"""Prompts typed while Claude Code was working. It hands them to the model mid-turn, and writes no user line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.text.json_values import Record, as_dict, as_text

ABSORBED_ID = "absorbed:"  # starts the id of a prompt that only the queue records, so far
_DELIVERED = (None, "absorbed_mid_turn")  # why a prompt was removed; early versions gave no reason
_COMMAND = re.compile(r"/[\w:-]+")  # which the app runs by itself


def queued_command(record: Record) -> Record:
    """The attachment that delivered something from the queue, if this line is one."""
    attachment = as_dict(record.get("attachment"))
    return attachment if attachment.get("type") == "queued_command" and "prompt" in attachment else {}


def absorbed_prompts(records: Iterable[Any]) -> dict[int, Any]:
    """What left the queue for the model and is on no other line, by the `id` of the record that removed it."""
    queue: list[Any] = []
    removed: list[tuple[Record, Any]] = []
    expected: Counter[str] = Counter()  # enqueued, and not yet seen on a line of its own
    for record in map(as_dict, records):
        operation, content = record.get("operation"), record.get("content")
        if record.get("type") != "queue-operation":
            if expected and (text := _delivered_text(record)) in expected:
                expected[text] -= 1
                if expected[text] <= 0:
                    del expected[text]
                    queue = [waiting for waiting in queue if _text(waiting) != text]
        elif operation == "enqueue":
            queue.append(content)
            expected[_text(content)] += 1
        elif operation == "popAll":  # the user took them back to edit
            expected.subtract(map(_text, queue))
            queue.clear()
        elif operation in ("dequeue", "remove"):
            if content in queue:
                queue.remove(content)
            elif content is not None:
                expected[_text(content)] += 1
            elif queue:
                prompts = (n for n, waiting in enumerate(queue) if not _COMMAND.fullmatch(_text(waiting)))
                content = queue.pop(next(prompts, 0) if operation == "remove" else 0)  # /exit never leaves the queue
            if operation == "remove" and record.get("reason") in _DELIVERED:
                removed.append((record, content))
    absorbed = {}
    for record, content in removed:
        if (text := _text(content)) and expected[text] > 0 and not _COMMAND.fullmatch(text):
            expected[text] -= 1
            absorbed[id(record)] = content
    return absorbed


def _delivered_text(record: Record) -> str:
    if record.get("type") == "user":
        return _text(as_dict(record.get("message")).get("content"))
    return _text(queued_command(record).get("prompt"))


def _text(content: Any) -> str:
    blocks = as_blocks(content)
    return "".join(block if isinstance(block, str) else as_text(as_dict(block).get("text")) for block in blocks).strip()
