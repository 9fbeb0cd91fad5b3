"""Boosted trees, read from `weights.json`. `python -m benchmarks.distill_fit` fits them."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

WEIGHTS = Path(__file__).with_name("weights.json")


class Forest:
    """Each tree is complete, and laid out level by level: node n leads to 2n + 1 and 2n + 2."""

    def __init__(self, fitted: dict[str, Any]) -> None:
        self._base = fitted["base"]
        self._features = np.array(fitted["features"], np.intp)
        self._thresholds = np.array(fitted["thresholds"], np.float32)
        self._leaves = np.array(fitted["leaves"])

    def chances(self, rows: NDArray[np.float32]) -> list[float]:
        trees, inner = self._features.shape
        first = np.arange(trees) * inner
        starts = np.arange(len(rows))[:, None] * rows.shape[1]
        nodes = np.zeros((len(rows), trees), np.intp)
        for _ in range(inner.bit_length()):
            at = first + nodes
            nodes = 2 * nodes + 1 + (rows.take(starts + self._features.take(at)) > self._thresholds.take(at))
        # Leaves are whole thousandths, so that no machine's way of adding up can change a cut.
        odds = self._leaves.take(np.arange(trees) * (inner + 1) + nodes - inner).sum(axis=1)
        return list((1 / (1 + np.exp(-(self._base + odds) / 1000))).round(6).tolist())


@cache
def forests() -> dict[str, Forest]:
    """For "line" and for "name"."""
    return {name: Forest(fitted) for name, fitted in json.loads(WEIGHTS.read_bytes()).items()}
