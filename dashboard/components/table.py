"""A table whose rows can be opened, ticked and sorted."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Literal

from msgspec import Struct

from ctxlab.dashboard.components.mount import Event, mount


class Column(Struct):
    label: str
    align: Literal["", "right", "wide", "clip"] = ""  # a wide column wraps its text; a clipped one cuts it
    help: str = ""
    sort: str = ""  # what a click on its heading asks to sort by


class Cell(Struct, omit_defaults=True):
    text: str
    sub: str = ""  # a second, smaller line
    colour: str = ""  # of its dot, badge or sparkline
    badge: bool = False
    muted: bool = False
    spark: Sequence[float] = ()
    marked: Sequence[str] = ()  # the text in pieces, every second of which is marked
    help: str = ""


class Row(Struct):
    id: str
    cells: Sequence[Cell | str]
    current: bool = False

    def __post_init__(self) -> None:
        self.cells = [Cell(cell) if isinstance(cell, str) else cell for cell in self.cells]


def table(
    label: str,
    columns: Sequence[Column],
    rows: Sequence[Row],
    *,
    opens: bool = False,
    selected: Collection[str] | None = None,
    sort: str = "",
    descending: bool = True,
    on_event: Callable[[Event], None] | None = None,
) -> str | None:
    """Returns the id of the row that was just opened. `label` names the table, and must be unique on the page."""
    ticked = None if selected is None else [row.id for row in rows if row.id in selected]
    data = {"label": label, "columns": columns, "rows": rows, "opens": opens, "selected": ticked}
    event = mount("table", f"table-{label}", {**data, "sort": sort, "descending": descending}, on_event)
    return event.id if event and event.action == "open" else None
