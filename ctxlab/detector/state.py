"""How calls and checks change a `.decay` file's state. Every function is pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from ctxlab.core.drift.fingerprint import extend_window, fingerprint_text, is_full
from ctxlab.core.formats.readers.decay import DecayState
from ctxlab.core.providers.blocks import MEDIA_BLOCKS
from ctxlab.core.text.json_values import Record, as_dict, dumps, loads
from ctxlab.core.text.keys import text_key
from ctxlab.storage.journal_index import SentMessage

SAME_MODEL = 0.999  # one model's vectors for one text differ only by rounding, from machine to machine
_SLOTS = ("original", "checkpoint", "last_response")


def after_call(state: DecayState, request: Sequence[SentMessage], reply: str) -> DecayState:
    """`request` needs only its system messages and its last one. Vectors that are out of date become None."""
    state = replace(state, total_turns=state.total_turns + 1)
    if reply.strip() and reply != state.last_response_text:
        state = replace(state, last_response_text=reply, last_response_vector=None)
    if state.context_frozen:
        return state
    system = state.system_prompt or _system_prompt(request)
    last = _without_media(loads(request[-1].json)) if request and request[-1].role != "system" else None
    state = replace(state, system_prompt=system, context_window=extend_window(state.context_window, last, reply))
    if not is_full(state.context_window):
        return state
    text = fingerprint_text(system, state.context_window)
    return replace(state, original_text=text, checkpoint_text=text, context_frozen=True)


def _system_prompt(request: Sequence[SentMessage]) -> Any:
    contents = [loads(sent.json).get("content") for sent in request if sent.role == "system"]
    if all(isinstance(content, str) for content in contents):
        return "\n".join(contents)
    return contents[0]


def _without_media(message: Record) -> Record:
    """The file is written again on every call, so it holds a digest in place of an image's bytes."""
    content = message.get("content")
    if not isinstance(content, list):
        return {**message, "content": content or ""}
    blocks = [
        {"type": block["type"], "digest": text_key(dumps(block))}
        if as_dict(block).get("type") in MEDIA_BLOCKS
        else block
        for block in content
    ]
    return {**message, "content": blocks}


def after_check(state: DecayState, checked: DecayState, vectors: Mapping[str, list[float]]) -> DecayState:
    """The checkpoint moves to the reply that was checked, even if another has come since."""
    if not (checked.context_frozen and checked.last_response_text) or state.original_text != checked.original_text:
        return state
    state = replace(state, checkpoint_text=checked.last_response_text, checkpoint_vector=checked.last_response_vector)
    return state if from_other_model(state, vectors) else with_vectors(state, vectors)  # its app may use another model


def texts(state: DecayState) -> list[str]:
    """The texts that the file keeps a vector for."""
    return [text for slot in _SLOTS if (text := getattr(state, f"{slot}_text"))]


def with_vectors(state: DecayState, vectors: Mapping[str, list[float]]) -> DecayState:
    """Fill in the vectors that are missing, or replace them all if they are another model's."""
    slots = [(f"{slot}_vector", vectors.get(getattr(state, f"{slot}_text"))) for slot in _SLOTS]
    replaces_all = from_other_model(state, vectors)
    return replace(state, **{name: vector for name, vector in slots if replaces_all or getattr(state, name) is None})


def from_other_model(state: DecayState, vectors: Mapping[str, list[float]]) -> bool:
    """Whether the stored vectors come from another model than these do."""
    pairs = [(getattr(state, f"{slot}_vector"), vectors.get(getattr(state, f"{slot}_text"))) for slot in _SLOTS]
    return any(len(old) != len(new) or np.dot(old, new) < SAME_MODEL for old, new in pairs if old and new)
