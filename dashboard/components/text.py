"""Plain text on a page, with its headings and rows.

Streamlit's own text elements read Markdown, which would load a transcript's images and run its directives, and no
escaping stops its emoji codes and automatic links. So whatever comes from a transcript, a file name or a URL
goes through here.
"""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ctxlab.storage.search import spans

Tone = Literal["plain", "muted", "lead", "heading", "info", "good", "warning", "error"]

_WORD = re.compile(r"([\u3040-\u9fff]|[$€£¥]?[^\W\u3040-\u9fff]+(?:[.,:'’]\w+)*%?)")  # Japanese goes by character
_UNENCODABLE = re.compile("[\ud800-\udfff\x00]")


def clean(text: str) -> str:
    """The text without lone surrogates, which cannot be sent to a browser."""
    return _UNENCODABLE.sub("\ufffd", text)


def escaped(text: str) -> str:
    """Escape text for an element, never an attribute. Quotes stay, because Plotly would show their entities."""
    return html.escape(clean(text), quote=False)


def snippet(text: str, length: int = 120) -> str:
    flat = " ".join(text[: length * 4].split())
    return clean(flat if len(flat) <= length else f"{flat[: length - 1]}…")


def with_quotes(text: str) -> str:
    """The engine's wording sets commands in backticks, which a page would show as they are."""
    return re.sub(r"`([^`]+)`", r"“\1”", text)


def marked(text: str, query: str) -> list[str]:
    """The text in pieces, of which every second one is what a search for `query` finds."""
    edges = [0, *chain.from_iterable(spans(query, text) if query else ()), len(text)]
    return [text[start:end] for start, end in pairwise(edges)]


def note(text: str, tone: Tone = "plain") -> None:
    role = ' role="alert"' if tone == "error" else ' role="heading" aria-level="1"' if tone == "heading" else ""
    st.html(f'<div class="note {tone}"{role}>{escaped(text)}</div>')


def compared(sides: Sequence[tuple[str, str]]) -> None:
    """Labelled texts side by side. The words of each that its neighbour lacks are marked."""
    words = [_WORD.split(snippet(text, 400)) for _, text in sides]
    columns = []
    for position, (label, _) in enumerate(sides):
        other = {word.casefold() for word in words[position - 1 if position else 1]}
        quote = "".join(
            f"<mark>{escaped(word)}</mark>" if at % 2 and word.casefold() not in other else escaped(word)
            for at, word in enumerate(words[position])
        ).replace("</mark> <mark>", " ")
        columns.append(f'<div><div class="note muted">{escaped(label)}</div><div class="quote">{quote}</div></div>')
    st.html(f'<div class="compared">{"".join(columns)}</div>')


@cache
def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def load_styles() -> None:
    st.html(f"<style>{asset('page.css')}</style>")


def heading(title: str, help: str | None = None) -> None:
    st.subheader(title, anchor=False, help=help)


def side_by_side(wrap: bool = True) -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center", wrap=wrap)


def readable(key: str) -> DeltaGenerator:
    """A container for the start of a row. It keeps a readable width, and what follows it wraps."""
    return st.container(gap=None, key=f"readable-{key}")


def title(text: str, below: str, tone: Tone = "heading") -> None:
    with readable(tone):
        note(text, tone)
        note(below, "muted")
