"""Each call has its result straight after it, and no result lacks its call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from ctxlab.core.model import Message, Part, ToolResult
from ctxlab.core.placeholders import MISSING_RESULT, REMOVED_RESULT, USER_FIRST
from ctxlab.core.pruning.plan import History
from ctxlab.core.pruning.rules.rule import EVERY_PROVIDER, Position, Rewrite, Rule
from ctxlab.core.rounds import take_result


def check(message: Message, place: Position) -> Iterator[str]:
    rounds = place.rounds
    if place.position in rounds.origins:
        answered = [link.call_id for link in rounds.origins[place.position] if link.in_place]
        for call_id in _unmatched([result.call_id for result in message.results], answered):
            if call_id not in place.open_calls:
                yield f"result {call_id} does not follow its call"
    if rounds.loose.get(place.position):
        answered = [link.call_id for link in rounds.answers[place.position] if link.in_place]
        for call_id in _unmatched([call.id for call in message.calls], answered):
            if call_id not in place.open_calls:
                yield f"call {call_id} has no result"


def _unmatched(ids: list[str], matched: list[str]) -> Iterable[str]:
    return () if ids == matched else (Counter(ids) - Counter(matched)).elements()


def mend(draft: Rewrite) -> None:
    rounds = draft.place.rounds
    if draft.index in rounds.origins:
        _keep_awaited_results(draft)
    if draft.message and rounds.loose.get(draft.index) and _home_of_loose(draft.history, draft.index) is None:
        loose = _loose_results(draft.history, draft.index)
        groups = [loose] if loose and draft.place.provider in USER_FIRST else [[result] for result in loose]
        for number, group in enumerate(groups):
            added = Message(f"{draft.message.id}+result{number}", "tool", tuple(group), "tool", edited=True)
            draft.append(added, "a call needs its result straight after it")


def _keep_awaited_results(draft: Rewrite) -> None:
    """Give a message exactly the results that the calls before it await."""
    history, rounds = draft.history, draft.place.rounds
    offered = [part for part in draft.parts if type(part) is ToolResult]
    results: list[Part] = []
    reasons = []
    for link in rounds.origins[draft.index]:
        caller = history.messages[link.call]
        if not link.in_place or caller is None or all(call.id != link.call_id for call in caller.calls):
            continue
        result = take_result(offered, link.call_id)
        if result is None:
            result = ToolResult(link.call_id, REMOVED_RESULT)
            reasons.append("its call is still there and needs a result")
        results.append(result)
    results += [result for result in offered if result.call_id in draft.place.open_calls]
    if any(result.call_id not in draft.place.open_calls for result in offered):
        reasons.append("a result must come straight after its call, which is not there")
    start = rounds.starts[draft.index]
    if _home_of_loose(history, start) == draft.index and (loose := _loose_results(history, start)):
        results += loose
        reasons.append("every call needs its result in the next message")
    if reasons:
        draft.rewrite([*results, *(part for part in draft.parts if type(part) is not ToolResult)], *reasons)


def _home_of_loose(history: History, call: int) -> int | None:
    """The message that must take in a round's missing and late results, for providers that want all in one."""
    rounds = history.recording.rounds
    if history.provider not in USER_FIRST or not rounds.loose.get(call):
        return None
    return next((link.result for link in rounds.answers[call] if link.in_place), None)


def _loose_results(history: History, index: int) -> list[ToolResult]:
    """A result for each of a message's calls that has none in place: the late one, or a placeholder."""
    caller = history.messages[index]
    results = []
    for call, link in history.recording.rounds.linked(index, caller.calls if caller else ()):
        if call.id in history.recording.open_calls.ids:
            continue
        if link is None:
            results.append(ToolResult(call.id, MISSING_RESULT))
        elif not link.in_place:
            holder = history.messages[link.result]
            late = take_result(holder.results if holder else [], call.id) or ToolResult(call.id, REMOVED_RESULT)
            results.append(ToolResult(call.id, late.text, late.is_error))
    return results


RULE = Rule("calls have results", EVERY_PROVIDER, check, mend)
