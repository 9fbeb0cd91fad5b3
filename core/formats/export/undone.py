"""Leaving out what the user took back. Another format has no way to say that a turn was undone."""

from __future__ import annotations

from itertools import accumulate

from msgspec.structs import replace

from ctxlab.core.model import Session


def without_undone(session: Session) -> Session:
    undone: set[int] = set()
    live: list[int] = []
    start = 0
    for compaction in session.compactions:
        if compaction.kept is not None:
            if compaction.undo:
                undone = undone.union(live, range(start, compaction.at)).difference(compaction.kept)
            live, start = list(compaction.kept), compaction.at
    if not undone:
        return session
    places = [0, *accumulate(index not in undone for index in range(len(session.messages)))]
    compactions = tuple(
        replace(one, at=places[one.at], kept=one.kept and tuple(places[i] for i in one.kept if i not in undone))
        for one in session.compactions
    )
    messages = tuple(message for index, message in enumerate(session.messages) if index not in undone)
    return replace(session, messages=messages, compactions=compactions)
