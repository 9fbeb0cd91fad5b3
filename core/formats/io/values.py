"""JSON values as transcripts hold them: of any type, spelled many ways, and with lone surrogates."""

from __future__ import annotations

import json
from typing import Any

import msgspec

from ctxlab.core.formats.io.limits import too_deep
from ctxlab.core.model import Usage

Record = dict[str, Any]

MAX_TOKENS = 10**12  # no call is this large, and sums of smaller counts fit a database's integers

_decode = msgspec.json.Decoder().decode


def plain(value: Any) -> Any:
    """An SDK's pydantic object as the dict that it would be sent as. Anything else as it is."""
    if type(value) is not dict and hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    return value


def jsonable(value: Any) -> Any:
    """What to encode in place of an object that JSON has no form for."""
    dumped = plain(value)
    return str(value) if dumped is value else dumped


_encode = msgspec.json.Encoder(enc_hook=jsonable).encode


def loads(data: str | bytes) -> Any:
    """Parse JSON. msgspec is the faster parser; the standard one also takes lone surrogates and NaN."""
    try:
        return _decode(data)
    except ValueError:
        return json.loads(data)


def dumps(value: Any) -> str:
    """Compact JSON text."""
    try:
        return _encode(value).decode()
    except (ValueError, TypeError):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=jsonable)


def parsed(value: Any) -> Any:
    """The object or list that a string holds as JSON. Anything else as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            found = loads(value)
        except (ValueError, RecursionError):
            return value
        return value if too_deep(found) else found
    return value


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else dumps(value)


def as_name(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def as_dict(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_count(value: Any) -> int:
    if type(value) is int:
        return value if 0 < value < MAX_TOKENS else 0
    if isinstance(value, str) and value.isdecimal() and len(value) < len(str(MAX_TOKENS)):
        return int(value)
    return int(value) if isinstance(value, float) and 0 < value < MAX_TOKENS else 0


def first(record: Record, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def has(record: Any, *keys: str) -> bool:
    return isinstance(record, dict) and all(key in record for key in keys)


def usage_of(prompt: Any, output: Any, cache_read: Any = 0, cache_write: Any = 0) -> Usage | None:
    """Usage from counts whose prompt includes the cached tokens. All zeros mean that none was recorded."""
    usage = Usage(as_count(prompt), as_count(output), as_count(cache_read), as_count(cache_write))
    return usage if usage.prompt or usage.output else None


def read_usage(usage: Any) -> Usage | None:
    """Usage as Anthropic, OpenAI chat, OpenAI Responses or LangChain spell it."""
    usage = plain(usage)
    if not isinstance(usage, dict):
        return None
    read, write = as_count(usage.get("cache_read_input_tokens")), as_count(usage.get("cache_creation_input_tokens"))
    if (read or write) and "prompt_tokens" not in usage:  # only Anthropic leaves cached tokens out of its input
        return Usage(
            as_count(usage.get("input_tokens")) + read + write, as_count(usage.get("output_tokens")), read, write
        )
    details = as_dict(first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details"))
    return usage_of(
        first(usage, "prompt_tokens", "input_tokens"),
        first(usage, "completion_tokens", "output_tokens"),
        read or first(details, "cached_tokens", "cache_read") or first(usage, "cached_input_tokens", "cached_tokens"),
        write or first(details, "cache_write_tokens", "cache_creation"),
    )
