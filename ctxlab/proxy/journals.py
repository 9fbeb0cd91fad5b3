"""A folder with a journal for each conversation, so that the proxy's memory and each file stay small."""

from __future__ import annotations

import os
from itertools import takewhile
from pathlib import Path

from cachetools import LRUCache

from ctxlab.core.text.keys import text_key
from ctxlab.live.events import OWNER_ONLY
from ctxlab.storage.journal import Journal, RecordedCall, new_id
from ctxlab.storage.journal_index import quoting, summary_line
from ctxlab.storage.locks import WriteLock

# Open journals are bounded by the messages that they index. Any other is read again when its conversation goes on.
MAX_MESSAGES_HELD = 300_000
LEAST_MESSAGES = 300  # what a short journal counts as, so that at most a thousand are open
KNOWN_SUMMARIES = 64  # the newest, which lead to their files when a request opens with one
KNOWN_REPLIES = 4096  # the newest, which lead to their files
NAME_LENGTH = 16


def _weight(journal: Journal) -> int:
    return min(max(journal.size, LEAST_MESSAGES), MAX_MESSAGES_HELD)


class Journals:
    """A file is named after its conversation's id or opening, so a restart finds it. Only one thread may `record`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.written: LRUCache[Path, Journal] = LRUCache(MAX_MESSAGES_HELD, _weight)
        self._summaries: LRUCache[str, Path] = LRUCache(KNOWN_SUMMARIES)
        self._paths: LRUCache[str, Path] = LRUCache(KNOWN_REPLIES)  # by a reply's key, or the provider's name for it
        self._lock = WriteLock(folder / "journals")
        self._run = new_id()

    def prepare(self) -> None:
        self.folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)

    def record(self, call: RecordedCall) -> None:
        path = self._path(call)
        self.prepare()
        with self._lock.held():
            journal = self.written.get(path) or Journal(path, self._run)
            if path.exists():
                journal.append(call)
            else:
                self._create(path, call)
        self.written[path] = journal
        if call.kind == "compaction" and call.reply:
            self._summaries[summary_line(call.reply)] = path
        names = [call.reply.key] if call.reply and call.reply.distinctive else []
        self._paths.update(dict.fromkeys([*names, *call.handles], path))

    def _path(self, call: RecordedCall) -> Path:
        """The journal that holds the request's last reply, since apps may trim their opening, or else a new one."""
        if call.thread:
            return self._named(call, text_key(call.thread))
        reply = next((sent.key for sent in reversed(call.request) if sent.role == "assistant"), "")
        if known := self._paths.get(call.after or reply):
            return known
        for line in list(self._summaries):
            if quoting(call.request, line) is not None:
                return self._summaries[line]
        # All that precedes the first reply, since an agent may open every task with the same description of its folder.
        unanswered = takewhile(lambda sent: sent.role != "assistant", call.request)
        return self._named(call, text_key(*(sent.key for sent in unanswered if sent.role != "system")))

    def _named(self, call: RecordedCall, key: str) -> Path:
        return self.folder / f"{call.provider}-{key[:NAME_LENGTH]}.jsonl"

    def _create(self, path: Path, call: RecordedCall) -> None:
        """A kill must not leave an empty file, which would be no journal."""
        draft = self.folder / ".new"
        draft.unlink(missing_ok=True)
        Journal(draft, self._run).append(call)
        os.replace(draft, path)
