"""Hindsight: what each recorded reply went on to use from its history."""

from __future__ import annotations

import json
from typing import Literal, NamedTuple

from ctxlab.core.model import Message, Session
from ctxlab.core.text.literals import forms, lines_in, literals_in, shown_texts, tokens_in
from ctxlab.core.turns import steps

NeedKind = Literal["literal", "line"]
MAX_PIECES = 64  # of one token; with more it is encoded data, whose pieces are not compared with one another
_LINE = "\n"  # marks a line among literals, so that one set can hold both


class Need(NamedTuple):
    key: str
    holder: str  # the id of the newest message that held it

    @staticmethod
    def key_of(kind: NeedKind, text: str) -> str:
        return _LINE + text if kind == "line" else text

    @property
    def kind(self) -> NeedKind:
        return "line" if self.key[0] == _LINE else "literal"

    @property
    def text(self) -> str:
        return self.key.removeprefix(_LINE)


def _keys(message: Message) -> set[str]:
    text = "\n".join(shown_texts(message))
    return literals_in(text).union([_LINE + line for line in lines_in(text)])


class Needs:
    """A session's needs. They do not depend on the strategy, so one of these serves every replay of the session."""

    def __init__(self, session: Session) -> None:
        self.by_turn: list[list[Need]] = []
        known: dict[str, tuple[Message, set[str]]] = {}
        # Tool definitions are sent whatever is pruned, so nothing that they hold can be lost.
        always = literals_in(json.dumps(session.tools, default=str))
        holders: dict[str, str] = {}
        for step in steps(session):
            if step.restart:
                holders = {}
            for message in step.added:
                if message.id not in known or known[message.id][0] is not message:
                    known[message.id] = message, _keys(message)
                holders.update(dict.fromkeys(known[message.id][1], message.id))
            used = _used(session.messages[step.reply], holders)
            self.by_turn.append([Need(key, holders[key]) for key in used if key not in always])
        self._edited: dict[tuple[str, ...], frozenset[str]] = {}
        self._needed = {need.key for needs in self.by_turn for need in needs}
        self._held = {id: (message, frozenset(keys & self._needed)) for id, (message, keys) in known.items()}

    def held_by(self, message: Message) -> frozenset[str]:
        """The keys in a message, recorded or edited, that some turn needs."""
        recorded = self._held.get(message.id)
        if recorded is not None and recorded[0].parts == message.parts:
            return recorded[1]
        if (held := self._edited.get(texts := tuple(shown_texts(message)))) is None:
            held = self._edited[texts] = frozenset(_keys(message) & self._needed)
        return held


def _used(reply: Message, held: dict[str, str]) -> list[str]:
    text = "\n".join(shown_texts(reply, thinking=False))
    used: dict[str, None] = {}
    for token in dict.fromkeys(tokens_in(text)):
        # A path or dotted name is one need if the history held it whole, else its longest known pieces are.
        pieces = [form for form in forms(token) if form in held]
        used.update(dict.fromkeys(_longest(pieces)))
    for line in lines_in(text):
        if _LINE + line in held and line.lstrip("./~") not in used:  # a path alone on its line is one need, not two
            used[_LINE + line] = None
    return list(used)


def _longest(pieces: list[str]) -> list[str]:
    """Those that are no part of another. The first may be the whole token."""
    if len(pieces) > MAX_PIECES:
        return [max(pieces, key=len)]
    return [piece for piece in pieces if not any(piece != other and piece in other for other in pieces)]
