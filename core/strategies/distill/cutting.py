"""Cuts pieces, and knows what cutting each of the others would save."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.strategies.distill.cache import CacheWatch
from ctxlab.core.strategies.distill.memory import Memory
from ctxlab.core.strategies.distill.originals import handle_of, whereabouts
from ctxlab.core.strategies.distill.pieces import Piece, pieces_of, with_cuts
from ctxlab.core.strategies.distill.scoring import Kept, LineScorer
from ctxlab.core.strategies.distill.settings import FIRST_SHARE, SHARE, DistillSettings
from ctxlab.core.text.tokens import text_tokens

# The price of carrying a token, in turns. It is high because needs come in clusters that one reading mends.
CARRIED_TURNS = {"gentle": 90.0, "normal": 270.0, "hard": 810.0}
YOUNG, GROWN = 10, 20
LOSS = 20_000  # tokens; what a miss is taken to cost besides reading again, since an agent may guess instead
MAX_LEFT = 0.85  # a cut that leaves more than this share is not worth the harder reading
STILL_FRESH = 2  # turns for which an appraisal is used again


class _Offer(NamedTuple):
    turn: int
    kept: Kept
    text: str


class Cutter:
    def __init__(
        self, params: DistillSettings, cache: CacheWatch, keep_original: Callable[[str, str], None] | None
    ) -> None:
        self.memory = Memory()
        self.pieces: dict[int, list[Piece]] = {}  # by message
        self._params, self._cache, self._keep_original = params, cache, keep_original
        self._appraisers: dict[Piece, LineScorer] = {}
        self._offers: dict[Piece, _Offer] = {}

    def note(self, history: History, index: int, is_new: bool) -> list[Piece]:
        """Take in a message that is new, or that an earlier strategy has changed. Returns its pieces."""
        old, memory = self.forget(index), self.memory
        when = memory.begin(history.recording.messages[index]) if is_new else (memory.turn, memory.typed)
        if (message := history.messages[index]) is None:
            return []
        when = (old[0].turn, old[0].typed_before) if old else when
        found = pieces_of(history, index, when, self._params.exclude, self._params.inputs)
        memory.note(index, message, found, is_new)
        if found:
            self.pieces[index] = found
        return found

    def forget(self, index: int) -> list[Piece]:
        old = self.pieces.pop(index, [])
        for piece in old:
            self._appraisers.pop(piece, None)
            self._offers.pop(piece, None)
        return old

    def saving(self, piece: Piece, plan: Plan) -> int:
        """The tokens that cutting it now would save."""
        offer = self._offers[piece] = self._offer(piece, plan, 1)
        return piece.left - left if (left := text_tokens(offer.text)) <= MAX_LEFT * piece.left else 0

    def cut(self, pieces: Iterable[Piece], plan: Plan, harder: float = 1) -> int | None:
        """Returns the first message that changed."""
        changed: dict[int, None] = {}
        for piece in pieces:
            offer = self._offers.pop(piece, None)
            if offer is None or harder != 1 or self.memory.turn - offer.turn > STILL_FRESH:
                offer = self._offer(piece, plan, harder)
            if (left := text_tokens(offer.text)) <= MAX_LEFT * piece.left:
                if piece.text is None and self._keep_original and self._params.folder:
                    self._keep_original(self._params.folder, piece.whole)
                self._appraisers[piece].kept, piece.text, piece.left = offer.kept, offer.text, left
                changed[piece.index] = None
        for index in changed:
            message = plan.history.messages[index]
            assert message is not None
            what = "arguments" if message.calls else "output"
            reason = f"old tool {what}, cut to the lines and names likeliest to be needed"
            plan.replace(index, with_cuts(message, self.pieces[index]), reason)
        return min(changed, default=None)

    def _offer(self, piece: Piece, plan: Plan, harder: float) -> _Offer:
        if piece not in self._appraisers:
            self._appraisers[piece] = LineScorer(piece, self.memory)
        appraiser, cache, excerpt = self._appraisers[piece], self._cache, piece.excerpt
        odds = appraiser.odds(plan.result.messages)
        if (share := self._share(piece)) is not None:
            kept = appraiser.best_share(odds, share / harder)
        else:
            age = self.memory.turn - piece.turn
            carrying = (
                harder * cache.read * CARRIED_TURNS[self._params.strength] * min(1, (age + YOUNG) / (GROWN + YOUNG))
            )
            reading_again = cache.read * (cache.opening + plan.result.tokens) + cache.write * piece.tokens + LOSS
            kept = appraiser.worth_keeping(odds, carrying / reading_again)
        names = [excerpt.names[number].written for number in kept.names]
        where = whereabouts(handle_of(piece.whole), self._params.folder)
        return _Offer(self.memory.turn, kept, excerpt.render(piece.what, kept.rows, names, where))

    def _share(self, piece: Piece) -> float | None:
        """The fixed share of this output to keep, if any."""
        params = self._params
        if piece.path is not None or not params.by_hand:
            return None
        later = SHARE if params.share is None else params.share
        first = FIRST_SHARE if params.first_share is None else params.first_share
        return max(first, later) if piece.text is None else later
