"""Full-text search over messages. The index is brought up to date before a search, not during an import."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, column, delete, func, insert, literal_column, select, table

from ctxlab.core.model import Media, Message, ToolCall
from ctxlab.core.progress import Progress
from ctxlab.core.text.literals import decoded
from ctxlab.core.text.secrets import masked
from ctxlab.storage import pieces
from ctxlab.storage.database import Database
from ctxlab.storage.tables import PASSAGES, PIECES, SESSIONS, UNINDEXED

BATCH_PIECES = 32  # a few megabytes, so that other writers wait a fraction of a second
SNIPPET_TOKENS = 32
MAX_TERMS = 32

_WORDS = table("words", column("rowid"), column("text"), column("rank"))
# Japanese, Chinese and Thai put no spaces between words. Each character is indexed as a word, and found by phrase.
_UNSPACED_CLASS = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f]"
_UNSPACED = re.compile(f"({_UNSPACED_CLASS})")
_LETTER = rf"(?:(?!{_UNSPACED_CLASS})[^\W_])"
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_GAP = "\u200b"


class Hit(NamedTuple):
    session_id: str
    title: str
    message_id: str
    snippet: str  # plain text


def _indexable(text: str) -> str:
    text = text.replace("\0", " ")
    return text if text.isascii() else _GAP.join(_UNSPACED.split(text.encode("utf-8", "replace").decode()))


def _text(message: Message) -> str:
    parts = (part for part in message.parts if not isinstance(part, Media))
    texts = (f"{p.name} {_unescaped(p.arguments)}" if isinstance(p, ToolCall) else _unescaped(p.text) for p in parts)
    return _indexable("\n".join(texts))


def _unescaped(text: str) -> str:
    """JSON as it reads, with its keys. Its escapes would split some words and join others."""
    if "\\" not in text or decoded(text) is None:
        return text
    return _STRING.sub(lambda string: json.loads(string[0], strict=False), text)


def terms(query: str) -> list[str]:
    """A query's words, and its phrases in double quotes."""
    found = (phrase.strip() or word for phrase, word in re.findall(r'"([^"]*)"|([^\s"]+)', query))
    return [term for term in found if term][:MAX_TERMS]


def _matches(query: str) -> ColumnElement[bool]:
    """Each term is quoted, so nothing that a user types is FTS syntax."""
    phrases = [f'"{_indexable(term)}"' for term in terms(query) if any(map(str.isalnum, term))]
    unfinished = "*" if phrases and not query.rstrip().endswith('"') else ""
    return _WORDS.c.text.op("MATCH", is_comparison=True)((" ".join(phrases) or '""') + unfinished)


def sessions_with(query: str) -> Select[Any]:
    """The keys of the sessions that have a matching message."""
    return select(PASSAGES.c.session).where(PASSAGES.c.key.in_(select(_WORDS.c.rowid).where(_matches(query))))


def _found(query: str, within: Sequence[ColumnElement[bool]], *columns: Any) -> Select[Any]:
    return (
        select(*columns)
        .select_from(_WORDS)
        .join(PASSAGES, PASSAGES.c.key == _WORDS.c.rowid)
        .join(SESSIONS, SESSIONS.c.key == PASSAGES.c.session)
        .where(_matches(query), *within)
    )


def count_hits(connection: Connection, query: str, within: Sequence[ColumnElement[bool]]) -> int:
    return int(connection.execute(_found(query, within, func.count())).scalar_one())


def hits(
    connection: Connection, query: str, within: Sequence[ColumnElement[bool]], limit: int, offset: int, ranked: bool
) -> list[Hit]:
    snippet = func.snippet(literal_column("words"), 0, "", "", "…", SNIPPET_TOKENS).label("snippet")
    statement = _found(query, within, SESSIONS.c.id, SESSIONS.c.title, PASSAGES.c.message, snippet)
    if ranked:
        statement = statement.order_by(_WORDS.c.rank)
    else:
        statement = statement.join(PIECES, PIECES.c.key == PASSAGES.c.piece).order_by(PIECES.c.position, PASSAGES.c.key)
    rows = connection.execute(statement.limit(limit).offset(offset))
    return [
        Hit(row.id, masked(row.title), row.message, " ".join(row.snippet.replace(_GAP, "").split())) for row in rows
    ]


def folded(text: str) -> str:
    """Without case and accents, as the index has it. Each character stays one, so positions hold."""
    return text.lower() if text.isascii() else "".join(map(_folded_character, text))


@cache
def _folded_character(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    return (base if base.isascii() else character).lower()[0]


def spans(query: str, text: str) -> list[tuple[int, int]]:
    """Where in a text the query's words and phrases stand, in order."""
    phrases = [re.findall(rf"{_UNSPACED_CLASS}|{_LETTER}+", folded(term)) for term in terms(query)]
    phrases = [words for words in phrases if words]
    patterns = []
    for words in phrases:
        start = "" if _UNSPACED.match(words[0]) else f"(?<!{_LETTER})"
        end = "" if _UNSPACED.match(words[-1]) else f"(?!{_LETTER})"
        if words is phrases[-1] and end and not query.rstrip().endswith('"'):
            end = f"{_LETTER}*"
        patterns.append(start + r"[\W_]*?".join(map(re.escape, words)) + end)
    pattern = "|".join(sorted(patterns, key=len, reverse=True))
    return [found.span() for found in re.finditer(pattern, folded(text))] if pattern else []


def catch_up(database: Database, progress: Progress) -> None:
    """Index the messages that imports have added."""
    waiting = select(PIECES.c.key, PIECES.c.session, PIECES.c.digest, PIECES.c.data).where(
        PIECES.c.key.in_(select(UNINDEXED.c.piece).limit(BATCH_PIECES))
    )
    done = 0
    while True:
        with database.reading() as connection:
            left = connection.execute(select(func.count()).select_from(UNINDEXED)).scalar_one()
            batch = connection.execute(waiting).all()
        if not batch:
            return
        progress("Indexing for search", done, done + left)
        # Prepared outside the lock, which also gives other writers their turn.
        with database.decoding():
            texts = [[(message.id, _text(message)) for message in pieces.messages_in(piece.data)] for piece in batch]
        with database.caching() as connection:
            _index(connection, batch, texts)
        done += len(batch)


def _index(connection: Connection, batch: Any, texts: list[list[tuple[str, str]]]) -> None:
    pending = select(PIECES.c.key, PIECES.c.session, PIECES.c.digest).join(UNINDEXED, UNINDEXED.c.piece == PIECES.c.key)
    current = set(map(tuple, connection.execute(pending.where(PIECES.c.key.in_([piece.key for piece in batch])))))
    key = connection.execute(select(func.max(PASSAGES.c.key))).scalar() or 0
    passages, words = [], []
    for piece, messages in zip(batch, texts, strict=True):
        if tuple(piece[:3]) in current:  # else it was replaced, or indexed elsewhere, in the meantime
            for id, text in messages:
                key += 1
                passages.append({"key": key, "piece": piece.key, "session": piece.session, "message": id})
                words.append({"rowid": key, "text": text})
    if passages:
        connection.execute(insert(PASSAGES), passages)
        connection.execute(insert(_WORDS), words)
    connection.execute(delete(UNINDEXED).where(UNINDEXED.c.piece.in_([piece[0] for piece in current])))
