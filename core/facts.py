"""What a conversation has established, in its own words: facts, preferences, standing instructions and decisions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.model import Message
from ctxlab.core.text.english import any_of, search_terms
from ctxlab.core.text.sentences import split_sentences
from ctxlab.core.text.tokens import message_tokens, text_tokens

if TYPE_CHECKING:
    from ctxlab.core.conflicts import Conflict, ConflictFinder

FactKind = Literal["fact", "preference", "instruction", "decision"]

CHAT_SHARE = 0.5
LONGEST_REPLY = 600  # characters; a longer reply explains or advises, and establishes little
LEAST_NEW = 0.5  # the share of a reply's statement that must be new words; with less, it repeats the person

_OPENING = (
    r"(?:^|[,:;] )\W*(?:(?:please|and|also|but|ok|okay|so|just|(?:can|could|would) you|make sure (?:to|you)),? )*"
)
_ANSWERS = r"(?:answers?|repl(?:y|ies)|responses?|messages?|explanations?|suggestions?)"
_STANDING = any_of(
    rf"{_OPENING}(?:always|never) (?!(?:\w+(?:ed|ing)|been|a|an|so|give up|stop|mind|had|thought|good|great|here)\b)\w",
    rf"{_OPENING}(?:don't|do not) (?!(?:worry|give up|forget|hesitate|let|know|think|you|we|be afraid|quit|have)\b)\w",
    rf"{_OPENING}(?:avoid|stop \w+ing|only use|use only|stick to|call me|address me|refer to me|no emojis?)\b",
    rf"{_OPENING}(?:(?:answer|reply|respond|speak)(?: to me)?(?: only)? (?:in|with)|be (?:brief|concise|formal))\b",
    rf"{_OPENING}use (?:\w+ ){{1,2}}(?:units|spelling|english|format|tone|style)\b",
    r"\b(?:from now on|going forward|from here on|for the rest of (?:this|our|the) (?:chat|conversation|session))\b",
    r"\b(?:you|to) (?:(?:must|should) )?(?:always|never) (?:use|answer|reply|include|give|show|mention|suggest)\b",
    r"\b(?:you must|(?:whenever|when|if|every time) (?:i ask|you (?:answer|reply|write|give|suggest|show)))\b",
    rf"\b(?:(?:every|each|all(?: of)?(?: your)?) {_ANSWERS}|(?:keep|format|limit|write) (?:your |the )?{_ANSWERS})\b",
    r"^(?:\w+ ){0,2}(?:spelling|english|units|metric|imperial|tone|bullets|markdown),? (?:only|throughout|please)\b",
    r"(?:今後|これから|以後|常に|必ず|絶対に|いつも|毎回|回答は|返答は|返事は).*(?:ください|下さい|して[。ね]?$|こと。?$|お願い|ないで)",
    r"ないでください|禁止|と呼んで|語で(?:答え|回答|返答)",
)
# A sentence that may change what was said before. Even a command or a fragment does: "Make that 18."
CHANGE = any_of(
    r"\b(?:now|actually|instead|changed?|moved|switched|no longer|any ?more|updated?|correction|scratch that|make that"
    r"|after all|never mind the|forget (?:the|what|about))\b",
    r"変更|変わ|になりました|訂正|引っ越|やっぱり",
)
_REQUEST = any_of(
    r"^\W*(?:(?:please|now|ok|and|so),? )*(?:tell|write|explain|give|show|list|describe|help|summari[sz]e|draft)\b",
    r"(?:[てで]|ください|下さい|お願いします)[。！!]*$|[?？]\W*$",
)
_RULES_HEADING = any_of(
    r"\b(?:rules?|guidelines|instructions|constraints|conventions)\b[^:]*:\W*$", r"ルール[^:：]*[:：]$"
)
PERSONAL = any_of(r"\b(?:i|my|we|our|me)\b", r"私|僕|うち|弊社")
_SPECIFIC = re.compile(r"\d|`|[a-z,] [A-Z]\w")  # a value or a name
_ADVICE = any_of(r"\bi(?:'d| would| suggest| recommend)\b")
_POINTS_BACK = any_of(r"\b(?:it|that|this)\W*$")
_DECISION = any_of(
    r"\b(?:decided|chose|chosen|settled on|agreed (?:on|to)|(?:go|going|went) with|let's (?:use|stick|pick|book))\b",
    r"にします|に決め|に決定|ことにし",
)


class Fact(Struct, frozen=True):
    """One thing that a conversation has established.

    Attributes:
        text: The sentence or clause, as it was written.
        index: The index of its message.
        kind: "fact", "preference", "instruction" (one that stands for later replies) or "decision".
        role: "user" or "assistant".
        start: Where `text` starts in the message's text.
        replaced_by: The later fact that contradicts it, or None while it is current.
        sure: Whether the replacement is certain enough to delete this fact.
    """

    text: str
    index: int
    kind: FactKind
    role: str
    start: int = 0
    replaced_by: Fact | None = None
    sure: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def overlaps(self, start: int, end: int) -> bool:
        """Whether it shares any text with this span of its message."""
        return self.start < end and start < self.end


def find_facts(messages: Sequence[Message], finder: ConflictFinder) -> list[Fact]:
    """Return a conversation's facts in order, each with what replaced it. The finder's models are loaded."""
    return with_replacements(stated_facts(messages), finder.scan(messages).conflicts)


def is_chat(messages: Sequence[Message]) -> bool:
    """Return whether a conversation is mostly talk: by its tokens, and by what its replies answer."""
    said = sum(text_tokens(message.text) for message in messages if message.typed or message.is_reply)
    whole = sum(message_tokens(m) for m in messages if m.author != "client" and m.role != "system")
    typed, outputs = sum(m.typed for m in messages), sum(bool(m.outputs) for m in messages)
    return said >= CHAT_SHARE * whole and typed >= outputs


def stated_facts(messages: Sequence[Message]) -> list[Fact]:
    """Return the facts in order, without looking for replacements. No model is needed."""
    return [
        fact
        for index, message in enumerate(messages)
        for fact in facts_in(message, index, messages[index - 1] if index else None)
    ]


def facts_in(message: Message, index: int, previous: Message | None) -> list[Fact]:
    """Return the facts of one message, in order. A reply has only those that are news after `previous`."""
    from ctxlab.core.conflicts.claims import statements_of  # it brings NumPy, which `import ctxlab` does without

    text = message.text
    if not message.typed and not (message.is_reply and len(text) <= LONGEST_REPLY):
        return []
    found = _instructions(text, index) if message.typed else []
    heard = search_terms(previous.text) if previous and message.is_reply else frozenset()
    for statement in statements_of(message, index):
        claim = statement.claim
        if any(fact.overlaps(claim.start, claim.end) for fact in found[-8:]):
            continue
        decided = _DECISION.search(claim.text)
        if (claim.type == "rule" and not decided and not statement.values) or not _is_news(claim.text, message, heard):
            continue  # a request for this turn, small talk, advice or an echo
        kind: FactKind = "decision" if decided else "preference" if claim.type == "preference" else "fact"
        found.append(Fact(text[claim.start : claim.end], index, kind, message.role, claim.start))
    for sentence in split_sentences(text) if message.typed and CHANGE.search(text) else ():
        said = text[sentence.start : sentence.end]
        covered = any(fact.overlaps(sentence.start, sentence.end) for fact in found)
        if not covered and CHANGE.search(said) and not _REQUEST.search(said) and search_terms(said):
            found.append(Fact(said, index, "fact", "user", sentence.start))
    return sorted(found, key=lambda fact: fact.start)


def _is_news(text: str, message: Message, heard: frozenset[str]) -> bool:
    terms = search_terms(text)
    if len(terms - heard) < LEAST_NEW * len(terms) or (not text.isascii() and _REQUEST.search(text)):
        return False
    if _SPECIFIC.search(text):
        return True
    personal = bool(PERSONAL.search(text))
    if message.is_reply:
        return personal and len(terms) > 1 and not _ADVICE.search(text)
    return len(terms) > 2 or (personal and not _POINTS_BACK.search(text))


def _instructions(text: str, index: int) -> list[Fact]:
    found, under_heading = [], False
    for sentence in split_sentences(text):
        said = text[sentence.start : sentence.end]
        stands = bool(_STANDING.search(said))
        if not sentence.listed:
            under_heading = bool(_RULES_HEADING.search(said)) or (stands and said.endswith((":", "：")))
        if stands or (under_heading and sentence.listed):
            found.append(Fact(said, index, "instruction", "user", sentence.start))
    return found


def with_replacements(facts: Sequence[Fact], conflicts: Iterable[Conflict]) -> list[Fact]:
    """Return the facts, linked by these conflicts. A side of a conflict that was no fact so far becomes one."""
    by_message: dict[int, list[Fact]] = {}
    for fact in facts:
        by_message.setdefault(fact.index, []).append(fact)
    successors: dict[Fact, tuple[Fact, bool]] = {}
    for conflict in conflicts:
        if conflict.outdated.source_turn >= conflict.current.source_turn or conflict.outdated.role == "system":
            continue
        sides = []
        for claim in (conflict.outdated, conflict.current):
            stated = by_message.setdefault(claim.source_turn, [])
            side = next((fact for fact in stated if fact.overlaps(claim.start, claim.end)), None)
            if side is None:
                stated.append(side := Fact(claim.text, claim.source_turn, "fact", claim.role, claim.start))
            sides.append(side)
        first, sure = successors.get(sides[0], (sides[1], False))
        successors[sides[0]] = first, sure or conflict.sure
    linked: dict[Fact, Fact] = {}
    for fact in sorted((fact for stated in by_message.values() for fact in stated), key=lambda f: (-f.index, -f.start)):
        successor, sure = successors.get(fact, (None, False))
        linked[fact] = replace(fact, replaced_by=linked[successor], sure=sure) if successor else fact
    return list(linked.values())[::-1]
