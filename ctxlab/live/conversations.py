"""Finds the conversation that a request continues, and keeps each conversation's state."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from ctxlab.core.billing.prompt_cache import FIVE_MINUTES
from ctxlab.core.providers.cache_marks import as_string, split_marks
from ctxlab.core.text.json_values import dumps
from ctxlab.core.text.keys import text_key
from ctxlab.live.failures import logged
from ctxlab.storage.decay import open_private

if TYPE_CHECKING:
    from ctxlab.pruner import Pruner

OPENING_MESSAGES = 2  # a system prompt and the task
MAX_CONVERSATIONS = 128  # each holds its history; a forgotten one is rebuilt from its next request
MAX_EVENTS = 100_000  # a forgotten pause or refusal costs one cache miss or one refused request
_EVENT = re.compile(r"^(\w+)(?: (\d{1,12})\n|$)", re.MULTILINE)


def prefix_hashes(messages: Sequence[Any]) -> Iterator[str]:
    """A hash of the request, then of each shorter request that it could continue. They are stable across processes.

    A hash covers only the opening, the length and the last message, so it is cheap. `Pruner` checks the rest.
    """

    def content(record: Any) -> str:
        return dumps(as_string(split_marks(record)[0]))

    opening = [text_key(content(record)) for record in messages[:OPENING_MESSAGES]]
    for end in range(len(messages), 0, -1):
        yield text_key(*opening[:end], str(end), content(messages[end - 1]))


class EventFile:
    """A number for each request at which something happened, by prefix hash. With a `path`, it survives a restart."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._numbers: LRUCache[str, int] = LRUCache(MAX_EVENTS)
        self._lock = threading.Lock()
        with suppress(OSError):
            text = path.read_text("ascii", "replace") if path else ""
            self._numbers.update((key, int(number or 0)) for key, number in _EVENT.findall(text))

    def find(self, hashes: Sequence[str]) -> dict[int, int]:
        """The numbers for a request with these `prefix_hashes`, by the index of the message that each was noted at."""
        with self._lock:
            return {index: self._numbers[key] for index, key in enumerate(reversed(hashes)) if key in self._numbers}

    def add(self, key: str, number: int) -> None:
        with self._lock:
            if self.path:
                with open(self.path, "a", encoding="ascii", opener=open_private) as file:
                    file.write(f"\n{key} {number}\n")
            self._numbers[key] = number


@dataclass
class Conversation:
    pruner: Pruner
    stopped: bool = False  # the provider refused a pruned request
    pauses: dict[int, int] = field(default_factory=dict)  # seconds, by the index of the message that ended each
    last_request_time: float | None = None
    prefix_hash: str = ""  # of the latest request


class Conversations:
    """The newest conversations. Safe to share between threads. Pauses and refusals are kept in `folder`, if given."""

    def __init__(self, folder: Path | None = None) -> None:
        self._live: LRUCache[tuple[Hashable, str], Conversation] = LRUCache(MAX_CONVERSATIONS)
        self._pauses = EventFile(folder and folder / ".paused")
        self._refusals = EventFile(folder and folder / ".refused")
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, messages: Sequence[Any], scope: Hashable, new: Callable[[], Pruner]) -> Iterator[Conversation]:
        """Lend the conversation, within `scope`, whose last request these messages start with.

        No other request gets it meanwhile, so one conversation never waits for another.
        """
        hashes: list[str] = []
        for key in prefix_hashes(messages):
            hashes.append(key)
            with self._lock:
                if conversation := self._live.pop((scope, key), None):
                    break
        else:
            conversation = Conversation(new(), bool(self._refusals.find(hashes)), self._pauses.find(hashes))
        conversation.prefix_hash = hashes[0] if hashes else ""
        yield conversation
        with self._lock:
            self._live[scope, conversation.prefix_hash] = conversation

    def message_times(self, conversation: Conversation, count: int) -> list[float]:
        """Note a request of `count` messages, and give each a time on a clock that only long pauses move.

        What is sent depends on these times, so a pause counts only once it is on disk, where a restart finds it.
        """
        if self._pauses.path is None:
            return []
        now, before = time.time(), conversation.last_request_time
        conversation.last_request_time = now
        if count and before is not None and (seconds := round(now - before)) > FIVE_MINUTES:
            with logged(f"write {self._pauses.path}"):
                self._pauses.add(conversation.prefix_hash, seconds)
                conversation.pauses[count - 1] = seconds
        return list(accumulate(float(conversation.pauses.get(index, 0)) for index in range(count)))

    def stop(self, conversation: Conversation) -> None:
        """Stop pruning the conversation, from its latest request on."""
        conversation.stopped = True
        with logged(f"write {self._refusals.path}"):
            self._refusals.add(conversation.prefix_hash, 0)
