"""Picks, for each claim, the few earlier claims that are near it in meaning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ctxlab.core.backends.embedding import Embedding, embed
from ctxlab.core.conflicts.claims import Statement
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.progress import Progress

NEIGHBOURS = 10
LEAST_SIMILARITY = 0.1  # contradictions in casual talk go as low as this

Indices = NDArray[np.intp]


class Index:
    """Vectors for a growing list of statements, embedded when first needed."""

    def __init__(self, embedding: Embedding) -> None:
        self._embedding = embedding
        self._vectors = np.zeros((0, 0), dtype=np.float32)
        self._known: set[int] = set()

    def forget_from(self, position: int) -> None:
        self._known = {known for known in self._known if known < position}

    def fill(self, statements: Sequence[Statement], wanted: set[int], progress: Progress) -> None:
        if not (missing := sorted(wanted - self._known)):
            return
        fresh = embed(self._embedding, [statements[i].reading for i in missing], progress)
        if len(self._vectors) < len(statements):
            grown = np.zeros((2 * len(statements), fresh.shape[1]), dtype=np.float32)
            grown[: len(self._vectors), : self._vectors.shape[1]] = self._vectors
            self._vectors = grown
        self._vectors[missing] = fresh
        self._known.update(missing)

    def nearest(self, position: int, pool: Indices, count: int) -> list[tuple[int, float]]:
        """Rounded, so that the batch a vector was made in does not decide a tie; the newer claim does."""
        cosines = np.round((self._vectors[:position] @ self._vectors[position])[pool], 3)
        order = np.argsort(cosines, kind="stable")[::-1][:count]
        return [(int(pool[i]), float(cosines[i])) for i in order]


def candidate_pairs(
    statements: Sequence[Statement],
    tool_runs: Sequence[int],
    first: int,
    index: Index,
    *,
    mixed: bool,
    least_similarity: float | None,
    progress: Progress,
) -> Iterator[Pair]:
    """Pairs whose later side is at `first` or after: those all in English or, if `mixed`, the others.

    `tool_runs` counts the tool results before each statement.
    """
    wanted = np.zeros(len(statements), dtype=bool)
    for position, pool, _ in _pools(statements, first, mixed):
        wanted[pool] = wanted[position] = True
    index.fill(statements, set(np.flatnonzero(wanted).tolist()), progress)
    least = LEAST_SIMILARITY if least_similarity is None else least_similarity
    uses: Counter[str] = Counter()
    counted = 0
    chunks = bool(statements) and statements[0].claim.type == "rag_chunk"  # which have no order to respect
    for position, pool, size in _pools(statements, first, mixed):
        b = statements[position]
        for turn, group in groupby(
            statements[counted : None if chunks else position], lambda statement: statement.claim.source_turn
        ):
            if chunks or turn < b.claim.source_turn:
                message = list(group)
                uses.update({stem for statement in message for stem in statement.stems})
                counted += len(message)
        nearest = index.nearest(position, pool, NEIGHBOURS * (1 + chunks))
        for earlier, similarity in nearest:
            if similarity >= least:
                a, runs = statements[earlier], tool_runs[position] - tool_runs[earlier]
                rank = sum(other > similarity for _, other in nearest)
                counts = {stem: uses[stem] for stem in a.stems | b.stems}
                yield from Pair(a, b, similarity, rank, size, runs, counts).points()


def _pools(statements: Sequence[Statement], first: int, mixed: bool) -> Iterator[tuple[int, Indices, int]]:
    """(a position, the earlier statements to search for it, how many it has in all languages).

    A speaker is held to their own words, and the assistant also to the system prompt.
    """
    english = np.array([statement.language == "english" for statement in statements])
    if (mixed and english.all()) or (not mixed and not english.any()):
        return
    turns = np.array([statement.claim.source_turn for statement in statements])
    roles = np.array([statement.claim.role for statement in statements])
    binding = {role: (roles == role) | ((roles == "system") & (role == "assistant")) for role in set(roles.tolist())}
    for position in range(first, len(statements)):
        earlier = binding[statements[position].claim.role] & (turns < turns[position])
        pool = earlier & ((english & english[position]) != mixed)
        if pool.any():
            yield position, np.flatnonzero(pool), int(earlier.sum())
