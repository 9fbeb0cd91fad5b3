"""How close a reply is to what a session set out to do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from textwrap import wrap

from ctxlab.core.backends.embedding import Embedding, embed
from ctxlab.core.drift.fingerprint import clean_text

PIECE_CHARS = 500  # well inside the 256 tokens that the default model reads


def pieces(text: str) -> list[str]:
    """The cleaned text in pieces that an embedding model reads whole."""
    return wrap(clean_text(text), PIECE_CHARS)


def reply_alignment(
    reply: str, opening: Sequence[str], embedder: Embedding, anchors: Mapping[str, str] | None = None
) -> tuple[float, str | None]:
    """The reply's best match among the opening's texts and the anchors, and the anchor's name if one matched best.

    With nothing to read on either side it is 1.0, as the fingerprint score is.
    """
    named: list[tuple[str | None, str]] = [(None, piece) for text in opening for piece in pieces(text)]
    named += [(name, piece) for name, text in (anchors or {}).items() for piece in pieces(text)]
    own = pieces(reply)[:2]
    if not named or not own:
        return 1.0, None
    vectors = embed(embedder, [*own, *(piece for _, piece in named)])
    matches = (vectors[: len(own)] @ vectors[len(own) :].T).max(axis=0)
    return round(float(matches.max()), 4), named[int(matches.argmax())][0]
