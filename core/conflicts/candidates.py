"""Picks, for each claim, the few earlier claims worth judging it against."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ctxlab.core.backends.embedding import Embedding, embed
from ctxlab.core.conflicts.claims import Statement
from ctxlab.core.conflicts.judge import Pair
from ctxlab.core.conflicts.subjects import why_unrelated
from ctxlab.core.progress import Progress

# A fourth candidate found nothing more in the fit data. Retrieved chunks often repeat one another, so they get more.
PER_CLAIM = 3
PER_CHUNK_SENTENCE = 8
LOOKED_AT = 3  # times as many neighbours are checked, since some will be about something else
LEAST_SIMILARITY = 0.1  # contradictions in casual talk go as low as this
# Among more claims than a short chat has, a distant one with no word in common was nearly always a false alarm.
SMALL_POOL, LEAST_UNSHARED_SIMILARITY = 10, 0.4
LEAST_CHUNK_SIMILARITY = 0.5  # documents that disagree do so in similar words
# One sentence of another language in an English session is not worth embedding the whole session again.
MIXED_SHARE = 0.1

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
) -> list[Pair]:
    """Pairs whose later side is at `first` or after: those all in English or, if `mixed`, the others.

    `tool_runs` counts the tool results before each statement.
    """
    wanted = np.zeros(len(statements), dtype=bool)
    for position, pool, _ in _pools(statements, first, mixed):
        wanted[pool] = wanted[position] = True
    index.fill(statements, set(np.flatnonzero(wanted).tolist()), progress)
    pairs: list[Pair] = []
    for position, pool, size in _pools(statements, first, mixed):
        b = statements[position]
        chunk = b.claim.type == "rag_chunk"
        most, least = (PER_CHUNK_SENTENCE, LEAST_CHUNK_SIMILARITY) if chunk else (PER_CLAIM, LEAST_SIMILARITY)
        least = least if least_similarity is None else least_similarity
        chosen: list[Pair] = []
        for earlier, similarity in index.nearest(position, pool, most * LOOKED_AT):
            a, runs = statements[earlier], tool_runs[position] - tool_runs[earlier]
            by_chance = size > SMALL_POOL and similarity < LEAST_UNSHARED_SIMILARITY and not a.stems & b.stems
            if similarity >= least and not by_chance and len(chosen) < most and not why_unrelated(a, b, runs > 0):
                rank = sum(pair.similarity > similarity for pair in chosen)
                chosen.append(Pair(a, b, similarity, rank, size, runs))
        pairs += chosen
    return pairs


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
        both_english = english & english[position]
        if not mixed:
            pool = earlier & both_english
        elif 1 - english[: position + 1].mean() >= MIXED_SHARE:
            pool = earlier & ~both_english
        else:
            pool = earlier & ~english & ~english[position]
        if pool.any():
            yield position, np.flatnonzero(pool), int(earlier.sum())
