"""Hashes of text. Ids and cache keys are made of them and stored, so the result must never change."""

from __future__ import annotations

import hashlib


def text_key(*texts: str) -> str:
    """A key for one text, or for several in order."""
    digest = hashlib.blake2b(digest_size=16)
    for text in texts:
        data = text.encode("utf-8", "surrogatepass")
        digest.update(len(data).to_bytes(8, "big"))
        digest.update(data)
    return digest.hexdigest()
