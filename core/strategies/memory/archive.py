"""A chat's passages, ranked as facts worth keeping and as answers to a question.

The weights are round numbers, compared on development chats. None is fitted.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_right, insort
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxlab.core.facts import CHANGE, LONGEST_REPLY, PERSONAL, Fact, facts_in
from ctxlab.core.model import Message, new_message
from ctxlab.core.strategies.memory.passages import Passage, passages_of, speaker_of
from ctxlab.core.strategies.word_index import WordIndex
from ctxlab.core.text.english import search_terms
from ctxlab.core.text.tokens import text_tokens

Scores = NDArray[np.float64]

# A passage's worth as a fact.
VITAL = 3.0
CHOICE = 1.0  # a preference or a decision
FIRST_PERSON = 0.5
NOVELTY = 0.5  # for the logarithm of its new words
VALUE = 0.2
LENGTH = 0.4  # off, for the logarithm of its length in ordinary sentences
BY_ASSISTANT = 0.2  # off
SENTENCE_CHARS = 60
# Its worth for a question, in standard deviations of the messages' scores.
NEIGHBOURS = {-2: 0.2, -1: 0.6, 1: 0.3, 2: 0.2}  # an answer often has none of the words of the question before it
OWN_WORDS = 2.0
IS_FACT = 0.5
NAMED_SPEAKER = 0.6
LONG_REPLY = 1.0  # off
LEAST_BEARING = 1.0  # of a message, for its passages that are no fact and have no word of the question
REPEATS = 0.5  # the share of a fact's words that an update to it repeats
RECENT_FACTS = 20  # with one word, that a new fact is compared with
TOKENS_PER_MESSAGE = 20  # for a recall of so many tokens, the passages of one more message are scored
LABEL_TOKENS = 6  # about what a quote's speaker and number take

_MOVED = re.compile(r"\b(?:mov(?:ed|ing)|relocated) to [A-Z]|引っ越")
_LIVES = search_terms("live 住ん")
# What does harm when it is forgotten, and shares no word with the questions that it bears on.
_VITAL = re.compile(
    r"\b(?:allerg|intoleran|c?o?eliac|diabet|pregnan|epilep|asthma|wheelchair|step-free|medication|vegan|vegetarian"
    r"|hospital|anaphyla|epipen|makes? me (?:ill|sick)"
    r"|halal|kosher|my name is|(?:can['’]?t|cannot|don['’]?t) (?:eat|drink|take))"
    r"|アレルギー|妊娠|車椅子|持病|と申します",
    re.IGNORECASE,
)


class Quote(NamedTuple):
    """The address of a passage."""

    message: int
    passage: int


class Room(NamedTuple):
    """The tokens that it takes to quote all the standing instructions, and all the facts that a person typed."""

    instructions: int
    typed_facts: int


class _Stated(NamedTuple):
    quote: Quote
    words: int
    numbers: frozenset[str]


class Archive:
    """Grows with the history. Every ranking names an `end`, and ignores the messages from there on."""

    def __init__(self) -> None:
        self.messages: list[Message] = []  # blank where nothing may be quoted
        self.passages: list[tuple[Passage, ...]] = []
        self.needs = Room(0, 0)
        self._instructions: list[Quote] = []
        self._facts: list[tuple[float, Quote]] = []  # the worthiest first
        self._worth: dict[Quote, float] = {}
        self._words = WordIndex()
        self._penalties: list[float] = []
        self._recent_facts: dict[str, deque[_Stated]] = {}  # the person's, by term
        self.updates: dict[Quote, list[Quote]] = {}  # for a fact, later ones whose wording suggests that they change it

    def add(self, message: Message | None) -> None:
        """Add the next message. Tool output and what an app injected are never quoted, as they are nobody's word."""
        index, previous = len(self.messages), self.messages[-1] if self.messages else None
        if message is None or not (message.typed or message.is_reply):
            message = new_message(f"blank-{index}", "user", "")
        text = message.text
        self.messages.append(message)
        self.passages.append(passages_of(text))
        self._penalties.append(LONG_REPLY * (message.is_reply and len(text) > LONGEST_REPLY))
        for fact in facts_in(message, index, previous):
            self._add_fact(fact, text)
        for passage in self.passages[index]:
            self._words.add(index, passage.terms)

    def quote_at(self, index: int, position: int) -> Quote:
        """Return the passage of a message that holds this position in its text."""
        return Quote(index, max(0, bisect_right(self.passages[index], position, key=lambda passage: passage.start) - 1))

    def _add_fact(self, fact: Fact, text: str) -> None:
        quote = self.quote_at(fact.index, fact.start)
        if quote in self._worth:
            return
        passage = self.passages[fact.index][quote.passage]
        said, terms = text[passage.start : passage.end], passage.terms
        novelty = sum(1 / (1 + self._words.count(term, fact.index)) for term in sorted(terms))
        self._worth[quote] = worth = (
            VITAL * (fact.role == "user" and bool(_VITAL.search(said)))
            + FIRST_PERSON * bool(PERSONAL.search(said))
            + CHOICE * (fact.kind != "fact")
            + NOVELTY * math.log1p(novelty)
            + VALUE * any(map(str.isdigit, said))
            - _length_cost(passage)
            - BY_ASSISTANT * (fact.role != "user")
        )
        if fact.role == "user":
            self._needs_room(said, fact.kind == "instruction", is_typed=True)
            self._note_update(quote, said)
        if fact.kind == "instruction":
            self._instructions.append(quote)
        else:
            insort(self._facts, (-worth, quote))

    def _needs_room(self, said: str, is_instruction: bool, is_typed: bool) -> None:
        tokens = text_tokens(said) + LABEL_TOKENS
        self.needs = Room(self.needs.instructions + tokens * is_instruction, self.needs.typed_facts + tokens * is_typed)

    def _note_update(self, quote: Quote, said: str) -> None:
        """Link a fact to the earlier one that it most repeats, if it gives another number or speaks of a change."""
        terms = self.passages[quote.message][quote.passage].terms
        words = set(filter(str.isalpha, terms))
        numbers, changes = terms - words, CHANGE.search(said)
        words |= _LIVES if _MOVED.search(said) else set()
        if numbers or changes:
            shared = Counter(chain.from_iterable(self._recent_facts.get(word, ()) for word in words))
            repeated = [
                (count, earlier.quote)
                for earlier, count in shared.items()
                if count >= REPEATS * min(earlier.words, len(words) if changes else math.inf)
                and earlier.quote.message < quote.message
                if changes or (earlier.numbers and earlier.numbers != numbers)
            ]
            if repeated:
                self.updates.setdefault(old := max(repeated)[1], []).append(quote)
                self._needs_room(said, is_instruction=old in self._instructions, is_typed=False)
        for word in words:
            self._recent_facts.setdefault(word, deque(maxlen=RECENT_FACTS)).append(_Stated(quote, len(words), numbers))

    def instructions(self, end: int) -> list[Quote]:
        """Return the standing instructions, newest first."""
        return [quote for quote in reversed(self._instructions) if quote.message < end]

    def facts(self, end: int) -> Iterator[Quote]:
        """Yield the other facts, the worthiest first."""
        return (quote for _, quote in self._facts if quote.message < end)

    def newest(self, end: int) -> Iterator[Quote]:
        """Yield every passage, from the newest message back."""
        return (Quote(index, n) for index in reversed(range(end)) for n in range(len(self.passages[index])))

    def bearing_on(self, question: str, end: int, tokens: int, meaning: Scores | None) -> list[Quote]:
        """Return the passages that bear on a question, the best first.

        Args:
            question: Its text.
            end: Only the messages before this index are searched.
            tokens: About how much will be quoted.
            meaning: Each message's similarity to the question, if there is a model for it.
        """
        terms = search_terms(question)
        rarities = self._words.rarities(terms, end)
        if not end or (not rarities and meaning is None):
            return []
        by_words = np.zeros(end)
        for index, score in self._words.scores(rarities, end).items():
            by_words[index] = score
        own = _standardised(by_words if meaning is None else _standardised(by_words) + _standardised(meaning))
        scores = own - self._penalties[:end]
        matches = np.pad(np.maximum(own, 0), 2)
        scores += np.max([weight * matches[2 + step : 2 + step + end] for step, weight in NEIGHBOURS.items()], axis=0)
        best = max(by_words.max(), 1e-9)
        ranked = []
        for index in np.argsort(-scores.round(3), kind="stable")[: 10 + tokens // TOKENS_PER_MESSAGE].tolist():
            named = bool((name := speaker_of(self.messages[index].text)) and name[:-2] in question)
            for number, passage in enumerate(self.passages[index]):
                quote = Quote(index, number)
                shared = sum([rarities.get(term, 0.0) for term in sorted(passage.terms & terms)])
                if not shared and quote not in self._worth and scores[index] < LEAST_BEARING:
                    continue
                worth = IS_FACT + self._worth[quote] if quote in self._worth else -_length_cost(passage)
                score = scores[index] + OWN_WORDS * shared / best + NAMED_SPEAKER * named + worth
                ranked.append((-round(score, 3), quote))  # rounded, so that a model's last digits decide nothing
        return [quote for _, quote in sorted(ranked)]


def _length_cost(passage: Passage) -> float:
    return LENGTH * math.log(max(1, (passage.end - passage.start) / SENTENCE_CHARS))


def _standardised(values: Scores) -> Scores:
    return (values - float(values.mean())) / (float(values.std()) or 1.0)
