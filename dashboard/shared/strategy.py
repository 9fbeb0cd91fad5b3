"""Controls for a spec, derived from its strategies' parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from ctxlab.core.editor.sizing import Sizing
from ctxlab.core.model import Session
from ctxlab.core.pruning.strategy import Strategy, format_spec, format_value
from ctxlab.core.strategies.registry import strategies
from ctxlab.core.strategies.spec import Parameter, build_strategy, parameters, parse_spec, summary
from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.errors import keeping_error, show_error
from ctxlab.dashboard.components.text import note
from ctxlab.workspace import Workspace
from ctxlab.workspace.editing import Editing

_BUDGET = "Most to send (tokens)"
_RESULTS_KEPT = "Newest left whole (tool results)"

LABELS: dict[str, dict[str, str]] = {
    "distill": {
        "strength": "How hard to cut",
        "exclude": "Tools never cut",
        "folder": "Folder for what is cut",
        "clock": "Use recorded times and usage",
        "cache_seconds": "The cache lasts (seconds)",
        "keep": _RESULTS_KEPT,
        "first_share": "Left after the first cut (0 to 1)",
        "share": "Left after the last cut (0 to 1)",
        "batch": "Least worth a cut (tokens)",
        "patience": "Wait to cut (× cache write cost)",
        "inputs": "Trim tool arguments too",
        "budget": _BUDGET,
        "headroom": "Cut below the budget by (0 to 1)",
    },
    "compact": {
        "target": "Size (a share, or tokens)",
        "keep": _RESULTS_KEPT,
        "exclude": "Tools never cut",
        "folder": "Folder for what is cut",
    },
    "memory": {"budget": _BUDGET, "embedding": "Use the local models"},
    "mask": {
        "keep": _RESULTS_KEPT,
        "step": "Masked at a time (tool results)",
        "trigger": "Start above (tokens)",
        "clear_at_least": "Least saved by a step (tokens)",
        "exclude": "Tools never masked",
        "inputs": "Empty the arguments too",
    },
    "window": {"budget": _BUDGET, "step": "Cut below the budget by (tokens)"},
    "apoptosis": {
        "half_life": "Half-life (messages)",
        "threshold": "Drop under (weight)",
        "stable_prefix": "Opening kept (messages)",
        "user_weight": "A user message starts at (weight)",
        "assistant_weight": "A reply starts at (weight)",
        "tool_weight": "Tool output starts at (weight)",
        "thinking_weight": "Thinking starts at (weight)",
    },
    "dedupe": {"min_tokens": "Shortest repeat (tokens)", "keep": "Copy that stays"},
    "truncate": {
        "max_tokens": "Most left of one output (tokens)",
        "head": "Taken from the start (0 to 1)",
        "scope": "What is cut",
    },
    "relevance": {
        "budget": _BUDGET,
        "recent": "Newest that come first (messages)",
        "typed_share": "Budget for typed text (0 to 1)",
    },
    "supersede": {"mode": "What to do", "scope": "What to remove", "confidence": "Least confidence (0 to 1)"},
    "summarize": {
        "llm": "LLM (provider:model)",
        "trigger": "Summarise above (tokens)",
        "keep": "Newest left whole (tokens)",
        "words": "Length of the summary (words)",
        "keep_typed": "Keep what a person typed",
    },
}


def label_of(strategy: str, parameter: str) -> str:
    """A plug-in's parameters go by their names."""
    return LABELS.get(strategy, {}).get(parameter) or parameter.replace("_", " ").capitalize()


LARGEST_NUMBER = 2**53 - 1  # that a browser's number field holds; a larger one is shown as text
FIELD_WIDTH = 250

Make = Callable[[], Sequence[Strategy]]


def spec_editor(workspace: Workspace, key: str, spec: str, on_change: Callable[[str], None]) -> None:
    chain = list(parse_spec(spec))

    def attempt(make: Callable[[], str]) -> None:
        with keeping_error(key):
            on_change(workspace.replays.checked(make()))

    def exchange(position: int, make: Make) -> None:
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
    st.text_input(
        "Spec",
        help="The same, as text. Paste one here, or copy it for the CLI.",
        **controlled(f"{key}-text", spec, lambda text: attempt(lambda: text), value=spec),
    )
    show_error(key)


def _link(key: str, strategy: Strategy, position: int, removable: bool, exchange: Callable[[Make], None]) -> None:
    def set_value(parameter: Parameter, value: Any) -> None:
        values = {name: getattr(strategy, name) for name in strategy.model_fields_set} | {parameter.name: value}
        if value in (None, "") or format_value(value) == format_value(parameter.default):
            del values[parameter.name]
        exchange(lambda: [build_strategy(strategy.name, values)])

    names = list(strategies())
    choose = controlled(
        key, strategy.name, lambda name: exchange(lambda: [build_strategy(name, {})]), index=names.index(strategy.name)
    )
    st.selectbox("Then" if position else "Strategy", names, width=FIELD_WIDTH, **choose)
    note(summary(type(strategy)), "muted")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for parameter in parameters(type(strategy)):
            value, label = getattr(strategy, parameter.name), label_of(strategy.name, parameter.name)
            _control(parameter, label, value, f"{key}-{strategy.name}", partial(set_value, parameter))
    if removable:
        remove = partial(exchange, list)
        st.button("Remove this step", key=f"{key}-remove", type="tertiary", icon=":material/close:", on_click=remove)


def _control(parameter: Parameter, label: str, value: Any, key: str, on_change: Callable[[Any], None]) -> None:
    def showing(shown: object, **default: object) -> dict[str, Any]:
        about = f"`{parameter.name}`: {parameter.description}"
        return {
            "help": about,
            "width": FIELD_WIDTH,
            **controlled(f"{key}-{parameter.name}-{type(shown) is str}", shown, on_change, **default),
        }

    if parameter.choices:
        index = parameter.choices.index(value) if value in parameter.choices else None
        st.selectbox(label, parameter.choices, **showing(value, index=index))
    elif parameter.kind == "boolean":
        st.toggle(label, **showing(value, value=value))
    elif parameter.kind in ("integer", "number") and abs(value or 0) <= LARGEST_NUMBER:
        kind = int if parameter.kind == "integer" else float
        low, high = (None if limit is None else kind(limit) for limit in (parameter.minimum, parameter.maximum))
        step = 0.05 if kind is float else 1000 if parameter.default is None or parameter.default >= 1000 else 1
        number = None if value is None else kind(value)
        start = showing(number, value=None if parameter.default is None else number)
        st.number_input(label, low, high, step=step, placeholder="none", **start)
    else:
        text = "" if value is None else format_value(value).strip('"')
        st.text_input(label, placeholder="a|b" if parameter.kind == "array" else None, **showing(text, value=text))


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


def tab_editing(workspace: Workspace, session: Session) -> Editing:
    """This tab's work on the session's plan, which the Session and Prune pages share."""
    if (key := f"editing-{session.id}") not in st.session_state:
        messages = session.history()
        st.session_state[key] = Editing(workspace.saved, session.id, Sizing.first(messages).spec(messages))
    editing: Editing = st.session_state[key]
    return editing
