"""Tells which local models can read a text."""

from __future__ import annotations

import unicodedata
from collections import Counter
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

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

# Those of the same card's languages that are written in the Latin script.
_LATIN_LANGUAGES = "en ca cs da de es et fi fr gl hr hu id it lt lv ms nl no pl pt ro sk sl sq sv tr vi"
# How many times likelier than English another language must be. Of 10,000 English messages, sentences and lines of
# code, 14 passed 20 and one passed this.
LEAST_ODDS = 100


def language_of(text: str) -> Language:
    """By script, and for the Latin script by py3langid. Text that gives no clear sign counts as English."""
    if (language := language_by_script(text)) != "english":
        return language
    chances = dict(_identifier().rank(text))
    return "other" if max(chances.values()) > LEAST_ODDS * chances["en"] else "english"


def language_by_script(text: str) -> Language:
    """A guess that needs no model: all text in the Latin script counts as English."""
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
    return "english"


@cache
def _identifier() -> LanguageIdentifier:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(_LATIN_LANGUAGES.split())
    return identifier


@lru_cache(maxsize=8192)
def _script(character: str) -> str:
    if not character.isalpha():
        return ""
    plain = unicodedata.normalize("NFKC", character)[0]
    script = unicodedata.name(plain, "").partition(" ")[0]
    return "CJK" if script == "IDEOGRAPHIC" else script
