"""Blocks and items that we do not interpret: what they show the model, and how large they are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ctxlab.core.model import Unknown
from ctxlab.core.text.json_values import Record, as_text, sdk_to_dict
from ctxlab.core.text.tokens import MEDIA_TOKENS, text_tokens

ENCODED_LENGTH = 200  # characters without a space; names and ids are shorter
_ENCODED = re.compile(rf"(?:data:[\w/.+-]+;base64,)?[\w+/=-]{{{ENCODED_LENGTH},}}", re.ASCII)
_BOOKKEEPING = frozenset({"type", "id", "call_id", "tool_use_id", "status", "cache_control", "signature", "caller"})


def read_unknown(kind: str, block: Record, ref: Any) -> Unknown:
    """Its text is that of its fields. Encrypted fields count by their length, and other encoded ones as pictures."""
    texts, unseen = [], 0
    for key, value in _leaves("", block):
        if "encrypted" in key.lower():
            unseen += text_tokens(as_text(value))
        elif isinstance(value, bytes) or (isinstance(value, str) and _ENCODED.fullmatch(value)):
            unseen += min(len(value), MEDIA_TOKENS)
        elif isinstance(value, str) and value:
            texts.append(value)
        else:
            unseen += 1
    return Unknown(kind, "\n".join(texts), ref, unseen)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    value = sdk_to_dict(value)
    if isinstance(value, dict):
        for name, item in value.items():
            if name not in _BOOKKEEPING:
                yield from _leaves(str(name), item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(key, item)
    elif value is not None:
        yield key, value
