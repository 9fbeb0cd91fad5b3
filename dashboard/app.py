"""The entry script. `ctxlab serve` runs it."""

from contextlib import suppress

import streamlit as st

from ctxlab.core.errors import CtxlabError, StoreError
from ctxlab.dashboard.components.errors import PAGE, show_error
from ctxlab.dashboard.components.text import load_styles, note
from ctxlab.dashboard.navigation import PAGES, start_page
from ctxlab.workspace import shared_workspace

ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">'
    '<path d="M1 3h4l3 10 3-7h4" fill="none" stroke="#2F86C4" stroke-width="2.2" stroke-linejoin="round"/></svg>'
)

st.set_page_config(page_icon=ICON, layout="wide")
titles = {name: name.capitalize() for name in PAGES}
with suppress(StoreError):  # the page itself will say what is wrong with the store
    if unread := shared_workspace().store.alerts.count(unread=True):
        titles["live"] += f" ({unread:,})"
page = st.navigation(
    [
        st.Page(
            f"{name}/page.py", url_path=name, title=titles[name], icon=f":material/{icon}:", default=name == "library"
        )
        for name, icon in PAGES.items()
    ],
    position="top",
)
st.set_page_config(page_title=f"{page.title} · Context Lab")
load_styles()
start_page(page.url_path)
show_error(PAGE)
try:
    if refusal := shared_workspace().store.refusal:
        note(f"Nothing can be saved. {refusal}", "warning")
    page.run()
except CtxlabError as error:
    note(str(error), "error")
