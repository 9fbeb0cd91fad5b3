"""Works out which recorded conversation a request continues, and which of its messages are new."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any, NamedTuple

from cachetools import FIFOCache, cached

from ctxlab.core.formats.readers.journal import JournalEntry, Spans, numbers
from ctxlab.core.model import Media, Role, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.providers.chat import read_message
from ctxlab.core.text.json_values import dumps, loads, try_parse_json
from ctxlab.core.text.keys import text_key

KEY_LENGTH = 16
DISTINCTIVE_CHARS = 60  # a longer reply is unlikely to occur in two conversations; "Done." and greetings do
LOOK_BACK = 4  # assistant messages; an app may add a few of its own, such as a prefill, after the last recorded one
MAX_CANDIDATES = 32  # the newest conversations with the same exchange; bounds the work where every reply is alike
QUOTED_CHARS = 80  # of a summary, by which the request that follows it is recognised
MAX_REMEMBERED = 100_000  # messages, at about 200 bytes each


class SentMessage(NamedTuple):
    """A chat dict as it was when it was sent. The app is free to change its own afterwards."""

    json: str
    key: str  # a hash of the content, so a reply keeps its key when the app sends it back in another form
    role: Role
    distinctive: bool


def snapshot(record: object) -> SentMessage:
    text = dumps(record)
    return SentMessage(text, *_facts(text))


# By hash, so that the cache does not keep the messages themselves alive.
@cached(FIFOCache(MAX_REMEMBERED), key=lambda text: (len(text), hash(text)), lock=threading.Lock())
def _facts(text: str) -> tuple[str, Role, bool]:
    message = read_message(loads(text), "in the request")
    said = [message.text.strip() if message.role != "assistant" else "".join(message.text.split())]
    for part in message.parts:
        if isinstance(part, ToolCall):
            said += [part.id, part.name, dumps(try_parse_json(part.arguments))]
        elif isinstance(part, ToolResult):
            said += [part.call_id, part.text]
        elif isinstance(part, Media):
            said.append(part.kind)
        elif not isinstance(part, (Text, Thinking)):
            said += [part.kind, part.text]
    return text_key(message.role, *said)[:KEY_LENGTH], message.role, sum(map(len, said)) >= DISTINCTIVE_CHARS


def summary_line(reply: SentMessage) -> str:
    """Words of a summary that an agent will quote. Claude Code keeps only what is inside its `<summary>` tags."""
    text = read_message(loads(reply.json), "in the response").text.rpartition("<summary>")[2].partition("</summary>")[0]
    return max(map(str.strip, text.splitlines()), key=len, default="")[:QUOTED_CHARS]


def quoting(request: Sequence[SentMessage], line: str) -> int | None:
    """The index of the message that quotes a `summary_line`, ahead of the request's first reply."""
    quoted = dumps(line)[1:-1]
    unanswered = takewhile(lambda sent: sent.role != "assistant", request if line else ())
    return next((index for index, sent in enumerate(unanswered) if quoted in sent.json), None)


@dataclass(eq=False)
class IndexedConversation:
    id: str
    run: str = ""
    size: int = 0
    context: Spans = field(default_factory=list)  # after its last call
    keys: dict[int, str] = field(default_factory=dict)
    numbers: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    system: set[int] = field(default_factory=set)
    edits: list[dict[str, Any]] = field(default_factory=list)  # of its last call
    asked: str = ""  # the keys of its last call's last input and reply
    replied: str = ""


class Placement(NamedTuple):
    conversation: IndexedConversation | None
    context: list[int]  # the number of each message that the model was shown
    new: list[SentMessage]
    restated: int


class JournalIndex:
    def __init__(self) -> None:
        self.shared: set[str] = set()
        self.conversations: dict[str, IndexedConversation] = {}
        self._handles: dict[str, tuple[IndexedConversation, Spans]] = {}
        self._summaries: dict[IndexedConversation, str] = {}  # for those whose last call asked for one
        # By (last input, reply); "" stands for either one. The values are sets in order of last use.
        self._exchanges: dict[tuple[str, str], dict[IndexedConversation, None]] = defaultdict(dict)

    def add(self, entry: JournalEntry) -> None:
        self.shared.update(entry.shared)
        known = self.conversations.setdefault(entry.conversation, IndexedConversation(entry.conversation))
        for number, key in enumerate(entry.keys, entry.first):
            known.keys[number] = key
            known.numbers[key].append(number)
        known.system.update(n for n, record in enumerate(entry.messages, entry.first) if isinstance(record, str))
        known.size = max(known.size, entry.first + len(entry.keys))
        known.run, known.context = entry.run, entry.context_after
        known.edits = entry.all_edits(known.edits)
        self._summaries.pop(known, None)
        if entry.summary is not None:
            self._summaries[known] = entry.summary
        if entry.is_no_turn:
            return
        known.asked = known.keys.get(entry.context[-1][1] - 1, "") if entry.context else ""
        known.replied = entry.keys[-1] if entry.reply is not None else ""
        for exchange in ((known.asked, known.replied), ("", known.replied), (known.asked, "")):
            self._exchanges[exchange].pop(known, None)
            self._exchanges[exchange][known] = None
        self._handles.update(dict.fromkeys(entry.handles, (known, known.context)))

    def place(self, request: Sequence[SentMessage], run: str, after: str | None = None) -> Placement:
        """`after` names history that the provider keeps, which the request then leaves out."""
        if after in self._handles:
            return _after_held(*self._handles[after], request)
        answers = [index for index, sent in enumerate(request) if sent.role == "assistant"]
        for index in reversed(answers[-LOOK_BACK:]):
            if found := self._find(request, index, run, newest=index == answers[-1]):
                return _align(found, request, index + 1)
        for index in reversed(answers[:-LOOK_BACK]):  # the app went on for a while without being recorded
            if found := self._ended_at(request, index):
                return _align(found, request, index + 1)
        for known, line in reversed(self._summaries.items()):
            if (quote := quoting(request, line)) is not None:
                return _align(known, request, quote)
        return Placement(None, list(range(len(request))), list(request), 0)

    def _find(
        self, request: Sequence[SentMessage], index: int, run: str, *, newest: bool
    ) -> IndexedConversation | None:
        """The conversation that gave the assistant message at `index`."""
        reply = request[index]
        asked = request[index - 1].key if index and request[index - 1].role != "system" else ""
        keys = {sent.key for sent in request[: index + 1]}
        candidates = self._recent(asked, reply.key) or (self._recent("", reply.key) if reply.distinctive else [])
        if not newest:
            candidates = [known for known in candidates if known.replied == reply.key]
        if not candidates and asked:  # the app may have reworded the reply; then all before it must be as it was
            candidates = [k for k in self._recent(asked, "") if k.asked == asked and _missing(k, keys) <= 1]
        if len(candidates) < 2:
            return next(iter(candidates), None)

        def fit(known: IndexedConversation) -> tuple[int, bool, int, bool]:
            shared = sum(key in known.numbers for key in keys)
            surplus = abs(sum(end - start for start, end in known.context) - index - 1)
            return shared, (known.asked, known.replied) == (asked, reply.key), -surplus, known.run == run

        return max(candidates, key=fit)

    def _ended_at(self, request: Sequence[SentMessage], index: int) -> IndexedConversation | None:
        """The conversation whose last exchange ends at `index`. So far back, nothing looser is trusted."""
        exchange = request[index - 1].key if index else "", request[index].key
        ended = [known for known in self._recent(*exchange) if (known.asked, known.replied) == exchange]
        keys = {sent.key for sent in request[: index + 1]} if ended else set()
        return next((known for known in ended if request[index].distinctive or _missing(known, keys) <= 1), None)

    def _recent(self, asked: str, replied: str) -> list[IndexedConversation]:
        found = reversed(self._exchanges.get((asked, replied), {}))
        return list(islice(found, MAX_CANDIDATES))


def _missing(known: IndexedConversation, keys: set[str]) -> int:
    return sum(known.keys.get(number) not in keys for number in numbers(known.context))


def _align(known: IndexedConversation, request: Sequence[SentMessage], end: int) -> Placement:
    """Number a request whose first `end` messages are history."""
    found: list[int | None] = []
    for number, sent in zip(numbers(known.context), request[:end], strict=False):
        if known.keys.get(number) != sent.key:
            break
        found.append(number)
    used, later, bound = set(found), list[int | None](), known.size
    for sent in reversed(request[len(found) : end]):  # backwards, since an app keeps the newest of equal messages
        equal = known.numbers.get(sent.key, [])
        match = next((n for n in reversed(equal) if n < bound and n not in used), None)
        if match is None:
            match = next((n for n in reversed(equal) if n not in used), None)
        used.add(match)
        later.append(match)
        bound = bound if match is None else match
    found += [*reversed(later), *[None] * (len(request) - end)]
    new: list[SentMessage] = []
    context = []
    for place, sent in zip(found, request, strict=True):
        context.append(known.size + len(new) if place is None else place)
        if place is None:
            new.append(sent)
    return Placement(known, context, new, len(new) - (len(request) - end))


def _after_held(known: IndexedConversation, held: Spans, request: Sequence[SentMessage]) -> Placement:
    """Number a request that is sent its instructions again, then only what follows the history held for it."""
    history, new, restated = numbers(held), list(request), 0
    if request and request[0].role == "system":
        if history and known.keys.get(history[0]) == request[0].key:
            del new[0]
        else:
            replaced = 1 if history and history[0] in known.system else 0
            history, restated = [known.size, *history[replaced:]], 1
    return Placement(known, [*history, *range(known.size + restated, known.size + len(new))], new, restated)
