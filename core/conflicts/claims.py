"""Picks out the clauses that assert something, and notes what the judge needs to know about each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.report import SPEAKING_ROLES, Claim, ClaimType
from ctxlab.core.conflicts.wording import without_note
from ctxlab.core.model import Message
from ctxlab.core.text.clauses import QUESTION_OPENING, pieces, split_clauses
from ctxlab.core.text.english import NEGATIONS, is_content, stem, words_of
from ctxlab.core.text.grammar import Clause, opening_clause, past_lead_in
from ctxlab.core.text.language import Language, language_by_script, language_of
from ctxlab.core.text.sentences import Sentence, split_sentences
from ctxlab.core.text.values import Value, values_in

LONGEST_CLAIM = 400  # characters, so that two fit into an NLI model; a longer clause is read in pieces
LEAST_PROSE = 0.7  # the share of a claim's characters that are letters, digits or spaces; code and logs have fewer
FEWEST_CHARACTERS = 5  # of a claim in a language whose words are not counted
FEW_STEMS = 3  # a claim with no more content words is shown to the judge with its context
LONGEST_CONTEXT = 120  # characters
CLOSENESS = 0.8  # what is left of a word's bearing on a value for each content word between them

_WORD = re.compile(r"\w+")
_MARKS = re.compile(r"\*\*|__(?=\w+ )|`|(?<=\])\([^)\s]*\)|###\w+###")
_UNSPACED = re.compile(r"[\u3000-\u9fff]+")
_IDEAS = re.compile(r"[ァ-ヶー]{2,}|[一-龥]{1,2}")  # what stands in for words in Japanese and Chinese
_INLINE_CODE = re.compile(r"`[^`]*`|https?://\S+")
_INJECTED = re.compile(r"<(system-reminder|environment_context|ide_\w+|function|thinking)\b.*?(?:</\1>|\Z)", re.DOTALL)
_language_of_opening = lru_cache(1)(language_of)  # the statements of a message ask one after another


@dataclass(frozen=True)
class Statement:
    """A claim as the local judge reads it."""

    claim: Claim
    text: str  # without Markdown marks
    source: str  # the text of its message or chunk
    span: tuple[int, int] = (0, 0)  # of its whole sentence in `source`
    sentence: str = ""  # that sentence, up to any question
    context: str = ""  # what was said just before, if it is too short to show what it is about
    voice: str = ""  # the name that a group chat or pasted notes put before it
    vocabulary: frozenset[str] = frozenset()  # the stems of its chunk

    @cached_property
    def language(self) -> Language:
        own = language_of(self.source[slice(*self.span)] or self.text)
        # A short sentence often gives no sign of its own.
        return "other" if own == "english" and _language_of_opening(self.source[:2000]) == "other" else own

    @property
    def reading(self) -> str:
        return reading(self.context, self.core)

    @cached_property
    def core(self) -> str:
        """Its text or, as the judge overlooks a fact inside a command, that fact alone."""
        if self.claim.type == "rule" and self.clause.command:
            for inner in (self.text[joint.end() :] for joint in cues.EMBEDDED.finditer(self.text)):
                if opening_clause(words_of(inner)).subject and len(stems_of(inner)) >= 2:
                    return inner
        return self.text

    @cached_property
    def has_verb(self) -> bool:
        """Only short English claims are found to have none."""
        return len(self.words) > 4 or self.language != "english" or bool(self.clause.verb)

    @cached_property
    def gist(self) -> str:
        """What it is matched by: its own words and, if it opens with a pronoun, those that the pronoun stands for."""
        return f"{self.context} {self.text}".strip() if cues.REFERS_BACK.match(self.text) else self.text

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.text)

    @cached_property
    def clause(self) -> Clause:
        return opening_clause(self.words)

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(stems_of(self.gist))

    @cached_property
    def negated(self) -> bool:
        main = words_of(self.text.partition(", so ")[0])
        return not NEGATIONS.isdisjoint(past_lead_in(main)) or bool(cues.JAPANESE_NEGATION.search(self.text))

    @cached_property
    def values(self) -> list[Value]:
        return values_in(self.text)

    @cached_property
    def surroundings(self) -> dict[Value, dict[str, float]]:
        """For each value, how close each stem is to it, from 1 down."""
        found: dict[Value, dict[str, float]] = {}
        for value in self.values:
            before, after = stems_of(self.gist[: value.start - len(self.text)]), stems_of(self.text[value.end :])
            by_distance = sorted([*enumerate(reversed(before)), *enumerate(after)], reverse=True)
            found[value] = {each: CLOSENESS**distance for distance, each in by_distance}
        return found


def reading(context: str, text: str) -> str:
    """A statement as the judge is shown it."""
    return f"({context}) {text}" if context else text


def stems_of(text: str) -> list[str]:
    return [*(stem(word) for word in words_of(_UNSPACED.sub(" ", text)) if is_content(word)), *_IDEAS.findall(text)]


def statements_of(message: Message, index: int, roles: tuple[str, ...] = SPEAKING_ROLES) -> list[Statement]:
    """What one message asserts, in order. It loads no model, unless a statement is asked for its `language`.

    Args:
        message: Any message. Tool output and what an app injected give no statement.
        index: Its position in the history, which its claims carry as `source_turn`.
        roles: Whose messages are read.
    """
    return extract_statements(spoken_text(message, roles), message.role, index, message.id)


def spoken_text(message: Message, roles: tuple[str, ...]) -> str:
    """The text in which to look for claims. Tool output and what an app injected are nobody's word."""
    if message.role == "tool" or message.author == "tool":
        return message.text if "tool" in roles else ""
    if message.role not in roles or (message.role != "system" and message.author == "client"):
        return ""
    return without_note(message.text)


@lru_cache(maxsize=4096)  # a new Pruner reads the same history again
def extract_statements(text: str, role: str, index: int, message_id: str) -> list[Statement]:
    """Leaves out questions, hypotheticals, quoted speech, pleasantries, code and narration of steps."""
    visible = _INJECTED.sub(lambda match: "\n" * len(match[0]), text)  # of the same length, so spans hold
    statements = []
    voice = antecedent = ""
    supposing = False
    previous_end = 0
    for sentence in split_sentences(visible):
        if "\n" in text[previous_end : sentence.start]:
            voice, antecedent, supposing = "", "", False
        previous_end = sentence.end
        source = text[sentence.start : sentence.end]
        whole = plain_text(source)
        if role == "user" and (label := cues.SPEAKER.match(source) or cues.INTRODUCTION.match(source)):
            voice = label[1] or label[2]
        supposing = bool(cues.SUPPOSING.match(whole) or (supposing and cues.REFERS_BACK.match(whole)))
        language = language_by_script(whole)
        if supposing or not _is_prose(source, whole, role, language, sentence):
            continue
        clauses = list(_clauses(text, sentence, role))
        stated = max((end for _, end, asked in takewhile(lambda clause: not clause[2], clauses)), default=sentence.end)
        for start, end, asked in clauses:
            plain = plain_text(text[start:end])
            refers_back = bool(cues.REFERS_BACK.match(plain))
            context = antecedent[-LONGEST_CONTEXT:] if refers_back or len(set(stems_of(plain))) <= FEW_STEMS else ""
            if _asserts(plain, role, language):
                subject = _subject(plain) if cues.SUBJECT_PRONOUN.match(text, end) else ""
                separable = not asked and bool(subject or not cues.LEANING.match(text, end, end + LONGEST_CLAIM))
                kind = _claim_type(plain, role)
                claim = Claim(text[start:end], kind, index, role, message_id, start, end, separable, subject)
                said = text[sentence.start : stated]
                statements.append(Statement(claim, plain, visible, sentence[:2], said, context, voice))
            if not refers_back:
                antecedent = plain + "." * plain[-1:].isalnum() if sum(map(is_content, words_of(plain))) > 1 else ""
    # A label that recurs, such as "Price:", belongs to items that the line does not name.
    labels = [label[0] if role == "assistant" and (label := cues.FIELD.match(s.text)) else "" for s in statements]
    counts = Counter(filter(None, labels))
    return [statement for statement, label in zip(statements, labels, strict=True) if counts[label] < 2]


def _clauses(text: str, sentence: Sentence, role: str) -> Iterator[tuple[int, int, bool]]:
    """(start, end, whether it lies in a question) of each part that is put forward as true."""
    spans = list(split_clauses(text, sentence.start, sentence.end))
    opens_question = [bool(QUESTION_OPENING.match(text, *span)) for span in spans]
    if not any(opens_question) and cues.QUESTION_ENDING.search(text, *spans[-1]):
        opens_question[-1] = not cues.QUESTION_TAIL.search(text, *spans[-1])
    if opens_question[1:2] == [True] and not opening_clause(words_of(text[slice(*spans[0])])).verb:
        del spans[0], opens_question[0]  # "With ten servers, would it be faster?"
    for (start, end), question in zip(spans, opens_question, strict=True):
        clause = plain_text(text[start:end])
        if cues.HYPOTHETICAL.search(clause) or cues.SUPPOSING.search(clause):
            return  # what follows depends on it
        if question:
            subject_end = start + len(" ".join(text[start:end].split(" ", 2)[:2]))  # "Is the port 80?" grants nothing
            given = cues.GIVEN.search(text, subject_end, end)
            if role != "user" or not given or cues.UNREAL.search(text, start, given.start()):
                continue
            start, end = given.end(), end - text[start:end].endswith("?")
        elif tail := cues.QUESTION_TAIL.search(text, start, end):
            end = tail.start()
        longest = LONGEST_CLAIM // 3 if _UNSPACED.search(clause) else LONGEST_CLAIM
        yield from ((*span, question) for span in pieces(text, start, end, longest))


def _subject(clause: str) -> str:
    """The noun phrase that opens a clause, if the rest gives a figure and names nothing else that "it" could mean."""
    words = opening_clause(words_of(clause)).subject
    named = re.match(r"\W+".join(map(re.escape, words)), clause, re.IGNORECASE)
    if not named or not any(map(is_content, words)):
        return ""
    kinds = {value.kind for value in values_in(clause) if value.start > named.end()}
    return named[0] if kinds and "name" not in kinds and not cues.THING.search(clause, named.end()) else ""


def plain_text(text: str) -> str:
    return " ".join(_MARKS.sub("", text).split())


def _is_prose(source: str, text: str, role: str, language: Language, sentence: Sentence) -> bool:
    """Whether a sentence is the speaker's own, and says something by itself."""
    prose = _INLINE_CODE.sub("x", source).replace("**", "")
    if cues.CODE.search(prose) or cues.QUOTED_SPEECH.search(text):
        return False
    if language == "english" and sum(c.isalnum() or c == " " for c in prose) < LEAST_PROSE * len(prose):
        return False
    record = sentence.listed and cues.FIELD.match(text) and (sentence.nested or source.startswith("**"))
    if role == "assistant" and (record or len(cues.LABEL.findall(text)) > 1):
        return False
    return not (role == "system" and sentence.start == 0 and cues.PERSONA.match(text))


def _asserts(text: str, role: str, language: Language) -> bool:
    if text.endswith((":", "：")) or cues.PLEASANTRY.search(text) or cues.NOT_KNOWING.search(text):
        return False
    if role == "assistant" and cues.NARRATION.search(text):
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
