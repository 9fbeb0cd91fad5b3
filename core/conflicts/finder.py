"""Finds the contradictions in a history or in a set of chunks."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from datetime import UTC, date, datetime, time

import msgspec
from msgspec.structs import replace

from ctxlab.core.backends.cache import Cache, MemoryCache
from ctxlab.core.backends.embedding import Embedding, embedding_name
from ctxlab.core.backends.llm import LLM, llm_name
from ctxlab.core.conflicts.llm_judge import LLMJudge
from ctxlab.core.conflicts.local import LocalScanner
from ctxlab.core.conflicts.report import Claim, Conflict, ConflictReport, ConflictSettings, Scan
from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.model import Message, Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.text.keys import text_key

RULES = 8  # raise it when a change makes stored reports stale
POSSIBLE = 0.2  # the least confidence of a possible conflict
SUSPECT = 0.1  # a second opinion also hears the local judge's near misses, down to this confidence

When = float | str | date | None
"""Seconds since the epoch, an ISO 8601 text, a date or a datetime. Without a zone it is UTC."""


class ConflictFinder:
    """Keep one per conversation: called again with a grown history, it pays only for what is new.

    Scans raise `ModelUnavailableError` if the English models are needed and cannot be had. Any other failure gives a
    report that is not `complete`.
    """

    def __init__(
        self,
        settings: ConflictSettings | None = None,
        cache: Cache | None = None,
        llm: LLM | None = None,
        embedding: Embedding | None = None,
    ) -> None:
        self.settings = settings = settings or ConflictSettings()
        self._cache = MemoryCache() if cache is None else cache
        self._llm, self._embedding = llm, embedding
        floor = min(POSSIBLE if llm is None else SUSPECT, settings.threshold)
        self._local = LocalScanner(settings, self._cache, embedding, floor)
        self._lock = threading.Lock()
        judges = [] if llm is None else [llm_name(llm)]
        if llm is None or settings.llm_mode == "second_opinion":
            judges.insert(0, settings.nli_model)
        digest = text_key(msgspec.json.encode(settings).decode(), embedding_name(embedding) if embedding else "")
        self.signature = f"conflicts/{RULES} {' + '.join(judges)} {digest[:12]}"

    def scan(self, messages: Sequence[Message], progress: Progress = no_progress) -> ConflictReport:
        """The conflicts between messages. Unless an LLM's cap is hit, none depends on a later message."""
        judge = self._judge(progress)
        if judge and self.settings.llm_mode == "pipeline":
            return self._report(judge.judge(judge.extract(messages), self._embedding))
        with self._lock:
            found = self._local.scan(messages, progress)
        return self._report(judge.review(found) if judge else found)

    def scan_chunks(
        self,
        chunks: Sequence[str],
        progress: Progress = no_progress,
        *,
        dates: Sequence[When] | None = None,
        priorities: Sequence[float | None] | None = None,
        ids: Sequence[str] | None = None,
    ) -> ConflictReport:
        """The conflicts between chunks. The higher priority wins, then the newer date, then the later chunk."""
        if isinstance(chunks, str) or not all(isinstance(chunk, str) for chunk in chunks):
            raise FormatError("Chunks must be a list of texts.")
        for name, values in (("dates", dates), ("priorities", priorities), ("ids", ids)):
            if values is not None and len(values) != len(chunks):
                raise SpecError(f"There are {len(chunks)} chunks but {len(values)} {name}. Give one for each, or None.")
        if priorities is not None and not all(p is None or isinstance(p, int | float) for p in priorities):
            raise SpecError("A priority must be a number or None.")
        rankings = [priorities or [], [_seconds(when) for when in dates or []]]
        claims = []
        for index, chunk in enumerate(chunks):
            if text := chunk.strip():
                start, chunk_id = chunk.index(text), ids[index] if ids else str(index)
                claims.append(Claim(text, "rag_chunk", index, "user", chunk_id, start, start + len(text)))
        judge = self._judge(progress)
        if judge and self.settings.llm_mode == "pipeline":
            found = judge.judge(claims, self._embedding)
        else:
            found = self._local.scan_chunks(claims, progress)
            found = judge.review(found) if judge else found
        found.conflicts = [_decide(conflict, rankings) for conflict in found.conflicts]
        return self._report(found)

    def scan_session(self, session: Session, progress: Progress = no_progress) -> ConflictReport:
        """`scan` for a conversation, `scan_chunks` for a session of chunks."""
        messages = session.messages
        if session.format != "chunks":
            return self.scan(messages, progress)
        return self.scan_chunks(
            [message.text for message in messages],
            progress,
            dates=[message.time for message in messages],
            priorities=session.meta.get("priorities") or None,
            ids=[message.id for message in messages],
        )

    def _judge(self, progress: Progress) -> LLMJudge | None:
        return None if self._llm is None else LLMJudge(self._llm, self.settings, self._cache, progress)

    def _report(self, found: Scan) -> ConflictReport:
        notes = list(found.gaps)
        if not found.claims and not notes:
            notes.append("No statement was found to check. Questions, code, tool output and narration are left out.")
        threshold = self.settings.threshold
        return ConflictReport(
            found.claims,
            [conflict for conflict in found.conflicts if conflict.confidence >= threshold],
            possible=[conflict for conflict in found.conflicts if POSSIBLE <= conflict.confidence < threshold],
            complete=not found.gaps,
            notes=notes,
            judged_pairs=found.judged_pairs,
            signature=self.signature,
        )


def _decide(conflict: Conflict, rankings: list[Sequence[float | None]]) -> Conflict:
    """A ranking counts only if it has both chunks."""
    for ranks in filter(None, rankings):
        a, b = ranks[conflict.claim_a.source_turn], ranks[conflict.claim_b.source_turn]
        if a is not None and b is not None and a != b:
            return replace(conflict, winner="earlier" if a > b else "later")
    return conflict


def _seconds(when: When) -> float | None:
    if when is None or isinstance(when, int | float):
        return when
    try:
        moment = when if isinstance(when, date) else datetime.fromisoformat(when)
    except (TypeError, ValueError) as error:
        raise SpecError(f"Cannot read the date {when!r}. Write it as 2025-03-31 or 2025-03-31T14:00:00.") from error
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
