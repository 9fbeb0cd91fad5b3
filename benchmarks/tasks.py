"""Task starts at splices within a domain, and in sessions left whole: python -m benchmarks.tasks [--fit]"""

from __future__ import annotations

import argparse
import random
from collections.abc import Iterator, Sequence
from itertools import permutations

from benchmarks import held_out
from benchmarks.common import print_table
from ctxlab.core.drift import analyze
from ctxlab.core.drift.task_features import Signals, signals
from ctxlab.core.drift.tasks import task_starts
from ctxlab.core.identity import title_of
from ctxlab.core.model import Message, Session

DOMAINS = {
    "Claude Code": "corpus/claude-code/*",
    "Codex": "corpus/codex/*",
    "mini-swe-agent": "corpus/mini-swe-agent/*",
    "Airline support": "transcripts/tau-bench/airline*",
    "Retail support": "transcripts/tau-bench/retail*",
}
# Coding sessions outside the corpus, on which neither the weights nor the threshold were chosen.
FURTHER = {
    "Further Claude Code": "transcripts/claude-code/entire-cli/*",
    "Further Codex": "transcripts/codex/*/*",
    "Further mini-swe-agent": "transcripts/mini-swe-agent/*",
}
MAY_HOLD_SEVERAL = ("Claude Code", "Codex")  # people do go on to other tasks in these
PAIRS = 70  # of each domain
TAIL = 120  # messages of the second session; a start is judged on the next 30
WITHIN = 2

Messages = Sequence[Message]


def conversations(pattern: str, test: bool | None) -> list[Messages]:
    found = held_out.sessions(pattern, test)
    return [one.messages for one in found if not one.parent and any(message.typed for message in one.messages)]


def further(pattern: str) -> list[Messages]:
    """Less those that the corpus holds too, at another stage of their growth."""
    known = {title_of(one) for one in conversations("corpus/*/*.zst", None)}
    return [one for one in conversations(pattern, None) if title_of(one) not in known]


def splices(wholes: list[Messages], rng: random.Random) -> Iterator[tuple[bool, Messages, int]]:
    """Whether the second session is cut in, the messages, and the join: its first prompt, or its middle one."""
    pairs = list(permutations(wholes, 2))
    rng.shuffle(pairs)
    for first, second in pairs[:PAIRS]:
        typed = [index for index, message in enumerate(second) if message.typed]
        for start in dict.fromkeys((typed[0], typed[len(typed) // 2])):
            yield start != typed[0], [*first, *second[start : start + TAIL]], len(first)


def report(test: bool) -> None:
    def share(hits: list[bool]) -> str:
        return f"{sum(hits)} of {len(hits)}" if hits else ""

    groups = {domain: conversations(pattern, test) for domain, pattern in DOMAINS.items()}
    groups |= {domain: further(pattern) for domain, pattern in FURTHER.items() if test}
    rows, rng = [], random.Random(0)
    for domain, wholes in groups.items():
        hits: dict[bool, list[bool]] = {False: [], True: []}
        for is_cut, messages, join in splices(wholes, rng):
            hits[is_cut].append(any(abs(start - join) <= WITHIN for start in task_starts(messages)))
        # Onsets add starts, so the count of false ones takes the whole analysis.
        split = [bool(analyze(Session("whole", tuple(one))).task_starts) for one in wholes]
        rows.append((domain, share(hits[False]), share(hits[True]), share(split)))
    print_table(("Domain", "Joins found", "Joined at a middle prompt", "Whole sessions with a start"), rows)


def fit() -> None:
    from sklearn.linear_model import LogisticRegression

    examples: list[tuple[Signals, bool, float]] = []  # with whether it is a start, and how far to trust that
    rng = random.Random(0)
    for domain, pattern in DOMAINS.items():
        wholes = conversations(pattern, False)
        trust = 1 if domain in MAY_HOLD_SEVERAL else 3
        examples += [(found, False, trust) for one in wholes for _, found in signals(one)]
        for is_cut, messages, join in splices(wholes, rng):
            for index, found in signals(messages):
                if index == join or (not is_cut and abs(index - join) < 15):
                    examples.append((found, index == join, 1 if index == join and not is_cut else 0.2))
    model = LogisticRegression(C=3, max_iter=1000).fit(*zip(*examples, strict=True))
    print(Signals(*model.coef_[0].round(1).tolist()), f"intercept {model.intercept_[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true", help="print new weights, from the development part")
    parser.add_argument("--development", action="store_true", help="report on that part, not the held-out one")
    options = parser.parse_args()
    if options.fit:
        fit()
    else:
        report(not options.development)


if __name__ == "__main__":
    main()
