"""The little English grammar that finding claims needs: where a sentence's subject ends, and its verb."""

from __future__ import annotations

import re
from typing import NamedTuple

from ctxlab.core.text.english import AUXILIARIES, DEFINITE, PREPOSITIONS, PRONOUNS, inflected, is_content, word_set

# Verbs common in requests and in statements about products, plans and code. They show where a subject ends.
VERBS = word_set(
    """accept add address allow answer apply arrive ask assume believe avoid back bake begin belong book bring build
    buy call cancel carry cc change charge check choose cite claim close come commit confirm contain continue
    convert copy cost cover create delete deliver depart deploy describe disable document draft drink drive drop
    earn eat edit enable end enjoy exclude expect expire explain export fail feel fill find finish fit fix fly
    follow format generate get give go handle happen hate help hold ignore implement include install invite keep
    know land last leave like limit list listen live load log look love make mark mean meet mention merge mock move
    name need offer open order produce pass pay pick plan play prefer print proceed provide push put raise read receive
    refer refund remember remind remove rename renew replace reply require respond return review round run save say
    schedule see seem sell send serve set share ship show sign skip sort speak spell start stay stick stop store
    suggest summarise summarize support switch take talk teach tell test think throw translate treat try turn update
    upgrade use visit wait want weigh work write"""
)

_IRREGULAR = word_set(
    "found thought said felt took went came made told wrote ran gave paid left kept sent chose knew bought spent sold"
    " met ate drove flew saw won lost"
)
_LEAD_IN = re.compile(
    r"(?:(?:yes|yeah|yep|no|nope|ok|okay|oh|well|sure|great|thanks|sorry|hi|hello|good|right|fyi|btw|note|update"
    r"|no problem|no worries|correction|reminder|by the way|of course|as i said|just so you know|to be clear"
    r"|for the record) [,:] "
    r"|(?:also|and|but|so|now|then|next|actually|however|unfortunately|additionally|honestly|since|because"
    r"|please|just|only|given(?: that)?|bear in mind(?: that)?"
    r"|from now on|going forward|(?:note|remember|keep in mind|it seems|it looks like|it appears)(?: that)?) "
    r"(?:, )?)*"
)
LONGEST_SUBJECT = 9  # words; past this, a verb more likely belongs to another clause


class Clause(NamedTuple):
    """How a sentence opens."""

    subject: tuple[str, ...]  # a pronoun or a noun phrase; empty for a command or a fragment
    verb: str  # the first that is not an auxiliary, or else the auxiliary; empty for a fragment
    command: bool


_VERB_FORMS = inflected(VERBS) | _IRREGULAR


def is_verb(word: str) -> bool:
    return word in _VERB_FORMS


def is_past(verb: str) -> bool:
    return verb in _IRREGULAR or (verb.endswith("ed") and verb not in VERBS)


def past_lead_in(words: list[str]) -> list[str]:
    """The words after any "yes,", "also" or "note that"."""
    lead = _LEAD_IN.match(" ".join(words) + " ")
    return words[len(lead[0].split()) if lead else 0 :]


def opening_clause(words: list[str]) -> Clause:
    words = past_lead_in(words)
    if not words:
        return Clause((), "", False)
    noun_first = len(words) > 1 and words[1] in AUXILIARIES | {":"}  # "Support is ...", "Order: ..."
    numbered = len(words) > 2 and not words[1].isalpha() and (words[2] in AUXILIARIES or is_verb(words[2]))
    if words[0] in ("always", "never", "do", "be") or (words[0] in VERBS and not noun_first and not numbered):
        compound = len(words) > 2 and is_content(words[1]) and words[2] in AUXILIARIES  # "Build logs are ..."
        if not compound:
            return Clause((), next((word for word in words[:3] if word in VERBS), words[0]), True)
    for at, word in enumerate(words[: LONGEST_SUBJECT + 1]):
        if word in PRONOUNS and (word in ("i", "we") or not at or words[at - 1] not in PREPOSITIONS):
            return Clause((word,), _main_verb(words[at + 1 :]), False)
        if at and (word in AUXILIARIES or word == ":" or _is_finite(word, words[at - 1])):
            start = max((i + 1 for i in range(at) if words[i] in ",;"), default=0)
            return Clause(tuple(words[start:at]), _main_verb(words[at:]), False)
    return Clause((), "", False)


def _is_finite(word: str, before: str) -> bool:
    if not is_verb(word) or not is_content(before) or word.endswith("ing"):
        return False
    return word not in VERBS or before.endswith("s")


def _main_verb(words: list[str]) -> str:
    auxiliary = ""
    for word in words[:4]:
        if word in AUXILIARIES:
            auxiliary = word
        elif is_verb(word):
            return word
        elif is_content(word) or word in ("a", "an") or word in DEFINITE:
            return auxiliary or word
    return auxiliary
