"""The list of what a strategy lost."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from ctxlab.core.replay.results import Miss
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import snippet

PAGE = 12
COLUMNS = (
    Column("Turn", "right", "The turn whose reply used it, or at which an instruction went."),
    Column("Kind"),
    Column("What was lost", "wide"),
    Column("Message", "right", "The newest message that held it."),
    Column("Removed by", "wide"),
)


def miss_table(misses: Sequence[Miss], key: str) -> None:
    place = st.container()
    rows = [
        Row(str(at), [str(m.turn), m.kind, snippet(m.need, 160), str(m.index), Cell(f"{m.by}: {m.reason}", muted=True)])
        for at in navigation.pager(f"{key}-page", len(misses), PAGE)
        for m in [misses[at]]
    ]
    with place:
        table("What was lost", COLUMNS, rows)
