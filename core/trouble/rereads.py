"""Finds files that are read again while the context still holds the same lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ctxlab.core.model import CLEARED_BY_CLIENT, Session
from ctxlab.core.text.literals import without_numbering
from ctxlab.core.text.wording import count
from ctxlab.core.trouble.actions import Attempt
from ctxlab.core.trouble.finding import Trouble
from ctxlab.core.trouble.interruptions import PLAN_ACCEPTED

MIN_LINES = 20  # a shorter partial read is just a cheap look at a line before editing it
MAX_READS = 30  # only so many reads of a file are remembered, so that paging through a huge one stays linear
SHRUNK = 0.9  # a prompt below this share of the previous one means that the app removed something unlogged
_READING_TOOL = re.compile(r"read|view|open|cat|get_?file", re.IGNORECASE)
_SHOWING = re.compile(r"(?:cat|sed -n|head|tail|nl|bat) [^;&<>]*$")
_PART = re.compile(r"^(?:sed|head|tail) |\||offset|limit|range|start_?line", re.IGNORECASE)
_REMINDER = re.compile(r"<system-reminder>.*", re.DOTALL)
_STUBS = ("File unchanged since", "Wasted call", CLEARED_BY_CLIENT)  # the app has spared the model a second copy
_WRITES = re.compile(
    r"sed -i|perl -\w*i|[^2&=-]> ?[\w./]|\.write"
    r"|git (?:checkout|restore|apply)|fmt -w|\b(?:mv|cp|tee|patch) "
)
_MUST_READ = re.compile(r"has not been read|modified since read")


def is_read(action: Attempt) -> bool:
    if action.file is None or action.failed or action.stopped or action.output.startswith(_STUBS):
        return False
    if action.command:
        return action.command == "view" or _SHOWING.match(action.command) is not None
    return _READING_TOOL.search(action.call.name) is not None


def _is_numbered(action: Attempt) -> bool:
    """Reading a file again with its line numbers is how an agent gets them, to cite."""
    return without_numbering(action.output[:200]) != action.output[:200]


def _content(action: Attempt) -> str:
    return without_numbering(_REMINDER.sub("", action.output)).strip()


def _is_whole(action: Attempt) -> bool:
    names = " ".join(action.arguments)
    return not (_PART.search(action.command) or _PART.search(names))


def _clearings(session: Session) -> list[int]:
    """Return the message indices at which the context may have lost earlier content."""
    messages = session.messages
    prompts = [(index, one.usage.prompt) for index, one in enumerate(messages) if one.usage and one.usage.prompt]
    shrunk = [index for (_, before), (index, after) in pairwise(prompts) if after < SHRUNK * before]
    fresh = [index for index, one in enumerate(messages) if one.typed and one.text.startswith(PLAN_ACCEPTED)]
    return sorted([*(compaction.at for compaction in session.compactions), *shrunk, *fresh])


@dataclass
class _Copies:
    """What the context holds of one file, since it was last written."""

    texts: list[tuple[Attempt, str]] = field(default_factory=list)
    again: list[Attempt] = field(default_factory=list)
    first: Attempt | None = None  # the read that the first repeat repeats

    def add(self, action: Attempt) -> None:
        text = _content(action)
        held = (one for one, old in self.texts if text in old and one.reply != action.reply)
        earlier = next((one for one in held if _is_numbered(one) or not _is_numbered(action)), None)
        if earlier and text and (_is_whole(action) or text.count("\n") + 1 >= MIN_LINES):
            self.again.append(action)
            self.first = self.first or earlier
        elif not earlier:
            self.texts = [*self.texts[1 - MAX_READS :], (action, text)]

    def finding(self) -> Iterator[Trouble]:
        if self.first:
            lines = sum(_content(action).count("\n") + 1 for action in self.again)
            name = self.first.file_name
            times = "again" if len(self.again) == 1 else f"{len(self.again)} more times"
            explanation = f"{name} was read {times} while the context still held it unchanged ({count(lines, 'line')})."
            evidence = tuple(dict.fromkeys(action.label for action in (self.first, *self.again)))
            turns = tuple(dict.fromkeys(action.reply for action in self.again))
            outputs, calls = zip(*((action.answer, action.call.id) for action in self.again), strict=True)
            yield Trouble("reread", turns[0], explanation, evidence, turns, outputs, calls)


def rereads(session: Session, actions: Sequence[Attempt], known: Sequence[Trouble]) -> Iterator[Trouble]:
    looping = {index for loop in known for index in loop.turns}
    clearings = _clearings(session)[::-1]
    files: dict[str, _Copies] = {}
    for action in actions:
        while clearings and clearings[-1] <= action.answer:
            clearings.pop()
            yield from (found for copies in files.values() for found in copies.finding())
            files.clear()
        if action.file and is_read(action):
            if action.reply not in looping:
                files.setdefault(action.file, _Copies()).add(action)
        elif action.file in files and _is_write(action):
            yield from files.pop(action.file).finding()
        elif files and _may_write(action):
            for file in [file for file in files if file.rpartition("/")[2] in action.call.arguments]:
                yield from files.pop(file).finding()
    yield from (found for copies in files.values() for found in copies.finding())


def _may_write(action: Attempt) -> bool:
    return "Update File: " in action.call.arguments or _WRITES.search(action.command) is not None


def _is_write(action: Attempt) -> bool:
    """Return whether reading the file again is justified: it was written, or the app demanded a fresh read."""
    if action.failed:
        return _MUST_READ.search(action.output) is not None
    return not re.search(r"grep|search|glob", action.call.name, re.IGNORECASE)
