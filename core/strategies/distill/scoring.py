"""Chooses the lines and names of a piece that are worth carrying."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxlab.core.model import Message
from ctxlab.core.strategies.distill import forest
from ctxlab.core.strategies.distill.activity import Activity
from ctxlab.core.strategies.distill.features import Matrix, layout, line_features, name_features
from ctxlab.core.strategies.distill.pieces import Piece
from ctxlab.core.text.literals import MIN_LINE
from ctxlab.core.text.tokens import CHARS_PER_TOKEN

NAME_WORTH = 0.5  # of a name, against a line that is as likely to be needed
GAP_TOKENS = 0.5  # about every other line brings a gap mark
ROWS_AT_ONCE = 2000  # given to the trees, which bounds their activity


class Kept(NamedTuple):
    """Rows of an excerpt, and numbers of its names."""

    rows: Sequence[int]
    names: Sequence[int]


class Odds(NamedTuple):
    """The chance that a later reply needs each, from this piece."""

    rows: dict[int, float]
    names: dict[int, float]


class LineScorer:
    """Weighs one piece, again and again as it ages. What has been cut is not weighed again."""

    def __init__(self, piece: Piece, activity: Activity) -> None:
        self._piece, self._activity = piece, activity
        self._layout = layout(piece)
        self.kept = Kept(range(len(piece.excerpt.lines)), ())

    def candidates(self, sent: Sequence[Message | None]) -> Kept:
        """What is left of it that no newer message, and none that is never cut, holds too."""
        piece, activity, excerpt = self._piece, self._activity, self._piece.excerpt
        keeper, settled = activity.keeper, activity.settled

        def is_ours(key: str) -> bool:
            return keeper.get(key) is piece and (key not in settled or sent[settled[key]] is None)

        rows, listed = set(self.kept.rows), set(self.kept.names)
        return Kept(
            [row for row in self.kept.rows if len(excerpt.exact[row]) >= MIN_LINE and is_ours(excerpt.exact[row])],
            [
                number
                for number, name in enumerate(excerpt.names)
                if (number in listed or not rows.isdisjoint(name.rows)) and any(map(is_ours, name.literals))
            ],
        )

    def features(self, candidates: Kept) -> tuple[Matrix, Matrix | None]:
        lines = line_features(self._piece, self._layout, self._activity)
        names = (
            name_features(self._piece, self._layout, self._activity, lines, candidates.names)
            if candidates.names
            else None
        )
        return lines[list(candidates.rows)], names

    def odds(self, sent: Sequence[Message | None]) -> Odds:
        candidates = self.candidates(sent)
        if not candidates.rows and not candidates.names:
            return Odds({}, {})
        lines, names = self.features(candidates)
        return Odds(_chances("line", candidates.rows, lines), _chances("name", candidates.names, names))

    def worth_keeping(self, odds: Odds, least: float) -> Kept:
        """All whose chance of being needed, for each token that it takes, is over `least`."""
        names, tokens = self._piece.excerpt.names, self._layout.line_tokens
        listed = {
            number: cost
            for number, chance in odds.names.items()
            if NAME_WORTH * chance > least * (cost := (len(names[number].written) + 1) / CHARS_PER_TOKEN)
        }
        # A line spares the listing of its names, and is worth the chances of those that would not be listed.
        worth, left = dict(odds.rows), set(self.kept.rows)
        for number, chance in odds.names.items():
            if (row := next((row for row in names[number].rows if row in left), None)) is not None:
                worth[row] = worth.get(row, 0.0) + (least * listed[number] if number in listed else NAME_WORTH * chance)
        rows = {row for row, chance in worth.items() if chance > least * (tokens[row] + GAP_TOKENS)}
        return Kept(sorted(rows), [number for number in listed if rows.isdisjoint(names[number].rows)])

    def best_share(self, odds: Odds, share: float) -> Kept:
        """The best that fits in this share of the piece's tokens."""
        low, high = -30.0, 0.0  # powers of two
        for _ in range(12):
            middle = (low + high) / 2
            fits = self._tokens(self.worth_keeping(odds, 2**middle)) <= share * self._piece.tokens
            low, high = (low, middle) if fits else (middle, high)
        kept = self.worth_keeping(odds, 2**high)
        rows, room = set(kept.rows), share * self._piece.tokens - self._tokens(kept)
        for row in self.worth_keeping(odds, 2**low).rows:  # lines with equal odds: the first ones fill what is left
            if row not in rows and (tokens := self._layout.line_tokens[row] + GAP_TOKENS) <= room:
                rows.add(row)
                room -= tokens
        return Kept(sorted(rows), kept.names)

    def padded(self, kept: Kept, spare: float) -> tuple[Kept, float]:
        """Add the first other rows that fit in so many tokens. Returns the tokens that are left over too."""
        rows = set(kept.rows)
        for row in self.kept.rows if spare else ():
            if row not in rows and (tokens := self._layout.line_tokens[row]) <= spare:
                rows.add(row)
                spare -= tokens
        return Kept(sorted(rows), kept.names), spare

    def _tokens(self, kept: Kept) -> float:
        names = sum(len(self._piece.excerpt.names[number].written) + 1 for number in kept.names) / CHARS_PER_TOKEN
        return names + sum(self._layout.line_tokens[row] + GAP_TOKENS for row in kept.rows)


def _chances(kind: str, keys: Sequence[int], features: Matrix | None) -> dict[int, float]:
    chances: list[float] = []
    for start in range(0, len(keys), ROWS_AT_ONCE):
        assert features is not None
        chances += forest.forests()[kind].chances(features[start : start + ROWS_AT_ONCE])
    return dict(zip(keys, chances, strict=True))
