"""mini-swe-agent trajectories."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.formats.readers.shared.chat_file import billed, read_list, with_model
from ctxlab.core.formats.readers.shared.copies import Remains
from ctxlab.core.formats.readers.shared.trajectory import as_trajectory, trajectory_dicts
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Session
from ctxlab.core.text.json_values import Record, as_dict, as_text, has

NAME = "mini-swe-agent"


def recognise(record: Any) -> bool:
    return has(record, "trajectory_format", "messages") and as_text(record["trajectory_format"]).startswith(NAME)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def run(record: Record) -> Session:
        exits = [entry for entry in record["messages"][-1:] if as_dict(entry).get("role") == "exit"]  # never sent
        messages = [
            billed(message, as_dict(message.raw.get("extra")).get("response"))
            for message in read_list(record["messages"][: -1 if exits else None], source)
        ]
        model = as_dict(as_dict(as_dict(record.get("info")).get("config")).get("model")).get("model_name")
        id = session_id(NAME, source.filename, opening(messages))
        messages = as_trajectory(with_model(messages, model))
        return make_session(source, NAME, id, messages, record.get("instance_id"), raw={**record, "messages": exits})

    return source.each(records, run)


def write(session: Session) -> list[Record]:
    record, remains = dict(session.raw), Remains(session.messages)
    if remains.is_repeated_in(as_dict(record.get("info")).get("submission")):  # it is the last command's output
        record["info"] = {**record["info"], "submission": ""}
    exits = [entry for entry in record["messages"] if not remains.is_repeated_in(entry)]
    return [{**record, "messages": trajectory_dicts(session.messages) + exits}]


FORMAT = Format(NAME, "mini-swe-agent", recognise, read, write)
