"""A comparison as one HTML file that needs no network."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from ctxlab.core.replay.comparison import Comparison
from ctxlab.core.replay.measures import measures_for, shown_median
from ctxlab.core.replay.results import Summary
from ctxlab.core.replay.verdict import CAVEAT, notes, verdict
from ctxlab.dashboard.charts.comparison import cost_against_recall, cost_by_turn, kept_against_tokens, tokens_by_turn
from ctxlab.dashboard.components.text import escaped, snippet

CHARTED_SESSIONS = 10  # the largest; the others get their table alone
MISSES_LISTED = 50

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Context Lab comparison</title>
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1150px; margin: 2rem auto; padding: 0 1rem; color: #222 }
table { border-collapse: collapse; width: 100%; margin: 0.8rem 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.3rem 0.6rem; border-bottom: 1px solid #ddd; text-align: left; overflow-wrap: break-word }
.verdict, .warning { padding: 0.6rem 0.8rem; border-left: 3px solid #009e73; background: #009e7318 }
.warning { border-color: #e69f00; background: #e69f0018 }
.muted { color: #666 }
.pair { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)) }
</style>"""


def report(comparison: Comparison) -> bytes:
    judged = verdict(comparison)
    parts = [_HEAD, f"<script>{get_plotlyjs()}</script>", "<h1>Context Lab comparison</h1>"]
    parts.append(_p(judged.headline, "verdict" if judged.firm else "warning"))
    parts += [_p(warning, "warning") for warning in judged.warnings]
    parts += [_p(f"Left out {failure}", "warning") for failure in comparison.failures]
    parts.append(_figures(comparison.summaries))
    summaries, measures = comparison.summaries, measures_for(comparison.summaries)
    parts += [_p(text, "muted") for text in (comparison.scope, CAVEAT, *notes(summaries))]
    if summaries[0].sessions > 1:
        own = [measure for measure in measures if measure.field]
        medians = (
            (s.strategy, *(shown_median(m, comparison.median(s.strategy, m.field)) for m in own)) for s in summaries
        )
        parts += ["<h2>Medians over the sessions</h2>", _table(("Strategy", *(m.label for m in own)), medians)]
    charts = _chart(kept_against_tokens(summaries)) + _chart(cost_against_recall(summaries))
    parts += ["<h2>What is kept, against tokens and cost</h2>", f'<div class="pair">{charts}</div>']
    for rank, session_id in enumerate(comparison.largest_first):
        outcomes = comparison.of(session_id=session_id)
        parts.append(f"<h2>{escaped(outcomes[0].title)}</h2>")
        if comparison.summaries[0].sessions > 1:
            parts.append(_figures([outcome.summary for outcome in outcomes]))
        if rank < CHARTED_SESSIONS:
            parts.append(f'<div class="pair">{_chart(tokens_by_turn(outcomes))}{_chart(cost_by_turn(outcomes))}</div>')
            parts.append(_p("A cross marks a turn on which the strategy broke the prompt cache.", "muted"))
        for outcome in (outcome for outcome in outcomes if outcome.misses):
            rows = [
                (m.turn, m.kind, snippet(m.need, 160), m.index, f"{m.by}: {m.reason}")
                for m in outcome.misses[:MISSES_LISTED]
            ]
            title = f"What {outcome.summary.strategy} lost"
            if len(outcome.misses) > MISSES_LISTED:
                title += f" (the first {MISSES_LISTED})"
            listing = _table(("Turn", "Kind", "What was lost", "Message", "Removed by"), rows)
            parts.append(f"<details><summary>{escaped(title)}</summary>{listing}</details>")
    parts += ["<h2>The measures</h2>", _table(("Measure", "Meaning"), ((m.label, m.help) for m in measures))]
    return "\n".join(parts).encode()


def _p(text: str, style: str) -> str:
    return f'<p class="{style}">{escaped(text)}</p>'


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escaped(str(cell))}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{line(header, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"


def _figures(summaries: Sequence[Summary]) -> str:
    measures = measures_for(summaries)
    rows = ((summary.strategy, *(measure.show(summary) for measure in measures)) for summary in summaries)
    return _table(("Strategy", *(measure.label for measure in measures)), rows)


def _chart(figure: Figure) -> str:
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False}))
