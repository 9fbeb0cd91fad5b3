"""The timeline's rows of tasks and of trouble."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ctxlab.core.drift.tasks import Task
from ctxlab.core.text.wording import dollars
from ctxlab.core.trouble import LABELS, Trouble
from ctxlab.core.trouble.finding import Kind
from ctxlab.dashboard.charts.common import MAX_POINTS, Trace, scatter, thinned
from ctxlab.dashboard.components.text import escaped, snippet
from ctxlab.dashboard.palette import GREY, SKY, TROUBLE, faded
from ctxlab.workspace.wording import turn_of

TROUBLE_AXIS = "y6"
LINE_CHARS = 135  # of small text, across a narrow chart
SYMBOLS: dict[Kind, str] = {
    "loop": "circle",
    "failed_streak": "square",
    "interruption": "triangle-right",
    "reread": "circle-open",
    "lost_in_compaction": "star",
}


def trouble_rows(found: Sequence[Trouble]) -> list[Kind]:
    """Each kind that was found has a row, so that no mark hides one of another kind."""
    kinds = {one.kind for one in found}
    return [kind for kind in LABELS if kind in kinds]


def trouble_traces(found: Sequence[Trouble], turns: Sequence[int]) -> list[Trace]:
    """A mark where each begins, and for a loop or a streak a line through its turns."""
    traces = []
    for row, kind in enumerate(trouble_rows(found)):
        own = [one for one in found if one.kind == kind]
        own = [own[position] for position in thinned(len(own))]
        starts, colour = [turn_of(turns, one.place) for one in own], TROUBLE[kind]
        shared = {"yaxis": TROUBLE_AXIS, "legendgroup": kind}
        if kind in ("loop", "failed_streak"):
            ends = [turn_of(turns, max(one.turns)) for one in own]
            x = [turn for span in zip(starts, ends, strict=True) for turn in (*span, None)]
            line = {"color": faded(colour, 0.5), "width": 5}
            traces.append(scatter(f"{kind} turns", x, [row] * len(x), "lines", line=line, showlegend=False, **shared))
        marker = {"symbol": SYMBOLS[kind], "size": 10, "color": colour, "line": {"color": colour, "width": 1.5}}
        name = LABELS[kind].lower()
        traces.append(scatter(name, starts, [row] * len(starts), "markers", marker=marker, cliponaxis=False, **shared))
    return traces


def trouble_by_turn(found: Sequence[Trouble], turns: Sequence[int]) -> dict[int, list[str]]:
    """What a hover says."""
    said: dict[int, list[str]] = defaultdict(list)
    for one in found[: MAX_POINTS * 4]:
        said[turn_of(turns, one.place)].append(f"{LABELS[one.kind]}: {snippet(one.explanation, 80)}")
    return said


def task_bands(tasks: Sequence[Task], turns: Sequence[int], domain: Sequence[float]) -> list[Trace]:
    """A labelled band for each task, in this part of the height. Every second one is shaded all the way down."""
    edges = [*(turn_of(turns, task.start) - 0.5 for task in tasks), len(turns) + 0.5]
    shapes: list[Trace] = []
    for number, (task, left, right) in enumerate(zip(tasks, edges, edges[1:], strict=False), 1):
        band = {"type": "rect", "x0": left, "x1": right, "yref": "paper", "line": {"width": 0}, "layer": "below"}
        text = _task_label(number, task, round(LINE_CHARS * (right - left) / len(turns)))
        label = {"text": escaped(text), "textposition": "middle left", "font": {"size": 11}}
        colour = faded(GREY if number % 2 else SKY, 0.25)
        shapes.append({**band, "y0": domain[0], "y1": domain[1], "fillcolor": colour, "label": label})
        if number % 2 == 0:
            shapes.append({**band, "y0": 0, "y1": domain[0], "fillcolor": faded(SKY, 0.07)})
    return shapes


def _task_label(number: int, task: Task, room: int) -> str:
    """The fullest wording that fits in that many characters."""
    carried = f" · carried ~{dollars(task.carried_usd)}" if task.carried_usd else ""
    short = f"Task {number}{carried}"
    if (spare := room - len(short) - 2) >= 12:
        return f"Task {number}: {snippet(task.title, spare)}{carried}"
    return next((text for text in (short, f"Task {number}", str(number)) if len(text) <= room), "")
