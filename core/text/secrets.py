"""Keys, tokens and passwords in a text. Patterns find most of them, and can promise no more."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cache

MASK = "[secret]"
DISTINCTIVE = 8  # characters; a shorter secret turns up by chance, so it is masked only where its name stands by it
MAX_WORD = 4096  # a longer run is encoded data, such as an image or a signature

# No match holds a quotation mark or ends within an escape, so JSON is still JSON once it is masked.
_START = r"(?:(?<![\w+-])|(?<=\\[nrt]))"
_NAME = r"(?:pass(?:word|wd|phrase)|_pwd|_pass|secret|(?:api|access|secret|private|auth)[_-]?key|token)"
_QUOTE = r"""\\*+["']"""
_VALUE = r"""[^\s"'`\\,;&()\[\]{}<>]"""
_MIXED = rf"(?={_VALUE}{{0,200}}?\d)(?={_VALUE}{{0,200}}?[a-z])"  # unlike a variable's name or a count
_OWN = tuple(
    re.compile(pattern, flags)
    for pattern, flags in (
        # What detect-secrets lacks: model providers' keys, and keys that a title or a preview cut short.
        (
            rf"{_START}((?:sk-(?:ant|proj|or|svcacct|lf)-|gh[pousr]_|github_pat_|glpat-|xox[abposr]-|[rs]k_live_)[\w-]{{6,}})",
            0,
        ),
        (rf"{_START}((?:sk-|hf_|gsk_|xai-|pplx-|npm_|lsv2_|AIza|ya29\.)(?=[\w-]{{0,99}}\d)[\w-]{{16,}})", 0),
        (r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:[\w+/=\s:,→]|-(?!----)|\\++[nrt])++)", 0),
        (rf"(?:Bearer|Authorization: Basic) +{_MIXED}({_VALUE}{{12,}})", re.IGNORECASE),
        (rf"""{_NAME}(?:{_QUOTE})? ?(?::=|=>|[:=]) ?{_QUOTE}(?![$%<{{\[])([^\s"'\\]{{6,}}){_QUOTE}""", re.IGNORECASE),
        (rf"{_NAME}(?: ?[:=] ?| is:? )[`']?{_MIXED}(?![$%])({_VALUE}{{6,}}+)(?![(\[])", re.IGNORECASE),
        (rf"(?:PASSWORD|PASSWD|SECRET|_KEY|_TOKEN)=(?![$%=])({_VALUE}{{4,}}+)(?![(\[])", 0),
    )
)
_WORD = re.compile(r'(?:\\++[nrt])?([^\s"\\]++)')
# Only these load the published patterns. A tool call's id is random too, but no secret.
_SUSPECT = re.compile(r"(?<![A-Za-z0-9])(?<!toolu_)(?<!call_)[A-Za-z0-9]{16}|://[^/@]{3,200}@")
# These match addresses and ordinary capitals, need the words around them, or find only the line that opens a key.
_UNFIT = ("IPPublic", "Artifactory", "Cloudant", "Ibm", "Softlayer", "PrivateKey")


@cache
def _published() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class  # slow to import
    from detect_secrets.plugins.base import RegexBasedDetector

    plugins: list[type] = list(get_mapping_from_secret_type_to_class().values())
    fit = [
        plugin
        for plugin in plugins
        if issubclass(plugin, RegexBasedDetector) and not plugin.__name__.startswith(_UNFIT)
    ]
    return [pattern for plugin in fit for pattern in plugin().denylist]


def _in_word(word: str) -> Iterator[str]:
    for pattern in _published():
        for found in pattern.finditer(word):
            if found[0].startswith("://"):
                yield found[1]  # the password in an address
            elif not word[found.start() - 1 : found.start()].isalnum():
                yield found[0] + re.split(r"[^\w+/=-]", word[found.end() :], maxsplit=1)[0]


def secrets_in(text: str) -> set[str]:
    found = {match[1] for pattern in _OWN for match in pattern.finditer(text)}
    if _SUSPECT.search(text):
        for word in set(_WORD.findall(text)):
            if len(word) <= MAX_WORD and _SUSPECT.search(word):
                found.update(_in_word(word))
    return found


def masked(text: str) -> str:
    """With every secret replaced, also where it is repeated without its name."""
    secrets = secrets_in(text)
    if not secrets:
        return text
    for pattern in _OWN:
        text = pattern.sub(
            lambda found: (
                found.string[found.start() : found.start(1)] + MASK + found.string[found.end(1) : found.end()]
            ),
            text,
        )
    spellings = [
        re.escape(secret) if _is_distinctive(secret) else rf"(?<=:){re.escape(secret)}(?=@)"
        for secret in sorted(secrets, key=len, reverse=True)
    ]
    return re.sub("|".join(spellings), MASK, text)


def _is_distinctive(secret: str) -> bool:
    """A plain word or name may be a password in one place, and a key of the file's format in the next."""
    return len(secret) >= 3 * DISTINCTIVE or (
        len(secret) >= DISTINCTIVE and not re.fullmatch(r"[A-Za-z_-]+|[\d.]+", secret)
    )


def masked_piece(piece: str, secrets: Collection[str]) -> str:
    """A piece of a text that holds these secrets. Alone, it may lack what would give it away."""
    if any(piece in secret for secret in secrets):
        return MASK
    for secret in secrets:
        piece = piece.replace(secret, MASK)
    return masked(piece)
