"""What the answers add up to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import NormalDist

from msgspec import Struct

from ctxlab.core.text.wording import count
from ctxlab.core.verify.marks import Marks

LABELS = {
    "same_tool": "The same tool",
    "same_target": "The same target or answer",
    "made_up": "Makes up a literal",
    "reads_cut": "Reads what was cut",
}
BETTER_IF_HIGH = ("same_tool", "same_target")
CAVEAT = (
    "One step is compared, not a whole task, and a different step can be as good. Turns of one session are alike, so "
    "with few sessions the interval holds for those sessions alone."
)
# "No harm" needs a control that mostly takes the recorded step, and an interval that rules out a larger loss. The
# usual 30 turns can just do that.
LEAST_CONTROL = 0.5
MOST_LOSS = 0.15
_Z = NormalDist().inv_cdf(0.975)


class ModelAnswer(Struct, frozen=True):
    text: str  # with its calls written out
    marks: Marks


class AnswerPair(Struct, frozen=True):
    session_id: str
    title: str
    turn: int
    misses: tuple[str, ...]
    recorded: str
    whole: ModelAnswer
    pruned: ModelAnswer
    question: str = ""  # the user's own, if that was asked; `recorded` is then its right answer

    @property
    def heading(self) -> str:
        where = f"“{self.question}”" if self.question else f"Turn {self.turn} of “{self.title}”"
        return f"{where}, {'with' if self.misses else 'without'} a miss"


class Difference(Struct, frozen=True):
    """Shares of turns. `low` and `high` bound `pruned - whole` with 95% confidence."""

    measure: str
    whole: float
    pruned: float
    low: float
    high: float

    @property
    def is_worse(self) -> bool:
        return self.high < 0 if self.measure in BETTER_IF_HIGH else self.low > 0

    @property
    def row(self) -> tuple[str, ...]:
        change, interval = (
            f"{100 * (self.pruned - self.whole):+.0f}",
            f"{100 * self.low:+.0f} to {100 * self.high:+.0f}",
        )
        return LABELS[self.measure], f"{self.whole:.0%}", f"{self.pruned:.0%}", change, interval


REPLIES = "Recorded", "With the whole context", "With the pruned one"
HEADER = "The next step", "Whole", "Pruned", "Difference, points", "95% interval"


class Verification(Struct, frozen=True):
    strategy: str
    model: str
    planned: int  # turns
    pairs: tuple[AnswerPair, ...]
    differences: tuple[Difference, ...]
    spent_usd: float  # by this run; cached answers cost nothing
    problems: tuple[str, ...]  # why some turns have no pair
    notes: tuple[str, ...]

    @property
    def complete(self) -> bool:
        return len(self.pairs) == self.planned

    @property
    def most_telling(self) -> list[AnswerPair]:
        """First the turns at which only the whole context led to the recorded step, then others that differ."""

        def order(pair: AnswerPair) -> tuple[int, bool]:
            whole, pruned = pair.whole.marks, pair.pruned.marks
            return pruned.same_target - whole.same_target, whole == pruned

        return sorted(self.pairs, key=order)

    @property
    def harmless(self) -> bool:
        """Whether the answers rule out a loss that matters."""
        if not self.pairs or not self.complete or any(each.is_worse for each in self.differences):
            return False
        return self._target.whole >= LEAST_CONTROL and self._target.low >= -MOST_LOSS

    @property
    def _target(self) -> Difference:
        return next(each for each in self.differences if each.measure == "same_target")

    @property
    def headline(self) -> str:
        """The figures come first, and then what can be concluded from them."""
        if not self.pairs:
            return f"{'' if self.complete else 'Incomplete. '}No turn got both answers, so nothing was checked."
        noun, does = (
            ("question", "answers rightly") if self.pairs[0].question else ("turn", "matches the recorded step")
        )
        target, turns = self._target, count(len(self.pairs), noun)
        scope = (
            f"On {turns}"
            if self.complete
            else f"Incomplete. On the {len(self.pairs)} answered of {self.planned} {noun}s"
        )
        against = "down from" if target.pruned < target.whole else "against"
        return (
            f"{scope}, {self.model} {does} {target.pruned:.0%} of the time with {self.strategy}, "
            f"{against} {target.whole:.0%} with the whole context. {self._conclusion()}"
        )

    def _conclusion(self) -> str:
        if worse := [LABELS[each.measure].lower() for each in self.differences if each.is_worse]:
            return f"It does worse with {self.strategy}, beyond chance, by: {'; '.join(worse)}."
        if self._target.whole < LEAST_CONTROL and self.pairs[0].question:
            return "It misses most answers even with the whole context, so it cannot show a loss."
        if self._target.whole < LEAST_CONTROL:
            return (
                "Its replies cannot be judged, since most differ from the recorded ones anyway. Read them, or give "
                "questions with known answers."
            )
        most = f"the loss could be up to {-100 * self._target.low:.0f} points"
        return f"No harm stands out, though {most}." if self.harmless else f"Too few turns to tell: {most}."


def differences(pairs: Sequence[AnswerPair], population: Mapping[bool, int]) -> tuple[Difference, ...]:
    """Turns with a miss are drawn more often than they occur, so each kind is weighed by its share of all turns."""
    kinds = {kind: own for kind in population if (own := [pair for pair in pairs if bool(pair.misses) == kind])}
    total = sum(population[kind] for kind in kinds)
    weighed = [(population[kind] / total, own) for kind, own in kinds.items()]
    return tuple(_difference(measure, weighed) for measure in LABELS) if weighed else ()


def _difference(measure: str, kinds: Sequence[tuple[float, Sequence[AnswerPair]]]) -> Difference:
    """Bonett and Price's interval for paired shares. One added pair each way keeps a small sample from certainty."""
    whole = pruned = centre = variance = 0.0
    for weight, pairs in kinds:
        marks = [(bool(getattr(p.whole.marks, measure)), bool(getattr(p.pruned.marks, measure))) for p in pairs]
        whole += weight * sum(before for before, _ in marks) / len(marks)
        pruned += weight * sum(after for _, after in marks) / len(marks)
        size = len(marks) + 2
        gained, lost = (marks.count((False, True)) + 1) / size, (marks.count((True, False)) + 1) / size
        centre += weight * (gained - lost)
        variance += weight**2 * (gained + lost - (gained - lost) ** 2) / size
    whole, pruned = round(whole, 9), round(pruned, 9)  # the weights add up to 1 only nearly
    reach, found = _Z * sqrt(variance), pruned - whole
    return Difference(measure, whole, pruned, max(-1, min(found, centre - reach)), min(1, max(found, centre + reach)))
