"""What SWE-agent and mini-swe-agent share: chat dicts with fields of their own, and output sent as the user's."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from ctxlab.core.formats.readers.shared.log import own_records
from ctxlab.core.model import Message
from ctxlab.core.providers.openai_chat import edit_openai, openai_dicts
from ctxlab.core.text.json_values import Record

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
