"""What the trees are told of each line and name. Changing a signal means fitting them again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxlab.core.strategies.distill.actions import KINDS
from ctxlab.core.strategies.distill.memory import NEVER, WORD, Memory
from ctxlab.core.strategies.distill.pieces import Piece
from ctxlab.core.text.tokens import CHARS_PER_TOKEN

Matrix = NDArray[np.float32]

LATELY = 3  # turns
NEAR, AROUND = 2, 10  # lines to either side

_DEFINES = re.compile(r"(?:export |pub |async )*(?:def|class|func|function|type|interface|struct|fn|const|var)\b")
_COMMENT = ("//", "#", "/*", "*", '"""')
_IMPORT = ("import ", "from ", '"', "use ")
_LOCATED = re.compile(r"[\w./@-]{1,200}\.\w+[:-]\d+[:-]")
_HASH = re.compile(r"^\d\w*[.:-]\d|\d[a-f]+\d[a-f]|^\d{5}")
_PROSE_FILE = (".md", ".txt", ".rst")


class Layout(NamedTuple):
    """What never changes of a piece."""

    lines: Matrix
    names: Matrix
    words: list[str]
    word_ids: NDArray[np.intp]  # each mention of a word, with the next two
    word_rows: NDArray[np.intp]
    word_weights: NDArray[np.float64]  # less for a word that many lines have
    line_tokens: list[float]


def layout(piece: Piece) -> Layout:
    excerpt, asked = piece.excerpt, piece.action.asked
    ids: dict[str, int] = {}
    word_ids, word_rows, lines = [], [], []
    for row, (plain, exact) in enumerate(zip(excerpt.plain, excerpt.exact, strict=True)):
        words = dict.fromkeys(WORD.findall(exact))
        word_ids += [ids.setdefault(word, len(ids)) for word in words]
        word_rows += [row] * len(words)
        indent = len(plain.expandtabs(4)) - len(plain.expandtabs(4).lstrip())
        shape = bool(_DEFINES.match(exact)), exact.startswith(_COMMENT), exact.startswith(_IMPORT)
        marks = plain.startswith("+"), plain.startswith("-"), bool(_LOCATED.match(exact))
        lines.append(
            (row, len(excerpt.lines) - row, row / len(excerpt.lines), len(exact), len(words), indent, *shape, *marks)
        )
    names = [
        (
            len(text := name.written),
            len(name.rows),
            len(name.literals),
            "/" in text,
            "." in text,
            "_" in text,
            text.isdigit(),
            text[0].isupper(),
            bool(_HASH.search(text)),
            text.startswith(("test", "Test")),
            text in asked,
        )
        for name in excerpt.names
    ]
    mentions = np.array(word_ids, np.intp)
    weights = 1 / np.sqrt(np.bincount(mentions))[mentions]
    tokens = [(len(line.encode("utf-8", "surrogatepass")) + 1) / CHARS_PER_TOKEN for line in excerpt.lines]
    matrices = np.array(lines, np.float32), np.array(names, np.float32)
    return Layout(*matrices, list(ids), mentions, np.array(word_rows, np.intp), weights, tokens)


def line_signals(piece: Piece, fixed: Layout, memory: Memory) -> Matrix:
    """A row for each line."""
    exact, count = piece.excerpt.exact, len(piece.excerpt.exact)
    used = np.array([memory.used.get(word, NEVER) for word in fixed.words])
    said = np.array([memory.said.get(word, NEVER) for word in fixed.words])
    asked = np.array([word in memory.asked for word in fixed.words])
    quoted = np.array([memory.quoted.get(line, NEVER) for line in exact])
    lately = memory.turn - LATELY
    shared = [
        np.bincount(fixed.word_rows, fixed.word_weights * among[fixed.word_ids], count)
        for among in (used >= piece.turn, used > lately, used > NEVER, said > piece.turn, said > lately, asked)
    ]
    spread = np.array([*shared, quoted > piece.turn], np.float64)
    sums = np.cumsum(np.concatenate([np.zeros((len(spread), 1)), spread], axis=1), axis=1)
    rows = np.arange(count)
    nearby = []
    for reach in (NEAR, AROUND):
        start, end = np.maximum(rows - reach, 0), np.minimum(rows + reach + 1, count)
        nearby.append((sums[:, end] - sums[:, start]) / (end - start))
    own = [[memory.shown[line] for line in exact], memory.turn - quoted]
    whole = np.array([*_about(piece, memory), *sums[:, -1] / count], np.float32)
    varying = np.concatenate([spread, *nearby, own]).T
    return np.concatenate([fixed.lines, varying, np.broadcast_to(whole, (count, len(whole)))], axis=1, dtype=np.float32)


def name_signals(piece: Piece, fixed: Layout, memory: Memory, lines: Matrix, numbers: Sequence[int]) -> Matrix:
    """A row for each of these names, with the signals of the first line that has it."""
    names, own = [piece.excerpt.names[number] for number in numbers], []
    for name in names:
        last = name.literals[-1]
        shown = memory.shown[name.literals[0]], memory.shown[last]
        own.append((*shown, memory.turn - memory.quoted.get(last, NEVER), memory.turn - memory.said.get(last, NEVER)))
    parts = fixed.names[numbers], own, lines[[name.rows[0] for name in names]]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _about(piece: Piece, memory: Memory) -> list[float]:
    files, turn = piece.action.files, memory.turn
    edited, read, named = (
        max([turns.get(file, NEVER) for file in files], default=NEVER)
        for turns in (memory.edited, memory.read, memory.named)
    )
    return [
        *(piece.kind == kind for kind in KINDS),
        len(piece.excerpt.lines),
        piece.is_error,
        turn - piece.turn,
        memory.typed - piece.typed_before,
        min(turn - memory.last_edit, 30),
        len(files),
        min(turn - edited, 100),
        min(turn - named, 100),
        edited > piece.turn,
        read > piece.turn,
        sum(memory.edits[file] for file in files),
        any("test" in file for file in files),
        any(file.endswith(_PROSE_FILE) for file in files),
    ]
