"""Keeps the store up to date with the `.decay` files, journals and agent logs in some folders."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cachetools import FIFOCache, LRUCache
from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from ctxlab.core.errors import CtxlabError, FormatError
from ctxlab.core.formats import Problem, ReadReport
from ctxlab.core.formats.readers import decay
from ctxlab.core.formats.reading import SKIPPED_FOLDERS, has_main_file
from ctxlab.core.limits import MB
from ctxlab.core.model import Session
from ctxlab.storage.store import Store
from ctxlab.storage.watch_files import FileFollower, FileStamp, is_followed, stamp_of

log = logging.getLogger("ctxlab.watch")

RESCAN_SECONDS = 5.0  # network drives and container mounts send no events, so folders are also listed this often
SCAN_SHARE = 0.02  # of the time, at most, goes on listing a very large folder
KEPT_BYTES = 256 * MB  # of the files last changed stay parsed; an older one that grows is read again once
MAX_PROBLEMS = 50
GONE = "The folder is gone. It is followed again once it is back."


class _FileEvents(FileSystemEventHandler):
    def __init__(self, changed: Callable[[Path], None]) -> None:
        self._changed = changed

    def on_any_event(self, event: FileSystemEvent) -> None:
        if not event.is_directory and event.event_type in ("created", "modified", "moved", "deleted", "closed"):
            for name in filter(None, (event.src_path, event.dest_path)):
                self._changed(Path(os.fsdecode(name)))


class Watcher:
    """Calls `on_change` with a session's id, on its own thread, once the store has the change.

    That includes each session of a file that it sees for the first time. A deleted file's sessions stay in the store,
    and a session that the user deleted stays out of it.
    """

    def __init__(self, store: Store, on_change: Callable[[str], None]) -> None:
        self._store, self._on_change = store, on_change
        self._wake = threading.Condition()  # guards the attributes down to the blank line
        self._folders: list[Path] = []
        self._pending: dict[Path, None] = {}
        self._problems: FIFOCache[Path, list[Problem]] = FIFOCache(MAX_PROBLEMS)
        self._scan_at = 0.0
        self._stopped = False
        self._thread: threading.Thread | None = None

        self._backlog: list[Path] = []  # found by a scan, the newest last; it yields to files that are changing now
        self._observers: dict[Path, tuple[int, BaseObserver | None]] = {}  # with the folder's inode
        self._stamps: dict[Path, FileStamp] = {}
        self._followers: LRUCache[Path, FileFollower] = LRUCache(KEPT_BYTES, self._kept_bytes)

    @property
    def folders(self) -> list[Path]:
        with self._wake:
            return list(self._folders)

    @property
    def problems(self) -> list[Problem]:
        """What could not be read, the latest first. A file's problems go when it is mended or deleted."""
        with self._wake:
            by_file = list(self._problems.values())
        return [problem for problems in reversed(by_file) for problem in problems][:MAX_PROBLEMS]

    def add(self, folder: str | os.PathLike[str], missing_ok: bool = False) -> Path:
        """Watch a folder and those in it. It returns its full path at once, and the files already there follow."""
        path = _resolved(folder)
        if not (missing_ok or os.path.isdir(path)):
            cause = (
                "This is a file. Watch the folder that holds it" if os.path.exists(path) else "There is no such folder"
            )
            raise FormatError(f"{folder}: {cause}.")
        with self._wake:
            if path not in self._folders:
                self._folders.append(path)
            self._scan_at = 0.0
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="ctxlab-watcher", daemon=True)
                self._thread.start()
            self._wake.notify()
        return path

    def remove(self, folder: str | os.PathLike[str]) -> None:
        with self._wake:
            self._folders = [path for path in self._folders if path != _resolved(folder)]
            for path in list(self._problems):
                self._report(path, self._problems[path])  # which drops those that are no longer watched
            self._scan_at = 0.0
            self._wake.notify()

    def stop(self) -> None:
        """Stop for good. It returns once the session in hand is stored."""
        with self._wake:
            self._stopped = True
            self._wake.notify()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    def _covers(self, path: Path) -> bool:
        return any(
            path.is_relative_to(folder) and not set(path.relative_to(folder).parts) & set(SKIPPED_FOLDERS)
            for folder in self._folders
        )

    def _changed(self, path: Path) -> None:
        if is_followed(path.name):
            with self._wake:
                self._pending[path] = None
                self._wake.notify()

    def _run(self) -> None:
        while True:
            with self._wake:
                while not (self._stopped or self._pending or self._backlog or self._scan_at <= time.monotonic()):
                    self._wake.wait(self._scan_at - time.monotonic())
                if self._stopped:
                    break
                changed, self._pending = list(self._pending), {}
                if scan := self._scan_at <= time.monotonic():
                    self._scan_at = float("inf")
            if scan:
                self._scan()
            for path in changed:
                self._take(path)
            if self._backlog:
                self._take(self._backlog.pop())
        self._observe([])

    def _scan(self) -> None:
        started, folders = time.monotonic(), self.folders
        self._observe(folders)  # first, so that no change falls between the listing and the events
        found: dict[Path, FileStamp] = {}
        for root in folders:
            self._report(root, [] if os.path.isdir(root) else [Problem(str(root), None, GONE)])
            for folder, inner, names in os.walk(root):
                inner[:] = [name for name in inner if name not in SKIPPED_FOLDERS]
                paths = (Path(folder, name) for name in names if is_followed(name))
                found.update((path, stamp) for path in paths if (stamp := stamp_of(path)))
        for path in self._stamps.keys() - found.keys():
            self._forget(path)
        self._backlog = sorted((path for path in found if found[path] != self._stamps.get(path)), key=found.__getitem__)
        now = time.monotonic()
        with self._wake:
            self._scan_at = min(self._scan_at, now + max(RESCAN_SECONDS, (now - started) / SCAN_SHARE))

    def _observe(self, folders: list[Path]) -> None:
        inodes = {}
        for folder in folders:
            with suppress(OSError):
                inodes[folder] = folder.stat().st_ino
        for folder, (inode, old) in list(self._observers.items()):
            if inodes.get(folder) != inode:
                del self._observers[folder]
                if old:
                    old.stop()
        for folder in inodes.keys() - self._observers.keys():
            observer = Observer()
            try:
                observer.schedule(_FileEvents(self._changed), str(folder), recursive=True)
                observer.start()
                self._observers[folder] = inodes[folder], observer
            except OSError as error:  # such as the system's limit on watches
                log.warning("%s sends no events (%s), so it is listed every few seconds.", folder, error)
                self._observers[folder] = inodes[folder], None

    def _take(self, path: Path) -> None:
        stamp = stamp_of(path)
        if stamp is None or not self._covers(path):
            return self._forget(path)
        if stamp == self._stamps.get(path) and path.suffix != ".decay":  # that keeps its size, within one clock tick
            return None
        self._stamps[path] = stamp
        report = ReadReport()
        try:
            if not has_main_file(str(path), os.path.isfile):
                follower = self._followers[path] = self._followers.get(path) or FileFollower(path)
                self._store_sessions(follower, report, stamp)
        except FormatError as error:
            report.skipped.append(Problem(str(path), None, str(error).removeprefix(str(path)).lstrip(":, ")))
        except Exception as error:  # one file must not end the watching of the others
            if not isinstance(error, (OSError, CtxlabError)):
                log.exception("Could not follow %s", path)
            else:  # a locked store or file may be free by the next scan
                self._stamps[path] = stamp._replace(inode=-1)
            report.skipped.append(Problem(str(path), None, getattr(error, "strerror", None) or str(error)))
        return self._report(path, report.skipped)

    def _kept_bytes(self, follower: FileFollower) -> int:
        """A small file counts as 1 MB, which bounds their number too. A huge one is kept, alone."""
        return min(max(self._stamps[follower.path].size, MB), KEPT_BYTES)

    def _store_sessions(self, follower: FileFollower, report: ReadReport, stamp: FileStamp) -> None:
        for session in follower.read(report):
            before = follower.stored.get(session.id)
            if session == before or self._stopped or self._store.trash.holds(session):
                continue
            saved = self._store.save(self._with_history(session, stamp), overwrite=session.format == decay.NAME)
            follower.stored[session.id] = session
            if saved.status != "unchanged" or before is None:
                try:
                    self._on_change(saved.id)
                except Exception:
                    log.exception("The callback failed for session %s", saved.id)

    def _with_history(self, session: Session, stamp: FileStamp) -> Session:
        """The store would join a `.decay` file's replies too, but it does not know when the file changed."""
        if session.format != decay.NAME or session.id not in self._store:
            return session
        return decay.accumulate(self._store.load(session.id), session, stamp.modified / 1e9)

    def _forget(self, path: Path) -> None:
        self._stamps.pop(path, None)
        self._followers.pop(path, None)
        self._report(path, [])

    def _report(self, path: Path, problems: list[Problem]) -> None:
        with self._wake:
            self._problems.pop(path, None)
            if problems and self._covers(path):
                self._problems[path] = problems[-MAX_PROBLEMS:]


def _resolved(folder: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(folder)))
