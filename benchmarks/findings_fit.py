"""Fits the local judge's weights on the fit part of the data: python -m benchmarks.findings_fit CACHE_FILE

Each stage is fitted on the pairs that the stages before it let through. A label is on two messages or chunks, and
counts as found by its most confident pair of clauses.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from benchmarks.findings_examples import Label, chunk_examples, message_examples
from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.nli import MULTILINGUAL_NLI, SMALL_NLI, NLIModel
from ctxlab.core.conflicts import judge
from ctxlab.core.conflicts.filters import why_passed_over
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.conflicts.signals import Signals
from ctxlab.core.progress import no_progress
from ctxlab.core.text.english import word_set
from ctxlab.storage.store import Store

# How much a (clean, conflicting) label of each set counts. They set the trade between false alarms and misses.
IMPORTANCE = {
    "practical": (3, 2),
    "own": (2, 1.5),
    "japanese": (2, 2),
    "decode": (1.5, 2),
    "tau": (2, 0),
    "planted": (0, 1),
    "beam": (1, 3),
    "coding": (1, 0),
    "ramdocs": (1, 4),
    "qacc": (0.6, 3),
}
# A signal may count only in the direction that it was written for, which keeps a small set from teaching nonsense.
EITHER_WAY = word_set(
    """bias rivals denial later_denial rival_dates rival_years other_kind by_assistant system context japanese
    two_commands preference copula asked inferred both_negated bare_answer yes_no screened forward backward
    same_but_for_denial same_but_for_value same_but_for_slot forward_value stronger pronouns"""
)
AGAINST = word_set(
    """length not_nearest far_rank other_subject one_other_subject fragment two_points denial_and_point
    other_kind_and_point other_name_and_point slot_in_subject rival_names other_names rival_subjects also one_of_many
    many_verb other_time status refusal technical progress pool_plan other_definite unrelated_command unrelated
    request intent conditional_rule field assistant_after_tools work_in_progress long_message pool pool_unshared
    pool_no_point pool_no_value one_elsewhere known_name spelled_alike nearly_equal other_kind_of_value rival_codes
    among_numbers listed numbered scrap screened_entailed entailed entailed_backward pool_denial_unproven
    pool_value_unproven pool_slot_unproven apart_without_denial apart_without_value apart_without_slot"""
)
CAUTION = 0.4  # log odds taken off the last stage for messages: a false alarm counts as one and a half misses
LABEL_NOISE = 0.02
RIDGE = 0.5
SHARPNESS = 3  # of the soft maximum over a label's pairs


def fit(labels: Sequence[Label], signals: Sequence[Signals]) -> Signals:
    names = sorted({name for each in signals for name in each})
    features = csr_array(np.array([[each.get(name, 0) for name in names] for each in signals], dtype=float))
    bags = {label: n for n, label in enumerate(dict.fromkeys(labels))}
    bag = np.array([bags[label] for label in labels])
    conflict = np.array([label.conflict for label in bags])
    importance = np.array([IMPORTANCE[label.source][label.conflict] for label in bags])

    def loss(weights: Any) -> tuple[float, Any]:
        raised = np.exp(SHARPNESS * np.clip(features @ weights, -50, 50))
        total = np.bincount(bag, raised)
        confidence = 1 / (1 + total ** (-1 / SHARPNESS))
        likelihood = LABEL_NOISE * conflict + (1 - LABEL_NOISE) * np.where(conflict, confidence, 1 - confidence)
        slope = importance * np.where(conflict, -1, 1) * (1 - LABEL_NOISE) * confidence * (1 - confidence) / likelihood
        shrunk = weights * (np.array(names) != "bias")
        value = RIDGE * shrunk @ shrunk - importance @ np.log(likelihood)
        return value, features.T @ (slope[bag] * raised / total[bag]) + 2 * RIDGE * shrunk

    bounds = [(None, None) if name in EITHER_WAY else (None, 0) if name in AGAINST else (0, None) for name in names]
    weights = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


def fit_stages(examples: Iterable[tuple[Label, Pair]], cache: Cache) -> dict[str, Signals]:
    english = judge.Readers(NLIModel(SMALL_NLI, cache), NLIModel(cache=cache), no_progress)
    other = judge.Readers(NLIModel(MULTILINGUAL_NLI, cache), NLIModel(MULTILINGUAL_NLI, cache), no_progress)
    labels = {judge.Verdict(p, judge.wording_signals(p)): label for label, p in examples if not why_passed_over(p)}
    weights: dict[str, Signals] = {}

    def refit(stage: str, verdicts: list[judge.Verdict]) -> None:
        print(f"{stage}: {len(verdicts)} pairs", flush=True)
        weights[stage] = fit([labels[v] for v in verdicts], [v.signals for v in verdicts])
        for verdict in verdicts:
            verdict.confidence = judge.confidence(verdict.signals, weights[stage])

    refit("wording", list(labels))
    hopeful = judge.shortlist(labels)
    for name, stage in judge.STAGES.items():
        hopeful = [verdict for verdict in hopeful if verdict.confidence >= stage.least]
        stage.measure([verdict for verdict in hopeful if verdict.pair.english], english)
        stage.measure([verdict for verdict in hopeful if not verdict.pair.english], other)
        refit(name, hopeful)
    return weights


def main() -> None:
    cache = Store(sys.argv[1]).cache
    weights = {
        "messages": fit_stages(message_examples(cache), cache),
        "chunks": fit_stages(chunk_examples(cache), cache),
    }
    *_, last = weights["messages"].values()
    last["bias"] = round(last["bias"] - CAUTION, 2)
    Path(judge.__file__).with_name("weights.json").write_text(
        json.dumps(weights, indent=1, sort_keys=True) + "\n", encoding="utf-8"
    )


if __name__ == "__main__":
    main()
