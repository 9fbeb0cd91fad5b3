"""Reads a session as an opening and the turns after it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ctxlab.core.drift.fingerprint import clean_text
from ctxlab.core.drift.terms import Terms, terms_of
from ctxlab.core.model import Message, Session

OPENING_TURNS = 2
LONGEST_OPENING = 4  # turns, for a session that starts with greetings
TASK_TERMS = 3  # the opening runs on until the user has used this many terms
FEWEST_TERMS = 2  # a reply with fewer, such as "Done." or "You're welcome!", is on no subject
# A bare tool call is thin evidence: on-task support agents make long runs of them that resemble nothing in the opening.
CALL_WEIGHT = 0.25
ARGUMENT_CHARS = 400

_CODE = re.compile(r"```\w*(.*?)```", re.DOTALL)
_COURTESY = re.compile(
    r"\b(?:you['’]re (?:very )?welcome|if you (?:have|need) any|feel free|have an? \w+ (?:day|trip|flight|evening)"
    r"|safe travels|is there anything else|let me know|thank you for|take care)[^.!?]*",
    re.IGNORECASE,
)


@dataclass
class DriftTurn:
    """A reply, with the messages that prompted it and the results that it got."""

    index: int
    text: str  # what is embedded: the reply's prose, or else the words in its tool calls
    weight: float  # how much it counts towards a departure's length; 0 if it cannot be measured
    prose: list[str]  # what was typed before it, and its own text
    terms: list[Terms]  # of each of its messages
    alignment: float = 1.0
    anchor: str | None = None


def read_turns(session: Session) -> tuple[list[str], list[DriftTurn], int]:
    """(the opening's texts, every turn, how many turns the opening has)."""
    messages = session.messages
    turns: list[DriftTurn] = []
    waiting: list[Message] = []
    for index, message in enumerate(messages):
        if message.is_reply:
            turns.append(_turn(index, message, waiting))
            waiting = []
        elif turns and not waiting and message.author == "tool":
            turns[-1].terms.append(_terms(message))
        else:
            waiting.append(message)
    length = _opening_length(messages, turns)
    end = turns[length - 1].index + 1 if turns else 0
    opening = [message.text for message in messages[:end] if message.author != "tool"]
    return [*opening, str(session.meta.get("fingerprint_text") or "")], turns, length


def _opening_length(messages: Sequence[Message], turns: list[DriftTurn]) -> int:
    for length, turn in enumerate(turns[OPENING_TURNS - 1 : LONGEST_OPENING], OPENING_TURNS):
        if len(terms_of(" ".join(m.text for m in messages[: turn.index] if m.typed))) >= TASK_TERMS:
            return length
    return min(len(turns), LONGEST_OPENING if any(message.typed for message in messages) else OPENING_TURNS)


def _turn(index: int, reply: Message, prompts: list[Message]) -> DriftTurn:
    text, weight = clean_text(reply.text), 1.0
    if len(terms_of(_COURTESY.sub("", text[:ARGUMENT_CHARS]) + text[ARGUMENT_CHARS:])) < FEWEST_TERMS:
        calls = " ".join(f"{call.name} {call.arguments[:ARGUMENT_CHARS]}" for call in reply.calls)
        text = " ".join(re.findall(r"[^\W\d_]{2,}", calls or " ".join(_CODE.findall(reply.text))[:ARGUMENT_CHARS]))
        weight = CALL_WEIGHT if len(terms_of(text)) >= (1 if calls else FEWEST_TERMS) else 0
    prose = [message.text for message in prompts if message.typed or message.role == "system"]
    return DriftTurn(index, text, weight, [*prose, text], [_terms(message) for message in (*prompts, reply)])


def _terms(message: Message) -> Terms:
    calls = (f"{call.name} {call.arguments}" for call in message.calls)
    return terms_of(" ".join((message.text, *calls, *(result.text for result in message.results))))
