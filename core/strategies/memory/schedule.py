"""When `memory` makes a checkpoint, and how it shares out the budget there.

The schedule goes by sizes and by the wording of questions, never by what was recalled. So it is cheap to work out for a
whole history, and a new `Pruner` has to write only the newest checkpoint.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxlab.core.billing.prompt_cache import PromptCache
from ctxlab.core.model import Message
from ctxlab.core.placeholders import BRIDGE_TOKENS
from ctxlab.core.pruning.plan import History
from ctxlab.core.strategies.memory.archive import Room
from ctxlab.core.text.sentences import split_sentences

# Shares of the room, which is the budget less what is protected. About half stays free, for the tail to grow into.
FACTS = 0.28
MOST_FACTS = 0.5  # while that is enough for most of what the person has said
RECALL = 0.08
TAIL = 0.15
LAST_EXCHANGE = 0.5  # a follow-up such as "make it shorter" needs the whole of the last reply
FINAL_TAIL = 0.5  # when no turn follows, as in `compact`, the newest messages get the free half

# A question about the past gets all the free room for recall. That forces a checkpoint now and another at the next
# turn, so a token bucket limits how often. The less a question looks back, the more it must leave in the bucket.
DEEP_RECALL_EVERY = 4  # turns
DEEP_RECALL_BURST = 3
LONGEST_QUESTION = 600  # characters

_ASKS = re.compile(r"[?？]\W*$|か。?$|教えて")
_OPENS_QUESTION = re.compile(
    r"\W*(?:(?:please|so|and|ok|hey|sorry),? )*(?:\w+ )?(?:what|which|who|whom|whose|when|where|why|how)\b"
    r"|\W*(?:please )?(?:am|is|are|was|were|do|does|did|have|has|can|could|would|will|remind|list|tell|summari[sz]e)\b"
    r"|[^。]*[ぁ-ん]",
    re.IGNORECASE,
)
_PAST = re.compile(
    r"\b(?:did|was|were|had|have (?:i|we)|earlier|ago|remind|remember|so far|said|told|mentioned)\b"
    r"|でした|ました|っけ|前に|覚えて",
    re.IGNORECASE,
)
_OWN = re.compile(r"(?!.*\b(?:should|how (?:do|can))\b).*(?:\b(?:i|my|we|our)\b|私)", re.IGNORECASE)


class Recall(NamedTuple):
    question: int  # the index of a typed message
    tokens: int


@dataclass
class Checkpoint:
    """Everything before `start` is folded into one note. Later questions each get a note of their own."""

    start: int
    end: int  # the length of the history when it was made
    question: int | None
    fact_tokens: int
    tokens: int  # of the whole note, facts included
    recalls: list[Recall] = field(default_factory=list)


class Schedule:
    """Follows a history turn by turn."""

    def __init__(self, budget: int, cache: PromptCache) -> None:
        self.checkpoint: Checkpoint | None = None
        self.end = 0
        self._budget, self._cache = budget, cache
        self._used = 0  # the most that the context can hold by now
        self._protected = 0
        self._question: int | None = None
        self._round: int | None = None
        self._bucket = float(DEEP_RECALL_BURST)

    def turn(self, history: History, end: int, needs: Room) -> None:
        """Take in the messages of one turn, which ends before `end`."""
        asked = self._take_in(history, end)
        self._bucket = min(DEEP_RECALL_BURST, self._bucket + 1 / DEEP_RECALL_EVERY)
        if self.checkpoint is None and self._used <= self._budget:
            return
        recall = int(RECALL * (self._budget - self._protected)) if asked else 0
        interest = _interest_in_past(asked.text) if asked else 0
        cold = self._cache.is_cold(history.recording.messages[end - 1].time)
        deep = interest > 0 and (cold or self._bucket >= 1 + DEEP_RECALL_BURST - interest)
        self._bucket -= deep and not cold
        if self.checkpoint and not deep and not cold and self._used + recall <= self._budget:
            if recall and self._question is not None:
                self.checkpoint.recalls.append(Recall(self._question, recall))
                self._used += recall
        else:
            last_exchange = TAIL if deep and interest > 1 else LAST_EXCHANGE
            self._fold(history, needs, TAIL, last_exchange, 1 if deep else RECALL)

    def finish(self, history: History, needs: Room) -> None:
        """Take in the whole history, and make one checkpoint that fills the budget."""
        self._take_in(history, len(history))
        if self._used > self._budget:
            self._fold(history, needs, FINAL_TAIL, FINAL_TAIL, 1)

    def _take_in(self, history: History, end: int) -> Message | None:
        """Return the newest of the new messages that a person typed."""
        asked = None
        for index in range(self.end, end):
            message = history.recording.messages[index]
            self._cache.observe(message)
            self._used += history.sizes[index]
            self._protected += history.sizes[index] * history.protection.is_lasting(index)
            if message.typed:
                self._question, asked = index, message
            elif message.calls:
                self._round = index
        self.end = end
        return asked

    def _fold(self, history: History, needs: Room, tail: float, last_exchange: float, recall: float) -> None:
        starts = history.recording.rounds.starts
        start = starts[self.end - 1]
        staying = {*range(start, self.end), *(history.unit(self._round) if self._round is not None else ())}
        staying.update(() if self._question is None else (self._question,))

        def size(indices: range | set[int]) -> int:
            return sum(history.sizes[index] for index in indices if not history.protection.is_lasting(index))

        room = free = max(0, self._budget - self._protected - size(staying) - 2 * BRIDGE_TOKENS)
        floor, replies = self.checkpoint.start if self.checkpoint else 0, 0
        while start > floor:
            unit = range(starts[start - 1], start)
            cost = size(set(unit) - staying)
            if room - free + cost > (tail if replies else last_exchange) * room or free - cost < needs.instructions:
                break
            start, free = unit.start, free - cost
            replies += history.recording.messages[start].is_reply
        typed_facts = min(needs.typed_facts, int(MOST_FACTS * room)) if needs.typed_facts < room else 0
        facts = min(free, max(int(FACTS * room), typed_facts, needs.instructions + int(RECALL * room)))
        tokens = min(free, facts + int(recall * room))
        self.checkpoint = Checkpoint(start, self.end, self._question, facts, tokens)
        self._used = self._budget - (free - tokens) if room else self._budget + 1


def _interest_in_past(text: str) -> int:
    """Return 3 for short questions about the past, 2 for one about the asker, 1 for any other, and otherwise 0."""
    sentences = [text[s.start : s.end] for s in split_sentences(text)] if len(text) <= LONGEST_QUESTION else []
    direct = [sentence for sentence in sentences if _OPENS_QUESTION.match(sentence) and not sentence.endswith("!")]
    if (
        not sentences
        or len(sentences) - len(direct) > (1 if direct else 2)
        or not (_ASKS.search(text) or direct == sentences)
    ):
        return 0
    return 3 if any(map(_PAST.search, direct)) else 2 if any(map(_OWN.match, direct)) else 1
