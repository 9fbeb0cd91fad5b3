"""Logs repeat what was said in side records: echoes, titles, previews. An edited export must not keep those."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from ctxlab.core.identity import part_texts, words_in
from ctxlab.core.model import Message
from ctxlab.core.text.json_values import try_parse_json

SHORTEST_COPY = 12  # characters; a shorter line, such as "return nil", recurs by chance
_SAID = ("content", "text", "thinking", "prompt", "input", "arguments", "args", "output", "summary")
_LINE_NUMBER = re.compile(r"^\s*\d+[→\t]")  # which a file has in a result, and lacks in the copies


class RemainingText:
    """What the messages of an export still say, and what edits took out of them."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages

    @cached_property
    def _texts(self) -> list[str]:
        return [text for message in self._messages for text in part_texts(message)]

    @cached_property
    def _words(self) -> set[str]:
        return words_in(self._texts)

    @cached_property
    def _lines(self) -> set[str]:
        return _lines(text for whole in self._texts for text in _strings(try_parse_json(whole))) | _lines(self._texts)

    @cached_property
    def _cut(self) -> set[str]:
        old = (text for message in self._messages if message.edited for text in _said(message.raw))
        return {line for line in _lines(old) - self._lines if len(line) >= SHORTEST_COPY}

    def has_lines(self, text: Any) -> bool:
        """Whether the messages still say each line of this echo."""
        return _lines(_strings(text)) <= self._lines

    def has_words(self, text: Any) -> bool:
        """Whether the messages still have each word of this title or preview."""
        return words_in(_strings(text)) <= self._words

    def repeats_cut_text(self, value: Any) -> bool:
        """Whether this part of a record has a line that an edit took out."""
        return bool(self._cut) and not self._cut.isdisjoint(_lines(_strings(value)))


def _lines(texts: Iterable[str]) -> set[str]:
    return {_LINE_NUMBER.sub("", line).strip() for text in texts for line in text.split("\n")} - {""}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _said(value: Any, inside: bool = False) -> Iterator[str]:
    """The text in a message's records, without their ids, types and folders."""
    if isinstance(value, str) and inside:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _said(item, inside)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("input", "arguments", "args"):
                yield from _strings(try_parse_json(item))
            else:
                yield from _said(item, key in _SAID)
