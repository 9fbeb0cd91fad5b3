"""Models, thresholds, prices and the LLM provider."""

import streamlit as st

from ctxlab.dashboard.components.text import note
from ctxlab.dashboard.settings import forms
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
note("Settings", "heading")
note(
    (
        f"They are kept in the store, {workspace.store.path}, and the CLI uses them too. The analyses that a change "
        "affects are redone."
    ),
    "muted",
)

left, right = st.columns(2, gap="large")
with left:
    forms.models(workspace)
with right:
    forms.provider(workspace)
    forms.prices(workspace)
with left:
    if st.button(
        "Clear the model cache", help="Embeddings, judgements and summaries. They are made again when needed."
    ):
        workspace.store.cache.clear()
        note("Cleared.", "info")
