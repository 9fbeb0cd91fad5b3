"""JSON values as transcripts hold them: of any type, spelled many ways, and with lone surrogates."""

from __future__ import annotations

import json
import sys
from typing import Any

import msgspec

from ctxlab.core.limits import too_deep

Record = dict[str, Any]

MAX_TOKENS = 10**12  # no call is this large, and sums of smaller counts fit a database's integers

_decode = msgspec.json.Decoder().decode


def sdk_to_dict(value: Any) -> Any:
    """An SDK's pydantic object as the dict that it would be sent as. Anything else as it is."""
    if type(value) is not dict and hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, by_alias=True, exclude=getattr(value, "__api_exclude__", None))
    return value


def jsonable(value: Any) -> Any:
    """What to encode in place of an object that JSON has no form for."""
    dumped = sdk_to_dict(value)
    return str(value) if dumped is value else dumped


_encode = msgspec.json.Encoder(enc_hook=jsonable).encode


def whole_number(digits: str) -> int | str:
    """Python refuses to convert thousands of digits, since that takes quadratic time. They are kept as text."""
    return int(digits) if len(digits) <= sys.int_info.default_max_str_digits else digits


def loads(data: str | bytes) -> Any:
    """Parse JSON. msgspec is the faster parser; the standard one also takes lone surrogates and NaN."""
    try:
        return _decode(data)
    except ValueError:
        return json.loads(data, parse_int=whole_number)


def dumps(value: Any) -> str:
    """Compact JSON text."""
    try:
        return _encode(value).decode()
    except (ValueError, TypeError):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=jsonable)


def try_parse_json(value: Any) -> Any:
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
