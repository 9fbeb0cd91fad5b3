"""English words: splitting, stems, and which carry no subject matter."""

from __future__ import annotations

import re
from functools import lru_cache

from Stemmer import Stemmer


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def any_of(*patterns: str) -> re.Pattern[str]:
    """Matches any of these, in either case and with either kind of apostrophe."""
    return re.compile("|".join(patterns).replace("'", "['’]"), re.IGNORECASE)


AUXILIARIES = word_set(
    "am is are was were be been being has have had do does did will would can could shall should may might must"
)
DEFINITE = word_set("the my our your his her their its this that these those")
PRONOUNS = word_set("i we you he she they it there")
PREPOSITIONS = word_set(
    "in on at for to of from with by about as into over under during per than via within after before"
)
NEGATIONS = word_set("not no never none nobody nothing neither nor without non")
FUNCTION_WORDS = (
    AUXILIARIES
    | DEFINITE
    | PRONOUNS
    | PREPOSITIONS
    | NEGATIONS
    | word_set(
        """a an and or but so if then because since while when where which who what how why me us him them mine all any
        some each every both other another such very really just quite much more most also too only even still yet
        already now here please yes yeah ok okay oh well actually always ever up out off again though however instead
        anywhere everywhere everyone everybody anyone everything anything
        thing things lot way let like want need prefer rather get got going s successfully currently"""
    )
)
_CONTRACTIONS = (
    (re.compile(r"\b(?:can'?t|cannot)\b"), "can not"),
    (re.compile(r"\bwon'?t\b"), "will not"),
    (re.compile(r"\b(do|does|did|is|are|was|were|has|have|had|would|could|should|must)n'?t\b"), r"\1 not"),
    (re.compile(r"\bi'?m\b"), "i am"),
    (re.compile(r"\b(it|he|she|that|there|here|what)'s\b"), r"\1 is"),
    (re.compile(r"'re\b"), " are"),
    (re.compile(r"'ve\b"), " have"),
    (re.compile(r"'ll\b"), " will"),
    (re.compile(r"'d\b"), " would"),
    (re.compile(r"'s\b"), ""),
)
_WORD = re.compile(
    r"(?:(?<!\w)[-−](?=[$€£¥₹]?\d))?[$€£¥₹]?\w+(?:(?:[.@/:]|(?<=\d)[,-](?=\d)|(?<=[a-z])-(?=\d))\w+)*(?:\+\+?|#|%)?"
    r"|[,;:<>≤≥$€£¥₹]|!="
)
_TERM = re.compile(r"[a-z0-9]{2,}|\d|[^\W\d_a-z]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")


def search_terms(text: str) -> frozenset[str]:
    """The terms by which a text is searched: the stems of its content words, with names in code split into theirs."""
    found = set()
    for word in set(_TERM.findall(_CAMEL.sub(" ", text).lower())):
        if word[0] >= "\u2e80":  # Chinese and Japanese have no spaces, so pairs of characters stand in for words
            found.update([word[start : start + 2] for start in range(max(1, len(word) - 1))])
        elif word not in FUNCTION_WORDS:
            found.add(stem(word))
    return frozenset(found)


def words_of(text: str) -> list[str]:
    """Lower-case words and clause marks, with contractions spelled out. "-18", "€500" and "c#" keep their signs."""
    text = text.lower().replace("’", "'")
    for pattern, replacement in _CONTRACTIONS:
        text = pattern.sub(replacement, text)
    return _WORD.findall(text)


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    # A Stemmer cannot be shared between threads, and costs next to nothing to make.
    return str(Stemmer("english").stemWord(word)) if word.isalpha() else word


def inflected(words: frozenset[str]) -> frozenset[str]:
    """With every regular ending, right or not. For lists of one part of speech: "manager" has the stem of "manage"."""
    forms = set(words)
    for word in words:
        forms.update(word + ending for ending in ("s", "es", "ed", "ing", f"{word[-1]}ed", f"{word[-1]}ing"))
        if word.endswith(("e", "y")):
            forms.update(word[:-1] + ending for ending in ("ed", "ing", "ies", "ied"))
    return frozenset(forms)


def is_content(word: str) -> bool:
    return word not in FUNCTION_WORDS and word not in ",;:"
