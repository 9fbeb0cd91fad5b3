"""Picks the turns at which to ask."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from ctxlab.core.billing.prices import Pricing
from ctxlab.core.model import Message, Session, ToolCall, new_message
from ctxlab.core.progress import Progress
from ctxlab.core.pruning.strategy import Services, Strategy
from ctxlab.core.replay.chats import ask_each
from ctxlab.core.replay.questions import Question
from ctxlab.core.replay.results import Turn
from ctxlab.core.replay.run import Replayer
from ctxlab.core.replay.timeline import Timeline
from ctxlab.core.rounds import Rounds
from ctxlab.core.text.keys import text_key
from ctxlab.core.text.literals import shown_texts
from ctxlab.core.text.tokens import message_tokens


class Probe(NamedTuple):
    session: Session
    turn: int
    recorded: Message  # the reply
    misses: tuple[str, ...]  # what the replay says that this reply needed and lacked
    whole: list[Message]
    pruned: list[Message]
    cut_calls: list[ToolCall]  # those whose results were shortened or dropped
    question: str = ""  # the user's own, if it follows the last turn; `recorded` is then its right answer


class Sample(NamedTuple):
    probes: list[Probe]
    population: dict[bool, int]  # how many turns they were drawn from, with a miss and without
    changed: bool  # whether the strategy changed any request
    too_long: int  # turns that were passed over


class _Candidate(NamedTuple):
    timeline: Timeline
    turn: Turn
    changed: bool

    @property
    def misses(self) -> tuple[str, ...]:
        return tuple(miss.need for miss in self.turn.misses)


def sample(
    sessions: Sequence[Session],
    chain: Sequence[Strategy],
    pricing: Pricing,
    services: Callable[[Session], Services],
    turns: int,
    max_tokens: int | None,
    progress: Progress,
) -> Sample:
    """Of the turns that the strategy changed, those with a miss and those without take turns.

    The order is fixed, so a larger sample starts with the smaller one. If no turn was changed, any may be drawn.
    """
    found: list[_Candidate] = []
    for done, session in enumerate(sessions):
        progress("Replaying", done, len(sessions))
        found += _candidates(Timeline(session, Replayer(session, pricing).run(chain, services(session), net=False)))
    changed = [candidate for candidate in found if candidate.changed]
    fitting = [each for each in changed or found if max_tokens is None or each.turn.unpruned_tokens <= max_tokens]
    fitting.sort(key=lambda each: text_key(each.timeline.session.id, str(each.turn.number)))
    kinds = [[each for each in fitting if bool(each.misses) == has_miss] for has_miss in (True, False)]
    drawn = [each for pair in zip_longest(*kinds) for each in pair if each is not None][:turns]
    population = Counter(bool(each.misses) for each in fitting)
    return Sample(list(map(_probe, drawn)), dict(population), bool(changed), len(changed or found) - len(fitting))


def question_sample(
    questions: Mapping[str, Sequence[Question]],
    sessions: Sequence[Session],
    chain: Sequence[Strategy],
    pricing: Pricing,
    services: Callable[[Session], Services],
    turns: int,
    max_tokens: int | None,
    progress: Progress,
) -> Sample:
    """Up to `turns` of the user's questions, which go by session id, drawn by their hashes."""
    own = [(session, question) for session in sessions for question in questions.get(session.id, ())]
    sizes = {session.id: sum(map(message_tokens, session.history())) for session in sessions}
    fitting = [pair for pair in own if max_tokens is None or sizes[pair[0].id] <= max_tokens]
    drawn = sorted(fitting, key=lambda pair: text_key(pair[0].id, pair[1].question))[:turns]
    probes: list[Probe] = []
    for session in sessions:
        if chosen := [question for owner, question in drawn if owner is session]:
            history = session.history()
            new_context = partial(Replayer(session, pricing).context, chain, services(session), ())
            for asked in ask_each(history, chosen, new_context):
                progress("Pruning for each question", len(probes), len(drawn))
                question, pruned = asked.question, asked.context.request.messages
                answer = new_message("answer", "assistant", question.answer or " ".join(question.needs), "model")
                number, whole = len(session.turns) + 1, [*history, asked.message]
                probes.append(Probe(session, number, answer, tuple(asked.lost), whole, pruned, [], question.question))
    changed = any(_words(probe.whole) != _words(probe.pruned) for probe in probes)
    return Sample(probes, dict(Counter(bool(probe.misses) for probe in probes)), changed, len(own) - len(fitting))


def _candidates(timeline: Timeline) -> Iterator[_Candidate]:
    messages, edited = timeline.session.messages, set[int]()
    for turn in timeline.replay.turns:
        if turn.restart:
            edited.clear()
        for change in turn.changes:
            same = _words(change.sent) == _words([messages[change.index]])
            (edited.discard if same else edited.add)(change.index)
        reply = messages[turn.index]
        follows_input = turn.index > 0 and messages[turn.index - 1].role in ("user", "tool")
        if follows_input and (reply.calls or reply.text.strip()):
            yield _Candidate(timeline, turn, bool(edited))


def _words(messages: Sequence[Message]) -> list[str]:
    """What a request shows of them. It has no thinking, and spacing is no difference worth paying for."""
    return [word for message in messages for text in shown_texts(message, thinking=False) for word in text.split()]


def _probe(candidate: _Candidate) -> Probe:
    timeline, turn = candidate.timeline, candidate.turn
    whole = timeline.history(turn.number)
    entries, rounds = [timeline.entry(message, turn.number) for message in whole], Rounds(whole)
    cut_calls = [
        origin[1]
        for index, entry in enumerate(entries)
        for result in entry.message.results
        if (entry.own is None or result not in entry.own.parts)
        and (origin := rounds.call_of(whole, index, result.call_id))
    ]
    pruned = [message for entry in entries for message in entry.sent]
    reply = timeline.session.messages[turn.index]
    return Probe(timeline.session, turn.number, reply, candidate.misses, whole, pruned, cut_calls)
