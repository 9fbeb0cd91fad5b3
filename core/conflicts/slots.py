"""Compares the wording of two English claims: their subjects, the things they name, the slots in which they differ."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from ctxlab.core.conflicts.claims import Statement
from ctxlab.core.conflicts.grammar import is_verb, opening_clause
from ctxlab.core.text.english import DEFINITE, PRONOUNS, is_content, stem, word_set, words_of

PARALLEL = 0.4  # sentences with this share of their words in the same order are compared slot by slot
LONGEST_SLOT = 3  # words; a longer difference is a rewording
_ABBREVIATIONS = """production:prod development:dev configuration:config repository:repo application:app database:db
    document:doc specification:spec maximum:max minimum:min examination:exam deployment:deploy authentication:auth"""
_SHORT_FORMS = {stem(long): stem(short) for long, short in re.findall(r"(\w+):(\w+)", _ABBREVIATIONS)}

_EMPHASIS = word_set("directly straight fully completely totally entirely definitely absolutely usually strictly whole")
_ANYBODY = word_set("customers users members guests employees people clients patients visitors")
_NUMBERED = re.compile(
    r"\b(order|ticket|invoice|reservation|booking|flight|item|issue|pr|case|account|card|room|chapter|section|step"
    r"|phase|option|line|page|table|figure|test|job|task|user|patient|server|node|unit|plan|clause|question|commit"
    r"|day|week|row)s?(?: id| number| ending in)? \W{0,2}((?-i:[A-Z]\b)|[a-z_-]*\d[\w-]*)",
    re.IGNORECASE,
)
_CODE_NAME = re.compile(
    r"#\w*\d\w*|\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6,}\b|\b[\w/-]+\.(?:py|go|ts|tsx|js|rs|md|java|json|ya?ml)\b"
)


def noun_subject(statement: Statement) -> tuple[str, ...]:
    """The content words of its subject, or of what its pronoun refers back to."""
    subject = statement.clause.subject
    if subject and subject[0] in PRONOUNS and statement.context:
        subject = opening_clause(words_of(statement.context)).subject
    return tuple(word for word in subject if is_content(word) and word not in _ANYBODY)


def lacks(statement: Statement, words: Iterable[str]) -> bool:
    """Whether it never uses one of these content words, in full or for short."""
    wanted = {_SHORT_FORMS.get(stem(word), stem(word)) for word in words if is_content(word)}
    return not wanted <= {_SHORT_FORMS.get(own, own) for own in statement.stems}


def names(statement: Statement) -> dict[str, set[str]]:
    """By kind: "order 12" gives {"order": {"12"}}."""
    found: dict[str, set[str]] = {}
    for kind, name in _NUMBERED.findall(statement.reading):
        found.setdefault(kind.lower(), set()).add(name.lower())
    if codes := {code.lower().lstrip("#") for code in _CODE_NAME.findall(statement.reading)}:
        found["code"] = codes
    return found


def swaps(a: Statement, b: Statement) -> list[tuple[list[str], list[str]]]:
    """Where two parallel sentences put different nouns, names or values in the same slot."""

    def own_words(words: list[str], own: Statement, other: Statement) -> list[str]:
        unshared = [word for word in words if lacks(other, [word]) and word not in _EMPHASIS]
        return [word for word in unshared if not (word == own.clause.verb and is_verb(word))]

    matcher = SequenceMatcher(None, list(map(stem, a.words)), list(map(stem, b.words)), autojunk=False)
    if matcher.ratio() < PARALLEL:
        return []
    slots = [
        (own_words(a.words[i1:i2], a, b), own_words(b.words[j1:j2], b, a))
        for operation, i1, i2, j1, j2 in matcher.get_opcodes()
        if operation == "replace" and max(i2 - i1, j2 - j1) <= LONGEST_SLOT
    ]
    return [slot for slot in slots if all(slot)]


def rival_modifiers(a: Statement, b: Statement, definite: bool) -> bool:
    """As in "header font" and "footer font"; if `definite`, only after "the", "my" and the like."""

    def modified(own: Statement, other: Statement) -> set[str]:
        triples = zip(["", *own.words], own.words, own.words[1:], strict=False)
        return {
            stem(head)
            for before, modifier, head in triples
            if (before in DEFINITE or not definite) and is_content(head) and modifier.isalpha()
            if lacks(other, [modifier])
        }

    return bool(modified(a, b) & modified(b, a))
