"""What a session has shown and used so far."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ctxlab.core.model import Message, Text, Thinking
from ctxlab.core.strategies.distill.excerpt import keys_in
from ctxlab.core.strategies.distill.pieces import Piece
from ctxlab.core.text.literals import shown_texts
from ctxlab.core.tool_calls import Action, call_in_text, file_names_in

WORD = re.compile(r"[^\W\d]\w{3,60}")
NEVER = -1000  # as a turn


class Activity:
    """A key is a literal or a line. The dicts below give the last turn at which something happened."""

    def __init__(self) -> None:
        self.turn = 0
        self.typed = 0
        self.shown: Counter[str] = Counter()  # how many messages have held each key
        self.keeper: dict[str, Piece] = {}  # the newest piece that held each key
        self.settled: dict[str, int] = {}  # a message that holds the key where it is never cut
        self.quoted: dict[str, int] = {}  # keys that a reply held
        self.used: dict[str, int] = {}  # words in a call
        self.said: dict[str, int] = {}  # words in a reply's prose or thinking, or typed by a person
        self.asked: frozenset[str] = frozenset()  # the words of the newest typed message
        self.edited: dict[str, int] = {}  # files
        self.edits: Counter[str] = Counter()
        self.read: dict[str, int] = {}
        self.named: dict[str, int] = {}
        self.requested: dict[str, int] = {}  # named by a person
        self.planned: dict[str, int] = {}  # named in a document or in a subagent's report
        self.last_edit = NEVER
        self.typed_at = [0]  # the turn of each typed message, from 1

    def begin(self, message: Message) -> tuple[int, int]:
        """Count a new message. Returns its turn, and how many typed messages have come."""
        self.turn += message.role == "assistant"
        if message.typed:
            self.typed += 1
            self.typed_at.append(self.turn)
            self.requested.update(dict.fromkeys(file_names_in(message.text), self.turn))
        return self.turn, self.typed

    def is_brief(self, piece: Piece) -> bool:
        """Whether it reads a plan, or opens a file that a plan or a person named and that has not been edited since."""
        if not piece.action.is_file_read:
            return piece.is_plan and piece.kind in ("read", "span")
        named = (file for file in piece.action.file_names if file in self.planned or file in self.requested)
        return piece.is_plan or any(self.edited.get(file, NEVER) < piece.turn for file in named)

    def note(self, index: int, message: Message, pieces: Sequence[Piece], is_new: bool) -> None:
        only_output = len(pieces) == len(message.parts) and not message.calls
        keys = set() if only_output else keys_in("\n".join(shown_texts(message, thinking=False)))
        settled = set(keys)
        for piece in sorted(pieces, key=lambda piece: piece.kind != "old text"):  # an edit's new text is its keeper
            keys |= piece.excerpt.keys
            settled -= piece.excerpt.keys
            if is_new:
                self.keeper.update(dict.fromkeys(piece.excerpt.keys, piece))
            else:
                self.keeper.update({k: piece for k in piece.excerpt.keys if self.keeper.get(k, piece).index <= index})
        if not is_new:
            return
        self.settled.update(dict.fromkeys(settled, index))
        self.shown.update(keys)
        for piece in pieces:
            if piece.is_document or piece.action.is_delegation:
                self.planned.update(dict.fromkeys(file_names_in(piece.whole), self.turn))
        if message.role == "assistant":
            self.quoted.update(dict.fromkeys(keys, self.turn))
            self._note_actions(message)
        if message.role == "assistant" or message.typed:
            prose = "\n".join([part.text for part in message.parts if isinstance(part, Text | Thinking)])
            words = WORD.findall(prose)
            self.said.update(dict.fromkeys(words, self.turn))
            self.named.update(dict.fromkeys(file_names_in(prose), self.turn))
            self.asked = frozenset(words) if message.typed else self.asked

    def _note_actions(self, reply: Message) -> None:
        calls = reply.calls
        for call in calls:
            self.used.update(
                dict.fromkeys(WORD.findall(call.arguments.replace("\\n", " ").replace("\\t", " ")), self.turn)
            )
        if not calls and "```" in reply.text:
            self.used.update(dict.fromkeys(WORD.findall(reply.text.partition("```")[2]), self.turn))
        for action in map(Action, calls or filter(None, [call_in_text(reply)])):
            self.named.update(dict.fromkeys(action.file_names, self.turn))
            if action.kind == "edit":
                self.last_edit = self.turn
                self.edited.update(dict.fromkeys(action.file_names, self.turn))
                self.edits.update(action.file_names)
            elif action.kind in ("read", "span"):
                self.read.update(dict.fromkeys(action.file_names, self.turn))
