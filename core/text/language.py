"""Tells which local models can read a text."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Literal

Language = Literal["english", "japanese", "other", "unreadable"]
"""`other` is what the multilingual models read besides Japanese; `unreadable` is a script they do not know."""

_JAPANESE = {"HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA"}
# The scripts of the languages on the multilingual embedding model's card.
_READABLE = _JAPANESE | {
    *("LATIN", "CJK", "HANGUL", "CYRILLIC", "GREEK", "ARABIC", "HEBREW"),
    *("DEVANAGARI", "GUJARATI", "THAI", "ARMENIAN", "GEORGIAN", "MYANMAR"),
}
# A Japanese or Chinese character says about as much as three letters, and such text often holds English names.
_DENSE = _JAPANESE | {"CJK", "HANGUL"}
_DENSE_WEIGHT = 3

_ENGLISH_WORDS = re.compile(
    r"\b(?:the|and|is|are|was|were|of|to|for|with|that|this|it|you|your|my|we|our|have|has|not|be|at|on|from|i)\b"
)
# Common words of Spanish, Portuguese, French, Italian, German, Dutch, Polish, Turkish, Swedish and Indonesian that
# are not English words too.
_FOREIGN_WORDS = re.compile(
    r"\b(?:el|la|los|las|es|una|un|que|de|del|por|para|con|mi|soy|tengo|en|muy|uma|não|eu|meu|minha|em|é|está|le|les"
    r"|est|une|je|nous|vous|pas|ne|des|du|et|suis|mon|dans|sur|avec|il|di|che|sono|della|mio|è|der|das|ist|und|ich"
    r"|nicht|ein|eine|mein|meine|mit|wir|habe|für|auf|sind|kein|keine|het|een|niet|ik|mijn|zijn|jest|nie|się|bir|ve"
    r"|için|och|är|jag|inte|att|yang|saya|tidak|adalah)\b"
)


def language_of(text: str) -> Language:
    """By script, and for the Latin script by common words. Text that gives no sign counts as English."""
    if not text.isascii():
        scripts: Counter[str] = Counter()
        for character, count in Counter(text).items():
            if script := _script(character):
                scripts[script] += count * (_DENSE_WEIGHT if script in _DENSE else 1)
        latin = scripts.pop("LATIN", 0)
        if scripts.total() > latin / 2:
            if _JAPANESE & scripts.keys():
                return "japanese"
            return "other" if scripts.most_common(1)[0][0] in _READABLE else "unreadable"
    lowered = text.lower()
    foreign = set(_FOREIGN_WORDS.findall(lowered))
    signs = len(foreign) + any(not character.isascii() and _script(character) == "LATIN" for character in set(text))
    if signs >= 2 and len(_FOREIGN_WORDS.findall(lowered)) + 1 > 2 * len(_ENGLISH_WORDS.findall(lowered)):
        return "other"
    return "english"


@lru_cache(maxsize=8192)
def _script(character: str) -> str:
    if not character.isalpha():
        return ""
    plain = unicodedata.normalize("NFKC", character)[0]
    script = unicodedata.name(plain, "").partition(" ")[0]
    return "CJK" if script == "IDEOGRAPHIC" else script
