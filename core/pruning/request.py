"""What is sent. Each recorded message has a *slot*: nothing, itself, an edited copy, or those with others around."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress

from ctxlab.core.model import Message
from ctxlab.core.pruning.audit import AuditEdit
from ctxlab.core.pruning.plan import Edit
from ctxlab.core.pruning.recording import Recording
from ctxlab.core.text.tokens import message_tokens


class Request:
    """Its lists go by the index of the recorded message. The audit's indices are less by `index_offset`."""

    def __init__(self, recording: Recording, fixed_tokens: int, index_offset: int) -> None:
        self.recording = recording
        self.fixed_tokens = fixed_tokens  # of the tool definitions
        self.index_offset = index_offset
        self.slots: list[tuple[Message, ...]] = []
        self.sizes: list[int] = []
        self.edits: list[tuple[AuditEdit, ...]] = []
        self.live = bytearray()  # 1 for each slot that holds anything
        self.spoken = bytearray()  # 1 for each slot that holds more than system text that may stand anywhere
        self.tokens = fixed_tokens
        self.count = 0  # of the messages sent
        self._all_edits: list[AuditEdit] = []
        self._edit_ends = [0]  # how many of those come before each slot
        self._gathered = 0  # the slots for which both are up to date

    @property
    def messages(self) -> list[Message]:
        return list(chain.from_iterable(compress(self.slots, self.live)))

    @property
    def all_edits(self) -> tuple[AuditEdit, ...]:
        """Every slot's edits in order. Only those from the first slot that has changed are gathered again."""
        start, ends = self._gathered, self._edit_ends
        del ends[start + 1 :], self._all_edits[ends[start] :]
        ends[start:] = accumulate(map(len, self.edits[start:]), initial=ends[start])
        self._all_edits += chain.from_iterable(self.edits[start:])
        self._gathered = len(self.edits)
        return tuple(self._all_edits)

    @property
    def unpruned_tokens(self) -> int:
        return self.recording.total + self.fixed_tokens

    def live_indices(self) -> Iterator[int]:
        return compress(range(len(self.live)), self.live)

    def as_recorded(self, index: int) -> bool:
        slot = self.slots[index]
        return len(slot) == 1 and slot[0] is self.recording.messages[index]

    def add_slot(self) -> None:
        self.slots.append(())
        self.sizes.append(0)
        self.edits.append(())
        self.live.append(0)
        self.spoken.append(0)

    def put(self, index: int, slot: tuple[Message, ...], edits: Sequence[Edit]) -> bool:
        """Returns whether the slot or its edits differ from before."""
        recorded = self.recording.messages[index]
        shown = tuple([AuditEdit(e.action, index - self.index_offset, recorded.id, e.reason, e.by) for e in edits])
        if slot == self.slots[index] and shown == self.edits[index]:
            return False
        size = sum([self.recording.tokens[index] if sent is recorded else message_tokens(sent) for sent in slot])
        self.tokens += size - self.sizes[index]
        self.count += len(slot) - len(self.slots[index])
        self.slots[index] = slot
        self.sizes[index] = size
        if shown != self.edits[index]:
            self.edits[index], self._gathered = shown, min(self._gathered, index)
        self.live[index] = bool(slot)
        self.spoken[index] = any(m.role != "system" or self.recording.is_inner_system(index) for m in slot)
        return True
