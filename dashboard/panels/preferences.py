"""The forms of the Settings page."""

from __future__ import annotations

import os
from collections.abc import Callable

import streamlit as st
from msgspec.structs import replace

from ctxlab.core.backends.llm import PROVIDERS, make_llm
from ctxlab.core.backends.models import model_states
from ctxlab.core.billing.prices import parse_price
from ctxlab.core.conflicts import ConflictSettings
from ctxlab.core.drift import DriftSettings
from ctxlab.core.errors import CtxlabError, SpecError
from ctxlab.dashboard.components.layout import heading
from ctxlab.dashboard.components.text import note
from ctxlab.workspace import Workspace
from ctxlab.workspace.settings import Settings

NO_LLM = "none"
KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
JUDGING = {
    None: "No: the local model alone",
    "second_opinion": "As a second opinion on what the local model suspects",
    "pipeline": "For the whole check",
}
SENT_TO_JUDGE = {
    "second_opinion": "the pairs of sentences that the local model suspects",
    "pipeline": "the text of the messages",
}


def _save(workspace: Workspace, make: Callable[[Settings], Settings]) -> None:
    try:
        workspace.save_settings(make(workspace.settings))
    except CtxlabError as error:
        note(f"Nothing was saved. {error}", "error")
    else:
        note("Saved.", "info")


def _optional_model(label: str, name: str | None, help: str | None = None) -> str | None:
    return st.text_input(label, name or "", help=help).strip() or None


def models(workspace: Workspace) -> None:
    def reset() -> None:
        defaults = ConflictSettings(llm_mode=conflicts.llm_mode)
        workspace.save_settings(replace(workspace.settings, drift=DriftSettings(), conflicts=defaults))
        st.session_state["resets"] = st.session_state.get("resets", 0) + 1

    drift, conflicts = workspace.settings.drift, workspace.settings.conflicts
    heading("Local models and thresholds")
    note("A model is a Hugging Face name or a folder. It is downloaded once, and runs on this machine.", "muted")
    with st.form(f"models-{st.session_state.get('resets', 0)}"):
        st.markdown("**Drift**")
        drift_values = {
            "embedding_model": st.text_input("Embedding model", drift.embedding_model, required=True).strip(),
            "multilingual_model": _optional_model("Embedding model for other languages", drift.multilingual_model),
            "threshold": st.slider(
                "Alignment threshold",
                min_value=0.0,
                max_value=1.0,
                value=drift.threshold,
                step=0.01,
                help="Replies under it are far from the opening.",
            ),
            "min_replies": st.number_input("Replies that a departure must last", 1, value=drift.min_replies),
        }
        st.markdown("**Contradictions**")
        conflict_values = {
            "nli_model": st.text_input("NLI model", conflicts.nli_model, required=True).strip(),
            "screening_model": _optional_model("Small NLI model that screens pairs first", conflicts.screening_model),
            "multilingual_nli_model": _optional_model(
                "NLI model for other languages",
                conflicts.multilingual_nli_model,
                help="Leave it empty to have them flagged as not checked.",
            ),
            "threshold": st.slider(
                "Least confidence",
                min_value=0.01,
                max_value=1.0,
                value=conflicts.threshold,
                step=0.01,
                help="Higher gives fewer false alarms, and more misses.",
            ),
        }
        with st.container(horizontal=True):
            save = st.form_submit_button("Save models", type="primary")
            st.form_submit_button("Back to the defaults", type="tertiary", on_click=reset)
    if save:
        new_drift, new_conflicts = replace(drift, **drift_values), replace(conflicts, **conflict_values)
        _save(workspace, lambda old: replace(old, drift=new_drift, conflicts=new_conflicts))
    for name, state in model_states().items():
        note(f"{name}: {state.message or state.status}", "error" if state.status == "failed" else "muted")


def provider(workspace: Workspace) -> None:
    settings = workspace.settings
    name, _, model = (settings.llm or NO_LLM).partition(":")
    heading("LLM provider")
    with st.container(border=True):
        names = [NO_LLM, *PROVIDERS]
        chosen = st.selectbox("Provider", names, names.index(name) if name in names else 0)
        if chosen == NO_LLM:
            note("No text leaves this machine.", "muted")
            if settings.llm and st.button("Stop using the LLM", type="primary"):
                _save(workspace, lambda old: replace(old, llm=None, llm_judges=False))
            return
        model = st.text_input(
            "Model", model if chosen == name and model else make_llm(chosen).model, key=f"model-{chosen}"
        ).strip()
        modes = list(JUDGING)
        current = settings.conflicts.llm_mode if settings.llm_judges else None
        mode = st.radio("Use it to find contradictions", modes, modes.index(current), format_func=JUDGING.__getitem__)
        if variable := KEY_VARIABLES.get(chosen):
            status = "set" if os.environ.get(variable) else "not set"
            note(f"The key comes from {variable}, which is {status}. It is never stored or shown.", "muted")
        sent = [
            "excerpts around an onset, when you ask for an explanation",
            "older messages and tool output, when you run summarize",
        ]
        if mode:
            sent.append(f"{SENT_TO_JUDGE[mode]}, for every session that is opened, imported or watched")
        listed = "\n".join(f"• {what}" for what in sent)
        note(f"This will be sent to {make_llm(chosen).destination}:\n{listed}", "warning")
        if st.button("Agree and save", type="primary"):
            conflicts = replace(settings.conflicts, llm_mode=mode or settings.conflicts.llm_mode)
            llm = f"{chosen}:{model}"
            _save(workspace, lambda old: replace(old, llm=llm, llm_judges=mode is not None, conflicts=conflicts))


def prices(workspace: Workspace) -> None:
    def changed(old: Settings) -> Settings:
        own = {}
        for line in filter(str.strip, lines.splitlines()):
            name, equals, price = line.rpartition("=")
            if not equals or not name.strip():
                raise SpecError(f"The line {line!r} should read MODEL = PRICES.")
            own[name.strip()] = parse_price(price)
        new = replace(
            pricing,
            model=model.strip() or None,
            prices=own,
            cache_seconds=seconds,
            min_cached_tokens=least,
            calibrate=calibrate,
        )
        return replace(old, pricing=new)

    pricing = workspace.settings.pricing
    heading("Prices and caching")
    with st.form("prices"):
        model = st.text_input("Price every turn as", pricing.model or "", placeholder="the recorded model")
        lines = st.text_area(
            "Your own prices, in dollars per million tokens",
            "\n".join(
                f"{name} = {p.input:g}, {p.cache_read:g}, {p.cache_write:g}, {p.output:g}"
                for name, p in pricing.prices.items()
            ),
            placeholder="my-model = input, cache read, cache write, output",
            height=80,
            help="One model a line. Others are priced from genai-prices, offline.",
        )
        with st.container(horizontal=True, wrap=False):
            seconds = st.number_input(
                "Cache lifetime, seconds",
                min_value=0,
                value=pricing.cache_seconds,
                step=60,
                placeholder="as in each log",
                help="Another lifetime than a log's makes its replay a simulation. From 3,600, writes cost more.",
            )
            least = st.number_input("Shortest cached prefix, tokens", 0, value=pricing.min_cached_tokens, step=512)
        calibrate = st.checkbox("Start replays from the recorded usage", pricing.calibrate)
        save = st.form_submit_button("Save prices", type="primary")
    if save:
        _save(workspace, changed)
