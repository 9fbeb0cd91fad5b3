"""The live path through a chat whose messages form a tree, because replies were retried or questions edited."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def live_path(parents: Mapping[str, Any], times: Mapping[str, float], leaf: Any, root: Any = None) -> list[str]:
    """The ids from the root to `leaf` or, if that is not given, to the newest message that has no answer.

    Where a parent is missing from the file, the path goes on from the newest earlier message, so that nothing is lost.
    """
    answered = {parent for parent in parents.values() if isinstance(parent, str)}
    ends = sorted((id for id in parents if id not in answered), key=lambda id: times.get(id, 0.0))
    path: dict[str, None] = {}
    node = leaf if isinstance(leaf, str) and leaf in parents else next(reversed(ends), None)
    while node is not None and node not in path:
        path[node] = None
        parent = parents[node]
        if parent in (None, root) or not isinstance(parent, str):
            break
        if parent not in parents:
            limit = times.get(node, float("inf"))
            parent = next((id for id in reversed(ends) if id not in path and times.get(id, 0.0) <= limit), None)
        node = parent
    return list(reversed(path))
