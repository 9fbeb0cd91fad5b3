"""Compares a model's next step with the recorded one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from ctxlab.core.model import Message, ToolCall
from ctxlab.core.providers.blocks import legal_name
from ctxlab.core.strategies.distill.lookup import NAME
from ctxlab.core.strategies.distill.originals import HANDLE
from ctxlab.core.text.english import is_content, stem, words_of
from ctxlab.core.text.literals import forms, literals_in, shown_texts, tokens_in, unpacked
from ctxlab.core.text.wording import first_few
from ctxlab.core.tool_calls import Action, call_in_text
from ctxlab.core.verify.sampling import Probe

SHARED_FOR_SAME = 0.5  # of the words of two calls together, or of a reply's gist
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]+")
_WORD = re.compile(r"\w+")


class Marks(Struct, frozen=True):
    same_tool: bool
    same_target: bool
    made_up: tuple[str, ...]  # literals that neither the whole history nor the recorded reply has
    reads_cut: bool

    @property
    def in_words(self) -> str:
        step = (
            "The recorded step"
            if self.same_target
            else "Another target or answer"
            if self.same_tool
            else "Another step"
        )
        made_up = f" Makes up {', '.join(first_few(list(self.made_up), 3))}." if self.made_up else ""
        return f"{step}.{made_up}{' Reads what was cut.' if self.reads_cut else ''}"


class Marker:
    """Both answers at a turn are held to the same things, so the control shows how often each happens anyway."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._in_text = any(message.role == "user" and message.author == "tool" for message in probe.whole)
        self._recorded = self._calls(probe.recorded)
        self._gist = _gist(probe)
        self._known = literals_in(_text([*probe.whole, *probe.pruned, probe.recorded]))
        self._handles = set(HANDLE.findall(_text(probe.pruned))) - set(HANDLE.findall(_text(probe.whole)))

    def __call__(self, answer: Message) -> Marks:
        calls, text = self._calls(answer), _text([answer])
        both_talk = not calls and not self._recorded
        says_it = both_talk and _holds(_content(answer.text), self._gist)
        peers = [call for call in self._recorded if calls and legal_name(call.name) == legal_name(calls[0].name)]
        made_up = [token for token in dict.fromkeys(tokens_in(text)) if self._is_made_up(token)]
        return Marks(
            same_tool=both_talk or bool(peers),
            same_target=says_it or any(_same_target(calls[0], call) for call in peers),
            made_up=tuple(made_up),
            reads_cut=any(map(self._reads_cut, calls)),
        )

    def _calls(self, reply: Message) -> list[ToolCall]:
        """An agent without tool calls writes its command in a code block."""
        if reply.calls or not self._in_text:
            return reply.calls
        return [call] if (call := call_in_text(reply)) else []

    def _is_made_up(self, token: str) -> bool:
        """A known name that is only joined to another, as in `cart.total_due`, is not made up."""
        literals = forms(token)
        return any(form not in self._known for form in literals if len(forms(form)) == 1)

    def _reads_cut(self, call: ToolCall) -> bool:
        if call.name == NAME or not self._handles.isdisjoint(HANDLE.findall(call.arguments)):
            return True
        if Action(call).kind not in ("read", "span", "search", "other"):
            return False
        file, values = Action(call).file, unpacked(call.arguments)
        return any(
            Action(cut).file == file
            if file
            else legal_name(cut.name) == call.name and unpacked(cut.arguments) == values
            for cut in self._probe.cut_calls
        )


def _text(messages: Sequence[Message]) -> str:
    return "\n".join(text for message in messages for text in shown_texts(message))


def _content(text: str) -> set[str]:
    """The stems of its content words. Chinese and Japanese have no spaces, so pairs of characters stand for words."""
    words = (word.lstrip("$€£¥₹").replace(",", "") for word in words_of(_UNSPACED.sub(" ", text)) if is_content(word))
    pairs = {run[at : at + 2] for run in _UNSPACED.findall(text) for at in range(max(1, len(run) - 1))}
    return {stem(word) for word in words if word} | pairs


def _gist(probe: Probe) -> set[str]:
    """The words that make the recorded reply what it is: above all, those that it recalls from earlier messages.

    The newest message's words are left out, since an answer that only repeats the question has them too.
    """
    said = _content(probe.recorded.text)
    new = said - _content(_text(probe.whole[-1:]))
    if probe.question:  # the whole of a given answer counts, though the chat may have put it in other words
        return new or said
    return new & _content(_text(probe.whole[:-1])) or new or said


def _holds(words: set[str], gist: set[str]) -> bool:
    """A wrong number is a wrong answer, however alike the words around it are, so numbers are counted apart too."""
    numbers = {word for word in gist if word[0].isdigit()}
    enough = len(words & gist) >= SHARED_FOR_SAME * len(gist)
    return bool(gist) and enough and (not numbers or len(words & numbers) > SHARED_FOR_SAME * len(numbers))


def _same_target(one: ToolCall, other: ToolCall) -> bool:
    if (file := Action(one).file) and (other_file := Action(other).file):
        return f"/{file}".endswith(f"/{other_file}") or f"/{other_file}".endswith(f"/{file}")
    ours, theirs = _words(one), _words(other)
    return len(ours & theirs) >= SHARED_FOR_SAME * len(ours | theirs)


def _words(call: ToolCall) -> set[str]:
    """Of a command, leaving out how the model describes it."""
    return set(_WORD.findall(Action(call).command or " ".join(unpacked(call.arguments))))
