"""Questions about a session, each with the text that its answer needs: reading them, and finding their sessions."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from msgspec import Struct

from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.formats.io.compression import Unpacked, decompressor_for
from ctxlab.core.formats.io.decoding import decode
from ctxlab.core.formats.io.source import Source
from ctxlab.core.limits import MAX_RECORD, too_large
from ctxlab.core.model import Session
from ctxlab.core.replay.recall import ContextText

HEADINGS = ("question", "questions", "query")


class Question(Struct, frozen=True, omit_defaults=True):
    """It is stored, so its fields are only ever added, with defaults.

    Attributes:
        question: What the user would type.
        needs: Passages of the session. A context that holds them all can answer it.
        answer: The right answer, for Verify. Without one, the needs stand for it.
        chat: The opening of the chat that its row came with, if it came with one.
    """

    question: str
    needs: tuple[str, ...]
    answer: str = ""
    chat: str = ""


def question_of(text: Any, needs: Any, answer: Any = None, chat: str = "") -> Question:
    """A checked question. `needs` is one passage or a list of them."""
    passages = [str(need).strip() for need in (needs if isinstance(needs, list) else [needs]) if need is not None]
    if not isinstance(text, str) or not text.strip():
        raise FormatError("The question is missing.")
    if not any(passages):
        raise FormatError(f"“{text[:80]}” does not give the text that it needs.")
    return Question(text.strip(), tuple(filter(None, passages)), "" if answer is None else str(answer).strip(), chat)


def read_questions(stream: IO[bytes], name: str) -> list[Question]:
    """Read a file of questions, which may be compressed.

    Args:
        stream: JSON or JSON Lines whose rows have `question` and `needs`, or a list of those as `questions`. Or a CSV
            with the question and the needed text. Further columns need headings.
        name: What errors call the file.
    """
    source, start = Source(name), stream.read(4)
    stream.seek(0)
    try:
        if decompressor := decompressor_for(start):
            unpacked = Unpacked(stream, decompressor)
            if unpacked.size(MAX_RECORD) > MAX_RECORD:
                raise too_large("Unpacked, the file", MAX_RECORD)
            if unpacked.damage:
                raise FormatError(f"The compressed file is {unpacked.damage}.")
            stream = io.BufferedReader(unpacked)
        found = [question for _, record in decode(stream, source) for question in _in_record(record)]
    except (FormatError, csv.Error) as error:
        raise FormatError(f"{name}: {error}") from error
    if source.report.skipped:
        raise FormatError(str(source.report.skipped[0]))
    if not found:
        raise FormatError(f"{name} holds no question.")
    return found


def _in_record(record: Any, chat: str = "") -> Iterator[Question]:
    if isinstance(record, str):
        yield from _in_table(record)
    elif isinstance(record, list):
        for row in record:
            yield from _in_record(row if isinstance(row, dict) else {}, chat)
    elif isinstance(record, dict) and isinstance(record.get("questions"), list):
        yield from _in_record(record["questions"], _opening(record.get("messages")))
    else:
        row = record if isinstance(record, dict) else {}
        yield question_of(row.get("question"), row.get("needs"), row.get("answer"), chat)


def _opening(messages: Any) -> str:
    first = messages[0] if isinstance(messages, list) and messages else None
    return text if isinstance(first, dict) and isinstance(text := first.get("content"), str) else ""


def _in_table(text: str) -> Iterator[Question]:
    names, rows = _table(text.removesuffix("\n").removesuffix("```"))
    asked = next((at for at, name in enumerate(names) if name in HEADINGS), 0)
    answered = names.index("answer") if "answer" in names and len(names) > 2 else None
    needed = [at for at, name in enumerate(names) if "need" in name]
    width = len(names) or 2
    for line, row in rows:
        if "".join(row[width:]).strip():
            raise FormatError(f"Line {line} has more than {width} columns. Put a text that holds a comma in quotes.")
        cells = dict(enumerate(row))
        columns = needed or [at for at in cells if at not in (asked, answered)]
        answer = None if answered is None else cells.get(answered)
        yield question_of(cells.get(asked), [cells.get(at) for at in columns], answer)


def _table(text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The headings, if there are any, and the numbered rows. What stands above the headings is a title."""
    tables = {}
    for mark in "\t;,":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=mark, skipinitialspace=True)
        tables[mark] = rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
        for at, (_, row) in enumerate(rows):
            names = [cell.strip().lower() for cell in row]
            if len(names) > 1 and not set(HEADINGS).isdisjoint(names):
                return names, rows[at + 1 :]
    # Sentences are full of commas, so a tab or a semicolon that divides every row, outside quotes, goes first.
    unquoted = "".join(text.split('"')[::2])
    fitting = (mark for mark in "\t;" if mark in unquoted and all(len(row) > 1 for _, row in tables[mark]))
    return [], tables[next(fitting, ",")]


def load_questions(path: Path) -> list[Question]:
    try:
        with path.expanduser().open("rb") as stream:
            return read_questions(stream, str(path))
    except OSError as error:
        raise FormatError(f"The questions in {path} cannot be read: {error.strerror}.") from error


def assign(
    questions: Sequence[Question], sessions: Iterable[Session]
) -> tuple[dict[str, list[Question]], list[Question]]:
    """Give each session the questions whose needs its context holds unpruned.

    Returns:
        The questions by session id, and those that fit no session.

    Raises:
        SpecError: If none of them fits any.
    """
    found: dict[str, list[Question]] = {}
    for session in sessions:
        whole, text = ContextText(session.messages), ContextText(session.history())
        if own := [each for each in questions if whole.holds(each.chat) and not text.lacks(each.needs)]:
            found[session.id] = own
    if not found:
        need = questions[0].needs[0][:80]
        raise SpecError(f"No session here holds the text that is needed, such as “{need}”. Copy it as it stands there.")
    placed = {question for own in found.values() for question in own}
    return found, [question for question in questions if question not in placed]
