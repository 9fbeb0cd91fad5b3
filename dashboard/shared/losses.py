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
    place, rows = st.container(), []
    for at in navigation.pager(f"{key}-page", len(misses), PAGE, ends=["lost", "of", "session"]):
        miss = misses[at]
        cause = Cell(f"{miss.by}: {miss.reason}", muted=True)
        rows.append(Row(str(at), [str(miss.turn), miss.kind, snippet(miss.need, 160), str(miss.index), cause]))
    with place:
        table("What was lost", COLUMNS, rows)
