"""Which encoding a file was saved in."""

from __future__ import annotations

import codecs
import json
import re

import charset_normalizer

# Given every code page that it knows, charset-normalizer reads short Western text as Baltic, Arabic or Korean.
CODE_PAGES = {"cp1252": "Windows-1252", "cp932": "Shift JIS", "cp1251": "Windows-1251", "gb18030": "GBK"}
# Even among these four it takes "café" for Cyrillic, so the others compete only where whole words are not ASCII.
_NON_LATIN_WORD = re.compile(rb"[\x80-\xff]{4}|\x83.\x83")  # the second is katakana, whose trail bytes may be ASCII
SAMPLED_PASSAGES = 50  # its own samples are evenly spaced, and in a log they hold nothing but ASCII
SAMPLE_REPEATS = 8  # it weighs letter frequencies only from 32 letters on, and a short word has four


def encoding_of(head: bytes) -> str:
    """A Unicode encoding or one of `CODE_PAGES`, from a file's first bytes."""
    # A log that was emptied under its writer starts with zeros, which would pass for UTF-32.
    unicode = "utf-8" if head.startswith(bytes(4)) else json.detect_encoding(head)
    if unicode != "utf-8" or _is_mostly_utf8(head):
        return unicode
    passages = [passage for passage in re.split(rb'["\n]', head) if not passage.isascii()]
    sample = b" ".join(passages[:SAMPLED_PASSAGES]) + b" "
    candidates = list(CODE_PAGES) if _NON_LATIN_WORD.search(sample) else ["cp1252"]
    match = charset_normalizer.from_bytes(sample * SAMPLE_REPEATS, cp_isolation=candidates, threshold=1).best()
    return match.encoding if match else "cp1252"


def _is_mostly_utf8(head: bytes) -> bool:
    """A tool's output leaves stray bytes in a log, and charset-normalizer rules UTF-8 out at the first."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head)  # the head may end inside a character
    bad = text.count("\ufffd") - head.count("\ufffd".encode())
    return not bad or bad * 2 <= len(text) - len(text.encode("ascii", "ignore"))
