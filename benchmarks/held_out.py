"""The public sessions in two parts, by the hash of each file's name. Rules and weights saw only the first."""

from __future__ import annotations

import hashlib

from benchmarks.common import reference_data
from ctxlab.core import formats
from ctxlab.core.model import Session


def sessions(pattern: str, held_out: bool) -> list[Session]:
    paths = sorted(reference_data(pattern.partition("/")[0]).parent.glob(pattern))
    chosen = [path for path in paths if hashlib.sha256(path.name.encode()).digest()[0] % 2 == held_out]
    return [session for path in chosen for session in formats.read(path)]
