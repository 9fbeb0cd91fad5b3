"""What the trees are told of each line and name. Changing a feature means fitting them again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxlab.core.strategies.distill.activity import NEVER, WORD, Activity
from ctxlab.core.strategies.distill.pieces import Piece
from ctxlab.core.text.tokens import CHARS_PER_TOKEN

Matrix = NDArray[np.float32]

KINDS = ("read", "span", "search", "diff", "run", "list", "edit", "other", "old text", "new text", "other argument")
LATELY = 3  # turns
NEAR, AROUND = 2, 10  # lines to either side

_DEFINES = re.compile(r"(?:export |pub |async )*(?:def|class|func|function|type|interface|struct|fn|const|var)\b")
_COMMENT = ("//", "#", "/*", "*", '"""')
_IMPORT = ("import ", "from ", '"', "use ")
_LOCATED = re.compile(r"[\w./@-]{1,200}\.\w+[:-]\d+[:-]")
_HASH = re.compile(r"^\d\w*[.:-]\d|\d[a-f]+\d[a-f]|^\d{5}")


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
    excerpt, asked = piece.excerpt, piece.action.subject
    words = [dict.fromkeys(WORD.findall(exact)) for exact in excerpt.exact]
    ids = {word: number for number, word in enumerate(dict.fromkeys(chain.from_iterable(words)))}
    total, rows, counts = len(words), np.arange(len(words)), list(map(len, words))
    spaced = [line.expandtabs(4) for line in excerpt.plain]
    lines = [
        rows,
        total - rows,
        rows / total,
        list(map(len, excerpt.exact)),
        counts,
        [len(line) - len(line.lstrip()) for line in spaced],
        [_DEFINES.match(line) is not None for line in excerpt.exact],
        *([line.startswith(start) for line in excerpt.exact] for start in (_COMMENT, _IMPORT)),
        *([line.startswith(sign) for line in excerpt.plain] for sign in "+-"),
        [_LOCATED.match(line) is not None for line in excerpt.exact],
        np.cumsum([line.startswith("```") for line in excerpt.exact]) % 2,  # in a block of code
    ]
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
    mentions = np.fromiter(map(ids.__getitem__, chain.from_iterable(words)), np.intp)
    weights = 1 / np.sqrt(np.bincount(mentions))[mentions]
    tokens = [(len(line.encode("utf-8", "surrogatepass")) + 1) / CHARS_PER_TOKEN for line in excerpt.lines]
    matrices = np.array(lines, np.float32).T, np.array(names, np.float32)
    return Layout(*matrices, list(ids), mentions, np.repeat(rows, counts), weights, tokens)


def line_features(piece: Piece, fixed: Layout, activity: Activity) -> Matrix:
    """A row for each line."""
    exact, count = piece.excerpt.exact, len(piece.excerpt.exact)
    used, said = _turns(activity.used, fixed.words), _turns(activity.said, fixed.words)
    asked = np.fromiter(map(activity.asked.__contains__, fixed.words), bool, len(fixed.words))
    quoted = _turns(activity.quoted, exact)
    lately = activity.turn - LATELY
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
    own = [list(map(activity.shown.get, exact, repeat(0))), activity.turn - quoted]
    whole = np.array([*_about(piece, activity), *sums[:, -1] / count], np.float32)
    varying = np.concatenate([spread, *nearby, own]).T
    return np.concatenate([fixed.lines, varying, np.broadcast_to(whole, (count, len(whole)))], axis=1, dtype=np.float32)


def _turns(last: dict[str, int], keys: Sequence[str]) -> NDArray[np.int64]:
    return np.fromiter(map(last.get, keys, repeat(NEVER)), np.int64, len(keys))


def name_features(piece: Piece, fixed: Layout, activity: Activity, lines: Matrix, numbers: Sequence[int]) -> Matrix:
    """A row for each of these names, with the features of the first line that has it."""
    names, own = [piece.excerpt.names[number] for number in numbers], []
    for name in names:
        last = name.literals[-1]
        shown = activity.shown[name.literals[0]], activity.shown[last]
        own.append(
            (*shown, activity.turn - activity.quoted.get(last, NEVER), activity.turn - activity.said.get(last, NEVER))
        )
    parts = fixed.names[numbers], own, lines[[name.rows[0] for name in names]]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _about(piece: Piece, activity: Activity) -> list[float]:
    files, turn = piece.action.file_names, activity.turn
    edited, read, named, requested, planned = (
        max([turns.get(file, NEVER) for file in files], default=NEVER)
        for turns in (activity.edited, activity.read, activity.named, activity.requested, activity.planned)
    )
    return [
        *(piece.kind == kind for kind in KINDS),
        len(piece.excerpt.lines),
        piece.is_error,
        turn - piece.turn,
        activity.typed - piece.typed_before,
        min(turn - activity.last_edit, 30),
        len(files),
        min(turn - edited, 100),
        min(turn - named, 100),
        edited > piece.turn,
        read > piece.turn,
        sum(activity.edits[file] for file in files),
        any("test" in file for file in files),
        piece.is_document,
        piece.is_plan,
        min(turn - requested, 200),
        min(turn - planned, 200),
        planned > NEVER and edited < piece.turn,  # a plan names it, and the work on it is still to come
        min(piece.turn - activity.typed_at[piece.typed_before], 50),
    ]
