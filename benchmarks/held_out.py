"""The public sessions in two parts, by the hash of each file's name. Rules and weights saw only the first."""

from __future__ import annotations

from benchmarks.common import reference_data
from benchmarks.corpus import is_held_out
from ctxlab.core import formats
from ctxlab.core.model import Session


def sessions(pattern: str, held_out: bool | None) -> list[Session]:
    """None asks for both parts."""
    paths = sorted(reference_data(pattern.partition("/")[0]).parent.glob(pattern))
    chosen = [path for path in paths if held_out in (None, is_held_out(path))]
    return [session for path in chosen for session in formats.read(path)]
