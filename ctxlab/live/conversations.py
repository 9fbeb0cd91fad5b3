"""Finds the conversation that a request continues, and keeps each conversation's state."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from ctxlab.core.billing.prompt_cache import FIVE_MINUTES
from ctxlab.core.providers.cache_marks import as_string, split_marks
from ctxlab.core.text.json_values import dumps
from ctxlab.core.text.keys import text_key
from ctxlab.live.events import EventFile
from ctxlab.live.failures import logged

if TYPE_CHECKING:
    from ctxlab.pruner import Pruner

OPENING_MESSAGES = 2  # a system prompt and the task
# Each conversation holds its history, so they are bounded by their size. A forgotten one is rebuilt when it goes on.
MAX_TOKENS_HELD = 30_000_000
LEAST_TOKENS = 30_000  # what a short conversation counts as, so that at most a thousand are held


def content_of(record: Any) -> str:
    """A record's JSON, without what an app changes from one request to the next as it moves its cache marks."""
    return dumps(as_string(split_marks(record)[0]))


def prefix_hashes(messages: Sequence[Any]) -> Iterator[str]:
    """A hash of the request, then of each shorter request that it could continue. They are stable across processes.

    A hash covers only the opening, the length and the last message, so it is cheap. `Pruner` checks the rest.
    """
    opening = [text_key(content_of(record)) for record in messages[:OPENING_MESSAGES]]
    for end in range(len(messages), 0, -1):
        yield text_key(*opening[:end], str(end), content_of(messages[end - 1]))


@dataclass
class Conversation:
    pruner: Pruner
    stopped: bool = False  # the provider refused a pruned request
    pauses: dict[int, int] = field(default_factory=dict)  # seconds, by the index of the message that ended each
    last_request_time: float | None = None
    prefix_hash: str = ""  # of the latest request
    tokens: int = 0  # an estimate of the latest request, unpruned
    whole_prompt: int = 0  # the same in the provider's own tokens, once a reply has reported usage
    told_to_compact: bool = False

    def times(self, count: int) -> list[float]:
        """A time for each of the first `count` messages, on a clock that only long pauses move."""
        return list(accumulate(float(self.pauses.get(index, 0)) for index in range(count)))


def _weight(conversation: Conversation) -> int:
    return min(max(conversation.tokens, LEAST_TOKENS), MAX_TOKENS_HELD)


class Conversations:
    """The newest conversations. Safe to share between threads. Times and refusals are kept in `folder`, if given."""

    def __init__(self, folder: Path | None = None) -> None:
        self.timed = folder is not None  # what is sent may depend on a pause only if a restart can know of it
        self._live: LRUCache[tuple[Hashable, str], Conversation] = LRUCache(MAX_TOKENS_HELD, _weight)
        self._requests = EventFile(folder and folder / ".requested")
        self._pauses = EventFile(folder and folder / ".paused")
        self._refusals = EventFile(folder and folder / ".refused")
        self._lock = threading.Lock()

    @contextmanager
    def borrow(
        self, messages: Sequence[Any], scope: Hashable, new: Callable[[], Pruner], advances: bool = True
    ) -> Iterator[Conversation]:
        """Lend the conversation, within `scope`, whose last request these messages start with.

        No other request gets it meanwhile, so one conversation never waits for another. Unless the request `advances`
        the conversation, the next one is expected to continue the one before it.
        """
        hashes: list[str] = []
        for key in prefix_hashes(messages):
            hashes.append(key)
            with self._lock:
                if conversation := self._live.pop((scope, key), None):
                    break
        else:
            last_time = max(self._requests.find(hashes).values(), default=None)
            conversation = Conversation(new(), bool(self._refusals.find(hashes)), self._pauses.find(hashes), last_time)
        if advances and hashes:
            conversation.prefix_hash = hashes[0]
        yield conversation
        if conversation.prefix_hash:
            with self._lock:
                self._live[scope, conversation.prefix_hash] = conversation

    def note_request(self, conversation: Conversation, count: int) -> None:
        """Note the time of a request of `count` messages, and the pause before it if the cache may have expired."""
        now, before = time.time(), conversation.last_request_time
        conversation.last_request_time = now
        if self.timed and count:
            with logged("note a request's time"):
                self._requests.add(conversation.prefix_hash, round(now))
                if before is not None and (seconds := round(now - before)) > FIVE_MINUTES:
                    self._pauses.add(conversation.prefix_hash, seconds)
                    conversation.pauses[count - 1] = seconds

    def stop(self, conversation: Conversation) -> None:
        """Stop pruning the conversation, from its latest request on."""
        conversation.stopped = True
        with logged(f"write {self._refusals.path}"):
            self._refusals.add(conversation.prefix_hash, 0)
