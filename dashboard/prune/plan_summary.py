"""What a plan comes to, and taking the result away."""

from __future__ import annotations

from functools import partial
from pathlib import PurePath
from typing import Any

import streamlit as st

from ctxlab.core import formats
from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.editor.workbench import Figures, Workbench
from ctxlab.core.formats.io.compression import plain_name
from ctxlab.core.text.wording import count, dollars
from ctxlab.dashboard.components.text import clean, note
from ctxlab.workspace import exports


def figures(plan: HandPlan, bench: Workbench, now: Figures) -> None:
    spec = plan.spec
    share = now.tokens / now.tokens_before if now.tokens_before else 1.0
    quiet: dict[str, Any] = {"delta_color": "off", "delta_arrow": "off", "border": True}
    columns = st.columns(4)
    columns[0].metric(
        "Tokens",
        f"~{now.tokens:,}",
        f"{share:.0%} of ~{now.tokens_before:,}",
        help="The conversation, by our estimate, without the opening prompt. A provider counts more.",
        **quiet,
    )
    columns[1].metric(
        "Cost per call",
        dollars(now.cost, now.certainty),
        f"{dollars(now.cost_before, now.certainty)} unpruned",
        help=f"Reading the request from the cache. The first call writes it anew, for \\{dollars(now.write_cost)}.",
        **quiet,
    )
    if bench.facts is None:
        columns[2].metric(
            "Later turns would miss",
            f"{len(now.misses):,}" if now.needs else "n/a",
            f"of {count(now.needs, 'need')}",
            help=(
                "Literals and lines that recorded replies used, and that would have been gone by then. A cut for size "
                "or by hand counts from the turn after the one that first saw the message, which is the worst case."
            ),
            **quiet,
        )
    else:
        current = len(bench.facts.current)
        columns[2].metric(
            "Facts kept",
            f"{current - len(bench.lost_facts()):,}",
            f"of {count(current, 'current fact' if bench.finds_outdated else 'stated fact')}",
            help="Facts, preferences, standing instructions and decisions. Stated facts include any outdated ones.",
            **quiet,
        )
    columns[3].metric(
        "Request",
        "Invalid" if now.faults else "Valid",
        f"{now.instructions - now.instructions_lost} of {now.instructions} typed messages whole",
        help="Whether its provider would accept it, and how many of the messages that a person typed are still whole.",
        **quiet,
    )
    if now.faults:
        repaired = " Any strategy but none repairs a recording's own faults." if spec == "none" else ""
        note(f"A provider would refuse this: {'; '.join(now.faults[:3])}.{repaired}", "warning")
    for text in now.notes[:5]:
        note(text, "warning")
    if now.tokens == now.tokens_before and not plan.choices and not now.notes and spec != "none":
        note(f"{spec} finds nothing to cut here. Choose a smaller size, or cut messages by hand.", "info")
    if bench.session.compactions:
        note("The recording compacted its context. This is what was left in it.", "muted")


def export(plan: HandPlan, bench: Workbench) -> None:
    session = bench.session
    name = st.selectbox("Format", formats.writable(session))
    stem = clean(PurePath(plain_name(PurePath(session.source).name)).stem or "session")
    pruned_name = f"{stem}.pruned{formats.suffix(name, session)}"
    download = partial(st.download_button, on_click="ignore")
    redact = st.checkbox(
        "Mask keys, tokens and passwords", help="Patterns find most, so read a file before you share it."
    )

    def pruned() -> bytes:
        file = formats.write(bench.result(), name)
        return exports.redacted(file) if redact else file

    # Made on the click, so that no other step waits for a long session to be written.
    download("Download the pruned session", pruned, pruned_name, type="primary")
    with st.container(horizontal=True):
        download("Audit as JSON", lambda: exports.as_json(bench.audit()), f"{stem}.audit.json")
        download("Audit as CSV", lambda: exports.audit_csv(bench.audit()), f"{stem}.audit.csv")
