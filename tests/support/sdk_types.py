"""The smallest instance of each of an SDK's request types, and a strict check against those types."""

import collections.abc
import types
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

_LISTS = (list, collections.abc.Iterable, collections.abc.Sequence)


@cache
def fields(kind):
    """Each key's type, and whether it is required."""
    marked = get_type_hints(kind, include_extras=True)
    return {
        key: (hint, str(marked[key]).split("[")[0].endswith(".Required")) for key, hint in get_type_hints(kind).items()
    }


def members(kind):
    return get_args(kind) if get_origin(kind) in (Union, types.UnionType) else (kind,)


def _is_list(kind):
    return get_origin(kind) in _LISTS or "SequenceNotStr" in str(get_origin(kind))


def instance(kind, text="x"):
    kind = members(kind)[0]
    if is_typeddict(kind):
        return {key: instance(hint, text) for key, (hint, required) in fields(kind).items() if required}
    if get_origin(kind) is Literal:
        return get_args(kind)[0]
    if _is_list(kind):
        return [instance(get_args(kind)[0], text)]
    return {str: text, int: 1, float: 1.0, bool: False}.get(kind, {})


def conforms(value, kind):
    """Unlike pydantic, it refuses keys that the type lacks, as the providers do."""
    if len(members(kind)) > 1:
        return any(conforms(value, member) for member in members(kind))
    if is_typeddict(kind):
        known = fields(kind)
        return (
            isinstance(value, dict)
            and all(key in value for key, (_, required) in known.items() if required)
            and all(key in known and conforms(item, known[key][0]) for key, item in value.items())
        )
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if _is_list(kind):
        return isinstance(value, list) and all(conforms(item, get_args(kind)[0]) for item in value)
    return kind is Any or isinstance(value, get_origin(kind) or kind)
