"""How close a reply is to what a session set out to do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from textwrap import wrap

from ctxlab.core.backends.embedding import Embedding, embed
from ctxlab.core.drift.fingerprint import clean_text
from ctxlab.core.progress import Progress, no_progress

PIECE_CHARS = 500  # well inside the 256 tokens that the default model reads
DENSE_PIECE_CHARS = 170  # the same for Japanese or Chinese, in the 128 tokens that the multilingual model reads
REPLY_PIECES = 2  # a reply's subject shows in its first paragraphs
MOST_PIECES = 400  # of one opening text or anchor: 200,000 characters


def alignments(
    replies: Sequence[str],
    opening: Sequence[str],
    embedder: Embedding,
    anchors: Mapping[str, str] | None = None,
    progress: Progress = no_progress,
) -> list[tuple[float, str | None]]:
    """Each reply's best match among the opening's texts and the anchors, and the anchor's name if one matched best.

    With nothing to read on either side it is 1.0, as the fingerprint score is.
    """
    texts = [*((None, text) for text in opening), *(anchors or {}).items()]
    named = [(name, piece) for name, text in texts for piece in _pieces(text, MOST_PIECES)]
    own = [_pieces(reply, REPLY_PIECES) for reply in replies]
    if not named or not any(own):
        return [(1.0, None)] * len(replies)
    references = embed(embedder, [piece for _, piece in named], progress)
    vectors = embed(embedder, [piece for pieces in own for piece in pieces], progress)
    found: list[tuple[float, str | None]] = []
    for pieces in own:
        if pieces:
            matches, vectors = (vectors[: len(pieces)] @ references.T).max(axis=0), vectors[len(pieces) :]
        found.append((round(float(matches.max()), 4), named[int(matches.argmax())][0]) if pieces else (1.0, None))
    return found


def reply_alignment(
    reply: str, opening: Sequence[str], embedder: Embedding, anchors: Mapping[str, str] | None = None
) -> tuple[float, str | None]:
    """`alignments` for one reply."""
    return alignments([reply], opening, embedder, anchors)[0]


def _pieces(text: str, most: int) -> list[str]:
    cleaned = clean_text(text)[: most * PIECE_CHARS]
    dense = len(cleaned.encode("utf-8", "replace")) > 2 * len(cleaned)
    return wrap(cleaned, DENSE_PIECE_CHARS if dense else PIECE_CHARS)[:most]
