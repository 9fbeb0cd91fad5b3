"""A session's timeline: tasks, drift, trouble, contradictions, and each prompt's make-up and cost, by turn."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import plotly.graph_objects as go

from ctxlab.core.billing.attribution import OVERHEAD, Profile
from ctxlab.core.conflicts import TYPE_LABELS, ConflictReport
from ctxlab.core.drift import DecayLevel, DriftReport
from ctxlab.core.drift.fingerprint import LEVEL_FLOORS
from ctxlab.core.drift.tasks import Task
from ctxlab.core.formats.readers.decay import call_numbers, missing_calls
from ctxlab.core.model import Session
from ctxlab.core.text.wording import first_few
from ctxlab.core.trouble import Trouble
from ctxlab.dashboard.charts.common import DOTTED, MAX_POINTS, Trace, axis, figure, scatter, thinned, turn_axis, upright
from ctxlab.dashboard.charts.marks import task_bands, trouble_by_turn, trouble_rows, trouble_traces
from ctxlab.dashboard.components.messages import preview
from ctxlab.dashboard.components.text import escaped, snippet
from ctxlab.dashboard.palette import BLUE, CLASSES, GREY, LEVELS, PINK, RED, faded
from ctxlab.workspace.wording import turn_in_words, turn_of

MAX_MARKS = 40  # lines and bands drawn; Plotly is slow with more, and they would hide the chart
LABEL_FONT = {"size": 10, "color": GREY}
MAX_TICKS = 12
TASKS_PIXELS, KIND_PIXELS, ROW_PIXELS, GAP_PIXELS, MARGIN_PIXELS = 22, 15, 38, 16, 76
CURVE_PIXELS = 230  # at the least; the chart grows rather than squeeze them further
CURVES = {"drift": 0.5, "tokens": 0.3, "cost": 0.2}  # their shares of what the other rows leave
LABEL_SHARE = 0.14  # of a narrow chart's width that an event's label takes; one nearer to the last is left out


@dataclass(frozen=True)
class TimelineData:
    session: Session
    turns: Sequence[int]
    drift: DriftReport | None
    conflicts: ConflictReport | None
    profile: Profile | None
    trouble: Sequence[Trouble] = ()
    tasks: Sequence[Task] = ()


def timeline(data: TimelineData, selected: int | None, fingerprint: bool = False, height: int = 470) -> go.Figure:
    count = len(data.turns)
    shown = [position + 1 for position in thinned(count)]
    traces, shapes = (_fingerprint if fingerprint else _alignment)(data, shown)
    rows, height = _rows(data, height)
    if "delta" in rows:
        traces += _contradictions(data, shown)
    traces += trouble_traces(data.trouble, data.turns)
    if "tasks" in rows:
        shapes += task_bands(data.tasks, data.turns, rows["tasks"])
    if data.profile is not None:
        traces += [*_make_up(data.profile, shown), *_costs(data.profile, shown)]
    marks, labels = _events(data, rows["tokens"][1])
    turns_axis = turn_axis(count, anchor="y5")
    if missing_calls(data.session):
        calls = call_numbers(data.session)
        ticks = [shown[position] for position in thinned(len(shown), MAX_TICKS)]
        turns_axis |= {"tickvals": ticks, "ticktext": [str(calls[turn - 1] or "?") for turn in ticks], "dtick": None}
        turns_axis["title"]["text"] = "Call"
        traces = [
            _broken(trace, _after_gaps(calls)) if "lines" in trace["mode"] and "yaxis" not in trace else trace
            for trace in traces
        ]
    about = "~" if data.profile and not any(map(data.profile.is_recorded, range(count))) else ""
    if selected is not None:
        shapes.append(upright(selected, {"color": faded(GREY, 0.35), "width": 9}, layer="below"))
    optional = {}
    if "delta" in rows:
        optional["yaxis2"] = axis("Delta", domain=rows["delta"], rangemode="tozero", nticks=2)
    if kinds := trouble_rows(data.trouble):
        order = [len(kinds) - 0.5, -0.5]
        optional["yaxis6"] = axis("Trouble", domain=rows["trouble"], range=order, dtick=1, showticklabels=False)
    return figure(
        [*traces, _click_targets(data, shown)],
        height,
        shapes=shapes + marks,
        annotations=labels,
        hovermode="x",
        hoverlabel={"align": "left"},
        bargap=0,
        xaxis=turns_axis,
        yaxis=axis("Score" if fingerprint else "Alignment", domain=rows["drift"], range=[-0.1, 1.04]),
        yaxis3=axis(f"{about}Tokens", domain=rows["tokens"], rangemode="tozero", nticks=3),
        yaxis5=axis(f"{about}Cost", domain=rows["cost"], rangemode="tozero", nticks=3, tickformat="$,~r"),
        # Plotly gives the pointer to the axis with the highest number, so the click targets have that one.
        yaxis9={"domain": [0, 1], "range": [0, 1], "visible": False, "fixedrange": True},
        **optional,
    )


def _rows(data: TimelineData, height: int) -> tuple[dict[str, list[float]], int]:
    """Each row's part of the height, and that height. A row with nothing to show leaves its room to the curves."""
    pixels = {
        "tasks": TASKS_PIXELS * (0 < len(data.tasks) <= MAX_MARKS),
        "trouble": max(ROW_PIXELS, KIND_PIXELS * len(trouble_rows(data.trouble))) * bool(data.trouble),
        "delta": ROW_PIXELS * bool(data.conflicts and data.conflicts.conflicts),
    }
    pixels = {row: size for row, size in pixels.items() if size}
    taken = sum(pixels.values()) + GAP_PIXELS * (len(pixels) + len(CURVES) - 1)
    spare = max(height - MARGIN_PIXELS - taken, CURVE_PIXELS)
    plot = taken + spare
    pixels |= {row: round(share * spare) for row, share in CURVES.items()}
    rows: dict[str, list[float]] = {}
    top = plot
    for row in (row for row in ("tasks", "drift", "trouble", "delta", "tokens", "cost") if row in pixels):
        rows[row] = [max(top - pixels[row], 0) / plot, top / plot]
        top -= pixels[row] + GAP_PIXELS
    return rows, plot + MARGIN_PIXELS


def _line(name: str, x: Sequence[int], y: Sequence[float | None], colour: str, **line: Any) -> Trace:
    mode = "lines+markers" if len(x) <= 60 else "lines"
    return scatter(name, x, y, mode, line={"color": colour, "width": 2, **line}, marker={"size": 5})


def _after_gaps(calls: Sequence[int | None]) -> list[int]:
    """The turns that may not follow straight on the one before."""
    return [turn for turn, (before, call) in enumerate(pairwise(calls), 2) if not before or call != before + 1]


def _broken(line: Trace, turns: Container[int]) -> Trace:
    """The line with a break before each of these turns."""
    x: list[float] = []
    y: list[float | None] = []
    for turn, value in zip(line["x"], line["y"], strict=True):
        x += [turn - 0.5, turn] if turn in turns else [turn]
        y += [None, value] if turn in turns else [value]
    return {**line, "x": x, "y": y, "mode": "lines+markers"}


def _band(x: tuple[float, float] | None, y: tuple[float, float], colour: str, **more: Any) -> Trace:
    across = {"xref": "x", "x0": x[0], "x1": x[1]} if x else {"xref": "paper", "x0": 0, "x1": 1}
    style = {"fillcolor": faded(colour, 0.14), "line": {"width": 0}, "layer": "below"}
    return {"type": "rect", **across, "y0": y[0], "y1": y[1], **style, **more}


def _alignment(data: TimelineData, shown: list[int]) -> tuple[list[Trace], list[Trace]]:
    report = data.drift
    if report is None or not report.points:
        return [_line("alignment", [], [], BLUE)], []
    by_index = {point.index: point.alignment for point in report.points}
    traces = [_line("alignment", shown, [by_index.get(data.turns[turn - 1]) for turn in shown], BLUE)]
    threshold = report.threshold
    shapes = [{"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": threshold, "y1": threshold, "line": DOTTED}]
    for name, indices, symbol, colour in (
        ("onset", report.onsets, "triangle-down", RED),
        ("recovery", report.recoveries, "triangle-up", BLUE),
    ):
        if indices:
            x, y = [turn_of(data.turns, index) for index in indices], [by_index.get(index) for index in indices]
            traces.append(scatter(name, x, y, "markers", marker={"symbol": symbol, "size": 13, "color": colour}))
    for departure in report.departures[:MAX_MARKS]:
        end = len(data.turns) + 1 if departure.recovery is None else turn_of(data.turns, departure.recovery)
        shapes.append(_band((turn_of(data.turns, departure.start) - 0.5, end - 0.5), (-0.1, 1.04), RED))
    return traces, shapes


def _fingerprint(data: TimelineData, shown: list[int]) -> tuple[list[Trace], list[Trace]]:
    by_index = {point.index: point for point in (data.drift.points if data.drift else ())}
    points = [by_index.get(data.turns[turn - 1]) for turn in shown]
    traces = [
        _line("cumulative", shown, [point.score if point else None for point in points], BLUE),
        _line("recent", shown, [point.recent if point else None for point in points], PINK, dash="dot"),
    ]
    shapes, top = [], 1.04
    for level, floor in {**LEVEL_FLOORS, DecayLevel.SEVERE: -0.1}.items():
        label = {"text": level.value.replace("_", " "), "textposition": "top right", "font": LABEL_FONT}
        shapes.append(_band(None, (floor, top), LEVELS[level.value], label=label))
        top = floor
    return traces, shapes


def _contradictions(data: TimelineData, shown: list[int]) -> list[Trace]:
    report = data.conflicts
    if report is None:
        return []
    deltas = [0.0] * len(data.turns)
    known = {turn_of(data.turns, index): delta for index, delta in report.delta_by_turn}
    for position in range(len(deltas)):
        deltas[position] = known.get(position + 1, deltas[position - 1] if position else 0.0)
    steps = {"color": GREY, "width": 2, "shape": "hv"}
    drawn = shown if report.complete else []  # a line at 0 would read as clean
    traces = [scatter("delta", drawn, [deltas[turn - 1] for turn in drawn], "lines", line=steps, yaxis="y2")]
    if report.conflicts:
        x = sorted({turn_of(data.turns, conflict.claim_b.source_turn) for conflict in report.conflicts})
        x = [x[position] for position in thinned(len(x))]
        marker = {"symbol": "diamond", "size": 11, "color": PINK}
        y = [deltas[turn - 1] for turn in x]
        traces.append(scatter("contradiction", x, y, "markers", marker=marker, yaxis="y2", cliponaxis=False))
    return traces


def _make_up(profile: Profile, shown: list[int]) -> list[Trace]:
    traces = []
    for kind, colour in [(OVERHEAD, "#B8B8B8"), *CLASSES.items()]:
        if series := profile.make_up.get(kind):
            area = {"stackgroup": "classes", "line": {"width": 0, "color": colour}, "fillcolor": faded(colour, 0.75)}
            traces.append(scatter(kind, shown, [series[turn - 1] for turn in shown], "lines", yaxis="y3", **area))
    return traces


def _costs(profile: Profile, shown: list[int]) -> list[Trace]:
    """Every costly miss is drawn, also where turns are thinned out."""
    usd = [turn.input_usd + turn.output_usd for turn in profile.turns]
    missed = [number for number, turn in enumerate(profile.turns, 1) if turn.missed_tokens and turn.basis == "recorded"]
    missed = sorted(missed, key=lambda turn: -usd[turn - 1])[:MAX_POINTS]
    turns = sorted({*shown, *missed})
    line = {"color": BLUE, "width": 1.5, "shape": "hvh"}
    traces = [
        scatter(
            "cost", turns, [usd[t - 1] for t in turns], "lines", line=line, fill="tozeroy", yaxis="y5", showlegend=False
        )
    ]
    if missed:
        cross = {"symbol": "x", "size": 8, "color": RED}
        traces.append(
            scatter(
                "cache miss",
                missed,
                [usd[t - 1] for t in missed],
                "markers",
                marker=cross,
                yaxis="y5",
                cliponaxis=False,
            )
        )
    return traces


def _events(data: TimelineData, label_height: float) -> tuple[list[Trace], list[Trace]]:
    """Compactions and the app's restarts, as upright lines with a label."""
    session = data.session
    restarts = set(session.meta.get("restarts", ()))
    events = [(compaction.at, "compaction") for compaction in session.compactions]
    if restarts:
        events += [(index, "restart") for index, message in enumerate(session.messages) if message.id in restarts]
    placed = [(turn_of(data.turns, events[at][0]) - 0.5, events[at][1]) for at in thinned(len(events), MAX_MARKS)]
    if missing_calls(session):
        placed += [(turn - 0.5, "gap") for turn in _after_gaps(call_numbers(session))[:MAX_MARKS]]
    labels: list[Trace] = []
    for x, text in sorted(placed):
        if not labels or x - labels[-1]["x"] >= LABEL_SHARE * len(data.turns):
            place = {"x": x, "y": label_height, "yref": "paper", "xanchor": "left", "yanchor": "middle"}
            labels.append({**place, "text": text, "showarrow": False, "font": LABEL_FONT})
    return [upright(x, {"color": GREY, "width": 1, "dash": "dash"}, layer="below") for x, _ in placed], labels


def _click_targets(data: TimelineData, shown: list[int]) -> Trace:
    """Unseen full-height bars, so that a click or a hover anywhere finds a turn."""
    points = {point.index: point for point in (data.drift.points if data.drift else ())}
    raised: dict[int, str] = {}
    for conflict in data.conflicts.conflicts[: MAX_POINTS * 4] if data.conflicts else ():
        said = f"{TYPE_LABELS[conflict.conflict_type]}: {snippet(conflict.claim_b.text, 60)}"
        raised[turn_of(data.turns, conflict.claim_b.source_turn)] = said
    texts, trouble = [], trouble_by_turn(data.trouble, data.turns)
    starts = [task.start for task in data.tasks]
    for turn in shown:
        index = data.turns[turn - 1]
        lines = [f"Turn {turn}: {preview(data.session.messages[index], 60)}"]
        if point := points.get(index):
            recent = "" if point.recent is None else f" · recent {point.recent:.2f}"
            lines.append(f"alignment {point.alignment:.2f} · cumulative {point.score:.2f}{recent}")
        if data.profile is not None:
            lines.append(turn_in_words(data.profile, turn))
        if number := bisect_right(starts, index):
            lines.append(f"Task {number}: {snippet(data.tasks[number - 1].title, 60)}")
        lines += first_few(trouble.get(turn, []), 3)
        texts.append("<br>".join(escaped(line) for line in [*lines, raised.get(turn, "")] if line))
    clear = {"marker": {"opacity": 0}}
    return {
        "type": "bar",
        "x": shown,
        "y": [1] * len(shown),
        "yaxis": "y9",
        "width": len(data.turns) / max(len(shown), 1),
        "hovertext": texts,
        "hoverinfo": "text",
        "showlegend": False,
        "marker": {"color": GREY, "opacity": 0},
        "selected": clear,
        "unselected": clear,
    }
