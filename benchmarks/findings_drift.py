"""False onsets in single-task sessions, onsets found at splices, and TIAGE. Run through `benchmarks.findings`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

from benchmarks.common import print_table, reference_data
from benchmarks.findings_data import half, rows
from ctxlab.core import formats
from ctxlab.core.backends.cache import Cache
from ctxlab.core.drift import analyze
from ctxlab.core.model import Message, Session
from ctxlab.core.providers.chat import read_messages

WITHIN = 4  # replies after the join
DOMAINS = {"airline": "tau-bench/airline*", "retail": "tau-bench/retail*", "coding": "mini-swe-agent/*"}
OTHER_AGENTS = ("openai-chat/*", "swe-agent/*", "openai-finetune/zava*")

Messages = Sequence[Message]


def sessions(pattern: str) -> list[Messages]:
    paths = sorted((reference_data() / "transcripts").glob(pattern))
    return [session.messages for path in paths for session in formats.read(path)]


def onsets(messages: Messages, cache: Cache) -> list[int]:
    return analyze(Session("spliced", tuple(messages)), cache=cache).onsets


def splice(first: Messages, second: Messages, middle: bool) -> tuple[Messages, Messages]:
    """Whole sessions, or the first half of one and the second half of the other, cut where a turn begins."""
    if not middle:
        return first, [message for message in second if message.role != "system"]

    def cut(messages: Messages) -> int:
        starts = [i for i, m in enumerate(messages) if m.typed or (m.is_reply and not messages[i - 1].typed)]
        return min(starts, key=lambda i: abs(i - len(messages) // 2))

    return first[: cut(first)], second[cut(second) :]


def found(head: Messages, tail: Messages, cache: Cache) -> bool:
    """Whether the first onset is one of the first replies after the join. An earlier one is a miss."""
    replies = [len(head) + i for i, message in enumerate(tail) if message.is_reply][:WITHIN]
    return any(onset in replies for onset in onsets([*head, *tail], cache)[:1])


def report_onsets(cache: Cache) -> None:
    single = [(domain, messages) for domain, pattern in DOMAINS.items() for messages in sessions(pattern)]
    others = [messages for pattern in OTHER_AGENTS for messages in sessions(pattern)]
    groups = {"tau-bench and mini-swe-agent": [messages for _, messages in single], "Other agents": others}
    print_table(
        ["Single-task sessions", "With an onset"],
        [[name, f"{sum(bool(onsets(m, cache)) for m in group)} of {len(group)}"] for name, group in groups.items()],
    )
    hits: dict[str, dict[bool, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for (one, first), (other, second) in permutations(single, 2):
        kinds = [
            "Across domains",
            "of which with coding" if "coding" in (one, other) else "of which airline and retail",
        ]
        for middle in (False, True):
            hit = found(*splice(first, second, middle), cache)
            for kind in kinds if one != other else ["Within a domain"]:
                hits[kind][middle].append(hit)
    print_table(
        [f"Splices with the first onset within {WITHIN} replies", "Whole sessions", "Cut in the middle"],
        [
            [kind, *(f"{sum(v) / len(v):.0%} of {len(v)}" for v in hits[kind].values())]
            for kind in ("Across domains", "of which with coding", "of which airline and retail", "Within a domain")
        ],
    )


def report_tiage(cache: Cache) -> None:
    """An onset is right if a labelled shift is at its reply or at the message before."""
    right = raised = shifts = 0
    chats = half(rows("drift-tiage"), "test")
    for row in chats:
        starts = analyze(read_messages(row["messages"]), cache=cache).onsets
        right += sum(start in row["shifts"] or start - 1 in row["shifts"] for start in starts)
        raised += len(starts)
        shifts += len(row["shifts"])
    print_table(
        ["TIAGE chats", "Onsets", "Precision", "Recall of shifts"],
        [[len(chats), raised, f"{right / max(raised, 1):.2f}", f"{right / shifts:.2f}"]],
    )
