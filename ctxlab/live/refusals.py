"""The conversations in which a provider refused a pruned request."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ctxlab.live.failures import logged
from ctxlab.storage.decay import open_private

MAX_REFUSALS = 10_000  # one that was forgotten costs one more refused request


class Refusals:
    """Each is a hash that names a place in a conversation. With a `path`, they outlast a restart."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._places: deque[str] = deque(maxlen=MAX_REFUSALS)
        if path:
            with suppress(OSError):
                self._places.extend(path.read_text("ascii", "replace").split())

    def any_of(self, places: Iterable[str]) -> bool:
        return not set(self._places).isdisjoint(places)

    def add(self, place: str) -> None:
        self._places.append(place)
        if self._path:
            with logged(f"write {self._path}"), open(self._path, "a", encoding="ascii", opener=open_private) as file:
                file.write(f"\n{place}")
