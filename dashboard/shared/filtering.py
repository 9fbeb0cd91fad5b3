"""The filter that Library, Cost and Compare share. It lives in the URL, and follows the user from page to page."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, timedelta
from functools import partial

import streamlit as st
from msgspec import to_builtins

from ctxlab.core.errors import SpecError
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.text import clean, note, side_by_side
from ctxlab.storage.filters import EARLIEST, LATEST, SessionFilter, parse_day
from ctxlab.workspace import Workspace

PARAMETERS = SessionFilter.__struct_fields__
RECENT_DAYS = (7, 30, 90)
_LAST = "last-filter"

Period = tuple[date | None, date | None]


def filter_bar(workspace: Workspace) -> SessionFilter:
    """Draw the filter's controls, and return the filter. A list that would offer no choice is left out."""
    workspace.costs.catch_up()  # projects and models are known once sessions are priced
    chosen = _from_url()
    choices = workspace.store.choices(chosen.project)
    navigation.ends_with("branch", "project")
    with side_by_side():
        _period((chosen.since, chosen.until), choices.months)
        _select("project", "All projects", chosen.project, choices.projects, least=2)
        _select("branch", "All branches", chosen.branch, choices.branches, least=2)
        _select("model", "All models", chosen.model, choices.models, least=2)
        _select("tag", "All tags", chosen.tag, workspace.store.tags(), least=1)
        if chosen:
            st.button("Clear the filter", type="tertiary", on_click=navigation.update, kwargs=dict.fromkeys(PARAMETERS))
    return chosen


def parameters(chosen: SessionFilter) -> dict[str, str]:
    """Return the filter as a link's parameters."""
    return dict(to_builtins(chosen))


def set_period(since: date | None, until: date | None, **more: navigation.Value) -> None:
    navigation.update(since=str(since or ""), until=str(until or ""), **more)


def _from_url() -> SessionFilter:
    # The menu's links have no parameters. Any other link says for itself what it is about.
    if navigation.just_arrived() and not st.query_params:
        navigation.update(**st.session_state.get(_LAST, {}))
    given = {name: clean(value) for name in PARAMETERS if (value := st.query_params.get(name))}
    names = [given.get(name) for name in ("project", "branch", "model", "tag")]
    try:
        chosen = SessionFilter(parse_day(given.get("since")), parse_day(given.get("until"), last=True), *names)
    except SpecError as error:
        note(f"{error} All dates are shown.", "warning")
        chosen = SessionFilter(None, None, *names)
    st.session_state[_LAST] = parameters(chosen)
    return chosen


def _select(name: str, everything: str, current: str | None, known: Sequence[str], least: int) -> None:
    if current or len(known) >= least:
        options = list(dict.fromkeys(["", *known, current or ""]))
        navigation.select(name, name.capitalize(), options, lambda option: clean(option) or everything, width=170)


def _period(current: Period, months: Sequence[str]) -> None:
    periods: dict[str, Period] = {"All time": (None, None)}
    periods |= {f"Last {days} days": (date.today() - timedelta(days - 1), date.today()) for days in RECENT_DAYS}
    for month in reversed(months):
        periods[f"{parse_day(month):%B %Y}"] = parse_day(month), parse_day(month, last=True)
    since, until = current
    other = f"{since} to {until}" if since and until else f"Since {since}" if since else f"Until {until}"
    label = next((label for label, period in periods.items() if period == current), other)
    labels = list({**periods, label: current})
    state = controlled("period", label, lambda new: set_period(*periods.get(new, current)), index=labels.index(label))
    st.selectbox("Period", labels, label_visibility="collapsed", width=220, **state)
    with st.popover("Dates", icon=":material/date_range:", type="tertiary"):
        state = controlled("since", since, partial(set_period, until=until), value=since)
        st.date_input("From", min_value=EARLIEST, max_value=until or LATEST, format="YYYY-MM-DD", **state)
        state = controlled("until", until, partial(set_period, since), value=until)
        st.date_input("To", min_value=since or EARLIEST, max_value=LATEST, format="YYYY-MM-DD", **state)
