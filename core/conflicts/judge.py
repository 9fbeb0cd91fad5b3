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

# Fitted by `python -m benchmarks.findings_fit`.
WEIGHTS: dict[str, float] = {
    "bias": -2.11,
    "similarity": 0.94,
    "shared": 0.7,
    "covered": 0.93,
    "parallel": 1.99,
    "denial": 0.61,
    "amounts_clash": -1.29,
    "first_person": 0.99,
    "fragment": -1.15,
    "two_commands": -0.15,
    "unrelated_command": -1.67,
    "unrelated": -0.39,
    "request": -1.77,
    "conditional_rule": -0.7,
    "field": -0.75,
    "assistant_after_tools": -0.04,
    "work_in_progress": -1.09,
    "long_message": -1.39,
    "pool": -1.81,
    "not_nearest": -1.17,
    "screened": 0.23,
    "stronger": 1.24,
    "weaker": 0.62,
}

LEAST_CONTRADICTION = 0.3  # the NLI model must give this much in one direction, whatever else speaks for the pair
WORTH_GOING_ON = 0.01  # a pair that either model first puts under this is dropped
ALWAYS_READ = 0.6  # the small model misses reworded instructions, so pairs this similar go on whatever it says
SURE = 0.9975  # past this the NLI model's certainty says nothing more
# The more claims a pair was picked from, the likelier a chance match. Outside these sizes the fit data shows no trend.
SMALLEST_POOL, LARGEST_POOL = 6, 100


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
        "request": any(cues.REQUEST.search(s.text) for s in (a, b)),
        "conditional_rule": a.claim.role == "system" and bool(cues.CONDITION.search(a.text)),
        "field": by_assistant and any(cues.FIELD.match(s.text) for s in (a, b)),
        # An agent's tools change the very things that it reports on.
        "assistant_after_tools": by_assistant and pair.tool_runs > 0,
        "work_in_progress": by_assistant and pair.tool_runs > 0 and any(cues.WORK.search(s.claim.text) for s in (a, b)),
        "long_message": 0.0 if a.claim.role == "system" else math.log(max(a.siblings, b.siblings, 3) / 3),
        "pool": math.log(min(max(pair.pool, SMALLEST_POOL), LARGEST_POOL) / SMALLEST_POOL),
        "not_nearest": pair.rank > 0,
    }


def verdict_features(screened: float, forward: float, backward: float) -> dict[str, float]:
    """From the probabilities of contradiction: the small model's, and the main model's in each direction."""

    def scaled(probability: float) -> float:
        held = min(max(probability, 1 - SURE), SURE)
        return math.log(held / (1 - held)) / 5

    weaker, stronger = sorted((forward, backward))
    return {"screened": scaled(screened), "stronger": scaled(stronger), "weaker": scaled(weaker)}


def contradictions(pairs: Sequence[Pair], nli: NLIModel, progress: Progress, backward: bool = False) -> list[float]:
    texts = [(p.b.reading, p.a.reading) if backward else (p.a.reading, p.b.reading) for p in pairs]
    return [float(probability) for probability in nli.predict(texts, progress)[:, CONTRADICTION]]


def judge(
    pairs: Sequence[Pair], nli: NLIModel, screen: NLIModel | None, floor: float, progress: Progress
) -> list[tuple[Pair, float]]:
    """Each pair that a model was shown, with its confidence, or 0 if that is under `floor`.

    Each step runs only on the pairs that could still reach `floor` if the later steps were sure.
    """
    priors = [weigh(pair_features(pair)) for pair in pairs]
    verdicts = [[1.0, 1.0, 1.0] for _ in pairs]

    def confidence(i: int) -> float:
        screened, forward, backward = verdicts[i]
        screened_out = screened < WORTH_GOING_ON and pairs[i].similarity < ALWAYS_READ
        if screened_out or forward < WORTH_GOING_ON or max(forward, backward) < LEAST_CONTRADICTION:
            return 0
        return 1 / (1 + math.exp(-priors[i] - weigh(verdict_features(*verdicts[i]))))

    shown = hopeful = [i for i in range(len(pairs)) if confidence(i) >= floor]
    for step, (model, backward) in enumerate(((screen or nli, False), (nli, False), (nli, True))):
        probabilities = contradictions([pairs[i] for i in hopeful], model, progress, backward)
        for i, probability in zip(hopeful, probabilities, strict=True):
            verdicts[i][step] = probability
        hopeful = [i for i in hopeful if confidence(i) >= floor]
    return [(pairs[i], confidence(i) if confidence(i) >= floor else 0) for i in shown]


def weigh(features: dict[str, float]) -> float:
    return sum(WEIGHTS.get(name, 0) * value for name, value in features.items())
