"""Fits the trees that tell `distill` what later replies will need.

`python -m benchmarks.distill_fit` rewrites core/strategies/distill/weights.json. It needs scikit-learn.
"""

from __future__ import annotations

import json
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from benchmarks.corpus import fitting_sessions, owner_of
from ctxlab.core import formats
from ctxlab.core.model import Session
from ctxlab.core.pruning.plan import History
from ctxlab.core.pruning.protection import Protection
from ctxlab.core.pruning.recording import Recording
from ctxlab.core.replay.needs import Need, Needs
from ctxlab.core.strategies.distill.activity import Activity
from ctxlab.core.strategies.distill.forest import WEIGHTS, Forest
from ctxlab.core.strategies.distill.pieces import Piece, pieces_of
from ctxlab.core.strategies.distill.scoring import LineScorer
from ctxlab.core.text.literals import bare_line
from ctxlab.core.turns import steps
from ctxlab.sample_sessions import FOLDER

AGES = ((1, 3), (4, 12), (13, 30), (31, 80), (81, 160))  # in turns; each piece is looked at once in each range
UNNEEDED_KEPT = 0.12  # the share of the other rows that the fit is given
KINDS = ("line", "name")
TREES, DEPTH = 100, 4


class Rows(NamedTuple):
    features: np.ndarray
    needed: np.ndarray


def examples(session: Session) -> Iterator[tuple[str, Rows]]:
    """The lines and names of each piece at a few ages, and whether a later reply needed them from it."""
    needs, rng = Needs(session), random.Random(len(session.messages))
    last_needed = {(need.holder, need.key): turn for turn, found in enumerate(needs.by_turn) for need in found}
    for turn, step in enumerate(steps(session)):
        if step.restart:
            recording, activity = Recording(session.provider), Activity()
            history = History(recording, Protection(recording))
            due: dict[int, list[tuple[Piece, LineScorer]]] = {}
        for message in step.added:
            history.put(index := recording.add(message), message)
            found = pieces_of(history, index, activity.begin(message), (), inputs=True)
            activity.note(index, message, found, is_new=True)
            for piece in found:
                scorer = LineScorer(piece, activity)
                for ages in AGES:
                    due.setdefault(turn + rng.randint(*ages), []).append((piece, scorer))
        for piece, scorer in due.pop(turn, ()):
            holder, excerpt, candidates = (
                recording.messages[piece.index].id,
                piece.excerpt,
                scorer.candidates(history.messages),
            )
            lines = [[Need.key_of("line", bare_line(excerpt.lines[row]))] for row in candidates.rows]
            names = [excerpt.names[number].literals for number in candidates.names]
            for kind, items, features in zip(
                ("line", "name"), (lines, names), scorer.features(candidates), strict=True
            ):
                if items and features is not None:
                    needed = np.array(
                        [any(last_needed.get((holder, key), -1) >= turn for key in keys) for keys in items]
                    )
                    chosen = needed | np.array([rng.random() < UNNEEDED_KEPT for _ in items])
                    yield kind, Rows(features[chosen], needed[chosen])


def fit(rows: Sequence[Rows]) -> dict[str, Any]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, needed = (np.concatenate(column) for column in zip(*rows, strict=True))
    # Needs come in clusters, and one reading mends them all. Forty lines of one edit are not forty pieces of evidence.
    weights = np.concatenate([np.where(r.needed, max(1, r.needed.sum()) ** -0.25, 1 / UNNEEDED_KEPT) for r in rows])
    model = HistGradientBoostingClassifier(
        learning_rate=0.08,
        max_iter=TREES,
        max_depth=DEPTH,
        min_samples_leaf=200,
        l2_regularization=50,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    ).fit(features, needed, weights)
    # scikit-learn has no public view of these trees, so the result is checked against its own predictions.
    trees = [_complete(predictor.nodes) for (predictor,) in model._predictors]
    fitted = dict(zip(("features", "thresholds", "leaves"), zip(*trees, strict=True), strict=True))
    fitted["base"] = round(1000 * model._baseline_prediction.item())
    errors = np.abs(Forest(fitted).chances(features[:2000]) / model.predict_proba(features[:2000])[:, 1] - 1)
    assert np.median(errors) < 0.02, "the trees were not read rightly"
    return fitted


def _complete(nodes: np.ndarray) -> tuple[list[int], list[float], list[int]]:
    """A tree level by level. An early leaf is repeated down to the last level."""
    features, thresholds, level = [], [], [nodes[0]]
    for _ in range(DEPTH):
        features += [0 if node["is_leaf"] else int(node["feature_idx"]) for node in level]
        thresholds += [0.0 if node["is_leaf"] else float(f"{node['num_threshold']:.5g}") for node in level]
        level = [node if node["is_leaf"] else nodes[node[side]] for node in level for side in ("left", "right")]
    return features, thresholds, [round(1000 * float(node["value"])) for node in level]


def feature_means() -> dict[str, list[float]]:
    """The mean of each feature on a sample. The weights record these, so that a test sees a feature change."""
    found = list(examples(next(formats.read(FOLDER / "coding-agent.jsonl"))))
    matrices = {kind: np.concatenate([rows.features for own, rows in found if own == kind]) for kind in KINDS}
    return {kind: matrix.mean(axis=0, dtype=float).round(3).tolist() for kind, matrix in matrices.items()}


def weights(found: Sequence[tuple[str, Rows]]) -> dict[str, Any]:
    means = feature_means()
    return {kind: fit([rows for own, rows in found if own == kind]) | {"feature_means": means[kind]} for kind in KINDS}


def examples_by_owner() -> dict[str, list[tuple[str, Rows]]]:
    found: dict[str, list[tuple[str, Rows]]] = {}
    for session in fitting_sessions():
        found.setdefault(owner_of(session), []).extend(examples(session))
    return found


if __name__ == "__main__":
    fitted = weights([example for found in examples_by_owner().values() for example in found])
    WEIGHTS.write_text(json.dumps(fitted, separators=(",", ":")) + "\n")
