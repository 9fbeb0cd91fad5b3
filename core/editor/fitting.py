"""Finds a spec that brings a context to a share of its size, with the choices made by hand counted in."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.editor.workbench import Trial, Workbench
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.strategies.distill import Distill
from ctxlab.core.strategies.distill.settings import SHARE
from ctxlab.core.strategies.spec import parse_spec

Strength = Literal["gentle", "normal", "hard"]

TOLERANCE = 0.05  # a fit that is further than this from its target says why
CLOSE = 0.015  # this little under the target, the search stops
HALVINGS = 9  # of a parameter's range, which leaves steps of 0.2%
# Old output is cut once it fills a fiftieth of the context, so that what is still waiting is well within the tolerance.
BATCHES = 50


class Fit(NamedTuple):
    spec: str
    share: float  # of the unpruned size
    reason: str  # why that is off the target; empty if it is not


def distill_spec(strength: Strength, *settings: str) -> str:
    given = [*([] if strength == Distill().strength else [f"strength={strength}"]), *settings]
    return f"distill:{','.join(given)}" if given else "distill"


def strength_of(spec: str) -> Strength | None:
    """None unless the spec is `distill` alone."""
    first, *others = parse_spec(spec)
    return first.strength if isinstance(first, Distill) and not others else None


def fit(bench: Workbench, plan: HandPlan, target: float, strength: Strength, progress: Progress = no_progress) -> Fit:
    """It leaves `distill` its own judgement if that can land, and else fixes its shares. Gentle drops no message."""
    search, spec = _Search(bench, plan, target, progress), partial(distill_spec, strength)
    whole, results = bench.unpruned_tokens, sum(len(message.results) for message in bench.messages)

    def budget(share: float) -> str:
        return f"budget={max(1, round(share * whole))},headroom=0"

    def trimming(share: float, *more: str) -> str:
        return spec(f"first_share={share:.3g},share={share:.3g},batch={max(1, whole // BATCHES)},patience=0", *more)

    if search.size("none") <= target:
        return Fit("none", search.size("none"), "")
    if search.size(spec()) <= target:
        if not search.landed:
            search.halve(lambda share: spec(f"keep={round(share * results)}"))
    elif strength != "gentle":
        search.halve(lambda share: spec(budget(share)))
    if search.landed:
        return search.result(strength)
    least = 0.0 if strength == "gentle" else SHARE
    if search.size(trimming(least)) <= target:
        search.halve(trimming, least)
        if not search.landed:  # cutting the arguments alone may go too far
            search.halve(lambda share: trimming(share, "inputs=false"))
    elif strength != "gentle":
        search.halve(lambda share: trimming(least, budget(share)))
    return search.result(strength)


class _Search:
    def __init__(self, bench: Workbench, plan: HandPlan, target: float, progress: Progress) -> None:
        self._bench, self._plan, self._target, self._progress = bench, plan, target, progress
        self._tried: dict[str, Trial] = {}

    def size(self, spec: str) -> float:
        if spec not in self._tried:
            self._progress("Fitting", min(len(self._tried), HALVINGS), HALVINGS + 1)
            self._tried[spec] = self._bench.trial(spec, self._plan)
        return self._tried[spec].share

    def halve(self, spec_at: Callable[[float], str], low: float = 0.0) -> None:
        """Close in on the target. `spec_at` makes a spec that leaves more as its argument nears 1."""
        high = 1.0
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            size = self.size(spec_at(middle))
            if self._target - CLOSE <= size <= self._target:
                return
            low, high = (low, middle) if size > self._target else (middle, high)

    @property
    def landed(self) -> bool:
        return abs(self.size(self._best()) - self._target) <= TOLERANCE

    def _best(self) -> str:
        """The nearest, but one just under the target beats one just over it."""

        def distance(spec: str) -> tuple[bool, float]:
            over = self._tried[spec].share - self._target
            return not -TOLERANCE <= over <= 0, abs(over)

        return min(self._tried, key=distance)

    def result(self, strength: Strength) -> Fit:
        spec = self._best()
        return Fit(spec, self.size(spec), "" if self.landed else self._reason(strength))

    def _reason(self, strength: Strength) -> str:
        trials = self._tried.values()
        if any(trial.waiting for trial in trials):
            return "New cuts must wait for the tool loop to end, unless your requests set drop_block."
        under = [trial.share for trial in trials if trial.share < self._target]
        if under:
            over = min(trial.share for trial in trials if trial.share > self._target)
            return (
                f"The size jumps from {over:.0%} to {max(under):.0%}, because a large message is cut or dropped in one "
                "step. Shorten the largest by hand, then fit again."
            )
        if strength == "gentle":
            return "Trimming old tool output saves no more than that. Cut harder to drop messages too."
        return (
            "What is left cannot be cut: the system prompt and tools, the newest messages, and any that are pinned, "
            "kept or edited."
        )
