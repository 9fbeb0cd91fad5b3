"""The drift analysis of one session."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.embedding import ENGLISH_EMBEDDING, Embedding, SentenceTransformerEmbedding, embedding_name
from ctxlab.core.drift.alignment import alignments
from ctxlab.core.drift.explain import describe
from ctxlab.core.drift.fingerprint import level_of
from ctxlab.core.drift.onsets import find_excursions
from ctxlab.core.drift.report import DriftPoint, DriftReport, DriftSettings
from ctxlab.core.drift.scores import Scores, fingerprint_scores
from ctxlab.core.drift.tasks import task_starts, tasks_of
from ctxlab.core.drift.terms import terms_of
from ctxlab.core.drift.turns import DriftTurn, read_turns
from ctxlab.core.errors import ModelUnavailableError, SpecError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.text.keys import text_key
from ctxlab.core.text.language import language_of

RULES = 5  # raise it when a change makes stored reports stale
# Up to this share, replies in other languages are flagged, rather than the whole session read by a weaker model.
NON_ENGLISH_SHARE = 0.2
LANGUAGE_CHARS = 1000  # enough of a reply to tell its language


def signature(
    settings: DriftSettings | None = None, anchors: Mapping[str, str] | None = None, embedder: Embedding | None = None
) -> str:
    """Names the rules, models, settings and anchors behind a report. It loads nothing."""
    settings = settings or DriftSettings()
    model = settings.embedding_model if embedder is None else embedding_name(embedder)
    named = [text for item in sorted((anchors or {}).items()) for text in item]
    return f"drift/{RULES} {model} {text_key(msgspec.json.encode(settings).decode(), *named)[:12]}"


def analyze(
    session: Session,
    embedder: Embedding | None = None,
    anchors: Mapping[str, str] | None = None,
    progress: Progress = no_progress,
    *,
    settings: DriftSettings | None = None,
    cache: Cache | None = None,
) -> DriftReport:
    """Score every turn and find where lasting departures begin.

    Without an `embedder`, models are chosen by `settings` and by the session's language, and use `cache`.
    Raises `ModelUnavailableError` if there is something to score and the main model cannot be had.
    """
    settings, anchors = settings or DriftSettings(), anchors or {}
    if not isinstance(anchors, Mapping) or not all(isinstance(text, str) for item in anchors.items() for text in item):
        raise SpecError('Anchors must map names to texts, as in {"billing": "Invoices, refunds and payment methods"}.')
    signed = signature(settings, anchors, embedder)
    opening, turns, length = read_turns(session)
    if not turns:
        return DriftReport([], [], [], settings.threshold, notes=["There are no replies to score."], signature=signed)

    scorer = SentenceTransformerEmbedding(settings.embedding_model, cache) if embedder is None else embedder
    scores = fingerprint_scores(session, scorer, progress)
    notes = [] if scores else ["The fingerprint needs five opening messages. Until then, scores are 1.0."]
    scores[:0] = [(1.0, 1.0)] * (len(turns) - len(scores))

    later = [turn for turn in turns[length:] if turn.weight]
    languages = [language_of(turn.text[:LANGUAGE_CHARS]) for turn in later]
    english_only = embedding_name(scorer).rpartition("/")[2] == ENGLISH_EMBEDDING
    unread = {"unreadable", "japanese", "other"} if english_only else {"unreadable"}
    multilingual = sum(language in ("japanese", "other") for language in languages) > NON_ENGLISH_SHARE * len(later)
    matches = None
    if embedder is None and english_only and settings.multilingual_model and multilingual:
        reader = SentenceTransformerEmbedding(settings.multilingual_model, cache)
        try:
            matches = alignments([turn.text for turn in later], opening, reader, anchors, progress)
        except ModelUnavailableError as error:
            notes.append(str(error))
        else:
            unread = {"unreadable"}
            notes.append(
                f"Alignment and onsets come from {reader.model_name}. The fingerprint scores come from "
                f"{ENGLISH_EMBEDDING}, which reads only English, so they say little here."
            )
    matches = matches or alignments([turn.text for turn in later], opening, scorer, anchors, progress)
    for turn, language, match in zip(later, languages, matches, strict=True):
        if language in unread:
            turn.weight, turn.terms = 0, []
        else:
            turn.alignment, turn.anchor = match
    if skipped := sum(language in unread for language in languages):
        notes.append(
            f"{skipped} of {len(turns)} replies are in a language that the model cannot read, and were not checked."
        )
    elif sum(turn.weight for turn in later) < settings.min_replies:
        notes.append(
            f"The session is too short for an onset, which takes {settings.min_replies} replies after the opening."
        )

    excursions = find_excursions(turns, length, [terms_of(text) for text in anchors.values()], settings)
    departures = [describe(turns, excursion, excursions) for excursion in excursions]
    onsets = [departure.start for departure in departures]
    points = _points(turns, length, scores)
    # A lasting change of subject that the user asked for is a new task, even in a chat that names no file or id.
    asked = [one.start - 1 for one in departures if one.recovery is None and session.messages[one.start - 1].typed]
    starts = task_starts(session.messages, asked)
    tasks = tasks_of(session.messages, starts)
    return DriftReport(points, onsets, departures, settings.threshold, not skipped, notes, signed, starts, tasks)


def _points(turns: list[DriftTurn], opening: int, scores: list[Scores]) -> list[DriftPoint]:
    points = []
    shown = turns[0]
    for position, (turn, (score, recent)) in enumerate(zip(turns, scores, strict=True)):
        measured = position >= opening and turn.weight > 0
        shown = turn if measured else shown
        points.append(DriftPoint(turn.index, score, recent, level_of(score), shown.alignment, shown.anchor, measured))
    return points
