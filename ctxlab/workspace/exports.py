"""Audits, bills and comparisons as JSON and CSV."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import to_builtins

from ctxlab.core.billing.ledger import Spend
from ctxlab.core.billing.report import CostReport
from ctxlab.core.pruning.audit import Audit, AuditEdit
from ctxlab.core.replay.comparison import Comparison
from ctxlab.core.replay.measures import MEASURES
from ctxlab.core.replay.results import Summary
from ctxlab.core.replay.verdict import evidence_for
from ctxlab.core.text.secrets import masked

# Where a spreadsheet may start a cell. One that splits on semicolons or tabs does not see our quotes.
_FORMULA = re.compile(r'(?:\A|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*+"*+[-=+@＝＋－＠])|\A(?=[\t\r\n])')
_MEDIANS = [measure.field for measure in MEASURES if measure.field]


def as_json(value: Any) -> str:
    """ASCII only, so that a lone surrogate survives any terminal or file encoding."""
    return json.dumps(to_builtins(value), indent=2) + "\n"


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """With a byte-order mark, for Excel, and an apostrophe before any text that a spreadsheet would run."""
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_cell(value) for value in row] for row in rows)])
    return text.getvalue().encode("utf-8-sig", "replace")


def _cell(value: object) -> object:
    if isinstance(value, tuple | list):
        value = " ".join(map(str, value))
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def redacted(file: bytes) -> bytes:
    """An export with its keys, tokens and passwords masked, wherever in the file they stand."""
    return masked(file.decode()).encode()


def audit_csv(audit: Audit) -> bytes:
    fields = AuditEdit.__struct_fields__
    return as_csv(fields, ([getattr(edit, name) for name in fields] for edit in audit.edits))


def spend_tables(report: CostReport) -> dict[str, list[Spend]]:
    """Return a bill's tables, by what each is grouped by. Each adds up to the whole bill."""
    return {name: getattr(report, f"by_{name}") for name in ("project", "month", "day", "model", "session")}


def spend_record(spend: Spend) -> dict[str, Any]:
    return {**to_builtins(spend), "usd": spend.usd, "certainty": spend.certainty, "hit_rate": spend.hit_rate}


def spend_csv(report: CostReport, only: str | None = None) -> bytes:
    """Write all of `spend_tables`, or the one that `only` names."""
    tables = {name: spends for name, spends in spend_tables(report).items() if only in (None, name)}
    rows = ([name, *spend_record(spend).values()] for name, spends in tables.items() for spend in spends)
    return as_csv(["by", *spend_record(report.total)], rows)


def comparison_records(comparison: Comparison) -> list[dict[str, Any]]:
    """One object for each strategy: its pooled figures, their medians, and each session's own."""
    return [
        {
            "strategy": summary.strategy,
            **to_builtins(summary),
            "saving": None
            if summary.relative_net_cost is None
            else to_builtins(evidence_for(comparison, summary.strategy)),
            "priced_as": comparison.models,
            "medians": {measure: comparison.median(summary.strategy, measure) for measure in _MEDIANS},
            "by_session": to_builtins(comparison.of(summary.strategy)),
            "failures": [str(f) for f in comparison.failures if f.strategy in (None, summary.strategy)],
        }
        for summary in comparison.summaries
    ]


def comparison_json(comparison: Comparison) -> str:
    return as_json(comparison_records(comparison))


def comparison_csv(comparison: Comparison) -> bytes:
    """A row for each strategy's pooled figures, then one for each session."""
    fields = ["strategy", *(name for name in Summary.__struct_fields__ if name != "strategy")]
    rows = [("", "all sessions", summary) for summary in comparison.summaries]
    rows += [(outcome.session_id, outcome.title, outcome.summary) for outcome in comparison.outcomes]
    return as_csv(
        ["session_id", "title", *fields],
        ([id, title, *(getattr(summary, name) for name in fields)] for id, title, summary in rows),
    )
