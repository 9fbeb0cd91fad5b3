"""Controls for a spec, derived from its strategies' parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from ctxlab.core.errors import SpecError
from ctxlab.core.strategies.base import Strategy
from ctxlab.core.strategies.parameters import Parameter, parameters, summary
from ctxlab.core.strategies.registry import strategies
from ctxlab.core.strategies.spec import build_strategy, format_spec, format_value, parse_spec
from ctxlab.dashboard.components.text import note
from ctxlab.workspace import Workspace


def spec_editor(workspace: Workspace, key: str, spec: str, on_change: Callable[[str], None]) -> None:
    chain = list(parse_spec(spec))

    def attempt(make: Callable[[], str]) -> None:
        try:
            on_change(workspace.replays.checked(make()))
        except SpecError as error:
            st.session_state[f"{key}-error"] = str(error)

    def exchange(position: int, make: Callable[[], Sequence[Strategy]]) -> None:
        attempt(lambda: format_spec([*chain[:position], *make(), *chain[position + 1 :]]))

    for position, strategy in enumerate(chain):
        _link(f"{key}-{position}", strategy, position, len(chain) > 1, partial(exchange, position))
    st.button(
        "Add a step",
        key=f"{key}-add",
        type="tertiary",
        icon=":material/add:",
        help="Chain another strategy after this one.",
        on_click=attempt,
        args=(lambda: f"{spec}+dedupe",),
    )
    st.session_state[f"{key}-text"] = spec
    st.text_input(
        "Spec",
        key=f"{key}-text",
        help="The same, as text. Paste one here, or copy it for the CLI.",
        on_change=attempt,
        args=(lambda: st.session_state[f"{key}-text"],),
    )
    if error := st.session_state.pop(f"{key}-error", None):
        note(error, "error")


def _link(
    key: str,
    strategy: Strategy,
    position: int,
    removable: bool,
    exchange: Callable[[Callable[[], Sequence[Strategy]]], None],
) -> None:
    def set_value(parameter: Parameter, widget: str) -> Sequence[Strategy]:
        values = {name: getattr(strategy, name) for name in strategy.model_fields_set}
        values[parameter.name] = value = st.session_state[widget]
        if value in (None, "") or format_value(value) == format_value(parameter.default):
            del values[parameter.name]
        return [build_strategy(strategy.name, values)]

    st.session_state[key] = strategy.name
    st.selectbox(
        "Then" if position else "Strategy",
        list(strategies()),
        key=key,
        on_change=exchange,
        args=(lambda: [build_strategy(st.session_state[key], {})],),
    )
    note(summary(type(strategy)), "muted")
    declared = parameters(type(strategy))
    for start in range(0, len(declared), 2):
        for column, parameter in zip(
            st.columns(2, vertical_alignment="bottom"), declared[start : start + 2], strict=False
        ):
            widget = f"{key}-{strategy.name}-{parameter.name}"
            with column:
                _control(
                    parameter,
                    getattr(strategy, parameter.name),
                    widget,
                    partial(exchange, partial(set_value, parameter, widget)),
                )
    if removable:
        st.button(
            "Remove this step",
            key=f"{key}-remove",
            type="tertiary",
            icon=":material/close:",
            on_click=exchange,
            args=(list,),
        )


def _control(parameter: Parameter, value: Any, key: str, on_change: Callable[[], None]) -> None:
    label = parameter.name.replace("_", " ").capitalize()
    common: dict[str, Any] = {"key": key, "help": parameter.description, "on_change": on_change}
    if parameter.choices:
        st.session_state[key] = value
        st.selectbox(label, parameter.choices, **common)
    elif parameter.kind == "boolean":
        st.session_state[key] = value
        st.toggle(label, **common)
    elif parameter.kind in ("integer", "number"):
        kind = int if parameter.kind == "integer" else float
        st.session_state[key] = None if value is None else kind(value)
        low, high = (None if limit is None else kind(limit) for limit in (parameter.minimum, parameter.maximum))
        step = 0.05 if kind is float else 1000 if parameter.default is None or parameter.default >= 1000 else 1
        st.number_input(label, low, high, value=None, step=step, placeholder="none", **common)
    else:
        st.session_state[key] = "" if value is None else format_value(value).strip('"')
        st.text_input(label, placeholder="a|b" if parameter.kind == "array" else None, **common)


def may_run(workspace: Workspace, session_ids: Sequence[str], specs: Sequence[str], key: str) -> bool:
    """A strategy that calls an LLM waits for a click: opening a link must not send anything."""
    llm = workspace.llm
    request = tuple(session_ids), workspace.settings.llm
    agreed: set[object] = st.session_state.setdefault("agreed", set())
    if llm is None or request in agreed or not any(map(workspace.replays.calls_llm, specs)):
        return True
    note(f"summarize sends the older messages, tool output included, to {llm.destination} ({llm.model}).", "warning")
    st.button("Send them and run", key=f"agree-{key}", type="primary", on_click=agreed.add, args=(request,))
    return False
