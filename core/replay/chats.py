"""The measures for chats: which facts a pruned context still holds, and which questions it could still answer."""

from __future__ import annotations

import io
import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

from ctxlab.core.errors import ModelUnavailableError
from ctxlab.core.facts import Fact, stated_facts, with_replacements
from ctxlab.core.model import Message, Session, new_message
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.strategy import Services, Strategy
from ctxlab.core.replay.questions import Question
from ctxlab.core.replay.recall import ContextText
from ctxlab.core.replay.results import Totals
from ctxlab.core.text.english import search_terms
from ctxlab.core.text.keys import text_key

PROBED = 40  # of a chat's facts that are not in the context; more would cost a second for every few points of precision
# A real question shares a word or two with what it needs, and has others besides. With one word of the fact and one
# of another fact, fact recall came closest to the share of people's questions that stayed answerable.
OTHER_WORDS = 1
_WORD = re.compile(r"[a-zA-Z0-9]+|[^\W\d_a-zA-Z]{1,12}")

Ask = Callable[[Sequence[Question]], Iterator["Asked"]]


class ChatFacts(NamedTuple):
    facts: Sequence[Fact]
    note: str = ""  # why outdated ones could not be told from current ones

    @property
    def current(self) -> list[Fact]:
        return [fact for fact in self.facts if fact.replaced_by is None]

    def lost_from(self, text: ContextText) -> list[Fact]:
        """The current facts that a context lacks."""
        return [fact for fact in self.current if not text.holds(fact.text)]

    def totals(self, sent: Sequence[Message], ask: Ask | None = None) -> Totals:
        """How many of each sort there are, and what became of them in this context.

        Args:
            sent: The pruned context.
            ask: For a strategy that recalls by the newest message. A fact that comes back when it is asked about is
                not lost. That does not go for a standing instruction, which nobody asks about.
        """
        text = ContextText(sent)
        lost = self.lost_from(text)
        standing = [fact for fact in self.current if fact.kind == "instruction"]
        absent = [fact for fact in lost if fact.kind != "instruction"]
        recalled = 0
        if ask and absent:
            probed = sorted(absent, key=lambda fact: text_key(fact.text))[:PROBED]
            answers = [not asked.lost for asked in ask([self._question_on(fact) for fact in probed])]
            recalled = round(len(absent) * sum(answers) / len(answers))
        outdated = [text.holds(fact.text) for fact in self.facts if fact.replaced_by]
        return Totals(
            chats=1,
            facts=len(self.current),
            facts_lost=len(lost) - recalled,
            standing=len(standing),
            standing_lost=len(lost) - len(absent),
            outdated=len(outdated),
            outdated_left=sum(outdated),
        )

    def _question_on(self, fact: Fact) -> Question:
        random = Random(text_key(fact.text))
        words = [
            random.choice([word for word in _WORD.findall(one.text) if search_terms(word)] or [""])
            for one in (fact, *random.choices(self.facts, k=OTHER_WORDS))
        ]
        return Question(f"What about {' '.join(words)}?", (fact.text,))


def counted(facts: Sequence[Fact], note: str = "") -> ChatFacts:
    """The facts that every figure counts. What a model says unasked is mostly advice, which it can give again."""
    return ChatFacts([fact for fact in facts if fact.role == "user" or fact.kind == "decision"], note)


def chat_facts(messages: Sequence[Message], services: Services | None, progress: Progress = no_progress) -> ChatFacts:
    """The facts that the person stated in a chat, and the decisions of either side.

    Args:
        messages: The chat.
        services: The cache, settings and rulings for finding outdated facts, which the local models do. With None
            no model is loaded, and every fact counts as current.
        progress: Is told how far the models are.
    """
    from ctxlab.core.conflicts import ConflictFinder  # it is slow to import, and an agent's replay does without

    facts = stated_facts(messages)
    if services is None or len(facts) < 2:
        return counted(facts)
    try:
        report = ConflictFinder(services.conflict_settings, services.cache).scan(messages, progress)
    except ModelUnavailableError as error:
        return counted(facts, f"Outdated facts were not looked for, so they count as current. {error}")
    conflicts = report.without(services.dismissed).confirming(services.confirmed).conflicts
    note = "" if report.complete else f"Some outdated facts may count as current. {' '.join(report.notes)}"
    return counted(with_replacements(facts, conflicts), note)


def last_history(session: Session) -> list[Message]:
    """The context of the last turn, which is where a replay counts facts."""
    return session.history(session.turns[-1]) if session.turns else []


class Asked(NamedTuple):
    question: Question
    message: Message  # the question, as the newest message
    context: Context
    lost: list[str]  # the needs that the context lacks


def ask_each(
    history: Sequence[Message], questions: Sequence[Question], new_context: Callable[[], Context]
) -> Iterator[Asked]:
    """Prune the history once for each question, with that question alone as the newest message."""
    # Strategies are stepped before each reply, so all that precedes the last one is the same for every question.
    shared = next((index for index in reversed(range(len(history))) if history[index].is_reply), 0)

    def start() -> Context:
        context = new_context()
        if shared:
            context.advance(history[:shared])
        return context

    copy = _copier(start) if len(questions) > 1 else start
    for question in questions:
        context, message = copy(), new_message("question", "user", question.question, "person")
        context.advance([*history[shared:], message])
        text = ContextText(sent for sent in context.request.messages if sent is not message)
        yield Asked(question, message, context, text.lacks(question.needs))


def _copier(start: Callable[[], Context]) -> Callable[[], Context]:
    """Makes copies of the context that `start` gives, which is many times quicker than starting again."""
    from ctxlab.core.conflicts import ConflictFinder

    shared: list[Any] = []

    class Saver(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            kind = type(value)  # these never change, or hold only what was worked out from a text
            if kind in (Message, Services, ConflictFinder) or Strategy in kind.__mro__ or hasattr(kind, "get_many"):
                shared.append(value)
                return len(shared) - 1
            return None

    class Loader(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return shared[position]

    context, saved = start(), io.BytesIO()
    try:
        Saver(saved).dump(context)
    except (pickle.PicklingError, TypeError, AttributeError):  # a plug-in's planner may hold anything
        return start
    return lambda: Loader(io.BytesIO(saved.getvalue())).load()
