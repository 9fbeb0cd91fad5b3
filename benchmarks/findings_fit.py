"""Fits the local judge's weights on the fit part of the data: python -m benchmarks.findings_fit CACHE_FILE

Labels are on messages, not sentences, so a labelled pair of messages counts as found by its most confident pair.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from benchmarks import findings_data as data
from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.embedding import SentenceTransformerEmbedding
from ctxlab.core.backends.nli import SMALL_NLI, NLIModel
from ctxlab.core.conflicts import judge
from ctxlab.core.conflicts.candidates import Index, candidate_pairs
from ctxlab.core.conflicts.claims import extract_statements, spoken_text
from ctxlab.core.conflicts.report import SPEAKING_ROLES
from ctxlab.core.formats.wire.chat import read_messages
from ctxlab.core.model import Message
from ctxlab.core.progress import no_progress
from ctxlab.storage.store import Store

# How much a (clean, conflicting) example of each set counts. They set the trade between false alarms and misses.
IMPORTANCE = {
    "practical": (5, 1),
    "own": (2.5, 0.7),
    "decode": (2, 2.5),
    "tau": (1.5, 0),
    "planted": (0, 1),
    "coding": (3, 0),
}
LABEL_NOISE = 0.02
RIDGE = 0.5
CODING_SAMPLE = 6  # one pair in this many, to save time


class Example(NamedTuple):
    source: str
    case: int
    group: tuple[int, int]  # pairs with the same source, case and group share one label
    conflict: bool
    pair: judge.Pair
    features: dict[str, float]


def pairs_of(messages: Sequence[Message], cache: Cache, only: int | None = None) -> list[judge.Pair]:
    """The candidate pairs of a session, or those whose later side is in message `only`."""
    found = [extract_statements(spoken_text(m, SPEAKING_ROLES), m.role, i, m.id) for i, m in enumerate(messages)]
    found = [[s for s in each if s.language == "english"] for each in found[: None if only is None else only + 1]]
    runs = accumulate(int(m.author == "tool") for m in messages)
    tool_runs = [count for each, count in zip(found, runs, strict=False) for _ in each]
    statements = [statement for each in found for statement in each]
    index, first = Index(SentenceTransformerEmbedding(cache=cache)), sum(map(len, found[: only or 0]))
    return candidate_pairs(
        statements, tool_runs, first, index, mixed=False, least_similarity=None, progress=no_progress
    )


def _labelled(cache: Cache) -> Iterator[Example]:
    chats = {
        "practical": data.practical(),
        "own": data.own_cases() + data.own_chats("fit"),
        "decode": data.decode("fit"),
        "planted": list(data.planted("fit")),
        "tau": [data.Case(name, chat, set()) for name, chat in data.tau_sessions("fit").items()],
    }
    for source, cases in chats.items():
        for n, case in enumerate(cases):
            only = {"decode": len(case.messages) - 1, "planted": max(case.conflicts, default=(0, 0))[1]}.get(source)
            for pair in pairs_of(read_messages(case.messages).messages, cache, only):
                group = (0 if source == "decode" else pair.a.claim.source_turn, pair.b.claim.source_turn)
                yield Example(source, n, group, group in case.conflicts, pair, judge.pair_features(pair))
    for n, session in enumerate(data.coding_sessions("fit")):
        for pair in pairs_of(session.messages, cache)[::CODING_SAMPLE]:
            group = pair.a.claim.source_turn, pair.b.claim.source_turn
            yield Example("coding", n, group, False, pair, judge.pair_features(pair))


def examples(cache: Cache) -> list[Example]:
    """The pairs to which the NLI model gives enough contradiction for the weights to matter."""
    found = [e for e in _labelled(cache) if IMPORTANCE[e.source][e.conflict]]
    nli = NLIModel(cache=cache)
    kept: list[tuple[Example, tuple[float, ...]]] = [(example, ()) for example in found]
    for model, backward in ((NLIModel(SMALL_NLI, cache), False), (nli, False), (nli, True)):
        said = judge.contradictions([example.pair for example, _ in kept], model, no_progress, backward)
        kept = [
            (e, (*so_far, p))
            for (e, so_far), p in zip(kept, said, strict=True)
            if backward or p >= judge.WORTH_GOING_ON
        ]
    return [
        example._replace(features=example.features | judge.verdict_features(*verdicts))
        for example, verdicts in kept
        if max(verdicts[1:]) >= judge.LEAST_CONTRADICTION
    ]


def fit(found: Sequence[Example]) -> dict[str, float]:
    names = list(found[0].features)
    features = np.array([[e.features[name] for name in names] for e in found], dtype=float)
    bags = {key: n for n, key in enumerate(dict.fromkeys(e[:4] for e in found))}
    bag = np.array([bags[e[:4]] for e in found])
    label = np.array([conflict for *_, conflict in bags])
    importance = np.array([IMPORTANCE[source][conflict] for source, *_, conflict in bags])

    def loss(weights: Any) -> tuple[float, Any]:
        raised = np.exp(2 * features @ weights)  # a soft maximum over each bag
        total = np.bincount(bag, raised)
        confidence = np.sqrt(total) / (1 + np.sqrt(total))
        likelihood = LABEL_NOISE + (1 - 2 * LABEL_NOISE) * np.where(label, confidence, 1 - confidence)
        slope = importance * np.where(label, -1, 1) * (1 - 2 * LABEL_NOISE) * confidence * (1 - confidence) / likelihood
        shrunk = weights * (np.array(names) != "bias")
        value = RIDGE * shrunk @ shrunk - importance @ np.log(likelihood)
        return value, features.T @ (slope[bag] * raised / total[bag]) + 2 * RIDGE * shrunk

    weights = minimize(loss, np.zeros(len(names)), jac=True).x
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


if __name__ == "__main__":
    print(fit(examples(Store(sys.argv[1]).cache)))
