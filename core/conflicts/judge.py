"""Turns an NLI model's opinion of a pair, and what else is known about it, into a confidence.

The NLI model alone calls any two unrelated sentences a contradiction. A small logistic model weighs its verdict against
how alike the claims are, what kind of sentences they are, and how many claims the pair was picked from.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ctxlab.core.backends.nli import CONTRADICTION, NLIModel
from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.claims import Statement
from ctxlab.core.conflicts.quantities import compare_amounts
from ctxlab.core.progress import Progress

# Printed by `python -m benchmarks.findings_fit`.
WEIGHTS: dict[str, float] = {
    "bias": -1.72,
    "similarity": 1.29,
    "shared": 0.93,
    "covered": 0.75,
    "parallel": 1.48,
    "denial": 1.06,
    "amounts_clash": -0.76,
    "first_person": 1.54,
    "fragment": -1.75,
    "two_commands": 1.04,
    "unrelated_command": -1.69,
    "unrelated": -0.54,
    "dangling": 0.63,
    "same_subject": -0.17,
    "denial_of_shared": -0.24,
    "terse": 0.08,
    "request": -2.17,
    "conditional_rule": -1.29,
    "field": -0.39,
    "assistant_after_tools": -0.64,
    "work_in_progress": -1.5,
    "long_message": -1.35,
    "length": 0.07,
    "pool": -1.9,
    "not_nearest": -1.11,
    "stronger": 1.65,
    "weaker": 0.67,
}

LEAST_CONTRADICTION = 0.3  # the NLI model must give this much in one direction, whatever else speaks for the pair
WORTH_REVERSING = 0.02  # under it in the first direction, the second is not worth its time
SURE = 0.9975  # past this the NLI model's certainty says nothing more
LARGEST_POOL = 100  # the fit data has few larger ones

_VAGUE = {("it",), ("that",), ("this",), ("they",)}


class Pair(NamedTuple):
    a: Statement
    b: Statement
    similarity: float
    rank: int  # 0 if `a` is the claim nearest to `b`
    pool: int  # how many earlier claims `a` was picked from
    tool_runs: int  # between the two


def pair_features(pair: Pair) -> dict[str, float]:
    """What is known before the NLI model runs."""
    a, b = pair.a, pair.b
    shared = len(a.stems & b.stems)
    english = a.language == b.language == "english"
    commands = sum(s.clause.command if english else s.claim.type == "rule" for s in (a, b))
    first_person = all(cues.FIRST_PERSON.search(s.text) for s in (a, b))
    by_assistant = b.claim.role == "assistant"
    first, second = (s.words if english else list(s.text) for s in (a, b))
    parallel = SequenceMatcher(None, first, second, autojunk=False).ratio()
    return {
        "bias": 1,
        "similarity": 2 * min(pair.similarity, 0.75),
        "shared": shared > 0,
        "covered": shared / max(1, min(len(a.stems), len(b.stems))),
        "parallel": 2 * min(parallel, 0.75),
        "denial": b.negated and not a.negated,
        "amounts_clash": compare_amounts(a.amounts, b.amounts)[0],
        "first_person": first_person,
        "fragment": english and not (a.clause.verb and b.clause.verb),
        "two_commands": commands == 2 and not by_assistant,
        "unrelated_command": commands > 0 and not shared and pair.similarity < 0.3,
        "unrelated": not shared and pair.similarity < 0.3 and not first_person,
        "dangling": any(s.clause.subject in _VAGUE and not s.context for s in (a, b)),
        "same_subject": bool(a.clause.subject) and a.clause.subject == b.clause.subject,
        "denial_of_shared": shared > 0 and a.negated != b.negated,
        "terse": min(len(a.stems), len(b.stems)) < 2,
        "request": any(cues.REQUEST.search(s.text) for s in (a, b)),
        "conditional_rule": a.claim.role == "system" and bool(cues.CONDITION.search(a.text)),
        "field": by_assistant and any(cues.FIELD.match(s.text) for s in (a, b)),
        # An agent's tools change the very things that it reports on.
        "assistant_after_tools": by_assistant and pair.tool_runs > 0,
        "work_in_progress": by_assistant and pair.tool_runs > 0 and any(cues.WORK.search(s.claim.text) for s in (a, b)),
        "long_message": math.log(max(a.siblings, b.siblings, 3) / 3) * (a.claim.role != "system"),
        "length": math.log(len(a.text) + len(b.text)) - 4.5,
        "pool": math.log(min(pair.pool, LARGEST_POOL)) / 2,
        "not_nearest": pair.rank > 0,
    }


def verdict_features(forward: float, backward: float) -> dict[str, float]:
    """From the probabilities of contradiction in the two directions."""

    def scaled(probability: float) -> float:
        held = min(max(probability, 1 - SURE), SURE)
        return math.log(held / (1 - held)) / 5

    return {"stronger": scaled(max(forward, backward)), "weaker": scaled(min(forward, backward))}


def contradictions(pairs: Sequence[Pair], nli: NLIModel, progress: Progress, backward: bool = False) -> list[float]:
    texts = [(p.b.reading, p.a.reading) if backward else (p.a.reading, p.b.reading) for p in pairs]
    return [float(probability) for probability in nli.predict(texts, progress)[:, CONTRADICTION]]


def judge(pairs: Sequence[Pair], nli: NLIModel, floor: float, progress: Progress) -> list[tuple[Pair, float]]:
    """Each pair that the model was shown, with its confidence, or 0 if that is under `floor`.

    The model runs only on what could still reach `floor` if it were sure.
    """
    priors = [(pair, weigh(pair_features(pair))) for pair in pairs]
    hopeful = [(pair, prior) for pair, prior in priors if _confidence(prior, 1, 1) >= floor]
    forward = contradictions([pair for pair, _ in hopeful], nli, progress)
    undecided = [i for i, p in enumerate(forward) if p >= WORTH_REVERSING and _confidence(hopeful[i][1], p, 1) >= floor]
    backward = contradictions([hopeful[i][0] for i in undecided], nli, progress, backward=True)
    found = {i: _confidence(hopeful[i][1], forward[i], p) for i, p in zip(undecided, backward, strict=True)}
    return [(pair, found[i] if found.get(i, 0) >= floor else 0) for i, (pair, _) in enumerate(hopeful)]


def weigh(features: dict[str, float]) -> float:
    return sum(WEIGHTS.get(name, 0) * value for name, value in features.items())


def _confidence(prior: float, forward: float, backward: float) -> float:
    if max(forward, backward) < LEAST_CONTRADICTION:
        return 0
    return 1 / (1 + math.exp(-prior - weigh(verdict_features(forward, backward))))
