"""The drift analysis of one session."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from ctxlab.core.backends.cache import Cache, text_key
from ctxlab.core.backends.embedding import Embedding, SentenceTransformerEmbedding, embedding_name
from ctxlab.core.drift.alignment import reply_alignment
from ctxlab.core.drift.fingerprint import level_of
from ctxlab.core.drift.report import Departure, DriftPoint, DriftReport, DriftSettings
from ctxlab.core.drift.scores import fingerprint_scores
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress

RULES = 1  # raise it when a change makes stored reports stale


def signature(
    settings: DriftSettings | None = None, anchors: Mapping[str, str] | None = None, embedder: Embedding | None = None
) -> str:
    """Names the rules, models, settings and anchors behind a report. It loads nothing."""
    settings = settings or DriftSettings()
    model = embedding_name(embedder) if embedder else settings.embedding_model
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
    """Score every turn and find where lasting departures begin."""
    settings = settings or DriftSettings()
    signed = signature(settings, anchors, embedder)
    embedder = embedder or SentenceTransformerEmbedding(settings.embedding_model, cache)
    turns = session.turns
    scores = fingerprint_scores(session, embedder, progress)
    scores = [(1.0, 1.0)] * (len(turns) - len(scores)) + scores
    opening = [m.text for m in session.messages[:6]]
    points = [
        DriftPoint(i, s, r, level_of(s), *reply_alignment(session.messages[i].text, opening, embedder, anchors))
        for i, (s, r) in zip(turns, scores, strict=True)
    ]
    departures = []
    run: list[int] = []
    for point in [*points, None]:
        if point and point.alignment < settings.threshold:
            run.append(point.index)
            continue
        if len(run) >= settings.min_replies:
            text = f"{len(run)} replies in a row were far from the opening."
            departures.append(Departure(run[0], point.index if point else None, (), (), tuple(run[:3]), text))
        run = []
    notes = [] if turns else ["The session has no replies, so there is nothing to score."]
    return DriftReport(points, [d.start for d in departures], departures, settings.threshold, True, notes, signed)
