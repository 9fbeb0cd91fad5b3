"""What it takes to read an API's list of messages, and to write edited ones back into it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ctxlab.core.errors import FormatError
from ctxlab.core.model import Message, Part, Provider, ToolResult
from ctxlab.core.text.json_values import Record, sdk_to_dict

Names = Mapping[str, str]
"""The tool's name for each call id. Some APIs want it on a result too."""


@dataclass(frozen=True)
class Wire:
    """One API's shape. A message's `raw` is the list of its records, and its id starts with the first one's index."""

    name: str
    claims: Callable[[Any], bool]  # whether a record can only be this API's
    read: Callable[[Sequence[Any], int], list[Message]]  # given the index of the first, which opens the list or a reply
    write: Callable[[Message, Names], list[Any]]  # a message that was edited or added
    provider: Callable[[Sequence[Message]], Provider]  # whose rules these messages must meet
    gather: Callable[[list[Any]], list[Any]] = list  # joins the neighbouring records that the API wants as one

    def write_all(self, messages: Sequence[Message]) -> list[Any]:
        names = {call.id: call.name for message in messages for call in message.calls}
        each = (self.write(m, names) if m.edited or not isinstance(m.raw, list) else m.raw for m in messages)
        return self.gather([record for records in each for record in records])


def as_record(record: Any, index: int) -> Record:
    data = sdk_to_dict(record)
    if not isinstance(data, dict):
        raise FormatError(f"Message {index} is {type(record).__name__}, not a dict.")
    return data


def position(message: Message) -> int:
    """The index of the record that the message starts in."""
    return int(message.id.partition(".")[0])


def rewritten_blocks(
    old: Sequence[Any],
    parts: Iterable[Part],
    read: Callable[[Any, int], Part | None],
    write: Callable[[Part, Any], Any],
    start: int = 0,
) -> list[Any]:
    """Each part's old block if that still says the same, or else what `write` makes of the part and any old block."""
    blocks = dict(enumerate(old, start))
    written = []
    for part in parts:
        block = blocks.get(part.ref) if type(part.ref) is int else None
        if block is None or read(block, part.ref) != part:
            block = write(part, block)
        if block is not None:
            written.append(block)
    return written


def kept_media(blocks: Sequence[Any], result: ToolResult) -> list[Any]:
    """Of the blocks that were in a result, the pictures and files that it still has."""
    return [blocks[media.ref] for media in result.media if type(media.ref) is int and media.ref < len(blocks)]
