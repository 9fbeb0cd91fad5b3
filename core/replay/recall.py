"""Follows what a pruned context still holds: needs, passages, thinking, and the messages that a person typed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ctxlab.core.model import Message, Thinking
from ctxlab.core.pruning.audit import AuditEdit
from ctxlab.core.pruning.request import Request
from ctxlab.core.replay.needs import Need, Needs
from ctxlab.core.replay.results import Miss
from ctxlab.core.text.literals import shown_texts
from ctxlab.core.text.sentences import split_sentences
from ctxlab.core.text.tokens import thinking_tokens

INSTRUCTION_PREVIEW = 200


class ContextText:
    """The text of some messages, to look passages up in. Case, spacing and the style of quotation marks are ignored."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._text = _plain("\n".join(text for message in messages for text in shown_texts(message, thinking=False)))

    def holds(self, passage: str) -> bool:
        """Whether it is there in one piece, or all its sentences are."""
        if _plain(passage) in self._text:
            return True
        sentences = [_plain(passage[each.start : each.end]) for each in split_sentences(passage)]
        is_all_prose = len("".join(sentences).replace(" ", "")) == len(_plain(passage).replace(" ", ""))
        return is_all_prose and all(sentence in self._text for sentence in sentences)

    def lacks(self, passages: Iterable[str]) -> list[str]:
        return [passage for passage in passages if not self.holds(passage)]


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").replace("“", '"').replace("”", '"').split())


def thinking_in(messages: Iterable[Message]) -> int:
    return sum(thinking_tokens(part) for message in messages for part in message.parts if type(part) is Thinking)


def held_in(needs: Needs, sent: Iterable[Message]) -> frozenset[str]:
    held = [needs.held_by(message) for message in sent]
    return held[0] if len(held) == 1 else frozenset().union(*held)


def cause(edits: Sequence[AuditEdit]) -> tuple[str, str]:
    """Who cut a message, and why. Repair only follows a strategy's cut, so the strategy is named if it made one."""
    cuts = [edit for edit in edits if edit.action in ("drop", "replace")]
    edit = next((edit for edit in reversed(cuts) if edit.by != "repair"), cuts[-1] if cuts else None)
    return (edit.by, edit.reason) if edit else ("repair", "removed to make the request valid")


class RecallWatch:
    def __init__(self, request: Request, needs: Needs, indices: Mapping[str, int]) -> None:
        self._request = request
        self._needs = needs
        self._indices = indices  # each message id's index in the session
        self._slots: dict[str, int] = {}
        self._held: dict[int, frozenset[str]] = {}
        self._counts: Counter[str] = Counter()
        self._lost: set[int] = set()
        self._thinking_sent: dict[int, int] = {}
        self.instructions = 0
        self.thinking = self.thinking_kept = 0  # tokens

    @property
    def instructions_kept(self) -> int:
        return self.instructions - len(self._lost)

    def update(self, changed: Iterable[int], turn: int) -> list[Miss]:
        """Take in the changed slots. Returns the instructions that have just been lost."""
        lost = []
        for slot in changed:
            recorded, sent = self._request.recording.messages[slot], self._request.slots[slot]
            text = recorded.typed_text.strip()
            if recorded.id not in self._slots:
                self._slots[recorded.id] = slot
                self.instructions += bool(text)
                self.thinking += thinking_in([recorded])
            if self.thinking and recorded.role == "assistant":
                thought = thinking_in(sent)
                self.thinking_kept += thought - self._thinking_sent.get(slot, 0)
                self._thinking_sent[slot] = thought
            before, after = self._held.get(slot, frozenset()), held_in(self._needs, sent)
            self._held[slot] = after
            self._counts.update(after - before)
            self._counts.subtract(before - after)
            if not text:
                continue
            if says(sent, recorded):
                self._lost.discard(slot)
            elif slot not in self._lost:
                self._lost.add(slot)
                where = self._indices[recorded.id], recorded.id
                lost.append(
                    Miss(turn, "instruction", text[:INSTRUCTION_PREVIEW], *where, *cause(self._request.edits[slot]))
                )
        return lost

    def misses(self, needs: Iterable[Need], turn: int) -> list[Miss]:
        return [
            Miss(
                turn,
                need.kind,
                need.text,
                self._indices[need.holder],
                need.holder,
                *cause(self._request.edits[self._slots[need.holder]]),
            )
            for need in needs
            if self._counts[need.key] <= 0
        ]


def says(sent: Sequence[Message], typed: Message) -> bool:
    """A typed message that was shortened counts as lost: what was cut may have been the instruction."""
    if any(message is typed for message in sent):
        return True
    left = " ".join(" ".join(text for message in sent for text in _texts(message)).split())
    pieces = [result.typed_text for result in typed.results] + [typed.text if typed.typed else ""]
    return all(" ".join(piece.split()) in left for piece in pieces)


def _texts(message: Message) -> list[str]:
    return [message.text, *(result.text for result in message.results)]
