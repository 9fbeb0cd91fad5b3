"""Keeps a conversation valid on a model that signs its thinking for all the messages before it.

A reply is signed for the messages that we sent, while the app keeps its own. So each request is noted, and thinking is
left out whenever the messages before it are no longer those. One rule thus covers every change of course: joining or
leaving a conversation midway, a fault, a new spec, or a fallback to another model.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ctxlab.core.text.json_values import as_dict, as_list, as_text, sdk_to_dict
from ctxlab.core.text.keys import text_key
from ctxlab.live.conversations import content_of
from ctxlab.live.events import EventFile
from ctxlab.live.failures import logged

VOID = 0  # noted for a reply whose thinking is never sent again
HEX_DIGITS = 9  # of a hash that is noted as a number; more would not fit an event


class Checked(NamedTuple):
    messages: list[Any]  # the very list that was given, if no thinking had to go
    breaks_loop: bool = False  # some of that thinking belongs to the tool loop under way
    key: str = ""  # the hash of the app's own messages
    sent_key: str = ""  # the hash of `messages`


class Signatures:
    """With a `path`, a reply that was never noted is known to answer the app's own messages.

    Without one, another process may have pruned its request just as this one would, so its thinking is trusted.
    """

    def __init__(self, path: Path | None) -> None:
        self._noted = EventFile(path)
        self._openings = EventFile(None)  # by signature, the first message of the request that it answered

    def __bool__(self) -> bool:
        return bool(self._noted)

    def check(self, whole: list[Any], sent: list[Any]) -> Checked:
        """`sent`, which is what pruning made of `whole`, less the thinking that was signed for other messages."""
        if sent is whole and not (self._noted or self._openings):
            return Checked(sent)
        digests = {id(record): text_key(content_of(record)) for record in whole}
        asked, key = _requests(whole, digests)
        for signature, request in asked.items():  # Claude Code keeps its newest replies behind its own summary
            opening = self._openings.get(text_key(signature))
            if opening not in (None, _number(digests[id(whole[0])])) and self._noted.get(request) is None:
                self._add(request, VOID)
        kept, sent_key, breaks_loop = [], "", False
        for record in sent:
            if _is_prompt(record):
                breaks_loop = False
            if any(not self._holds(asked.get(signature, ""), sent_key) for signature in _signatures(record)):
                breaks_loop = True
                blocks = [block for block in _blocks(record) if not _signature(block)]
                if not blocks:
                    continue
                record = {**sdk_to_dict(record), "content": blocks}
            kept.append(record)
            sent_key = text_key(sent_key, digests.get(id(record)) or text_key(content_of(record)))
        return Checked(sent if kept == sent else kept, breaks_loop, key, sent_key)

    def note(self, checked: Checked) -> None:
        """Note that these messages are about to be answered."""
        noted = self._noted.get(checked.key)
        if checked.key and (_number(checked.key) if noted is None else noted) != _number(checked.sent_key):
            self._add(checked.key, _number(checked.sent_key))

    def note_reply(self, whole: list[Any], reply: Any) -> None:
        """Note which conversation a reply's thinking was made in."""
        for signature in _signatures(reply):
            self._openings.add(text_key(signature), _number(text_key(content_of(whole[0]))))

    def void(self, whole: list[Any]) -> None:
        """Give up all the thinking in these messages, since the provider has refused some and we cannot tell which."""
        asked, _ = _requests(whole, {id(record): text_key(content_of(record)) for record in whole})
        for key in dict.fromkeys(asked.values()):
            self._add(key, VOID)

    def _holds(self, key: str, sent_key: str) -> bool:
        if key and (noted := self._noted.get(key)) is not None:
            return noted == _number(sent_key)
        return key == sent_key or self._noted.path is None

    def _add(self, key: str, number: int) -> None:
        with logged(f"write {self._noted.path}"):
            self._noted.add(key, number)


def _requests(whole: Sequence[Any], digests: dict[int, str]) -> tuple[dict[str, str], str]:
    """For each signature, the hash of the messages that its reply answered. Also the hash of them all."""
    asked: dict[str, str] = {}
    key = ""
    for record in whole:
        asked.update(dict.fromkeys(_signatures(record), key))
        key = text_key(key, digests[id(record)])
    return asked, key


def _number(key: str) -> int:
    return int(key[:HEX_DIGITS] or "0", 16) + 1


def _blocks(record: Any) -> list[Any]:
    return as_list(as_dict(sdk_to_dict(record)).get("content"))


def _signature(block: Any) -> str:
    fields = as_dict(sdk_to_dict(block))
    field = {"thinking": "signature", "redacted_thinking": "data"}.get(as_text(fields.get("type")))
    return as_text(fields.get(field)) if field else ""


def _signatures(record: Any) -> list[str]:
    return list(filter(None, map(_signature, _blocks(record))))


def _is_prompt(record: Any) -> bool:
    answers = any(as_dict(sdk_to_dict(block)).get("type") == "tool_result" for block in _blocks(record))
    return as_dict(sdk_to_dict(record)).get("role") == "user" and not answers
