"""The marks with which an app tells a provider what to cache. Apps move them on every call, so they are no content."""

from __future__ import annotations

from typing import Any, NamedTuple

from ctxlab.core.providers.bedrock import CACHE_POINT
from ctxlab.core.text.json_values import Record, as_dict, as_list, sdk_to_dict

_FIELDS = ("cache_control", "prompt_cache_breakpoint")
_OPTIONS = "providerOptions"  # where the Vercel AI SDK has them, under each provider's name
_OPTION_MARKS = frozenset({"cacheControl", "cache_control", CACHE_POINT})
_LISTS = ("content", "output")
_UNMARKABLE = ("thinking", "redacted_thinking")


class CacheMark(NamedTuple):
    key: str
    value: Any
    block: int | None  # None for a mark on the message itself

    @property
    def lasts_an_hour(self) -> bool:
        return "'ttl': '1h'" in repr(self.value)  # each API nests it at another depth


def split_marks(record: Any) -> tuple[Any, list[CacheMark]]:
    """The record without its cache marks, and the marks. A record that has none is returned as it is."""
    if type(record) is not dict:
        return record, []
    marks = [CacheMark(key, record[key], None) for key in _FIELDS if record.get(key)]
    if marks:
        record = {key: value for key, value in record.items() if key not in _FIELDS}
    if _OPTIONS in record:
        record = _without_options(record, marks)
    for key in _LISTS:
        if type(blocks := record.get(key)) is list:
            count, bare = len(marks), list[Any]()
            for block in blocks:
                if type(block) is dict and CACHE_POINT in block:
                    marks.append(CacheMark(CACHE_POINT, block[CACHE_POINT], len(bare) - 1))
                    continue
                block, inner = split_marks(block)
                marks += [mark._replace(block=len(bare)) for mark in inner]
                bare.append(block)
            record = {**record, key: bare} if len(marks) > count else record
    return record, marks


def _without_options(record: Record, marks: list[CacheMark]) -> Record:
    options = {name: as_dict(given) for name, given in as_dict(record[_OPTIONS]).items()}
    found = {name: held for name, given in options.items() if (held := _only(given, marks=True))}
    if not found:
        return record
    marks.append(CacheMark(_OPTIONS, found, None))
    rest = {name: held for name, given in options.items() if (held := _only(given, marks=False))}
    return {key: value for key, value in record.items() if key != _OPTIONS} | ({_OPTIONS: rest} if rest else {})


def _only(options: Record, marks: bool) -> Record:
    return {key: value for key, value in options.items() if (key in _OPTION_MARKS) == marks}


def as_string(record: Any) -> Any:
    """The record with a lone text block as a string. A string cannot take a mark, so apps switch between the two."""
    for key in _LISTS if type(record) is dict else ():
        blocks = record.get(key)
        if type(blocks) is list and len(blocks) == 1 and as_dict(blocks[0]).keys() == {"type", "text"}:
            return {**record, key: blocks[0]["text"]}
    return record


def with_mark(record: Any, mark: CacheMark) -> Record | None:
    """A copy with the mark on its block, or else on the last that can take one. None if there is no such place."""
    data: Record = sdk_to_dict(record)
    if mark.key == _OPTIONS and (mark.block is None or type(data.get("content")) is not list):
        options = as_dict(data.get(_OPTIONS))
        return {**data, _OPTIONS: options | {name: options.get(name, {}) | new for name, new in mark.value.items()}}
    if mark.block is None:
        return {**data, mark.key: mark.value}
    key = next((key for key in _LISTS if data.get(key)), _LISTS[0])
    blocks = list(as_list(data.get(key)))
    if mark.key == CACHE_POINT:
        return {**data, key: [*blocks, {CACHE_POINT: mark.value}]}
    if isinstance(data.get(key), str) and data[key]:
        blocks = [{"type": "text" if mark.key == "cache_control" else "input_text", "text": data[key]}]
    places = [n for n, block in enumerate(blocks) if as_dict(sdk_to_dict(block)).get("type") not in _UNMARKABLE]
    if not places or (mark.key == "prompt_cache_breakpoint" and data.get("role") == "assistant"):
        return None
    place = mark.block if mark.block in places else places[-1]
    blocks[place] = with_mark(blocks[place], mark._replace(block=None))
    return {**data, key: blocks}
