"""One detector's side of a `.decay` file and its journal."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from ctxlab.core.formats.readers.decay import DecayState
from ctxlab.live.failures import logged
from ctxlab.storage.decay import DecayFile
from ctxlab.storage.journal import Journal, RecordedCall

Change = Callable[[DecayState], DecayState]

MAX_UNSAVED = 50  # changes; more are folded into one, or a disk that is never writable would fill the memory

_open_files: weakref.WeakSet[DetectorFiles] = weakref.WeakSet()


class DetectorFiles:
    """Changes are applied to what is on disk at that moment, so other writers lose nothing.

    A change that cannot be saved holds in memory, and is saved with the next one that can.
    """

    def __init__(self, path: str | os.PathLike[str], journal: bool) -> None:
        self.file = DecayFile(path)
        self.state = DecayState()
        self.session = 1
        self._journal = Journal(self.file.journal) if journal else None
        self._unsaved: list[Change] = []
        self._unsaved_turns = 0
        self._lock = threading.Lock()
        self._thread = threading.local()
        _open_files.add(self)
        if self._journal:
            with logged(f"read {self.file.journal}"):
                self._journal.read_ahead()
        self._unsaved.append(self._count_session)
        if os.path.exists(self.file.path):  # a new file waits for its first call
            self.update(lambda state: state)

    def _count_session(self, state: DecayState) -> DecayState:
        self.session = state.session_count + 1
        return replace(state, session_count=self.session)

    @property
    def busy(self) -> bool:
        """Whether this thread is in mid-change, as it can be when the garbage collector ends a dropped stream."""
        return bool(getattr(self._thread, "busy", False))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._thread.busy = True
        try:
            with self._lock:
                yield
        finally:
            self._thread.busy = False

    def current(self) -> DecayState:
        """The state, with what other writers have done."""
        with self._locked():
            with logged(f"read {self.file.path}"):
                self.state = self._with_unsaved(self.file.read() or DecayState())
            return self.state

    def _with_unsaved(self, state: DecayState) -> DecayState:
        for change in self._unsaved:
            state = change(state)
        return state

    def update(self, change: Change, call: RecordedCall | None = None) -> DecayState:
        """Apply the change, and append the call to the journal. It does not raise."""
        with self._locked():
            self._unsaved.append(change)
            with logged(f"write {self.file.path}"), self.file.locked():
                self._save(call)
            if self._unsaved:
                self.state = change(self.state)
                self._unsaved_turns += call is not None
            if len(self._unsaved) > MAX_UNSAVED:
                self._unsaved = [partial(_catch_up, ours=self.state, turns=self._unsaved_turns, session=self.session)]
            return self.state

    def _save(self, call: RecordedCall | None) -> None:
        stored = self.file.read_or_set_aside() or DecayState()
        if call and self._journal:  # first, so that a watcher never takes the .decay file for a bare one
            with logged(f"write {self.file.journal}"):
                self._journal.append(call, stored.original_text or None)
        state = self._with_unsaved(stored)
        if state != stored:
            if not state.session_count:  # the file was reset or set aside
                state = self._count_session(state)
            self.file.write(state)
        self.state = state
        self._unsaved, self._unsaved_turns = [], 0

    def reset(self, journal: bool) -> None:
        with self._locked():
            self.file.delete(journal=journal)
            self.state, self.session, self._unsaved, self._unsaved_turns = DecayState(), 1, [], 0


def _catch_up(stored: DecayState, ours: DecayState, turns: int, session: int) -> DecayState:
    return replace(ours, total_turns=stored.total_turns + turns, session_count=max(stored.session_count, session))


def _after_fork() -> None:
    for files in _open_files:
        if files._lock.locked():  # by a thread of the parent, which will finish the change itself
            files._lock, files._unsaved, files._unsaved_turns = threading.Lock(), [], 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
