"""A checkpoint that reaches a size: ever harder cuts, then old rounds folded into lines, and last of all drops."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.strategies.distill.cutting import Cutter, DraftCut, Round
from ctxlab.core.strategies.distill.originals import handle_of, whereabouts
from ctxlab.core.strategies.distill.pieces import long_arguments
from ctxlab.core.strategies.outputs import from_excluded

HARDER = (0, 1 / 81, 1 / 27, 1 / 9, 1 / 3, 1, 3, 9, 27)  # times the usual price of carrying; at 0 only thinking goes
MARGIN = 100  # tokens; the cut that reaches the target aims this far under it
SUBJECT_CHARS, OUTCOME_CHARS, SAID_CHARS = 120, 100, 200
FOLDED = "\n[The next calls, in short:]"


def fit(cutter: Cutter, plan: Plan, end: int, target: int, least_harder: float = 0) -> None:
    """Cut the rounds before `end` until the context is within `target` tokens, or nothing is left to cut."""
    rounds = [round_ for round_ in cutter.rounds.values() if round_.start < end]
    levels = [harder for harder in HARDER if harder >= least_harder]

    @cache
    def drafts(harder: float) -> list[DraftCut]:
        return [cutter.draft(round_, plan, harder) for round_ in rounds]

    def reaches(harder: float) -> bool:
        return not plan.exceeds(target + sum(draft.saving for draft in drafts(harder)))

    # Every round gets the hardest cut that falls short. The oldest then get the next, until the target is met.
    level = bisect_left(levels, True, key=reaches)
    chosen = drafts(levels[level - 1]).copy() if level else [DraftCut(round_, {}, {}, False, 0) for round_ in rounds]
    saving = sum(draft.saving for draft in chosen)
    for number, draft in enumerate(drafts(levels[level]) if level < len(levels) else ()):
        if not plan.exceeds(target + saving):
            break
        if (more := draft.saving - chosen[number].saving) > 0:
            spare = target - (plan.result.tokens - saving - more) - MARGIN
            closer = cutter.draft(draft.round, plan, levels[level], spare) if spare > 0 else draft
            saving, chosen[number] = saving + closer.saving - chosen[number].saving, closer
    for draft in chosen:
        cutter.apply(draft, plan)
    _fold(cutter, plan, rounds, target)


def _fold(cutter: Cutter, plan: Plan, rounds: list[Round], target: int) -> None:
    """From the oldest on, make each call a line at the end of the result before it."""
    history = plan.history
    host: Round | None = None
    for round_ in rounds:
        if not plan.exceeds(target):
            return
        if _is_text_output(history, round_.start + 1):
            continue  # it is folded with that output
        if not (span := _foldable(cutter, history, round_.start)):
            host = None
        elif host is not None and not round_.appendix:
            host.appendix = (host.appendix or FOLDED) + "".join(_lines(cutter, plan, span))
            for start in {span.start, round_.start} & cutter.rounds.keys():
                cutter.drop(
                    cutter.rounds[start], plan, f"an old tool round, folded into a line at message {host.start}"
                )
            cutter.apply(cutter.draft(host, plan, harder=0), plan)
            continue
        else:
            host = round_
        cutter.apply(cutter.draft(round_, plan, math.inf), plan)


def _is_text_output(history: History, index: int) -> bool:
    """Whether it is the output of an agent that writes its calls as text."""
    recorded = history.recording.messages
    if not 0 < index < len(history) or not recorded[index - 1].is_reply or recorded[index - 1].calls:
        return False
    return recorded[index].author == "tool" and not recorded[index].results


def _foldable(cutter: Cutter, history: History, start: int) -> range | None:
    """Return the reply and its outputs, unless something in them must stay."""
    span = range(start - 1, start + 1) if _is_text_output(history, start) else history.unit(start)
    if len(span) < 2 or history.recording.rounds.loose.get(start) or _goes_last(cutter, history, start):
        return None
    members = [history.messages[index] for index in span]
    whole = all(message and (message.is_reply or len(message.outputs) == len(message.parts)) for message in members)
    return span if whole and not any(map(history.protected, span)) else None


def _goes_last(cutter: Cutter, history: History, start: int) -> bool:
    """Whether a round holds a person's words, or a result of an excluded tool."""
    return history.holds_answer(start) or any(
        from_excluded(history, index, result, cutter.params.exclude)
        for index in history.unit(start)
        for result in history.recording.messages[index].results
    )


def _lines(cutter: Cutter, plan: Plan, span: range) -> Iterator[str]:
    """Say what each call of a round did, whether it failed, and where its texts are."""
    recording = plan.history.recording
    if said := _one_line(recording.messages[span.start].text.partition("```")[0], SAID_CHARS):
        yield f"\n- You said: {said}"
    for action in (recording.action_behind(n, output) for n in span for _, output in recording.messages[n].outputs):
        call = action.call
        texts = [text for _, text in long_arguments(call)] if call.id else []
        outcome = _one_line(action.output, OUTCOME_CHARS)
        if len(action.output) > OUTCOME_CHARS:
            texts, outcome = [*texts, action.result.text], "done" if action.kind == "edit" else "ran"
        if failure := action.failure:
            outcome = f"FAILED: {_one_line(failure, OUTCOME_CHARS)}"
        for text in texts:
            cutter.keep_original(text, plan)
        where = ", ".join(whereabouts(handle_of(text), cutter.params.folder) for text in texts)
        subject = _one_line(action.command or action.file or action.subject, SUBJECT_CHARS)
        yield f"\n- {call.name} {subject} -> {outcome or 'no output'}" + f" ({where})" * bool(where)


def _one_line(text: str, most: int) -> str:
    line = " ".join(text[: 2 * most].split())
    return line if len(line) <= most and len(text) <= 2 * most else f"{line[:most]}…"


def evict(cutter: Cutter, plan: Plan, end: int, target: int, budget: int) -> None:
    """Drop the oldest rounds, typed messages last. The work in hand is cut only if the budget itself demands it."""
    history = plan.history
    for typed, limit in ((False, target), (True, budget)):
        for round_ in list(cutter.rounds.values()):
            if round_.start >= end and not typed and plan.exceeds(budget):
                fit(cutter, plan, len(history), budget, least_harder=1)
                end = len(history)
                limit = budget
            if not plan.exceeds(limit if round_.start < end else budget):
                break
            precious = history.recording.messages[round_.start].typed or _goes_last(cutter, history, round_.start)
            if round_.start in cutter.rounds and (typed or not precious):
                cutter.drop(round_, plan, f"the oldest left, and over the budget of {budget:,} tokens")
