"""Picks, for each claim, the few earlier claims that are near it in meaning."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ctxlab.core.backends.embedding import Embedding, embed
from ctxlab.core.conflicts.claims import Statement
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.progress import Progress

NEIGHBOURS = 10  # twice as many for chunks, which often repeat one another
LEAST_SIMILARITY = 0.1  # contradictions in casual talk go as low as this


class Index:
    """Vectors for a growing list of statements, embedded when first needed.

    Args:
        embedding: Reads the statements.
        mixed: Whether it makes the pairs that have another language in them, or those all in English.
        least: The least cosine of a pair.
    """

    def __init__(self, embedding: Embedding, mixed: bool, least: float | None) -> None:
        self._embedding, self._mixed, self._least = embedding, mixed, LEAST_SIMILARITY if least is None else least
        self._vectors = np.zeros((0, 0), dtype=np.float32)
        self._embedded: set[int] = set()
        self._turns: dict[str, list[int]] = {}  # for each stem, the messages that have it
        self._count = 0

    def pairs(self, statements: Sequence[Statement], first: int, progress: Progress) -> Iterator[Pair]:
        """Those whose later side is at `first` or after. The statements before it must be as in the last call."""
        if first < self._count:
            self._embedded, self._turns, self._count = {known for known in self._embedded if known < first}, {}, 0
        for statement in statements[self._count :]:
            for stem in statement.stems:
                if (turns := self._turns.setdefault(stem, []))[-1:] != [statement.claim.source_turn]:
                    turns.append(statement.claim.source_turn)
        self._count = len(statements)
        wanted = np.zeros(len(statements), dtype=bool)
        for position, pool, _ in self._pools(statements, first):
            wanted[pool] = wanted[position] = True
        self._embed(statements, sorted(set(np.flatnonzero(wanted).tolist()) - self._embedded), progress)
        for position, pool, size in self._pools(statements, first):
            b = statements[position]
            chunks = b.claim.type == "rag_chunk"
            end = statements[-1].claim.source_turn + 1 if chunks else b.claim.source_turn  # chunks have no order
            # Rounded, so that the batch a vector was made in does not decide a tie; the newer claim does.
            cosines = np.round((self._vectors[:position] @ self._vectors[position])[pool], 3)
            for place in np.argsort(cosines, kind="stable")[::-1][: NEIGHBOURS * (1 + chunks)]:
                if cosines[place] >= self._least:
                    a = statements[pool[place]]
                    uses = {stem: bisect_left(self._turns[stem], end) for stem in a.stems | b.stems}
                    yield from Pair(a, b, float(cosines[place]), size, uses).points()

    def _embed(self, statements: Sequence[Statement], missing: list[int], progress: Progress) -> None:
        if missing:
            fresh = embed(self._embedding, [statements[position].gist for position in missing], progress)
            if len(self._vectors) < len(statements):
                self._vectors = np.resize(self._vectors, (2 * len(statements), fresh.shape[1]))
            self._vectors[missing] = fresh
            self._embedded.update(missing)

    def _pools(self, statements: Sequence[Statement], first: int) -> Iterator[tuple[int, NDArray[np.intp], int]]:
        """(a position, the earlier statements to search for it, how much has gone before).

        A speaker is held to their own words, and the assistant also to the system prompt.
        """
        english = np.array([statement.language == "english" for statement in statements])
        if english.all() if self._mixed else not english.any():
            return
        turns = np.array([statement.claim.source_turn for statement in statements])
        roles = np.array([statement.claim.role for statement in statements])
        binding = {role: (roles == role) | ((roles == "system") & (role == "assistant")) for role in np.unique(roles)}
        for position in range(first, len(statements)):
            earlier = binding[roles[position]] & (turns < turns[position])
            if (pool := earlier & ((english & english[position]) != self._mixed)).any():
                yield position, np.flatnonzero(pool), max(int(earlier.sum()), int(turns[position]) // 3)
