"""Checks that two claims are about the same thing, which NLI models take for granted.

They were trained on pairs that describe one scene, so to them "order 123 is delivered" contradicts
"order 456 is pending".
"""

from __future__ import annotations

import re
from itertools import takewhile

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.claims import Statement
from ctxlab.core.conflicts.quantities import compare_amounts
from ctxlab.core.conflicts.slots import lacks, names, noun_subject, rival_modifiers, swaps
from ctxlab.core.text.english import DEFINITE, inflected, stem, word_set, words_of

# One can do these to many things at once, so another object is no contradiction.
_MANY = word_set(
    """add buy bring enjoy include invite like love play sell speak support visit see have has need own offer create
    fix learn"""
)
_PEOPLE = word_set(
    """mother mum mom father dad parent wife husband partner spouse girlfriend boyfriend son daughter kid child children
    brother sister aunt uncle cousin grandmother grandma grandfather grandpa friend neighbour neighbor flatmate roommate
    colleague coworker worker teammate boss manager founder client customer ceo cfo cto landlord doctor teacher team
    family 父 母 兄 姉 弟 妹 夫 妻 彼 彼女 息子 娘 友人 友達 上司 同僚 両親 祖父 祖母 子供"""
)
_MANY_FORMS, _PEOPLE_FORMS = inflected(_MANY), inflected(_PEOPLE)
_ATTITUDES = inflected(
    word_set("think believe feel say like love hate prefer want enjoy find found thought said felt eat drink live")
)
_HABIT_DAYS = word_set("mondays tuesdays wednesdays thursdays fridays saturdays sundays weekdays weekends")
_CHOOSING = word_set("use choose pick book take follow keep go make give")
_VERB_REACH = 6  # words from the start, within which a sentence's main verb falls


def why_unrelated(a: Statement, b: Statement, after_tools: bool = False) -> str | None:
    """The name of the first check by which these two claims cannot conflict."""
    checks = [_other_speaker, _repetition, _same_amount, _addition, _other_time]
    if after_tools or "now" in b.words:
        checks.append(_progress)
    if a.language == b.language == "english":
        checks += [
            _bare_answer,
            _next_step,
            _rule_applied,
            _other_day,
            _other_person,
            _other_subject,
            _other_name,
            _other_scope,
        ]
    else:
        checks += [_other_topic]
    return next((check.__name__.lstrip("_") for check in checks if check(a, b)), None)


def _progress(a: Statement, b: Statement) -> bool:
    """An agent reports on its work twice, as in "the tests fail" and "the tests pass now"."""
    if not a.claim.role == b.claim.role == "assistant":
        return False
    return all(cues.WORK.search(s.claim.text) for s in (a, b)) and any(cues.STATUS.search(s.text) for s in (a, b))


def _bare_answer(a: Statement, b: Statement) -> bool:
    """A fragment such as "two drawers" answers a question that the other claim shows no sign of sharing."""
    bare = any(not s.clause.verb and len(s.words) <= _VERB_REACH for s in (a, b))
    return bare and not a.stems & b.stems


def _next_step(a: Statement, b: Statement) -> bool:
    """Two things to do, one after the other: neither forbids, undoes or rules out anything."""
    both = f"{a.text} {b.text}"
    if a.negated or b.negated or cues.OPPOSITE.search(both) or cues.EXCLUSIVE.search(both):
        return False
    tasks = a.clause.command and b.clause.command and a.clause.verb != b.clause.verb
    plans = b.claim.role == "assistant" and a.words[:2] == b.words[:2] == ["i", "will"]
    return (tasks or plans) and len(a.stems & b.stems) <= 1 and not rival_modifiers(a, b, definite=False)


def _rule_applied(a: Statement, b: Statement) -> bool:
    """The assistant refuses and cites the rule's own figure, as in "that is past the 30 days, so I can't"."""
    figures = [set(re.findall(r"\d+", statement.text)) for statement in (a, b)]
    refuses = a.claim.role == "system" and b.claim.role == "assistant" and b.negated and not a.negated
    return refuses and bool(figures[0]) and figures[0] == figures[1]


def _other_day(a: Statement, b: Statement) -> bool:
    """Habits of different weekdays that are not the same habit: "home on Mondays" and "the office on Tuesdays"."""
    first, second = (_HABIT_DAYS.intersection(statement.words) for statement in (a, b))
    return bool(first and second) and first.isdisjoint(second) and not a.stems & b.stems


def _other_speaker(a: Statement, b: Statement) -> bool:
    return bool(a.voice and b.voice) and a.voice != b.voice


def _repetition(a: Statement, b: Statement) -> bool:
    return a.words == b.words


def _same_amount(a: Statement, b: Statement) -> bool:
    """The same amount in other units, or one inside the other's range."""
    if not compare_amounts(a.amounts, b.amounts)[1]:
        return False
    first, second = (set(re.findall(r"\d+", statement.text)) for statement in (a, b))
    converted = {amount.unit for amount in a.amounts} != {amount.unit for amount in b.amounts}
    if first & second:  # a figure that is merely repeated says nothing about the rest
        return converted and a.negated == b.negated
    return converted or (a.negated == b.negated and (first != second or a.amounts != b.amounts))


def _addition(a: Statement, b: Statement) -> bool:
    """As in "I have a dog" and "I have a cat", with or without a "too"."""
    both = f"{a.text} {b.text}"
    if a.negated or b.negated or a.claim.role != b.claim.role:
        return False
    if compare_amounts(a.amounts, b.amounts)[0] or cues.OPPOSITE.search(both):
        return False
    if cues.ADDITION.search(b.text):
        return not cues.EXCLUSIVE.search(a.text)
    ranked = a.claim.type == "preference" and cues.RANKING.search(both)
    slots = swaps(a, b)
    if ranked or cues.EXCLUSIVE.search(both) or len(slots) != 1 or a.clause.subject != b.clause.subject:
        return False
    if cues.WHEN.fullmatch(slots[0][0][0]) or rival_modifiers(a, b, definite=False):
        return False  # two times for one event, or two kinds of one thing
    return bool(_additive_verbs(a) & _additive_verbs(b))


def _additive_verbs(statement: Statement) -> set[str]:
    return {stem(word) for word in statement.words[:_VERB_REACH] if word in _MANY_FORMS}


def _other_time(a: Statement, b: Statement) -> bool:
    return bool(cues.PAST.search(a.text)) != bool(cues.PAST.search(b.text)) and not (a.negated or b.negated)


def _other_person(a: Statement, b: Statement) -> bool:
    """One is about the speaker, the other about somebody else."""
    for mine, theirs in ((a, b), (b, a)):
        subject = theirs.clause.subject
        said = takewhile(lambda word: word != "so", theirs.words)  # "..., so I need" draws a consequence
        if mine.clause.subject != ("i",) or not subject or not {"i", "me"}.isdisjoint(said):
            continue
        mentions_another = _PEOPLE_FORMS.intersection(words_of(mine.reading)) or {"he", "she", "him", "her"} & set(
            mine.words
        )
        if subject in (("he",), ("she",)) and not mentions_another and theirs.context != mine.text:
            return True
        person = subject[-1] in _PEOPLE_FORMS or theirs.clause.verb in _ATTITUDES
        somebody = subject == ("they",) or (person and lacks(mine, subject[-1:]))
        if somebody and mine.stems & theirs.stems:
            return True
    return False


def _other_subject(a: Statement, b: Statement) -> bool:
    """Each subject has a word that the other claim never uses."""
    return lacks(b, noun_subject(a)) and lacks(a, noun_subject(b))


def _other_name(a: Statement, b: Statement) -> bool:
    """They name different orders, files or rooms, and that name is not the very thing that they state."""
    first, second = names(a), names(b)
    if not any(first[kind].isdisjoint(second[kind]) for kind in first.keys() & second.keys()):
        return False
    subject = noun_subject(a)
    named_subject = any(not group.isdisjoint(subject) for group in first.values())
    same_subject = bool(subject) and not lacks(b, subject)
    return not same_subject or named_subject or len(swaps(a, b)) > 1 or a.negated != b.negated


def _other_scope(a: Statement, b: Statement) -> bool:
    """Two slots differ: one says what the claim is about, the other what holds for it."""
    slots = swaps(a, b)
    denied = a.negated != b.negated
    # People restate loosely when they deny something about themselves, so there a denial does not count as a slot.
    if len(slots) + (denied and a.clause.subject not in (("i",), ("you",))) >= 2:
        one_date = all(cues.WHEN.fullmatch(word) for slot in slots for side in slot for word in side)
        if denied or not one_date or a.clause.verb not in ("is", "are", "was"):
            return True
    # "Back up the photos folder" leaves other folders alone, but "use the blue theme" rules other themes out.
    two_tasks = a.clause.command and a.clause.verb == b.clause.verb and a.clause.verb not in _CHOOSING
    two_tasks = two_tasks and all(DEFINITE & set(s.words[1:3]) for s in (a, b)) and a.words[2:4] != b.words[2:4]
    return rival_modifiers(a, b, definite=True) and (denied or two_tasks or compare_amounts(a.amounts, b.amounts)[0])


def _other_topic(a: Statement, b: Statement) -> bool:
    """Japanese marks what a sentence is about with は. "I" may stand for any topic but another person."""
    first, second = (cues.JAPANESE_TOPIC.search(statement.text) for statement in (a, b))
    if not (first and second) or first[1] in b.text or second[1] in a.text:
        return False
    topics = {first[1], second[1]}
    return "私" not in topics or not topics.isdisjoint(_PEOPLE)
