"""Drafts and makes the cut of one old round: its thinking goes, and its pieces shrink to excerpts."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxlab.core.billing.prompt_cache import PromptCache
from ctxlab.core.billing.sizes import USUAL_SCALE
from ctxlab.core.model import Message, Thinking
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Services
from ctxlab.core.pruning.thinking import may_drop_thinking
from ctxlab.core.strategies.distill.activity import Activity
from ctxlab.core.strategies.distill.originals import handle_of, path_of, whereabouts
from ctxlab.core.strategies.distill.pieces import Piece, pieces_of, with_cuts
from ctxlab.core.strategies.distill.scoring import Kept, LineScorer, Odds
from ctxlab.core.strategies.distill.settings import FIRST_SHARE, SHARE, DistillSettings
from ctxlab.core.strategies.outputs import cuttable
from ctxlab.core.text.tokens import message_tokens, text_tokens, thinking_tokens

# The price of carrying a token, in turns. It is high because one re-read recovers many lines, so the cost of a miss per
# line is overstated.
CARRIED_TURNS = {"gentle": 120.0, "normal": 360.0, "hard": 1080.0}
YOUNG, GROWN = 10, 20  # turns; a new piece pays a third of that price, and one of this age all of it
LOSS = 20_000  # new tokens; what a miss is taken to cost besides reading again, since an agent may guess instead
BRIEF_LOSS = 6  # times that, for what later work is done from: a plan, the files that it names, a subagent's report
FILE_LOSS = 2  # and for what a file tool read, which an edit tool must then quote exactly
COLD_FILE_LOSS = 0.5  # in its place on a cold cache, where the work has paused and all that stays is written anew
MAX_LEFT = 0.85  # a cut that leaves more than this share is not worth the harder reading


@dataclass(eq=False)
class Round:
    """A reply with the results of its calls, or any other message alone."""

    start: int
    turn: int
    pieces: list[Piece] = field(default_factory=list)
    thinking: int = 0  # the tokens of it that are still sent
    has_lost_thinking: bool = False
    appendix: str = ""  # the lines that stand for the rounds folded into this one

    @property
    def left(self) -> int:
        """The tokens of its pieces that are still sent."""
        return sum([piece.left for piece in self.pieces])


class DraftCut(NamedTuple):
    """A round as it would be after a cut."""

    round: Round
    messages: dict[int, Message]  # those that would change
    excerpts: dict[Piece, tuple[Kept, str]]
    drops_thinking: bool
    saving: int  # tokens


class Cutter:
    """Follows a history. `distill` and `compact` both cut through it."""

    def __init__(self, params: DistillSettings, services: Services, cache: PromptCache) -> None:
        self.params = params
        self.activity = Activity()
        self.rounds: dict[int, Round] = {}  # by start, in order, less those that are dropped
        self.cold = False  # whether the cache has expired
        self.opening = 0.0  # the tokens of the system prompt and tools that the messages omit, where usage shows them
        self._cache, self._binds = cache, services.binds_thinking
        self._whole: deque[int] = deque(maxlen=params.keep)  # the message of each output that stays whole
        self._scorers: dict[Piece, LineScorer] = {}
        self._odds: dict[Piece, Odds] = {}  # of this turn

    def add(self, history: History, index: int) -> Round:
        """Take in a new message, and return its round."""
        recorded = history.recording.messages[index]
        when = self.activity.begin(recorded)
        start = history.recording.rounds.starts[index]
        round_ = self.rounds.setdefault(start, Round(start, self.activity.turn))
        self._whole.extend([index] * len(cuttable(history, index, self.params.exclude)))
        self._odds.clear()
        if not self.opening and recorded.is_reply and recorded.usage and recorded.usage.prompt:
            self.opening = max(1.0, recorded.usage.prompt / USUAL_SCALE - sum(history.sizes[:index]))
        self._read(history, index, round_, when, is_new=True)
        return round_

    def reread(self, plan: Plan, index: int) -> Round | None:
        """Take in a message that an earlier strategy has changed. Its round starts afresh."""
        history = plan.history
        old = self.rounds.get(history.recording.rounds.starts[index])
        if old is None:
            return None
        when = (old.turn, old.pieces[0].typed_before if old.pieces else self.activity.typed)
        self._forget(old)
        old.pieces, old.thinking, old.has_lost_thinking = [], 0, False
        for member in history.unit(index):
            plan.keep(member)
            self._read(history, member, old, when, is_new=False)
        return old

    def _read(self, history: History, index: int, round_: Round, when: tuple[int, int], is_new: bool) -> None:
        if (message := history.messages[index]) is not None:
            found = pieces_of(history, index, when, self.params.exclude, self.params.inputs)
            self.activity.note(index, message, found, is_new)
            round_.pieces += found
            if self.params.thinking:
                round_.thinking += sum([thinking_tokens(part) for part in message.parts if type(part) is Thinking])

    def drop(self, round_: Round, plan: Plan, reason: str) -> None:
        self._forget(self.rounds.pop(round_.start))
        for index in plan.history.unit(round_.start):
            if plan.history.recording.messages[index].role != "system":
                plan.drop(index, reason)

    def _forget(self, round_: Round) -> None:
        for piece in round_.pieces:
            self._scorers.pop(piece, None)

    def work_in_hand(self, history: History) -> int:
        """Return where the newest outputs, which stay whole, begin. A new prompt does not end that."""
        return history.unit(self._whole[0]).start if self._whole else len(history)

    def droppable_thinking(self, round_: Round, history: History) -> int:
        """Return the tokens of the round's thinking, if it may go now."""
        return round_.thinking if self._binds or may_drop_thinking(history.recording, round_.start) else 0

    def draft(self, round_: Round, plan: Plan, harder: float = 1, spare: float = 0) -> DraftCut:
        """Work out a cut.

        Args:
            round_: What to cut.
            plan: The context as it stands.
            harder: Multiplies the price of carrying. At 0, only thinking goes.
            spare: Tokens that need not be saved. The first lines of its pieces get them.
        """
        history, excerpts = plan.history, {}
        for piece in round_.pieces if harder else ():
            if not history.protected(piece.index) and piece.is_cuttable(history):
                kept = self._choose(piece, plan, harder)
                kept, spare = self._scorers[piece].padded(kept, spare)
                text = piece.excerpt_of(kept.rows, kept.names, whereabouts(handle_of(piece.whole), self.params.folder))
                if text_tokens(text) <= MAX_LEFT * piece.left:
                    excerpts[piece] = kept, text
        drops_thinking = self.droppable_thinking(round_, history) > 0 and not history.protected(round_.start)
        if not excerpts and not drops_thinking and not round_.appendix:
            return DraftCut(round_, {}, {}, False, 0)
        texts = {piece: excerpts[piece][1] if piece in excerpts else piece.text for piece in round_.pieces}
        thinking = not (drops_thinking or round_.has_lost_thinking)
        messages = with_cuts(history, round_.start, texts, thinking, round_.appendix)
        sent = plan.result.messages
        messages = {index: new for index, new in messages.items() if (old := sent[index]) and new.parts != old.parts}
        saving = sum([message_tokens(sent[index] or new) - message_tokens(new) for index, new in messages.items()])
        return DraftCut(round_, messages, excerpts, drops_thinking, saving)

    def apply(self, draft: DraftCut, plan: Plan) -> None:
        round_ = draft.round
        for piece, (kept, text) in draft.excerpts.items():
            self._scorers[piece].kept, piece.text, piece.left = kept, text, text_tokens(text)
            self._odds.pop(piece, None)
            self.keep_original(piece.whole, plan)
        if draft.drops_thinking:
            round_.thinking, round_.has_lost_thinking = 0, True
        for index, message in draft.messages.items():
            plan.replace(index, message, _reason(round_, index, message))

    def keep_original(self, text: str, plan: Plan) -> None:
        if self.params.folder:
            plan.originals[path_of(handle_of(text), self.params.folder)] = text

    def _choose(self, piece: Piece, plan: Plan, harder: float) -> Kept:
        if piece not in self._scorers:
            self._scorers[piece] = LineScorer(piece, self.activity)
        scorer, params = self._scorers[piece], self.params
        if piece not in self._odds:
            self._odds[piece] = scorer.odds(plan.result.messages)
        if piece.path is None and params.by_hand:
            later = SHARE if params.share is None else params.share
            first = FIRST_SHARE if params.first_share is None else params.first_share
            return scorer.best_share(self._odds[piece], (later if piece.text else max(first, later)) / harder)
        age, (read, write) = self.activity.turn - piece.turn, self._cache.relative_prices
        carrying = harder * read * CARRIED_TURNS[params.strength] * min(1, (age + YOUNG) / (GROWN + YOUNG))
        reading_again = read * (self.opening + plan.result.tokens) + write * (piece.tokens + LOSS)
        if piece.path is None and (piece.action.is_delegation or self.activity.is_brief(piece)):
            reading_again *= BRIEF_LOSS
        if piece.path is None and piece.action.is_file_read:
            reading_again *= COLD_FILE_LOSS if self.cold else FILE_LOSS
        return scorer.worth_keeping(self._odds[piece], carrying / reading_again)


def _reason(round_: Round, index: int, message: Message) -> str:
    cut = [piece for piece in round_.pieces if piece.text is not None]
    if message.role == "assistant":
        gone = ["thinking"] * round_.has_lost_thinking + ["long arguments"] * any(p.index == index for p in cut)
        return f"old {' and '.join(gone)}, left out"
    if any(piece.index == index for piece in cut):
        return "old tool output, cut to the lines and names likeliest to be needed"
    return "it lists the rounds that were folded after it" if round_.appendix else "it notes what its call has lost"
