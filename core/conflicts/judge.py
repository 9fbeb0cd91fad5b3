"""Judges pairs in stages, each dearer than the last, and drops a pair as soon as it looks hopeless.

An NLI model alone calls any two unrelated sentences a contradiction. At each stage a small logistic model weighs all
that is known so far. `python -m benchmarks.findings_fit` writes the weights.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from ctxlab.core.backends.nli import CONTRADICTION, ENTAILMENT, NLIModel
from ctxlab.core.conflicts.chunk_signals import chunk_signals
from ctxlab.core.conflicts.filters import pass_over
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.conflicts.signals import Signals
from ctxlab.core.conflicts.speech_signals import speech_signals
from ctxlab.core.progress import Progress

# The most pairs of one later claim that a model reads. Retrieved chunks often repeat one another, so they get more.
MOST_READ = {"messages": 3, "chunks": 8}
# The confidence, from the wording alone, that is worth a model's time. Passages are longer, and so dearer to read.
LEAST_PROMISE = {"messages": 0.05, "chunks": 0.1}
SURE = 0.9975  # past this an NLI model's certainty says nothing more


class Readers(NamedTuple):
    screen: NLIModel
    main: NLIModel
    progress: Progress


@dataclass(eq=False)
class Verdict:
    pair: Pair
    signals: Signals
    confidence: float = 0


def _log_odds(probability: float) -> float:
    held = min(max(float(probability), 1 - SURE), SURE)
    return math.log(held / (1 - held)) / 5


def _screen(verdicts: Sequence[Verdict], readers: Readers) -> None:
    rows = readers.screen.predict([v.pair.texts for v in verdicts], readers.progress)
    for verdict, row in zip(verdicts, rows, strict=True):
        verdict.signals["screened"] = _log_odds(row[CONTRADICTION])
        verdict.signals["screened_entailed"] = float(row[ENTAILMENT])


def _same_property(verdicts: Sequence[Verdict], readers: Readers) -> None:
    texts = [(verdict, levelled) for verdict in verdicts if (levelled := verdict.pair.levelled)]
    rows = readers.screen.predict([levelled for _, levelled in texts], readers.progress)
    for (verdict, _), row in zip(texts, rows, strict=True):
        point = "denial" if verdict.pair.denied else "value" if verdict.pair.rivals else "slot"
        verdict.signals[f"same_but_for_{point}"] = 1 + _log_odds(row[ENTAILMENT])
        verdict.signals[f"pool_{point}_unproven"] = verdict.signals["pool"] * (1 - float(row[ENTAILMENT]))
        verdict.signals[f"apart_without_{point}"] = float(row[CONTRADICTION])


def _forward(verdicts: Sequence[Verdict], readers: Readers) -> None:
    rows = readers.main.predict([v.pair.texts for v in verdicts], readers.progress)
    for verdict, row in zip(verdicts, rows, strict=True):
        verdict.signals["forward"] = _log_odds(row[CONTRADICTION])
        verdict.signals["forward_value"] = verdict.signals["forward"] * verdict.signals.get("rivals", 0)
        verdict.signals["entailed"] = float(row[ENTAILMENT])


def _backward(verdicts: Sequence[Verdict], readers: Readers) -> None:
    rows = readers.main.predict([v.pair.texts[::-1] for v in verdicts], readers.progress)
    for verdict, row in zip(verdicts, rows, strict=True):
        backward = _log_odds(row[CONTRADICTION])
        verdict.signals["backward"] = backward
        sure = max(min(backward, verdict.signals["forward"]), 0)
        verdict.signals["sure"] = sure
        verdict.signals["sure_and_alike"] = sure * verdict.signals["covered"]
        verdict.signals["pool_sure_and_alike"] = sure * verdict.signals["covered_larger"] * verdict.signals["pool"]
        verdict.signals["stronger"] = max(backward, verdict.signals["forward"])
        verdict.signals["entailed_backward"] = float(row[ENTAILMENT])


class Stage(NamedTuple):
    measure: Callable[[Sequence[Verdict], Readers], None]
    least: float  # the confidence that a pair needs to come to this stage


STAGES = {
    "same_property": Stage(_same_property, 0),
    "screen": Stage(_screen, 0.04),
    "forward": Stage(_forward, 0.08),
    "backward": Stage(_backward, 0.12),
}


def source_of(pair: Pair) -> str:
    return "chunks" if pair.b.claim.type == "rag_chunk" else "messages"


def wording_signals(pair: Pair) -> Signals:
    return chunk_signals(pair) if source_of(pair) == "chunks" else speech_signals(pair)


@cache
def _weights() -> dict[str, dict[str, Signals]]:
    """By source, then by stage."""
    return dict(json.loads(files(__package__).joinpath("weights.json").read_text(encoding="utf-8")))


def confidence(signals: Signals, weights: Signals) -> float:
    return 1 / (1 + math.exp(-sum(weight * signals.get(name, 0) for name, weight in weights.items())))


def shortlist(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """For each later claim, the pairs whose wording is the most promising."""
    kept = []
    for _, group in groupby(verdicts, lambda verdict: id(verdict.pair.b)):
        for place, verdict in enumerate(sorted(group, key=lambda verdict: -verdict.confidence)):
            if verdict.confidence < LEAST_PROMISE[source_of(verdict.pair)]:
                pass_over(verdict.pair, "unlike wording")
            elif place >= MOST_READ[source_of(verdict.pair)]:
                pass_over(verdict.pair, "likelier pairs came first")
            else:
                kept.append(verdict)
    return kept


def judge(pairs: Iterable[Pair], readers: Readers) -> list[Verdict]:
    """Each pair that a model was shown. One that was dropped on the way has a confidence of 0."""

    def weigh(verdict: Verdict, stage: str) -> Verdict:
        verdict.confidence = confidence(verdict.signals, _weights()[source_of(verdict.pair)][stage])
        return verdict

    shown = hopeful = shortlist(weigh(Verdict(pair, wording_signals(pair)), "wording") for pair in pairs)
    for name, stage in STAGES.items():
        for verdict in hopeful:
            if verdict.confidence < stage.least:
                pass_over(verdict.pair, f"confidence {verdict.confidence:.2f} before the stage {name}")
                verdict.confidence = 0
        hopeful = [verdict for verdict in hopeful if verdict.confidence]
        stage.measure(hopeful, readers)
        for verdict in hopeful:
            weigh(verdict, name)
    return shown
