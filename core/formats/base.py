"""What a format is, and what all readers share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.values import as_text
from ctxlab.core.keys import text_key
from ctxlab.core.model import Media, Message, Provider, Session, ToolCall
from ctxlab.core.words import count

T = TypeVar("T")

Shape = Literal["lines", "array", "object", "text"]
"""How a file holds its records: one a line, as the items of a JSON list, as one JSON object, or as one plain text."""

# What reading a record of the wrong shape raises. FormatError is a ValueError.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)
TITLE_LENGTH = 80  # fits a table's cell
MAX_PROBLEMS = 1000  # listed for one file; nobody reads more, and a file of noise has millions
ID_LENGTH = 16  # 64 bits: no clash by chance among millions of sessions
# A tag at either end of a line wraps the text. One inside a sentence is part of it.
_WRAPPING_TAG = re.compile(r"^ *<[\w-]+>|</[\w-]+>(?: *<[\w-]+>)?|<[\w-]+>$", re.MULTILINE)


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.file}{'' if self.line is None else f', line {self.line}'}: {self.reason}"


@dataclass
class FileRead:
    file: str
    format: str
    sessions: int = 0
    messages: int = 0
    abandoned: int = 0  # messages left out, because their branch was retried or edited away

    def __str__(self) -> str:
        rest = f" ({self.abandoned:,} more on abandoned branches left out)" if self.abandoned else ""
        return f"{self.file}: {self.format}, {count(self.sessions, 'session')}, {count(self.messages, 'message')}{rest}"


@dataclass
class ReadReport:
    """What an import read, what it skipped, and what it read only by making an assumption."""

    files: list[FileRead] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)


@dataclass
class Source:
    """The file that records come from."""

    name: str
    report: ReadReport = field(default_factory=ReadReport)
    shape: Shape = "lines"
    line: int | None = None  # where the record last handed out starts
    path: Path | None = None  # None for an upload, a paste or a file in a zip
    problems: int = 0
    abandoned: int = 0  # see `FileRead`

    @property
    def filename(self) -> str:
        return PurePath(self.name).name

    def skip(self, reason: str) -> None:
        self._list(self.report.skipped, reason)

    def note(self, reason: str) -> None:
        self._list(self.report.notes, reason)

    def _list(self, problems: list[Problem], reason: str) -> None:
        self.problems += 1
        if self.problems <= MAX_PROBLEMS:
            problems.append(Problem(self.name, self.line, reason))
        elif self.problems == MAX_PROBLEMS + 1:
            self.report.skipped.append(Problem(self.name, self.line, "Further problems in this file are not listed."))

    def reject(self, error: Exception) -> None:
        """Report the record that raised this error."""
        if isinstance(error, FormatError):
            self.skip(str(error))
        elif isinstance(error, KeyError):
            self.skip(f"A record lacks {error}.")
        else:
            self.skip(f"A record is not shaped as this format's are ({error}).")

    def each(self, records: Iterable[Any], read: Callable[[Any], T]) -> Iterator[T]:
        """Read each record. One that is malformed is reported and does not stop the rest."""
        for record in records:
            try:
                result = read(record)
            except MALFORMED as error:
                self.reject(error)
            else:
                yield result

    def each_numbered(self, records: Iterable[Any], read: Callable[[Any, str], T]) -> Iterator[T]:
        """The same, with each record's position as its id. One that is malformed keeps its place in the numbering."""
        return self.each(enumerate(records), lambda pair: read(pair[1], str(pair[0])))


@dataclass(frozen=True)
class Format:
    """A transcript format. Its module defines one as `FORMAT`, and `registry.FORMATS` lists it."""

    name: str
    label: str
    recognise: Callable[[Any], bool]  # tried on each of a file's first records
    read: Callable[[Iterable[Any], Source], Iterable[Session]]  # from all of a file's records
    write: Callable[[Session], list[Any]] | None = None  # from a session of this format back to records
    convert: Callable[[Session], list[Any]] | None = None  # from a session of any other format to records
    shape: Shape = "object"  # of its files; a session that was read from another JSON shape is written in that
    suffix: str = ".json"


def peek(records: Iterable[Any]) -> tuple[Any, Iterator[Any]]:
    """The first record, and all of them. It tells whether each is a conversation, or they make up one."""
    rest = iter(records)
    head = next(rest)
    return head, chain([head], rest)


def session_id(*identity: Any) -> str:
    """An id from whatever marks a conversation out and stays the same as it grows."""
    return text_key(*map(as_text, identity))[:ID_LENGTH]


def content_key(messages: Iterable[Message]) -> str:
    """The identity of a finished conversation: all that it says."""
    texts: list[str] = []
    for message in messages:
        texts.append(message.role)
        texts += [
            p.kind if isinstance(p, Media) else p.arguments if isinstance(p, ToolCall) else p.text
            for p in message.parts
        ]
    return text_key(*texts)


def opening(messages: Sequence[Message]) -> str:
    """The identity of a conversation that may grow: what it says up to the first message after the system's."""
    end = next((index for index, message in enumerate(messages) if message.role != "system"), 0)
    return content_key(messages[: end + 1])


def title_of(messages: Sequence[Message]) -> str:
    """The start of the first thing that a person typed, or else that anyone said."""
    typed = (message.text for message in messages if message.typed and not re.fullmatch(r"/\w+", message.text))
    said = (message.text for message in messages if message.role != "system")
    for texts in (typed, said):
        for text in texts:
            text = re.sub(r"<(ide_\w+|system-reminder|uploaded_files)>.*?</\1>", "", text[:4000], flags=re.DOTALL)
            if title := " ".join(_WRAPPING_TAG.sub(" ", text).split()):
                return title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…"
    return ""


def provider_of(model: str | None, default: Provider = "openai") -> Provider:
    """Whose rules hold for an agent that can run on any provider's model."""
    return "anthropic" if model and "claude" in model.lower() else default


def make_session(
    source: Source, format: str, id: str, messages: Iterable[Message], title: Any = None, **fields: Any
) -> Session:
    """A session with a title and with distinct message ids. `fields` are those of `Session`."""
    distinct: dict[str, Message] = {}
    for message in messages:
        while message.id in distinct:
            message = replace(message, id=f"{message.id}~{len(distinct)}")
        distinct[message.id] = message
    listed = tuple(distinct.values())
    title = " ".join(as_text(title).split()) or title_of(listed) or source.filename
    meta = {"shape": source.shape, **fields.pop("meta", {})}
    return Session(id, listed, format, title=title, source=source.name, meta=meta, **fields)
