"""The scan that needs no key. It remembers the history that it last saw, and works only on what differs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec.structs import replace

from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.embedding import Embedding, SentenceTransformerEmbedding
from ctxlab.core.backends.nli import NLIModel
from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.candidates import Index
from ctxlab.core.conflicts.chunks import chunk_statements, echoes
from ctxlab.core.conflicts.claims import Statement, extract_statements, spoken_text
from ctxlab.core.conflicts.judge import Verdict, judge, shortlist
from ctxlab.core.conflicts.report import Claim, Conflict, ConflictSettings, Scan, in_order
from ctxlab.core.conflicts.wording import describe
from ctxlab.core.errors import ModelUnavailableError
from ctxlab.core.model import Message
from ctxlab.core.progress import Progress
from ctxlab.core.text.language import language_of
from ctxlab.core.text.wording import name_messages

# A replay scans before every turn, and must not wait for an absent network each time.
RETRY_SECONDS = 60
CLEARER = 0.25  # a second conflict of an outdated statement is a repeat, unless it is this much more confident
UNDO_REACH = 6  # how many messages back a "scrap that" may refer
_content = attrgetter("id", "role", "author", "parts")


@dataclass
class _Entry:
    """What one message or chunk gave."""

    statements: list[Statement]
    claims: list[Claim] = field(default_factory=list)
    undoes: bool = False  # it takes back something that was said
    tools_ran: bool = False  # in this message or an earlier one
    unread: bool = False  # some of it is in a language that no available model reads
    conflicts: list[Conflict] = field(default_factory=list)  # those in which it is the later side
    judged: int = 0


class LocalScanner:
    """Reports conflicts whose confidence is `floor` or more."""

    def __init__(self, settings: ConflictSettings, cache: Cache, embedding: Embedding | None, floor: float) -> None:
        self._settings, self._floor = settings, floor
        names = settings.embedding_model, settings.multilingual_embedding_model
        self._embeddings = [
            SentenceTransformerEmbedding(name, cache) if embedding is None else embedding for name in names
        ]
        self._judges = [NLIModel(name, cache) for name in (settings.nli_model, settings.multilingual_nli_model) if name]
        self._indexes = self._new_indexes()
        self._messages: list[Message] = []
        self._entries: list[_Entry] = []
        self._missing = ""  # why the multilingual models cannot be had
        self._retry_at = 0.0

    def scan(self, messages: Sequence[Message], progress: Progress) -> Scan:
        if self._retry_is_due():
            self._messages = []
        same = 0
        for old, new in zip(self._messages, messages, strict=False):
            if old is not new and _content(old) != _content(new):
                break
            same += 1
        del self._entries[same:], self._messages[same:]
        fresh: list[_Entry] = []
        for index in range(same, len(messages)):
            fresh.append(self._read(messages[index], index, any(e.tools_ran for e in fresh[-1:] or self._entries[-1:])))
        self._judge(self._entries, fresh, self._indexes, progress)
        self._entries += fresh
        self._messages = list(messages)
        return self._findings([claim for entry in self._entries for claim in entry.claims], self._entries, "message")

    def scan_chunks(self, chunks: list[Claim], progress: Progress) -> Scan:
        if self._retry_is_due():
            self._messages = []
        entries = [_Entry([]) for _ in range(chunks[-1].source_turn + 1 if chunks else 0)]
        for chunk in chunks:
            entries[chunk.source_turn] = self._entry(chunk_statements(chunk), chunk.text)
        self._judge([], entries, self._new_indexes(), progress)
        return self._findings(chunks, entries, "chunk")

    def _new_indexes(self) -> list[Index]:
        """For the English pairs, and for those with another language in them."""
        english, multilingual = self._embeddings
        least = self._settings.similarity_threshold
        return [Index(english, False, least), Index(multilingual, True, least)]

    def _retry_is_due(self) -> bool:
        due = bool(self._missing) and time.monotonic() >= self._retry_at
        self._missing = "" if due else self._missing
        return due

    def _read(self, message: Message, index: int, tools_ran: bool) -> _Entry:
        text = spoken_text(message, self._settings.roles)
        entry = self._entry(extract_statements(text, message.role, index, message.id), text)
        entry.undoes = message.role == "user" and bool(cues.UNDOING.search(text))
        entry.tools_ran = tools_ran or message.author == "tool" or bool(message.results)
        if entry.tools_ran and message.role == "assistant":  # an agent's tools change the things that it reports on
            entry.statements = [each for each in entry.statements if not cues.WORK.search(each.claim.text)]
        return entry

    def _entry(self, statements: list[Statement], text: str) -> _Entry:
        readable = ("english", "japanese", "other") if len(self._judges) > 1 else ("english",)
        kept = [statement for statement in statements if statement.language in readable]
        unread = len(kept) < len(statements) or language_of(text[:2000]) not in readable
        return _Entry(kept, [statement.claim for statement in kept], unread=unread)

    def _judge(self, old: list[_Entry], fresh: list[_Entry], indexes: list[Index], progress: Progress) -> None:
        """Fills in the fresh entries' conflicts."""
        if not any(entry.statements for entry in fresh):
            return
        entries = old + fresh
        statements = [statement for entry in entries for statement in entry.statements]
        first = sum(len(entry.statements) for entry in old)
        verdicts: list[Verdict] = []
        for mixed, index, model in zip((False, True), indexes, self._judges, strict=False):
            if mixed and self._missing:
                break
            try:
                pairs = shortlist(index.pairs(statements, first, progress), self._settings.pairs_per_message)
                verdicts += judge(pairs, model, progress)
            except ModelUnavailableError as error:
                if not mixed:
                    raise
                self._missing, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
        for verdict in verdicts:
            entries[verdict.pair.b.claim.source_turn].judged += 1
        found = [verdict for verdict in verdicts if verdict.confidence >= self._floor]
        if statements[0].claim.type == "rag_chunk":
            found += list(echoes(found, statements))
        for verdict in sorted(found, key=lambda verdict: -round(verdict.confidence, 3)):
            pair, confidence = verdict.pair, verdict.confidence
            a, b = pair.a.claim, pair.b.claim
            entry = entries[b.source_turn]
            # Between two messages, a sentence is in one conflict at most: its clearest.
            rivals = [c for c in entry.conflicts if c.claim_a.source_turn == a.source_turn]
            if not any(c.claim_a is a or c.claim_b is b for c in rivals):
                conflict = describe(a, b, confidence, self._settings.locale, (pair.a.text, pair.b.text))
                sentences = pair.a.sentence or a.text, pair.b.sentence or b.text
                sure = verdict.sure and conflict.outdated.separable
                entry.conflicts.append(replace(conflict, sentences=sentences, sure=sure))
        for entry in fresh:
            entry.conflicts = in_order(entry.conflicts)

    def _findings(self, claims: list[Claim], entries: list[_Entry], noun: str) -> Scan:
        gaps = []
        if unread := [index for index, entry in enumerate(entries) if entry.unread]:
            gaps.append(f"Text in {name_messages(unread, noun)} was not checked: the models cannot read its language.")
        not_english = [s.claim.source_turn for entry in entries for s in entry.statements if s.language != "english"]
        if self._missing and not_english:
            where = name_messages(not_english, noun)
            gaps.append(f"Text in {where} is not in English, and was not checked. {self._missing}")
        every = [conflict for entry in entries for conflict in entry.conflicts]
        conflicts = _settled(entries, self._settings.threshold) if noun == "message" else every
        return Scan(claims, conflicts, gaps, sum(entry.judged for entry in entries))


def _settled(entries: list[_Entry], threshold: float) -> list[Conflict]:
    """The conflicts less those that only repeat one. A change that its speaker takes back is no longer sure."""
    kept: list[Conflict] = []
    outdated: dict[Claim, Conflict] = {}
    for index, entry in enumerate(entries):
        if entry.undoes:
            kept = [replace(c, sure=False) if 0 < index - c.claim_b.source_turn <= UNDO_REACH else c for c in kept]
        for conflict in entry.conflicts:
            known = outdated.get(conflict.outdated)
            if known is None or conflict.sure > known.sure or conflict.confidence > known.confidence + CLEARER:
                kept.append(conflict)
                if conflict.confidence >= threshold:
                    outdated[conflict.outdated] = conflict
    return kept
