"""tau-bench results: runs whose `traj` is OpenAI chat. `info` holds the expected actions, and is not conversation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.chat import read_list
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.identity import content_key, session_id, title_of
from ctxlab.core.model import Session
from ctxlab.core.providers.registry import write_message
from ctxlab.core.text.json_values import Record, has

NAME = "tau-bench"


def recognise(record: Any) -> bool:
    return has(record, "task_id", "traj")


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def run(record: Record) -> Session:
        messages = read_list(record["traj"], source)
        id = session_id(NAME, record["task_id"], record.get("trial"), content_key(messages))
        title = f"Task {record['task_id']}: {title_of(messages)}"
        return make_session(source, NAME, id, messages, title, raw={**record, "traj": None})

    return source.each(records, run)


def write(session: Session) -> list[Record]:
    return [{**session.raw, "traj": [new for message in session.messages for new in write_message(message, "openai")]}]


FORMAT = Format(NAME, "tau-bench", recognise, read, write, shape="array")
