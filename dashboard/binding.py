"""The one way to bind a widget to a value that is kept elsewhere: in the store or in the URL."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from ctxlab.core.errors import SpecError
from ctxlab.dashboard.components.errors import guarded


def controlled(
    name: str, value: object, on_change: Callable[[Any], None] | None, /, **default: object
) -> dict[str, Any]:
    """The arguments that make a widget show this value, and report another.

    A value that came from elsewhere gets a new widget. Set on the old one, it could be undone by a poll that the
    browser sent with the old value before it had drawn the new. In a form there is no `on_change`, and what was typed
    stays until the value itself changes.

    `default` is the value again, as the widget takes it: `value=`, `index=` or `default=`. Without it, the value is
    sent only once, and a browser that is still loading the widget's script when the page runs again never gets it.
    Only a number field whose default is None can be emptied, so that is the exception.
    """
    state = st.session_state
    version, drawn = state.get(f"{name}-drawn", (0, None))
    key = f"{name}@{version}"
    if key not in state or (state[key] != value and (on_change is not None or drawn != value)):
        version += 1
        key = f"{name}@{version}"
    state[f"{name}-drawn"] = version, value
    if key not in state and default == {"value": None}:
        state[key] = value

    @guarded
    def report() -> None:
        if on_change is not None and state[key] != value:
            on_change(state[key])

    return {"key": key, **({"on_change": report} if on_change else {}), **default}


class Form:
    """The fields of an `st.form`. Its methods are for the callback of its button."""

    def __init__(self, name: str, values: Mapping[str, Any]) -> None:
        self.name = name
        self._values = values
        self._keys: dict[str, str] = {}

    def field(self, field: str, /, **default: object) -> dict[str, Any]:
        """The widget's arguments. `default` is as in `controlled`, and `value=` if left out."""
        value, round = self._values[field], st.session_state.get(f"{self.name}-round", 0)
        arguments = controlled(f"{self.name}-{round}-{field}", value, None, **(default or {"value": value}))
        self._keys[field] = arguments["key"]
        return arguments

    def __getitem__(self, field: str) -> Any:
        return st.session_state[self._keys[field]]

    def reset(self) -> None:
        """Show the values again. Call it once what was typed is safe, so that an error never erases it."""
        st.session_state[f"{self.name}-round"] = st.session_state.get(f"{self.name}-round", 0) + 1

    def changes(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that the user changed, to lay over the values as they are stored now."""
        changed = {field: self[field] for field in self._keys if self[field] != self._values[field]}
        for field, value in changed.items():
            if stored[field] not in (self._values[field], value):
                raise SpecError(
                    f"Another tab changed this meanwhile, and the page now shows its value. Yours was: {value}"
                )
        return changed
