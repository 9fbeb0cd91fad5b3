"""How long work reports on itself."""

from __future__ import annotations

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (what is being done, steps done, steps in all; 0 if unknown). It may raise `CancelledError`."""


def no_progress(label: str, done: int, total: int) -> None:
    """The default `Progress`: nobody is watching."""
