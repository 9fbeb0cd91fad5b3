"""The file that records come from, and the report of what was read, skipped or guessed in it."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, Any, Literal, TypeVar

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.compression import plain_name
from ctxlab.core.limits import MAX_RECORD
from ctxlab.core.text.json_values import as_text, loads
from ctxlab.core.text.wording import count, first_few

T = TypeVar("T")
Shape = Literal["lines", "array", "object", "text"]
"""How a file holds its records: one a line, as the items of a JSON list, as one JSON object, or as one plain text."""
# What reading a record of the wrong shape raises. FormatError is a ValueError.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)
NAMES_SHOWN = 20
MAX_PROBLEMS = 1000  # listed for one file; nobody reads more, and a file of noise has millions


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
    passed_over: list[str] = field(default_factory=list)  # the files of a folder or a zip that were not tried

    def passed_over_by_type(self) -> list[str]:
        """A line for each type of file, since an export may hold thousands of images."""
        groups: dict[str, list[str]] = {}
        for name in self.passed_over:
            groups.setdefault(PurePath(name).suffix.lower(), []).append(name)
        return [", ".join(first_few(names, NAMES_SHOWN)) for names in groups.values()]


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
    open_beside: Callable[[str], IO[bytes]] | None = None  # opens another file of the same folder, by its name

    @property
    def filename(self) -> str:
        """Its name before any compression, so that compressing a log changes no id or title."""
        return plain_name(PurePath(self.name).name)

    def beside(self, name: str) -> Any:
        """The JSON value of a side file in the same folder, or None if there is none. A damaged one is reported."""
        try:
            if self.open_beside:
                with self.open_beside(name) as file:
                    return loads(file.read(MAX_RECORD).removeprefix(BOM_UTF8))
        except (FileNotFoundError, KeyError):  # the second is a zip's
            pass
        except (OSError, ValueError, RecursionError) as error:
            self.skip(f"{name}, which belongs to this file, cannot be read: {error}.")
        return None

    def check_version(self, label: str, version: Any, newest: int) -> None:
        """Note a format version above the `newest` that the reader was written for. Only the major number counts."""
        if (major := re.search(r"\d{1,9}", as_text(version))) and int(major[0]) > newest:
            self.note(
                f"This {label} file has version {as_text(version)[:40]}, and Context Lab knows the format only up to "
                f"version {newest}. Part of it may be misread."
            )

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
        """Like `each`, with each record's position as its id. A malformed record keeps its number."""
        return self.each(enumerate(records), lambda pair: read(pair[1], str(pair[0])))
