"""Puts items to an LLM in batches, within a cap on calls, and caches each sound answer."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.llm import LLM, ask, llm_name
from ctxlab.core.errors import ModelUnavailableError
from ctxlab.core.progress import Progress
from ctxlab.core.text.keys import text_key

T = TypeVar("T")

# Small enough for a local model's context, and for its answer to stay in step with the ids.
BATCH_ITEMS = 10
BATCH_CHARS = 12_000
# The clients retry each call themselves, so after this many failed calls in a row the provider is taken to be down.
FAILURES_TO_STOP = 2

_GARBLED = "The LLM's reply was not the JSON that was asked for."
_REASONING = re.compile(r"<think>.*?</think>", re.DOTALL)


class Questioner:
    """The calls of one scan. `gaps` says what went unanswered, and why."""

    def __init__(self, llm: LLM, cache: Cache, max_calls: int, progress: Progress) -> None:
        self._llm, self._cache, self._max_calls, self._progress = llm, cache, max_calls, progress
        self._calls = self._failures = 0
        self._cause = ""
        self.gaps: list[str] = []

    def answers(self, prompt: str, items: Sequence[dict[str, Any]], shape: type[T], noun: str) -> list[T | None]:
        """An answer of this shape for each item, or None."""
        namespace = f"llm:{llm_name(self._llm)}:{text_key(prompt)[:8]}"
        keys = [text_key(json.dumps(item)) for item in items]
        by_key = dict(zip(keys, items, strict=True))
        known = self._cache.get_many(namespace, list(by_key))
        causes: dict[str, str] = {}
        for _attempt in range(2):  # a garbled reply gets one more try
            waiting = [key for key in by_key if key not in known and causes.get(key, _GARBLED) == _GARBLED]
            for batch in _batches(waiting, by_key):
                self._progress(f"Asking the LLM about {noun}s", len(known), len(by_key))
                fresh = self._call(prompt, [by_key[key] for key in batch], shape)
                stored = {batch[position]: answer for position, answer in fresh.items()}
                self._cache.put_many(namespace, stored)
                known.update(stored)
                causes = dict.fromkeys(batch, self._cause) | causes
        for cause, count in Counter(causes[key] for key in keys if key not in known).items():
            self.gaps.append(f"{count} of {len(keys)} {noun}s went unchecked. {cause}")
        return [msgspec.convert(json.loads(known[key]), shape, strict=False) if key in known else None for key in keys]

    def _call(self, prompt: str, items: list[dict[str, Any]], shape: type[T]) -> dict[int, bytes]:
        """The sound answers by position. Sets `_cause` for the rest."""
        if self._failures >= FAILURES_TO_STOP:
            return {}
        if self._calls >= self._max_calls:
            self._cause = f"The cap of {self._max_calls} LLM calls was reached (max_llm_calls)."
            return {}
        self._calls += 1
        numbered = [{"id": position, **item} for position, item in enumerate(items)]
        sound: dict[int, bytes] = {}
        try:
            reply = ask(self._llm, prompt + json.dumps(numbered, ensure_ascii=False, indent=1))
        except ModelUnavailableError as error:
            self._cause = str(error)
        else:
            self._cause = _GARBLED
            for answer in _objects(reply):
                with suppress(ValueError):
                    position = msgspec.convert(answer["id"], int, strict=False)
                    msgspec.convert(answer, shape, strict=False)
                    if position in range(len(items)):
                        sound[position] = json.dumps(answer).encode()
        self._failures = 0 if sound else self._failures + 1
        return sound


def _batches(keys: list[str], items: dict[str, dict[str, Any]]) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for key in keys:
        size = len(str(items[key]))
        if batch and (len(batch) == BATCH_ITEMS or total + size > BATCH_CHARS):
            yield batch
            batch, total = [], 0
        batch.append(key)
        total += size
    if batch:
        yield batch


def _objects(reply: str) -> Iterator[dict[str, Any]]:
    """Each JSON object with an id, wherever it stands: models add fences, prose and wrappers of their own."""
    reply = _REASONING.sub("", reply)
    decoder = json.JSONDecoder()
    for brace in re.finditer(r'\{\s*"', reply):
        with suppress(ValueError, RecursionError):
            value, _ = decoder.raw_decode(reply, brace.start())
            if "id" in value:
                yield value
