"""SWE-agent trajectories. `history` is what the model saw; `trajectory` retells it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.formats.readers.shared.chat_file import read_list, with_model
from ctxlab.core.formats.readers.shared.trajectory import as_trajectory, trajectory_dicts
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Message, Session
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_text, has, try_parse_json

NAME = "swe-agent"


def recognise(record: Any) -> bool:
    return has(record, "history", "trajectory")


def _answering(message: Message) -> Message:
    """A result names its call in a list."""
    ids = as_list(message.raw.get("tool_call_ids"))
    if message.role != "tool" or not ids:
        return message
    return replace(message, parts=(replace(message.results[0], call_id=as_text(ids[0])),))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def run(record: Record) -> Session:
        model = as_dict(as_dict(as_dict(try_parse_json(record.get("replay_config"))).get("agent")).get("model")).get(
            "name"
        )
        messages = as_trajectory(with_model(map(_answering, read_list(record["history"], source)), model))
        id = session_id(NAME, source.filename, opening(messages))
        return make_session(
            source, NAME, id, messages, source.filename.removesuffix(".traj"), raw={**record, "history": len(messages)}
        )

    return source.each(records, run)


def write(session: Session) -> list[Record]:
    history = trajectory_dicts(session.messages)
    for index, entry in enumerate(history):
        if entry.get("tool_call_id") and entry.get("tool_call_ids") != [entry["tool_call_id"]]:
            history[index] = {**entry, "tool_call_ids": [entry["tool_call_id"]]}
    is_changed = any(m.edited for m in session.messages) or session.raw["history"] not in (None, len(session.messages))
    return [{**session.raw, "history": history, **({"trajectory": []} if is_changed else {})}]


FORMAT = Format(NAME, "SWE-agent", recognise, read, write, suffix=".traj")
