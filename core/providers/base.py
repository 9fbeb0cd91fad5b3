"""What Context Lab must know about a provider's API: its messages, and its requests and responses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ctxlab.core.errors import FormatError
from ctxlab.core.model import Message, Provider, Session, Usage
from ctxlab.core.text.json_values import Record, as_dict, as_name, first, sdk_to_dict

ToolNames = Mapping[str, str]  # by call id; some APIs want the tool's name on a result too

HELD_BY_SERVER = (
    "The provider holds the earlier messages, so the request is sent whole. To prune, send the whole history each time."
)


@dataclass(frozen=True)
class ProviderApi:
    """Reads an API's list of records as messages, and writes edited messages back.

    A message's id starts with the index of its first record.
    """

    name: Provider
    claims: Callable[[Any], bool]  # whether a record can only be this API's
    read: Callable[[Sequence[Any], int], list[Message]]  # takes the records and the index of the first
    write: Callable[[Message, ToolNames], list[Any]]  # takes a message that was edited or added
    default_rules: Provider | None  # whose validity rules apply when no message shows it
    rules_hint: Callable[[Message], Provider | None] = lambda message: None
    gather: Callable[[list[Any]], list[Any]] = list  # joins the neighbouring records that the API wants as one
    one_record_each: bool = True  # false where a message can span records, or a record hold several messages

    def rules(self, messages: Iterable[Message]) -> Provider | None:
        """The provider whose validity rules these messages must meet, if that can be told."""
        return next(filter(None, map(self.rules_hint, messages)), self.default_rules)

    def write_all(self, messages: Sequence[Message]) -> list[Any]:
        names = {call.id: call.name for message in messages for call in message.calls}
        each = (self.write(m, names) if m.edited or m.raw is None else records_of(m) for m in messages)
        return self.gather([record for records in each for record in records])


class Prompt(NamedTuple):
    """The parts of a request that the model is shown, in the API's own shape."""

    messages: list[Any]
    system: Any
    tools: Any


class ModelResponse(NamedTuple):
    message: Record | None  # a chat dict
    model: str | None
    usage: Usage | None
    complete: bool = True
    handles: tuple[str, ...] = ()  # ids by which a later request can continue from this response
    items: tuple[Record, ...] = ()  # output that a later request can refer to by id


@dataclass(frozen=True)
class Endpoint:
    """Reads the live calls of one API."""

    provider: Provider
    messages_key: str  # the request's field that holds the messages
    read_prompt: Callable[[Record], Prompt]
    read_response: Callable[[Record], ModelResponse]
    read_stream: Callable[[list[Record]], ModelResponse]  # takes the events so far
    ends_stream: Callable[[Record], bool] = lambda event: False
    to_chat: Callable[[list[Any]], list[Any]] = list  # converts a prompt's messages to chat dicts, for the journal


def records_of(message: Message) -> list[Any]:
    """The records that a message was read from."""
    return message.raw if isinstance(message.raw, list) else [message.raw]


def as_record(record: Any, index: int) -> Record:
    data = sdk_to_dict(record)
    if not isinstance(data, dict):
        raise FormatError(f"Message {index} is {type(record).__name__}, not a dict.")
    return data


def position(message: Message) -> int:
    """The index of the record that the message starts in."""
    return int(message.id.partition(".")[0])


def as_data(value: Any) -> Any:
    """A deep copy of an SDK's object, or of a test double for one, as dicts and lists."""
    if hasattr(type(value), "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if isinstance(value, (list, tuple)):
        return [as_data(item) for item in value]
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", None)
    return value if fields is None else {key: as_data(item) for key, item in fields.items() if not key.startswith("_")}


def held_history(request: Mapping[str, Any]) -> str | None:
    """The id of the server-side history that this request continues, if it does."""
    fields = as_dict(sdk_to_dict(request.get("config"))) | dict(request) | as_dict(request.get("extra_body"))
    conversation = fields.get("conversation")
    return (
        as_name(as_dict(fields.get("thread")).get("previous_message_id"))
        or as_name(fields.get("previous_response_id"))
        or as_name(as_dict(sdk_to_dict(conversation)).get("id") or conversation)
        or as_name(first(fields, "cachedContent", "cached_content"))
    )


def function_definitions(session: Session, schema_key: str) -> list[Record]:
    """The session's tools, each with its JSON schema under `schema_key`."""
    functions = []
    for tool in map(as_dict, session.tools):
        function = as_dict(tool.get("function")) or tool
        if function.get("name"):
            schema = first(function, "parameters", "input_schema") or {"type": "object", "properties": {}}
            description = function.get("description") or ""
            functions.append({"name": function["name"], "description": description, schema_key: schema})
    return functions
