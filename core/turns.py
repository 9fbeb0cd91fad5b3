"""Walks a session turn by turn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxlab.core.model import Message, Session


class Step(NamedTuple):
    reply: int  # the index of the turn's reply
    restart: bool  # the context starts anew, at the first turn and after a recorded compaction
    added: Sequence[Message]  # the whole context on a restart, else what has come since the last turn


def steps(session: Session) -> Iterator[Step]:
    compactions = [compaction.at for compaction in reversed(session.compactions)]
    last: int | None = None
    for reply in session.turns:
        restart = last is None
        while compactions and compactions[-1] <= reply:
            compactions.pop()
            restart = True
        yield Step(reply, restart, session.history(reply) if restart else session.messages[last:reply])
        last = reply
