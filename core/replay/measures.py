"""A replay's measures: how the CLI, pages and exports show them, and the limits and baselines that CI checks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.replay.results import Summary
from ctxlab.core.text.wording import count, dollars, percent, times


class Measure(NamedTuple):
    label: str
    help: str
    show: Callable[[Summary], str]
    field: str = ""  # of `Summary`, where its median over sessions is worth showing too
    suits: Callable[[Summary], bool] = lambda summary: True


def _on_agents(summary: Summary) -> bool:
    return not summary.on_chats


def _cost(summary: Summary, usd: float, ratio: float | None) -> str:
    return f"{dollars(usd, 'estimated' if summary.simulated_sessions else summary.certainty)} ({times(ratio)})"


MEASURES = (
    Measure(
        "Tokens",
        "Prompt tokens over all turns, and against no pruning. ~ marks an estimate, for a log without usage.",
        lambda s: f"{'~' * bool(s.estimated_sessions)}{s.tokens:,} ({times(s.relative_tokens)})",
        "relative_tokens",
    ),
    Measure(
        "Input cost",
        "After prompt caching, with the strategy's own model calls. Output is left out. ~ marks a simulated bill.",
        lambda s: _cost(s, s.cost_usd, s.relative_cost),
        "relative_cost",
    ),
    Measure(
        "Net input cost",
        "The input cost if the agent first read again whatever a reply needed and the strategy had cut.",
        lambda s: "n/a" if s.relative_net_cost is None else _cost(s, s.net_cost_usd, s.relative_net_cost),
        "relative_net_cost",
        _on_agents,
    ),
    Measure("Peak", "The largest single prompt, in tokens.", lambda s: f"{s.peak_tokens:,}"),
    Measure(
        "Literal recall",
        "Of the identifiers, paths and numbers that replies took from their history, the share still in the context.",
        lambda s: percent(s.literal_recall),
        "literal_recall",
        _on_agents,
    ),
    Measure(
        "Line recall",
        "Of the whole lines that replies quoted from their history, the share still in the context.",
        lambda s: percent(s.line_recall),
        "line_recall",
        _on_agents,
    ),
    Measure(
        "Instructions kept",
        "The share of the messages typed by a person that are still there in full, over all turns.",
        lambda s: percent(s.instructions_kept),
        suits=_on_agents,
    ),
    Measure(
        "Thinking kept",
        "The share of the model's earlier thinking that is still sent, over all turns. Recall cannot see this loss.",
        lambda s: percent(s.thinking_kept),
        suits=lambda s: s.thinking_dropped > 0,
    ),
    Measure(
        "Answerable",
        "The share of your questions for which the context still holds all the text that they need.",
        lambda s: percent(s.answerable),
        "answerable",
        lambda s: s.questions > 0,
    ),
    Measure(
        "Fact recall",
        "The share of the chat's current facts that the last turn's context holds, or recalls when asked about them.",
        lambda s: percent(s.fact_recall),
        "fact_recall",
        lambda s: s.facts > 0,
    ),
    Measure(
        "Outdated kept",
        "Of the facts that a later one replaced, the share in the last turn's context. Lower is better.",
        lambda s: percent(s.outdated_kept),
        suits=lambda s: s.outdated > 0,
    ),
    Measure(
        "Standing instructions",
        "Of the instructions for all later replies, the share in the last turn's context.",
        lambda s: percent(s.standing_kept),
        suits=lambda s: s.on_chats and s.standing > 0,
    ),
    Measure("Cache breaks", "Turns on which an edit changed the cached prefix.", lambda s: f"{s.cache_breaks:,}"),
    Measure(
        "Invalid turns",
        "Requests that a provider would refuse, apart from faults that the recording already had.",
        lambda s: f"{s.invalid_turns:,}",
    ),
)


def measures_for(summaries: Sequence[Summary]) -> list[Measure]:
    """The measures that say something about these sessions."""
    return [measure for measure in MEASURES if any(map(measure.suits, summaries))]


def shown_median(measure: Measure, median: float | None) -> str:
    return (times if measure.field.startswith("relative") else percent)(median)


TRACKED = {
    "relative_net_cost": "Net input cost",
    "relative_cost": "Input cost",
    "literal_recall": "Literal recall",
    "line_recall": "Line recall",
    "instructions_kept": "Instructions kept",
    "fact_recall": "Fact recall",
    "answerable": "Answerable",
    "invalid_turns": "Invalid turns",
}


class Limits(Struct, frozen=True):
    max_cost: float | None = None  # net, against no pruning
    min_recall: float | None = None  # for each of the measures that suit the sessions
    max_invalid_turns: int | None = None

    def __post_init__(self) -> None:
        if self.max_cost is not None and not self.max_cost >= 0:
            raise SpecError(f"The cost limit is a ratio to no pruning, such as 0.8, not {self.max_cost}.")
        if self.min_recall is not None and not 0 <= self.min_recall <= 1:
            raise SpecError(f"The recall limit is a share between 0 and 1, such as 0.95, not {self.min_recall}.")

    def broken_by(self, summary: Summary) -> Iterator[str]:
        cost = summary.relative_net_cost
        if self.max_cost is not None and cost is not None and cost > self.max_cost + 1e-9:
            yield f"its net cost is {cost:.3f} times that of no pruning, over the limit of {self.max_cost:g}"
        names = ["standing_kept"] if summary.on_chats else ["literal_recall", "line_recall", "instructions_kept"]
        for name in [*names, "answerable" if summary.questions else "fact_recall"] if self.min_recall else ():
            if (share := getattr(summary, name)) is not None and share < self.min_recall:
                yield f"{name.replace('_', ' ')} is {percent(share)}, under the limit of {percent(self.min_recall)}"
        if self.max_invalid_turns is not None and summary.invalid_turns > self.max_invalid_turns:
            yield f"it makes {count(summary.invalid_turns, 'invalid turn')}, over the limit of {self.max_invalid_turns}"


def read_baseline(path: Path) -> list[Summary]:
    from charset_normalizer import from_bytes  # PowerShell redirects output as UTF-16

    try:
        text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16"]).best()
        return msgspec.json.decode(str(text), type=list[Summary])
    except OSError as error:
        raise FormatError(f"The baseline {path} cannot be read: {error.strerror}.") from error
    except msgspec.DecodeError as error:
        raise FormatError(f"The baseline {path} is not what `ctxlab compare --json` prints: {error}.") from error


def change(before: Summary, after: Summary) -> dict[str, float | None]:
    """The change in each tracked measure, or None where either summary lacks it."""
    pairs = {name: (getattr(before, name), getattr(after, name)) for name in TRACKED}
    return {name: None if old is None or new is None else new - old for name, (old, new) in pairs.items()}
