"""Checks that two claims are about the same thing, which NLI models take for granted.

They were trained on pairs that describe one scene, so to them "order 123 is delivered" contradicts "order 456 is pending".
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.claims import Statement
from ctxlab.core.conflicts.quantities import compare_amounts
from ctxlab.core.conflicts.words import DEFINITE, PRONOUNS, is_content, is_verb, opening_clause, stem, words_of

PARALLEL = 0.4  # the share of words that two sentences have in the same order, from which they are compared slot by slot

_NAMED = re.compile(
    r"\b(order|ticket|invoice|reservation|booking|flight|item|issue|pr|case|account|card|room|chapter|section|step|phase"
    r"|option|line|page|table|figure|test|job|task|user|patient|server|node|unit|plan|clause|question|day|week|row)s?"
    r"(?: id| number| ending in)? \W{0,2}((?-i:[A-Z]\b)|[a-z_-]*\d[\w-]*)",
    re.IGNORECASE,
)
_CODE_NAME = re.compile(r"#\w*\d\w*|\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6,}\b|\b[\w/-]+\.(?:py|go|ts|tsx|js|rs|md|java|json|ya?ml)\b")
_WHEN = re.compile(
    r"\d[\d:]*(?:am|pm|st|nd|rd|th)?|[ap]m|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june"
    r"|july|august|september|october|november|december|morning|afternoon|evening|noon"
)
_PAST = re.compile(r"\b(?:used to|last (?:year|month|week)|previously|formerly|originally|back then)\b|以前|昨年|去年", re.IGNORECASE)
_REPLACES = re.compile(r"\b(?:only|instead|rather|actually|favou?rite|best|most|always|all|every|everything)\b", re.IGNORECASE)
# One can do these to many things at once, so another object is no contradiction.
_MANY = frozenset(map(stem, "add buy bring enjoy include invite like love play sell speak support visit see have has need own offer create fix".split()))
_OPPOSITE = re.compile(r"\b(?:hate|dislike|remove|delete|drop|exclude|stop|avoid|alone|zero|free)", re.IGNORECASE)
_JAPANESE_TOPIC = re.compile(r"(?:^|、)([^、はがを]{1,14})は")
_JAPANESE_PEOPLE = frozenset("父 母 兄 姉 弟 妹 夫 妻 彼 彼女 息子 娘 友人 友達 上司 同僚 両親 祖父 祖母 子供".split())
_THIRD = frozenset(("he", "she"))


def why_unrelated(a: Statement, b: Statement) -> str | None:
    """The name of the first check by which these two claims cannot conflict."""
    checks = _ENGLISH if a.language == b.language == "english" else _ANY_LANGUAGE
    return next((check.__name__.lstrip("_") for check in checks if check(a, b)), None)


def _other_speaker(a: Statement, b: Statement) -> bool:
    return bool(a.voice and b.voice) and a.voice != b.voice


def _repetition(a: Statement, b: Statement) -> bool:
    return a.words == b.words


def _same_amount(a: Statement, b: Statement) -> bool:
    """The same amount in other units, or one inside the other's range."""
    _, agreed = compare_amounts(a.amounts, b.amounts)
    figures = [set(re.findall(r"\d+", statement.text)) for statement in (a, b)]
    converted = {amount.unit for amount in a.amounts} != {amount.unit for amount in b.amounts}
    reworded = (figures[0] != figures[1] or a.amounts != b.amounts) and not figures[0] & figures[1]
    return agreed and (converted or (reworded and a.negated == b.negated)) and not (a.negated != b.negated and figures[0] & figures[1])


def _addition(a: Statement, b: Statement) -> bool:
    if a.negated or b.negated or compare_amounts(a.amounts, b.amounts)[0] or _OPPOSITE.search(f"{a.text} {b.text}"):
        return False
    if a.claim.role != b.claim.role:
        return False
    if cues.ADDITION.search(b.text):
        return not _REPLACES.search(a.text)
    verbs = [{stem(word) for word in s.words[:6]} & _MANY for s in (a, b)]
    liking = a.claim.type == "preference" and re.search(r"\b(?:over|than|more|better)\b", f"{a.text} {b.text}")
    swaps = _swaps(a, b)
    if liking or _REPLACES.search(f"{a.text} {b.text}") or len(swaps) != 1 or a.clause.subject != b.clause.subject:
        return False
    # "a window seat" and "an aisle seat" are two kinds of one thing.
    return bool(verbs[0] & verbs[1]) and not _WHEN.fullmatch(swaps[0][0][0]) and not _rival_modifiers(a, b, definite=False)


def _other_time(a: Statement, b: Statement) -> bool:
    return bool(_PAST.search(a.text)) != bool(_PAST.search(b.text)) and a.negated == b.negated


def _other_person(a: Statement, b: Statement) -> bool:
    """One is about the speaker, the other about somebody else."""
    for mine, theirs in ((a, b), (b, a)):
        subject = theirs.clause.subject
        someone = bool(subject) and (subject[0] in (*_THIRD, "they") and stem(theirs.clause.verb) in (stem(mine.clause.verb), "hat", "lov", "lik", "think", "prefer") or (subject[0] in ("my", "our") and stem(theirs.clause.verb) in (stem(mine.clause.verb), "hat", "lov", "lik", "think", "prefer")))
        if mine.clause.subject == ("i",) and someone and not {"i", "me"} & set(theirs.words) and _lacks(mine, subject):
            return True
    return False


def _other_subject(a: Statement, b: Statement) -> bool:
    """Each subject has a word that the other claim never uses."""
    subjects = [_noun_subject(a), _noun_subject(b)]
    return all(subjects) and _lacks(b, subjects[0], strict=True) and _lacks(a, subjects[1], strict=True)


def _other_name(a: Statement, b: Statement) -> bool:
    """They name different orders, files or rooms, and that name is not the very thing they state."""
    names = [_names(a.reading), _names(b.reading)]
    if not any(names[0][kind].isdisjoint(names[1][kind]) for kind in names[0].keys() & names[1].keys()):
        return False
    subject = _noun_subject(a)
    named = {name for found in names for group in found.values() for name in group}
    return not (subject and subject == _noun_subject(b) and named.isdisjoint(subject) and len(_swaps(a, b)) <= 1 and a.negated == b.negated)


def _other_scope(a: Statement, b: Statement) -> bool:
    """Two slots differ: one says what the claim is about, the other what holds for it."""
    swaps = _swaps(a, b)
    if len(swaps) + (a.negated != b.negated and a.clause.subject not in (("i",), ("you",))) >= 2:
        one_date = all(_WHEN.fullmatch(word) for swap in swaps for side in swap for word in side)
        if not (one_date and a.clause.verb in ("is", "are", "was") and a.negated == b.negated):
            return True
    return _rival_modifiers(a, b, definite=True) and (a.negated != b.negated or compare_amounts(a.amounts, b.amounts)[0])


def _other_topic(a: Statement, b: Statement) -> bool:
    """Japanese marks what a sentence is about with は."""
    first, second = (_JAPANESE_TOPIC.search(statement.text) for statement in (a, b))
    if not (first and second) or first[1] in b.text or second[1] in a.text:
        return False
    return not ("私" in (first[1], second[1]) and {first[1], second[1]}.isdisjoint(_JAPANESE_PEOPLE))


def _noun_subject(statement: Statement) -> tuple[str, ...]:
    subject = statement.clause.subject
    if subject and subject[0] in PRONOUNS and statement.context:
        subject = opening_clause(words_of(statement.context)).subject
    return tuple(word for word in subject if is_content(word))


def _lacks(statement: Statement, words: Iterable[str], strict: bool = False) -> bool:
    """Whether one of these content words is absent, allowing for short forms such as "prod"."""
    wanted = [stem(word) for word in words if is_content(word)]
    if not wanted:
        return not strict
    return any(
        not any(own == word or (own.isalpha() and word.isalpha() and min(len(own), len(word)) > 3 and (own.startswith(word) or word.startswith(own))) for own in statement.stems)
        for word in wanted
    )


def _names(text: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for kind, name in _NAMED.findall(text):
        found.setdefault(kind.lower(), set()).add(name.lower())
    if codes := {code.lower().lstrip("#") for code in _CODE_NAME.findall(text)}:
        found["code"] = codes
    return found


def _swaps(a: Statement, b: Statement) -> list[tuple[list[str], list[str]]]:
    """Where two parallel sentences put different nouns, names or values in the same slot."""
    matcher = SequenceMatcher(None, list(map(stem, a.words)), list(map(stem, b.words)), autojunk=False)
    if matcher.ratio() < PARALLEL:
        return []
    swaps = []
    for operation, i1, i2, j1, j2 in matcher.get_opcodes():
        if operation == "replace" and max(i2 - i1, j2 - j1) <= 3:
            old = [w for w in a.words[i1:i2] if _lacks(b, [w], strict=True) and not (w == a.clause.verb and is_verb(w))]
            new = [w for w in b.words[j1:j2] if _lacks(a, [w], strict=True) and not (w == b.clause.verb and is_verb(w))]
            if old and new:
                swaps.append((old, new))
    return swaps


def _rival_modifiers(a: Statement, b: Statement, definite: bool) -> bool:
    """As in "the header font" and "the footer font"."""

    def modified(own: Statement, other: Statement) -> set[str]:
        words = own.words
        return {
            stem(head)
            for before, modifier, head in zip(["", *words], words, words[1:], strict=False)
            if (before in DEFINITE or not definite) and is_content(head) and modifier.isalpha()
            and _lacks(other, [modifier], strict=True)
        }

    return bool(modified(a, b) & modified(b, a))


Check = Callable[[Statement, Statement], bool]
_ANY_LANGUAGE: tuple[Check, ...] = (_other_speaker, _repetition, _same_amount, _addition, _other_time, _other_topic)
_ENGLISH: tuple[Check, ...] = (*_ANY_LANGUAGE[:-1], _other_person, _other_subject, _other_name, _other_scope)
