"""Finds loops (one call, one result, over and over) and streaks of failed calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from ctxlab.core.trouble.actions import Attempt
from ctxlab.core.trouble.finding import Trouble

MIN_REPEATS = 3  # a second try is ordinary; a third that ends the same way is not
LONGEST_CYCLE = 6  # actions from one repeat to the next: a look, an edit and a test take about four
MAX_EVIDENCE = 4


def _runs(actions: Sequence[Attempt]) -> Iterator[list[int]]:
    """Yield the positions of identical actions with no progress between them."""
    runs: dict[tuple[str, str], list[int]] = {}
    last_new = -1  # the latest action that was no repeat
    asked = Counter(action.request for action in actions)
    for position, action in enumerate(actions):
        if asked[action.request] == 1:  # most calls are unique, so their output need not be compared
            last_new = position
            continue
        run = runs.setdefault(action.outcome, [])
        is_near = bool(run) and position - run[-1] <= LONGEST_CYCLE and actions[run[-1]].prompts == action.prompts
        if is_near and actions[run[-1]].reply == action.reply:
            continue  # the same reply made the call twice
        # Whatever was tried in between, the same failure shows that it did not help. A success may be a routine check.
        if run and not (is_near and (action.failed or len(run) == 1 or last_new < run[-1])):
            yield run
            run = runs[action.outcome] = run[-1:] if is_near else []
        last_new = last_new if is_near else position
        run.append(position)
    yield from runs.values()


def loops(actions: Sequence[Attempt]) -> Iterator[Trouble]:
    found = sorted(run for run in _runs(actions) if len(run) >= MIN_REPEATS)
    end = -1
    for run in found:
        first = actions[run[0]]
        if run[0] <= end or first.waits or first.stopped or first.result.media:  # one cycle has several such runs
            continue
        end = run[-1]
        turns = tuple(
            dict.fromkeys(action.reply for action in actions[run[0] + 1 : end + 1] if action.reply != first.reply)
        )
        outcome = "failed in the same way" if first.failed else "gave the same result"
        between = "in a row" if end - run[0] < len(run) else "with other calls between"
        explanation = f"The same {first.call.name} call {outcome} {len(run)} times, {between}."
        yield Trouble("loop", first.reply, explanation, (first.summary,), turns)


def failed_streaks(actions: Sequence[Attempt], known: Sequence[Trouble]) -> Iterator[Trouble]:
    """Yield runs of turns in which no call succeeded, except those that the `known` loops already cover."""
    looping = {index for loop in known for index in (loop.index, *loop.turns)}
    turns = [list(own) for _, own in groupby(actions, lambda action: action.reply)]
    for (failed, _), run in groupby(turns, lambda turn: (all(action.failed for action in turn), turn[0].prompts)):
        streak = [action for turn in run for action in turn]
        replies = tuple(dict.fromkeys(action.reply for action in streak))
        if failed and len(replies) >= MIN_REPEATS and not looping.issuperset(replies):
            evidence = tuple(dict.fromkeys(action.summary for action in streak))[:MAX_EVIDENCE]
            yield Trouble("failed_streak", replies[0], f"{len(streak)} calls in a row failed.", evidence, replies)
