"""Trajectories of SWE-agent and mini-swe-agent: chat dicts with extra fields, and tool output in the user's role.

SWE-agent's `history` is what the model saw. Its `trajectory` only repeats that.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.chat import read_list, with_model, with_response_fields
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.formats.readers.shared.copies import RemainingText
from ctxlab.core.formats.readers.shared.log import own_records
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import ExtraCall, Message, Session
from ctxlab.core.providers.openai_chat import edit_openai, openai_dicts
from ctxlab.core.providers.usage import usage_of, with_terms
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_text, has, try_parse_json

# How mini-swe-agent's interactive mode passes on what its user typed.
INTERRUPTIONS = ("Interrupted by user", "The user added a new task", "Command not executed. The user rejected")
COPIES = ("extra", "thought", "action")  # fields in which a record repeats its message


def as_trajectory(messages: Iterable[Message]) -> list[Message]:
    """The messages with their real authors: once the agent has begun, user messages are its tools' output.

    Each `raw` becomes a list of one record, which marks it as no dict that a provider would take.
    """
    classed, begun = [], False
    for message in messages:
        author = message.author
        if message.raw.get("is_demo"):
            author = "client"
        elif message.role == "user" and begun and not message.text.startswith(INTERRUPTIONS):
            author = "tool"
        begun |= author == "model"
        classed.append(replace(message, author=author, raw=[message.raw]))
    return classed


def trajectory_dicts(messages: Iterable[Message]) -> list[Record]:
    dicts = []
    for message in messages:
        if not (records := own_records(message)):
            dicts += openai_dicts(message)
        else:
            bare = {key: value for key, value in records[0].items() if key not in COPIES}
            dicts += edit_openai(bare, message) if message.edited else records
    return dicts


SWE_AGENT = "swe-agent"


def _is_swe_agent(record: Any) -> bool:
    return has(record, "history", "trajectory")


def _answering(message: Message) -> Message:
    """A result names its call in a list."""
    ids = as_list(message.raw.get("tool_call_ids"))
    if message.role != "tool" or not ids:
        return message
    return replace(message, parts=(replace(message.results[0], call_id=as_text(ids[0])),))


def _total(record: Record) -> list[ExtraCall]:
    """SWE-agent records usage only for the whole run."""
    stats = as_dict(as_dict(record.get("info")).get("model_stats"))
    usage = usage_of(stats.get("tokens_sent"), stats.get("tokens_received"))
    usage = with_terms(usage, agent_usd=stats.get("instance_cost"))
    return [ExtraCall("total", usage)] if usage else []


def _read_swe_agent(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def run(record: Record) -> Session:
        model = as_dict(as_dict(as_dict(try_parse_json(record.get("replay_config"))).get("agent")).get("model")).get(
            "name"
        )
        messages = as_trajectory(with_model(map(_answering, read_list(record["history"], source)), model))
        id = session_id(SWE_AGENT, source.filename, opening(messages))
        return make_session(
            source,
            SWE_AGENT,
            id,
            messages,
            source.filename.removesuffix(".traj"),
            raw={**record, "history": len(messages)},
        ).with_extra_calls(_total(record))

    return source.each(records, run)


def _write_swe_agent(session: Session) -> list[Record]:
    history = trajectory_dicts(session.messages)
    for index, entry in enumerate(history):
        if entry.get("tool_call_id") and entry.get("tool_call_ids") != [entry["tool_call_id"]]:
            history[index] = {**entry, "tool_call_ids": [entry["tool_call_id"]]}
    is_changed = any(m.edited for m in session.messages) or session.raw["history"] not in (None, len(session.messages))
    return [{**session.raw, "history": history, **({"trajectory": []} if is_changed else {})}]


SWE_AGENT_FORMAT = Format(SWE_AGENT, "SWE-agent", _is_swe_agent, _read_swe_agent, _write_swe_agent, suffix=".traj")


MINI = "mini-swe-agent"


def _is_mini(record: Any) -> bool:
    return has(record, "trajectory_format", "messages") and as_text(record["trajectory_format"]).startswith(MINI)


def _read_mini(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def run(record: Record) -> Session:
        source.check_version(MINI, record["trajectory_format"], 1)
        exits = [entry for entry in record["messages"][-1:] if as_dict(entry).get("role") == "exit"]  # never sent
        messages = [
            with_response_fields(message, as_dict(message.raw.get("extra")).get("response"))
            for message in read_list(record["messages"][: -1 if exits else None], source)
        ]
        model = as_dict(as_dict(as_dict(record.get("info")).get("config")).get("model")).get("model_name")
        id = session_id(MINI, source.filename, opening(messages))
        messages = as_trajectory(with_model(messages, model))
        return make_session(source, MINI, id, messages, record.get("instance_id"), raw={**record, "messages": exits})

    return source.each(records, run)


def _write_mini(session: Session) -> list[Record]:
    record, remains = dict(session.raw), RemainingText(session.messages)
    if remains.repeats_cut_text(as_dict(record.get("info")).get("submission")):  # it is the last command's output
        record["info"] = {**record["info"], "submission": ""}
    exits = [entry for entry in record["messages"] if not remains.repeats_cut_text(entry)]
    return [{**record, "messages": trajectory_dicts(session.messages) + exits}]


MINI_FORMAT = Format(MINI, "mini-swe-agent", _is_mini, _read_mini, _write_mini)
