"""The entry script. `ctxlab serve` runs it."""

import streamlit as st

from ctxlab.core.errors import CtxlabError
from ctxlab.dashboard.components.text import load_styles, note
from ctxlab.dashboard.navigation import PAGES

st.set_page_config(page_icon="🧪", layout="wide")
page = st.navigation(
    [
        st.Page(f"views/{name}.py", title=name.capitalize(), icon=f":material/{icon}:", default=name == "library")
        for name, icon in PAGES.items()
    ],
    position="top",
)
st.set_page_config(page_title=f"{page.title} · Context Lab")
load_styles()
try:
    page.run()
except CtxlabError as error:
    note(str(error), "error")
