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
    "same_target": "The same tool and target",
    "made_up": "Makes up a literal",
    "reads_cut": "Reads what was cut",
}
BETTER_IF_HIGH = ("same_tool", "same_target")
CAVEAT = (
    "One step is compared, not a whole task, and a different step can be as good. Turns of one session are alike, so "
    "with few sessions the interval holds for those sessions alone."
)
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

    @property
    def heading(self) -> str:
        return f"Turn {self.turn} of “{self.title}”, {'with' if self.misses else 'without'} a miss"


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
    def headline(self) -> str:
        if not self.pairs:
            return "No turn got both answers, so nothing was checked."
        scope = (
            f"On {count(len(self.pairs), 'turn')}"
            if self.complete
            else f"Incomplete. On the {len(self.pairs)} answered of {self.planned} turns"
        )
        if worse := [LABELS[each.measure].lower() for each in self.differences if each.is_worse]:
            return f"{scope}, {self.model} does worse with {self.strategy} than without, by: {'; '.join(worse)}."
        target = next(each for each in self.differences if each.measure == "same_target")
        if target.whole == 0:
            return (
                f"{scope}, {self.model} never took the recorded step with the whole context, so it cannot show a loss."
            )
        return (
            f"{scope}, no harm from {self.strategy} stands out from chance. {self.model} could still take the recorded "
            f"step up to {-100 * target.low:.0f} points less often."
        )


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
