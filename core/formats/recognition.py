"""Finding a file's format from its first records, and handing all of them to that format's reader."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from ctxlab.core.formats.import_checks import signs_of_misreading, unfamiliar_blocks
from ctxlab.core.formats.io.decoding import Numbered
from ctxlab.core.formats.io.source import MALFORMED, NAMES_SHOWN, FileRead, Source
from ctxlab.core.formats.readers import chunks
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.registry import FORMATS
from ctxlab.core.gc_pause import collector_paused
from ctxlab.core.model import Session
from ctxlab.core.text.json_values import has
from ctxlab.core.text.wording import first_few

SNIFFED = 500  # records; a log may open with dozens that are not messages


def _sniff(records: Numbered, source: Source) -> tuple[Format | None, list[tuple[int | None, Any]]]:
    """The format of a file, and the records that were taken to find it."""
    head, found = [], None
    formats = [format for format in FORMATS if (format.shape == "text") == (source.shape == "text")]
    for numbered in records:
        head.append(numbered)
        match = next((format for format in formats if format.recognise(numbered[1])), None)
        found = match if match and (found is None or FORMATS.index(match) < FORMATS.index(found)) else found
        # A lone message or text fits several formats, so a later record may still tell more.
        if (match and match is not chunks.FORMAT and not has(numbered[1], "role")) or len(head) == SNIFFED:
            break
    return found, head


def sessions_in(records: Numbered, source: Source) -> Iterator[Session]:
    """The sessions in one file's records. What was read, and what could not be, goes to the source's report."""
    problems = len(source.report.skipped)
    format, head = _sniff(records, source)
    if format is None:
        source.line = None
        if head or len(source.report.skipped) == problems:
            source.skip(_unknown(head, source))
        return

    def tracked() -> Iterator[Any]:
        for line, record in chain(head, records):
            source.line = line
            yield record
        source.line = None

    entry = FileRead(source.name, format.name)
    unfamiliar: set[str] = set()
    try:
        for session in _uncollected(lambda: format.read(tracked(), source)):
            if session.messages or "decay" in session.meta:  # a .decay file has a state to show even without any
                entry.format, entry.sessions = session.format, entry.sessions + 1
                entry.messages += len(session.messages)
                entry.abandoned = source.abandoned
                if entry.sessions == 1:
                    source.report.files.append(entry)
                if reasons := signs_of_misreading(session):
                    source.note(
                        f"{session.title!r} was probably misread, or is not recorded whole: {'; '.join(reasons)}."
                    )
                unfamiliar |= unfamiliar_blocks(session)
                yield session
    except MALFORMED as error:
        source.reject(error)
    if unfamiliar:
        names = ", ".join(first_few(sorted(kind[:40] for kind in unfamiliar), NAMES_SHOWN))
        source.note(f"These kinds of block are kept and counted, but not read as text or tool calls: {names}.")
    if not entry.sessions and len(source.report.skipped) == problems:
        source.line = None
        source.skip(f"It reads as {format.label}, but holds no messages.")


def _uncollected(read: Callable[[], Iterable[Session]]) -> Iterator[Session]:
    """Pause the collector while each session is built, but not while the caller has it."""
    sessions = None
    while True:
        with collector_paused():
            sessions = sessions or iter(read())
            session = next(sessions, None)
        if session is None:
            return
        yield session


def _unknown(head: list[tuple[int | None, Any]], source: Source) -> str:
    if source.shape == "text":
        return 'It is not JSON, a CSV with role and content columns, or text with "User:" and "Assistant:" lines.'
    if not head:
        return "The list is empty."
    record = head[0][1]
    found = f"the keys {', '.join(list(record)[:8])[:200] or '(none)'}" if isinstance(record, dict) else "no object"
    return f"It is JSON, but of no transcript format that Context Lab reads (its first record has {found})."
