"""Signs that a typed message begins a new task. Most measure how far the work after it reuses what came before."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxlab.core.drift.terms import terms_of
from ctxlab.core.identity import without_ide_context
from ctxlab.core.model import Message
from ctxlab.core.text.literals import is_literal, tokens_in, unpacked

WINDOW = 30  # messages on either side; about the first look around in a coding task, or a whole support call
READ_CHARS = 3000  # of one text; the rest of a file that is being written names nothing new

_FILE = re.compile(r"[\w-]{2,}\.[a-z]{1,4}")
_GREETING = re.compile(r"\W*(?:hi|hello|hey|good (?:morning|afternoon|evening))\b", re.IGNORECASE)
_SWITCH = re.compile(
    r"\b(?:(?:new|next|different|another|separate|second) (?:task|topic|question|issue|problem|matter|feature|bug)"
    r"|unrelated|separately|something (?:else|different)|moving on|switch(?:ing)? (?:gears|topics?))\b",
    re.IGNORECASE,
)
_FOLLOW_UP = re.compile(
    r"\W*(?:yes|yep|yeah|no|nope|sure|ok|okay|but|and|so|also|why|wait|hmm|oh|actually|sorry|thanks?|continue|go|do"
    r"|commit|push|try|it|that|those|alright|i see|i understand)\b",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(r"\b(?:it|that|those|them|these|again|too|also|instead|still|same|then|now)\b", re.IGNORECASE)


class Signals(NamedTuple):
    files_reused: float  # of those that the work names next, the share that it had named
    names_reused: float  # the same for identifiers, paths and ids
    own_names_seen: float  # of those in the prompt and its own answer, the share seen anywhere before
    names_carried_on: float  # of those that recurred lately, the share that are named again
    words_reused: float  # the cosine of the words on either side
    prompt_words_seen: float  # of the prompt's, the share in the last exchange
    names_before: float  # how much there is to compare, from 0 to 1
    names_after: float
    prompt_length: float
    answers_question: float
    greets: float
    announces: float
    follows_up: float
    points_back: float


class _Read(NamedTuple):
    names: frozenset[str]  # that a person or the model wrote
    words: frozenset[str]


def _names(text: str) -> Iterator[str]:
    """A path stands for its last step, since all the tasks in one repository share the others."""
    for token in tokens_in(text):
        name = token.rpartition("/")[2].partition(":")[0]
        if is_literal(name) and not name.replace("-", "").replace(".", "").isdigit():
            yield name


def _read(message: Message) -> _Read:
    if not (message.typed or message.is_reply):
        return _Read(frozenset(), frozenset())
    said = without_ide_context(message.text)[:READ_CHARS]
    texts = [said, *(text[:READ_CHARS] for call in message.calls for text in unpacked(call.arguments))]
    return _Read(frozenset(name for text in texts for name in _names(text)), frozenset(terms_of(said)))


def _share(these: Counter[str], among: Counter[str] | set[str]) -> float:
    """Drawn towards a half where there are few, since two new names show nothing."""
    return (sum(count for name, count in these.items() if name in among) + 1) / (these.total() + 2)


def _cosine(one: Counter[str], other: Counter[str]) -> float:
    shared = sum(count * other[word] for word, count in one.items())
    return shared / (math.hypot(*one.values()) * math.hypot(*other.values()) or 1)


def _amount(number: int) -> float:
    return min(math.log1p(number) / math.log(30), 1.0)


def signals(messages: Sequence[Message]) -> Iterator[tuple[int, Signals]]:
    """For each typed message but those of the opening."""
    typed = [index for index, message in enumerate(messages) if message.typed]
    replies = [index for index, message in enumerate(messages) if message.is_reply]
    if len(typed) < 2 or not replies:
        return
    read = [_read(message) for message in messages]
    named: set[str] = set()
    seen: set[str] = set()
    for previous, index, following in zip(typed, typed[1:], [*typed[2:], len(messages)], strict=False):
        for at in range(0 if previous == typed[0] else previous, index):
            named |= read[at].names
            seen |= read[at].names
            if messages[at].author in ("tool", "client"):
                seen.update(
                    name
                    for text in (messages[at].text, *(r.text for r in messages[at].results))
                    for name in _names(text)
                )
        if index > replies[0]:
            yield index, _signals(messages, read, range(previous, following), index, named, seen)


def _signals(
    messages: Sequence[Message], read: list[_Read], around: range, index: int, named: set[str], seen: set[str]
) -> Signals:
    before, after = read[max(index - WINDOW, 0) : index], read[index : index + WINDOW]
    old, new = (Counter(name for one in side for name in one.names) for side in (before, after))
    own = Counter(name for one in after[: around.stop - index] for name in one.names)
    last = max((at for at in range(max(index - WINDOW, 0), index) if messages[at].is_reply), default=index - 1)
    prompt = without_ide_context(messages[index].text).strip()[:READ_CHARS]
    opener = prompt[:200]
    return Signals(
        files_reused=_share(Counter({name: n for name, n in new.items() if _FILE.fullmatch(name)}), named),
        names_reused=_share(new, named),
        own_names_seen=_share(own, seen),
        names_carried_on=_share(Counter({name: n for name, n in old.items() if n > 1}), new),
        words_reused=_cosine(*(Counter(word for one in side for word in one.words) for side in (before, after))),
        prompt_words_seen=_share(Counter(read[index].words), set(read[last].words | read[around.start].words)),
        names_before=_amount(len(named)),
        names_after=_amount(len(own)),
        prompt_length=_amount(len(read[index].words)),
        answers_question=float(last == index - 1 and "?" in messages[last].text[-200:]),
        greets=float(_GREETING.match(opener) is not None),
        announces=float(_SWITCH.search(opener) is not None),
        follows_up=float(_FOLLOW_UP.match(opener) is not None),
        points_back=float(_POINTS_BACK.search(opener[:80]) is not None),
    )
