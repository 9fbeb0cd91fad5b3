"""Finds where the user stopped the agent or refused a call."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ctxlab.core.model import Message
from ctxlab.core.trouble.actions import Attempt
from ctxlab.core.trouble.finding import Trouble, excerpt

_NOTICE = re.compile(r"\s*(?:\[Request interrupted by user|<turn_aborted>|Interrupted by user|\[TASK RESUMPTION\])")
PLAN_ACCEPTED = "Implement the following plan"
_WANTS_TO_CLARIFY = "The user wants to clarify these questions"  # one of the answers that Claude Code offers
_REFUSAL = re.compile(r"doesn't want|rejected|denied")


def _is_notice(message: Message) -> bool:
    if message.role != "assistant":
        return _NOTICE.match(message.text) is not None
    record = message.raw[0] if isinstance(message.raw, list) and message.raw else {}
    body = record.get("message") if isinstance(record, dict) else None
    return isinstance(body, dict) and body.get("stopReason") == "aborted"  # pi marks the reply itself


def interruptions(messages: Sequence[Message], actions: Sequence[Attempt]) -> Iterator[Trouble]:
    """Yield at most one finding between two replies, since a refusal and its notice are one event."""
    stopped = {action.answer: action for action in actions if action.stopped}
    reply: int | None = None  # the turn that was under way
    reported = True  # a notice at the start of a log belongs to the session before it
    begun = False  # whether the agent has replied since the last prompt
    for index, message in enumerate(messages):
        if message.role == "assistant":
            begun |= message.is_reply
            reply, reported = index if message.is_reply else None, False
        elif message.typed and not _is_notice(message):
            reported = begun = False
        if reported or not (index in stopped or _is_notice(message)):
            reply = None if message.typed else reply
            continue
        reported = True
        action, words = stopped.get(index), _next_words(messages, index)
        if action and action.call.name == "ExitPlanMode" and (not words or words.startswith(PLAN_ACCEPTED)):
            continue  # Claude Code logs a plan accepted into a fresh context as a refusal
        if words.startswith(_WANTS_TO_CLARIFY) or (words and not begun):
            continue  # stopping before any reply only means that the user reworded the prompt
        if action and _REFUSAL.search(action.result.text[:200]):
            explanation = f"The user refused a call to {action.call.name}."
        elif action:
            explanation = f"The user interrupted a call to {action.call.name}."
        else:
            explanation = f"The user interrupted the agent{'' if begun else ' before its reply'}."
        evidence = [action.label if action else excerpt(message.text or "(the reply was aborted)")]
        if words:
            evidence.append(f"The user then said: {excerpt(words)}")
        yield Trouble("interruption", index, explanation, tuple(evidence), () if reply is None else (reply,))


def _next_words(messages: Sequence[Message], start: int) -> str:
    for index in range(start, len(messages)):
        if index > start and messages[index].is_reply:
            break
        if words := messages[index].typed_text:
            return words
    return ""
