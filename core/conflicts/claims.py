"""Picks out the sentences that assert something, and notes what the judge needs to know about each."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.grammar import Clause, opening_clause, past_lead_in
from ctxlab.core.conflicts.quantities import Amount, amounts_in
from ctxlab.core.conflicts.report import Claim, ClaimType
from ctxlab.core.conflicts.wording import before_note
from ctxlab.core.model import Message
from ctxlab.core.text.english import NEGATIONS, is_content, stem, words_of
from ctxlab.core.text.language import Language, language_of
from ctxlab.core.text.sentences import Sentence, split_sentences

LONGEST_CLAIM = 600  # characters; a longer run without a full stop is pasted data, not a sentence
LEAST_PROSE = 0.7  # the share of a claim's characters that are letters, digits or spaces; code and logs have fewer
FEWEST_CHARACTERS = 5  # of a claim in a language whose words are not counted

_MARKS = re.compile(r"\*\*|__(?=\w+ )|`|(?<=\])\([^)\s]*\)|###\w+###")
_UNSPACED = re.compile(r"[\u3000-\u9fff]+")
_IDEAS = re.compile(r"[ァ-ヶー]{2,}|[一-龥]{1,2}")  # what stands in for words in Japanese and Chinese
_INLINE_CODE = re.compile(r"`[^`]*`|https?://\S+")
_INJECTED = re.compile(r"<(system-reminder|environment_context|ide_\w+|function|thinking)\b.*?(?:</\1>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Statement:
    """A claim as the local judge reads it."""

    claim: Claim
    text: str  # without Markdown marks
    context: str  # the sentence or heading that says what it is about, where it does not say so itself
    voice: str  # the name that a group chat or pasted notes put before it
    language: Language
    siblings: int = 1  # how many claims its message makes

    @cached_property
    def reading(self) -> str:
        """What the models are shown."""
        return f"{self.context} {self.text}".strip()

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.text)

    @cached_property
    def stems(self) -> frozenset[str]:
        """Of its content words and its context's."""
        words = words_of(_UNSPACED.sub(" ", self.reading))
        return frozenset([*(stem(word) for word in words if is_content(word)), *_IDEAS.findall(self.reading)])

    @cached_property
    def clause(self) -> Clause:
        return opening_clause(self.words)

    @cached_property
    def negated(self) -> bool:
        return not NEGATIONS.isdisjoint(past_lead_in(self.words)) or bool(cues.JAPANESE_NEGATION.search(self.text))

    @cached_property
    def amounts(self) -> list[Amount]:
        return amounts_in(self.text)


def spoken_text(message: Message, roles: tuple[str, ...]) -> str:
    """The text in which to look for claims. Tool output and what an app injected are nobody's word."""
    if message.role == "tool" or message.author == "tool":
        return message.text if "tool" in roles else ""
    if message.role not in roles or (message.role != "system" and message.author == "client"):
        return ""
    return before_note(message.text)


def extract_statements(text: str, role: str, index: int, message_id: str) -> list[Statement]:
    """Leaves out questions, hypotheticals, quoted speech, pleasantries, code and narration of steps."""
    visible = _INJECTED.sub(lambda match: "\n" * len(match[0]), text)  # of the same length, so spans hold
    message_language = language_of(visible[:2000])
    statements = []
    voice = antecedent = ""
    supposing = False
    previous_end = 0
    for sentence in split_sentences(visible):
        if "\n" in text[previous_end : sentence.start]:
            voice, antecedent, supposing = "", "", False
        previous_end = sentence.end
        start, end = sentence.start, sentence.end
        if end - start > LONGEST_CLAIM:
            continue
        if role == "user" and (
            label := cues.SPEAKER.match(text, start, end) or cues.INTRODUCTION.match(text, start, end)
        ):
            voice = label[1] or label[2]
        whole = _plain(text[start:end])
        supposed, supposing = supposing, bool(cues.SUPPOSING.search(whole))
        end = start + _asserted_length(text[start:end])
        plain = _plain(text[start:end])
        language = language_of(plain)
        if language == "english" and message_language == "other" and plain[:1].isalpha():
            language = "other"  # a short sentence often gives no sign of its own
        refers_back = bool(cues.REFERS_BACK.match(plain))
        if not (supposing or (supposed and refers_back)) and _asserts(text[start:end], plain, role, language, sentence):
            claim = Claim(text[start:end], _claim_type(plain, role), index, role, message_id, start, end)
            statements += _readings(Statement(claim, plain, antecedent if refers_back else "", voice, language))
        if not refers_back:
            antecedent = whole if sum(map(is_content, words_of(whole))) > 1 else ""
    # A label that recurs, such as "Price:", belongs to items that the line does not name.
    labels = [label[0] if role == "assistant" and (label := cues.FIELD.match(s.text)) else "" for s in statements]
    counts = Counter(filter(None, labels))
    return [
        replace(s, siblings=len(statements)) for s, label in zip(statements, labels, strict=True) if counts[label] < 2
    ]


def _readings(statement: Statement) -> list[Statement]:
    """The ways to read one claim. A fact inside a command is read alone too, or NLI models miss it."""
    text, context = statement.text, statement.context
    subject = opening_clause(words_of(context)).subject
    named = (
        re.search(r"\W+".join(map(re.escape, subject)), context, re.IGNORECASE)
        if any(map(is_content, subject))
        else None
    )
    if named and (pronoun := cues.PRONOUN.match(text)):
        verb = " is" if pronoun[1] else " are" if pronoun[2] else ""
        return [replace(statement, text=named[0] + verb + text[pronoun.end() :], context="")]
    if statement.clause.command:
        for joint in cues.EMBEDDED.finditer(text):
            inner = replace(statement, text=text[joint.end() :])
            if inner.clause.subject and len(inner.stems) >= 2:
                return [statement, inner]
    return [statement]


def _plain(text: str) -> str:
    return " ".join(_MARKS.sub("", text).split())


def _asserted_length(sentence: str) -> int:
    """How much of a sentence is not a question: "My budget is 500, what would you get?" still gives a budget."""
    if cues.QUESTION_OPENING.match(sentence):
        return 0
    if tail := cues.QUESTION_TAIL.search(sentence):
        return tail.start()
    return 0 if cues.QUESTION_ENDING.search(sentence) else len(sentence)


def _asserts(source: str, text: str, role: str, language: Language, sentence: Sentence) -> bool:
    prose = _INLINE_CODE.sub("x", source).replace("**", "")
    if not text or text.endswith((":", "：")) or cues.CODE.search(prose):
        return False
    if language == "english" and sum(c.isalnum() or c == " " for c in prose) < LEAST_PROSE * len(prose):
        return False
    if cues.HYPOTHETICAL.search(text) or cues.QUOTED_SPEECH.search(text):
        return False
    if cues.PLEASANTRY.search(text) or cues.NOT_KNOWING.search(text):
        return False
    record = sentence.listed and cues.FIELD.match(text) and (sentence.nested or source.startswith("**"))
    record = record or len(cues.LABEL.findall(text)) > 1
    if role == "assistant" and (record or cues.NARRATION.search(text)):
        return False
    if role == "system" and sentence.start == 0 and cues.PERSONA.match(text):
        return False
    if language != "english":
        return len(text) >= FEWEST_CHARACTERS
    words = words_of(text)
    content = sum(map(is_content, words))
    return content >= 2 or sum(map(str.isalnum, words)) >= (3 if content else 5)


def _claim_type(text: str, role: str) -> ClaimType:
    if cues.PREFERENCE.search(text):
        return "preference"
    if role == "system" or cues.RULE.search(text) or opening_clause(words_of(text)).command:
        return "rule"
    return "fact"


def chunk_statements(chunk: Claim) -> list[Statement]:
    """A chunk is one claim, judged by its sentences. If it has none, its opening stands for it."""
    found = extract_statements(chunk.text, "document", chunk.source_turn, chunk.message_id)
    opening = _plain(chunk.text[:LONGEST_CLAIM])
    return [replace(s, claim=chunk, siblings=1) for s in found] or [
        Statement(chunk, opening, "", "", language_of(opening))
    ]
