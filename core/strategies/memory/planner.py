"""Writes the notes that `memory`'s schedule calls for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ctxlab.core.backends.embedding import SentenceTransformerEmbedding
from ctxlab.core.billing.prompt_cache import PromptCache
from ctxlab.core.conflicts import ConflictFinder
from ctxlab.core.conflicts.report import QUICK
from ctxlab.core.errors import ModelUnavailableError
from ctxlab.core.model import new_message
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Services
from ctxlab.core.strategies.memory.archive import Archive, Quote, Scores
from ctxlab.core.strategies.memory.note import FOLDED, RECALLED, Note
from ctxlab.core.strategies.memory.outdated import Outdated
from ctxlab.core.strategies.memory.schedule import Checkpoint, Schedule
from ctxlab.core.text.language import language_of
from ctxlab.core.text.wording import count

EMBEDDED_CHARS = 600  # the opening of a message says what it is about
FEEDBACK, FEEDBACK_MESSAGES = 0.5, 3  # pseudo-relevance feedback


class MemoryPlanner:
    """Its plan depends on the history alone, whichever turns it was stepped at.

    Args:
        budget: The most tokens to send.
        services: The cache for the models, and the user's rulings on contradictions.
        use_models: Whether to recall by meaning and to look for outdated facts.
        once: Whether to make one checkpoint that fills the budget, since no turn follows.
    """

    def __init__(self, budget: int, services: Services, use_models: bool, once: bool = False) -> None:
        self._budget, self._services, self._once = budget, services, once
        self._models = _Models(services) if use_models else None
        self._problem = ""
        self._restart()

    def _restart(self) -> None:
        self._archive = Archive()
        self._schedule: Schedule | None = None
        self._written: Checkpoint | None = None
        self._recalled = 0
        self._quoted: set[Quote] = set()
        self._outdated = Outdated(self._archive)
        self._explained: set[int] = set()  # the folded messages whose reason says more than that

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        if self._once or (changed and changed[0] < len(self._archive.messages)):
            plan.clear()  # an earlier strategy has changed the past
            self._restart()
        checkpoint = self._follow(history)
        if checkpoint is None:
            return
        if checkpoint is not self._written:
            self._write_checkpoint(history, plan, checkpoint)
        for question, tokens in checkpoint.recalls[self._recalled :]:
            note = Note(RECALLED, self._archive, self._outdated, self._quoted, checkpoint.start)
            note.fill(self._bearing_on(history, question, checkpoint.start, tokens), tokens)
            self._insert(plan, question, note, "recalled for this message")
        self._recalled = len(checkpoint.recalls)
        if self._problem:
            plan.notes.append(f"memory went by words alone, and kept outdated facts: {self._problem}")

    def _follow(self, history: History) -> Checkpoint | None:
        archive, services = self._archive, self._services
        if self._schedule is None:
            fixed = history.tokens - sum(history.sizes)
            self._schedule = Schedule(self._budget - fixed, PromptCache(services.model, services.cache_seconds))
        for index in range(len(archive.messages), len(history)):
            if history.recording.messages[index].is_reply and index > self._schedule.end and not self._once:
                self._schedule.turn(history, index, archive.needs)
            archive.add(None if history.protection.is_lasting(index) else history.messages[index])
        if self._once:
            self._schedule.finish(history, archive.needs)
        elif len(history) > self._schedule.end:
            self._schedule.turn(history, len(history), archive.needs)
        return self._schedule.checkpoint

    def _write_checkpoint(self, history: History, plan: Plan, checkpoint: Checkpoint) -> None:
        archive, start = self._archive, checkpoint.start
        self._outdated, self._quoted, self._recalled = self._find_outdated(checkpoint.end), set(), 0
        if (question := checkpoint.question) is not None:  # it is sent whole, wherever it stands
            self._quoted = {Quote(question, number) for number in range(len(archive.passages[question]))}
        note = Note(FOLDED, archive, self._outdated, self._quoted, start)
        note.fill(archive.instructions(start), checkpoint.tokens)
        note.fill(archive.facts(start), checkpoint.fact_tokens)
        if checkpoint.question is not None and not self._once:
            room = checkpoint.tokens - checkpoint.fact_tokens
            note.fill(self._bearing_on(history, checkpoint.question, start, room), checkpoint.tokens)
        note.fill(archive.facts(start), checkpoint.tokens)
        if self._once:  # it was asked for a size
            note.fill(archive.newest(start), checkpoint.tokens, repeats=True)
        for index in list(plan.inserts):
            plan.uninsert(index)
        counts, removed = note.counts, {index for index in self._outdated.messages if index < start}
        explained = counts.keys() | removed
        for index in sorted({*range(self._written.start if self._written else 0, start), *self._explained, *explained}):
            if history.recording.messages[index].role != "system":
                plan.drop(
                    index, _fate(counts.get(index, 0), len(archive.passages[index]), index in removed, self._once)
                )
        self._written, self._explained = checkpoint, explained
        self._insert(plan, start, note, "stand in for the older messages")

    def _insert(self, plan: Plan, index: int, note: Note, purpose: str) -> None:
        if note.quotes:
            self._quoted |= note.quotes
            message = new_message(f"memory-{index}", "user", note.text)
            plan.insert(index, message, f"quotes from {count(len(note.counts), 'message')}, {purpose}")

    def _bearing_on(self, history: History, question: int, end: int, tokens: int) -> list[Quote]:
        text, meaning = history.recording.messages[question].text, None
        if self._models and end:
            try:
                meaning = self._models.similarities(self._archive, text, end)
            except ModelUnavailableError as error:
                self._models, self._problem = None, str(error)
        return self._archive.bearing_on(text, end, tokens, meaning)

    def _find_outdated(self, end: int) -> Outdated:
        if self._models:
            try:
                return self._models.outdated(self._archive, end)
            except ModelUnavailableError as error:
                self._models, self._problem = None, str(error)
        return Outdated(self._archive)


def _fate(quoted: int, passages: int, outdated: bool, once: bool) -> str:
    kept = (
        f"the note quotes {quoted} of its {count(passages, 'passage')}" if quoted else "a later question can recall it"
    )
    kept = "the note has no room for it" if once and not quoted else kept
    return f"folded: {kept}" + ", less what is surely outdated" * outdated


class _Models:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._settings = settings = services.conflict_settings or QUICK
        quick = replace(settings, roles=QUICK.roles, pairs_per_message=QUICK.pairs_per_message)
        self._finder = ConflictFinder(quick, services.cache)
        self._vectors: dict[str, tuple[Archive, Scores]] = {}

    def outdated(self, archive: Archive, end: int) -> Outdated:
        report = self._finder.scan(archive.messages[:end])
        return Outdated(
            archive, report.confirming(self._services.confirmed).without(self._services.dismissed).conflicts
        )

    def similarities(self, archive: Archive, question: str, end: int) -> Scores:
        settings = self._settings
        english = question.isascii() or language_of(question) == "english"
        name = settings.embedding_model if english else settings.multilingual_embedding_model
        embedding = SentenceTransformerEmbedding(name, self._services.cache)
        asked = embedding.encode([question[:EMBEDDED_CHARS]])[0]
        known, vectors = self._vectors.get(name, (None, np.zeros(0)))
        if known is not archive:
            vectors = np.zeros((0, len(asked)))
        if len(vectors) < end:
            texts = [message.text[:EMBEDDED_CHARS] for message in archive.messages[len(vectors) : end]]
            vectors = np.concatenate([vectors, embedding.encode(texts)])
        self._vectors[name] = archive, vectors
        # What all of a chat's messages share says nothing. The closest few then lend the question their words.
        mean = vectors[:end].mean(axis=0)
        centred, query = _unit(vectors[:end] - mean), _unit(asked - mean)
        closest = np.argsort(-(centred @ query).round(4), kind="stable")[:FEEDBACK_MESSAGES]
        similarities: Scores = centred @ (query + FEEDBACK * centred[closest].mean(axis=0))
        return similarities


def _unit(vectors: Scores) -> Scores:
    unit: Scores = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return unit
