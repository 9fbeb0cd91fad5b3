"""Where a person begins a new task, in the same domain too. No model is loaded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec import Struct

from ctxlab.core.drift.task_features import Signals, signals
from ctxlab.core.identity import title_of
from ctxlab.core.model import Message

# A logistic regression on splices of the development sessions: `python -m benchmarks.tasks --fit`.
# A greeting has the threshold added, since it is most of what marks a new support call. No prompt there announces a
# new task, so that has a greeting's weight.
WEIGHTS = Signals(
    files_reused=-2.2,
    names_reused=-2.5,
    own_names_seen=-3.9,
    names_carried_on=-3.3,
    words_reused=-2.7,
    prompt_words_seen=-1.8,
    names_before=3.6,
    names_after=0.1,
    prompt_length=2.1,
    answers_question=-1.7,
    greets=5.1,
    announces=5.1,
    follows_up=-0.4,
    points_back=-1.4,
)
INTERCEPT = 1.2
THRESHOLD = 1.5  # log-odds; it finds nine in ten development splices, and at 0.5 follow-ups passed for tasks
NEAR = 4  # messages; the prompts next to a start see the same turnover, and only the likeliest is it


class Task(Struct, frozen=True):
    start: int  # message indices
    end: int  # the one after its last
    title: str
    carried_tokens: int = 0  # of the finished tasks, summed over this task's prompts
    carried_usd: float = 0.0


def task_starts(messages: Sequence[Message], known: Iterable[int] = ()) -> list[int]:
    """The typed messages that begin a task, the first task aside. `known` are starts that other evidence shows."""
    scores = dict.fromkeys(known, THRESHOLD)
    for index, found in signals(messages):
        score = INTERCEPT + sum(weight * value for weight, value in zip(WEIGHTS, found, strict=True))
        if score > THRESHOLD:
            scores[index] = score
    starts: list[int] = []
    for index in sorted(scores):
        if not starts or index - starts[-1] > NEAR:
            starts.append(index)
        elif scores[index] > scores[starts[-1]]:
            starts[-1] = index
    return starts


def tasks_of(messages: Sequence[Message], starts: Sequence[int]) -> list[Task]:
    """Every task, or none for a session that has only one."""
    bounds = zip([0, *starts], [*starts, len(messages)], strict=True) if starts else ()
    return [Task(start, end, title_of(messages[start:end])) for start, end in bounds]
