"""Brings sessions into the store, and says what happened to each file."""

from __future__ import annotations

import gc
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.errors import FormatError, StoreError
from ctxlab.core.formats import Problem, ReadReport
from ctxlab.core.formats.readers import decay, journal
from ctxlab.core.formats.readers.decay import JOURNAL_SUFFIX
from ctxlab.core.formats.reparse import from_records
from ctxlab.core.gc_pause import collector_paused
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.pruning.validity import recorded_faults
from ctxlab.core.text.wording import count, first_few
from ctxlab.sample_sessions import Sample
from ctxlab.storage.merge_stores import StoreMerger
from ctxlab.storage.sources import read_path, read_upload
from ctxlab.storage.store import Store


class Rereader:
    def __init__(self, report: ReadReport) -> None:
        self._report = report
        self._in_file = lru_cache(1)(self._read)  # one export holds many sessions

    def again(self, stored: Session) -> Session | None:
        """From the records that it holds or, failing that, from its file. The report says why it is None."""
        if stored.format in (decay.NAME, journal.NAME):  # the store has calls that such a file has since forgotten
            return stored
        found = from_records(stored, self._report) or self._in_file(_file_of(stored.source)).get(stored.id)
        if found is None:
            reason = f"{stored.title!r} keeps too little of its file, and the file is gone or no longer holds it."
            self._report.skipped.append(Problem(stored.source, None, reason))
            return None
        roles = {message.id: message.role for message in found.messages}
        if any(roles.get(message.id) != message.role for message in stored.messages):
            reason = f"The messages of {stored.title!r} are now divided differently. Check its plans and rulings."
            self._report.notes.append(Problem(stored.source, None, reason))
        return replace(found, source=stored.source)

    def _read(self, path: Path | None) -> dict[str, Session]:
        try:
            return {session.id: session for session in formats.read(path, self._report)} if path else {}
        except FormatError:
            return {}


def _file_of(source: str) -> Path | None:
    """The file itself, or the zip that holds it. An upload has only a name."""
    path = Path(source)
    return next((one for one in (path, *path.parents) if os.path.isfile(one)), None) if path.is_absolute() else None


FAULTS_SHOWN = 2
# Small sessions share a transaction, since a commit costs more than one of them does.
BATCH_SECONDS = 0.03  # of reading, which bounds what a batch holds however large its messages are

Reader = Callable[[ReadReport], Iterable[Session]]


@dataclass
class Imported:
    report: ReadReport = field(default_factory=ReadReport)
    ids: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # added, updated, unchanged
    messages: int = 0
    errors: list[str] = field(default_factory=list)  # a path or upload of which nothing could be read
    faults: list[str] = field(default_factory=list)
    carried: str = ""  # what an imported store held besides sessions, in words
    trouble: str = ""  # in words, once `Importer.look_for_trouble` has

    @property
    def summary(self) -> str:
        counts = ", ".join(
            f"{self.counts[status]:,} {status}" for status in ("added", "updated", "unchanged") if self.counts[status]
        )
        read = f"Read {count(len(self.ids), 'session')} from {count(len(self.report.files), 'file')}"
        along = f" {self.carried}" if self.carried else ""
        return f"{read}: {counts}.{along}" if counts else f"{read}.{along}"

    @property
    def problems(self) -> list[tuple[str, Sequence[object]]]:
        """Each kind of problem that came up, with its cases."""
        kinds: list[tuple[str, Sequence[object]]] = [
            ("Not read", self.errors),
            ("Skipped", self.report.skipped),
            ("Passed over, as not of a type that is tried", self.report.passed_over_by_type()),
            ("Note", self.report.notes),
            ("Fault in the recording", self.faults),
        ]
        return [(label, cases) for label, cases in kinds if cases]


class Importer:
    """A session is stored whole or not at all, so an import that is cut short can simply be run again."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def paths(self, paths: Sequence[Path], progress: Progress = no_progress) -> Imported:
        carrier = StoreMerger(self._store)
        return self._import([partial(read_path, path, progress=progress, carrier=carrier) for path in paths], carrier)

    def uploads(self, files: Sequence[tuple[str, bytes]]) -> Imported:
        """A `.decay` file that comes with its journal is left out, as in a folder: the journal holds all of it."""
        carrier = StoreMerger(self._store)
        journalled = {
            name.removesuffix(JOURNAL_SUFFIX)
            for name, data in files
            if name.endswith(f".decay{JOURNAL_SUFFIX}") and data
        }
        wanted = [(name, data) for name, data in files if name not in journalled]
        return self._import([partial(read_upload, data, name, carrier=carrier) for name, data in wanted], carrier)

    def samples(self, samples: Sequence[Sample]) -> Imported:
        def titled(sample: Sample, report: ReadReport) -> Iterable[Session]:
            return (replace(session, title=sample.title) for session in read_path(sample.path, report))

        imported = self._import([partial(titled, sample) for sample in samples])
        self._store.change_tags(imported.ids, add=["sample"])
        for sample, session_id in zip(samples, imported.ids, strict=True):
            if sample.has_questions and self._store.get_doc("questions", "all", session_id) is None:
                from ctxlab.core.replay.questions import load_questions  # an import does without the replay's modules

                self._store.put_doc("questions", "all", load_questions(sample.path), session_id)
        return imported

    def again(self, ids: Sequence[str] | None = None, progress: Progress = no_progress) -> Imported:
        """Read stored sessions again, by default all. Each keeps its id, and so its tags, plans and rulings."""
        imported = Imported()
        rereader = Rereader(imported.report)
        rows = self._store.sessions() if ids is None else [self._store.info(id) for id in ids]
        for done, row in enumerate(sorted(rows, key=lambda row: row.source)):
            progress("Reading again", done, len(rows))
            try:
                stored = self._store.load(row.id)
            except StoreError as error:
                imported.errors.append(f"{row.title}: {error}")
                continue
            if session := rereader.again(stored):
                title = stored.title if "sample" in row.tags else session.title
                self._save([replace(session, title=title)], imported, overwrite=True)
        imported.report.files = list({entry.file: entry for entry in imported.report.files}.values())
        return imported

    def look_for_trouble(self, imported: Imported, progress: Progress = no_progress) -> None:
        from ctxlab.core.trouble.finding import sessions_in_words

        ids = list(dict.fromkeys(imported.ids))
        self._store.trouble.count(ids, progress)
        imported.trouble = sessions_in_words([info.trouble for info in self._store.infos(ids) if info.trouble])

    def _import(self, readers: Sequence[Reader], carrier: StoreMerger | None = None) -> Imported:
        imported = Imported()
        with collector_paused():
            for batch in _batches(_sessions(readers, imported)):
                if imported.ids:
                    gc.collect(0)  # the cycles that the last batch's queries left
                self._save(batch, imported)
                if carrier:
                    carrier.saved(batch, imported.ids[-len(batch) :])
                batch.clear()
        imported.carried = carrier.finish() if carrier else ""
        return imported

    def _save(self, batch: list[Session], imported: Imported, overwrite: bool = False) -> None:
        for session, saved in zip(batch, self._store.save_all(batch, overwrite=overwrite), strict=True):
            imported.ids.append(saved.id)
            imported.counts[saved.status] += 1
            imported.messages += len(session.messages)
            if faults := describe_faults(session):
                imported.faults.append(f"{session.source or session.title}: {faults}")


def _sessions(readers: Sequence[Reader], imported: Imported) -> Iterator[Session]:
    for read in readers:
        try:
            yield from read(imported.report)
        except FormatError as error:
            imported.errors.append(str(error))


def _batches(sessions: Iterable[Session]) -> Iterator[list[Session]]:
    batch: list[Session] = []
    begun = time.monotonic()
    for session in sessions:
        batch.append(session)
        if time.monotonic() - begun > BATCH_SECONDS:
            yield batch
            batch, begun = [], time.monotonic()
    if batch:
        yield batch


def describe_faults(session: Session) -> str:
    """What a provider would refuse in the recording itself, or nothing."""
    faults = recorded_faults(session)
    if not faults:
        return ""
    indices = {message.id: index for index, message in enumerate(session.messages)}
    return "; ".join(first_few([fault.describe(indices) for fault in faults], FAULTS_SHOWN))
