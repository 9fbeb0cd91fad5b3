"""Walks a session turn by turn."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxlab.core.model import Message, Session


class TurnStep(NamedTuple):
    reply: int  # the index of the turn's reply
    restart: bool  # the context starts anew, at the first turn and after a recorded compaction
    added: Sequence[Message]  # the whole context on a restart, else what has come since the last turn


def restarts(session: Session) -> set[int]:
    """The turns, from 0, whose context starts anew."""
    turns = session.turns
    return {0, *(bisect_left(turns, compaction.at) for compaction in session.compactions)}


def steps(session: Session) -> Iterator[TurnStep]:
    restarted, last = restarts(session), 0
    for turn, reply in enumerate(session.turns):
        restart = turn in restarted
        yield TurnStep(reply, restart, session.history(reply) if restart else session.messages[last:reply])
        last = reply
