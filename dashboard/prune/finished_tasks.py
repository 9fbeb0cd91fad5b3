"""The Prune page's offer to cut what came before a task. A link changes no plan by itself."""

from __future__ import annotations

import streamlit as st

from ctxlab.core.editor import bulk
from ctxlab.core.editor.hand_plan import Choice
from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.layout import side_by_side
from ctxlab.dashboard.components.text import note, snippet
from ctxlab.dashboard.prune import message_choices
from ctxlab.workspace.editing import Editing


def offer(editing: Editing, bench: Workbench) -> None:
    """The URL's `task` is the id of the message that begins it."""

    def drop(slots: bulk.Slots) -> None:
        message_choices.choose_all(editing, bench, slots, Choice("drop"))
        navigation.put("task", None)

    messages, wanted = bench.session.messages, st.query_params.get("task")
    navigation.ends_with("task", "session")
    start = next((index for index, message in enumerate(messages) if message.id == wanted), None) if wanted else None
    if start is None:
        return
    earlier, task = bulk.before(bench, start), f"“{snippet(messages[start].typed_text, 80)}”"
    if not earlier:
        note(f"Nothing from before {task} is still in the context.", "info")
        return
    output = {slot: None for slot in earlier if bench.messages[slot].author == "tool"}
    note(
        f"The context still holds {count(len(earlier), 'message')} from before {task}. "
        "Dropping them drops the instructions typed there too. The system prompt stays, as does whatever you "
        "pinned, kept or edited.",
        "info",
    )
    with side_by_side():
        st.button("Drop the finished tasks", type="primary", on_click=drop, args=(earlier,))
        if output:
            st.button("Drop only their tool output", on_click=drop, args=(output,))
        st.button("Not now", type="tertiary", on_click=navigation.put, args=("task", None))
