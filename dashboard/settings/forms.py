"""The forms of the Settings page. Each saves only the fields that were changed in it."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import streamlit as st
from msgspec.structs import asdict, replace

from ctxlab.core.backends.llm import PROVIDERS, make_llm
from ctxlab.core.backends.models import model_states
from ctxlab.core.billing.prices import Price, Pricing, parse_price
from ctxlab.core.conflicts import ConflictSettings
from ctxlab.core.drift import DriftSettings
from ctxlab.core.errors import SpecError
from ctxlab.dashboard.binding import Form
from ctxlab.dashboard.components.errors import keeping_error, show_error, tell
from ctxlab.dashboard.components.text import heading, note
from ctxlab.dashboard.shared import progress
from ctxlab.workspace import Workspace
from ctxlab.workspace.settings import Settings, model_name
from ctxlab.workspace.wording import privacy_in_words, sent_to_llm

NO_LLM = "none"
LARGEST = 10**9  # that a number field takes
KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
JUDGING = {
    "": "No: the local model alone",
    "second_opinion": "As a second opinion on what the local model suspects",
    "pipeline": "For the whole check",
}
REQUIRED_MODELS = ("embedding_model", "nli_model")


def _save(workspace: Workspace, key: str, make: Callable[[Settings], Settings], *forms: Form) -> None:
    with keeping_error(key, "Nothing was saved. "):
        workspace.change_settings(make)
        for form in forms:
            form.reset()
        tell(key, "Saved.")


def _fields(settings: DriftSettings | ConflictSettings) -> dict[str, Any]:
    return {name: value or "" if name.endswith("_model") else value for name, value in asdict(settings).items()}


def _model_changes(form: Form, settings: DriftSettings | ConflictSettings) -> dict[str, Any]:
    changes = form.changes(_fields(settings))
    if any(not changes[name].strip() for name in REQUIRED_MODELS if name in changes):
        raise SpecError("The embedding model and the NLI model cannot be left empty.")
    return {name: model_name(value) if name.endswith("_model") else value for name, value in changes.items()}


def models(workspace: Workspace) -> None:
    def changed(old: Settings) -> Settings:
        return replace(
            old,
            drift=replace(old.drift, **_model_changes(drift, old.drift)),
            conflicts=replace(old.conflicts, **_model_changes(conflicts, old.conflicts)),
        )

    def defaults(old: Settings) -> Settings:
        return replace(old, drift=DriftSettings(), conflicts=ConflictSettings(llm_mode=old.conflicts.llm_mode))

    def save(make: Callable[[Settings], Settings]) -> None:
        _save(workspace, "models", make, drift, conflicts)

    drift = Form("drift", _fields(workspace.settings.drift))
    conflicts = Form("conflicts", _fields(workspace.settings.conflicts))
    heading("Local models and thresholds")
    note("A model is a Hugging Face name or a folder. It is downloaded once, and runs on this machine.", "muted")
    with st.form("models"):
        st.markdown("**Drift**")
        st.text_input("Embedding model", **drift.field("embedding_model"))
        st.text_input("Embedding model for other languages", **drift.field("multilingual_model"))
        about = "Replies under it are far from the opening."
        st.slider("Alignment threshold", 0.0, 1.0, step=0.01, help=about, **drift.field("threshold"))
        st.number_input("Replies that a departure must last", 1, LARGEST, **drift.field("min_replies"))
        st.markdown("**Contradictions**")
        st.text_input("NLI model", **conflicts.field("nli_model"))
        about = "Leave it empty to have them flagged as not checked."
        st.text_input("NLI model for other languages", help=about, **conflicts.field("multilingual_nli_model"))
        about = "The least confidence of a likely contradiction. Higher gives fewer false alarms, and more misses."
        st.slider("Least confidence", 0.01, 1.0, step=0.01, help=about, **conflicts.field("threshold"))
        with st.container(horizontal=True):
            st.form_submit_button("Save models", type="primary", on_click=save, args=(changed,))
            st.form_submit_button("Back to the defaults", type="tertiary", on_click=save, args=(defaults,))
        show_error("models")
    for name, state in model_states().items():
        note(f"{name}: {state.message or state.status}", "error" if state.status == "failed" else "muted")


def _provider_fields(settings: Settings) -> dict[str, Any]:
    name, _, model = (settings.llm or NO_LLM).partition(":")
    return {"provider": name, "model": model, "judging": settings.conflicts.llm_mode if settings.llm_judges else ""}


def provider(workspace: Workspace) -> None:
    def agreed(old: Settings) -> Settings:
        if _provider_fields(old) != saved:
            raise SpecError("Another tab changed the provider meanwhile. Look at what is in force, and choose again.")
        judging = form["judging"]
        conflicts = replace(old.conflicts, llm_mode=judging or old.conflicts.llm_mode)
        llm = f"{chosen}:{typed['model'].strip()}".removesuffix(":")
        return replace(old, llm=llm, llm_judges=bool(judging), conflicts=conflicts)

    def stopped(old: Settings) -> Settings:
        return replace(old, llm=None, llm_judges=False)

    saved, names, modes = _provider_fields(workspace.settings), [NO_LLM, *PROVIDERS], list(JUDGING)
    form = Form("provider", saved)
    heading("LLM provider")
    with st.container(border=True):
        note(f"In force: {privacy_in_words(workspace.settings, workspace.llm)}", "info")
        if workspace.settings.llm:
            st.button("Stop using the LLM", on_click=_save, args=(workspace, "provider", stopped, form))
        index = names.index(saved["provider"]) if saved["provider"] in names else 0
        chosen = st.selectbox("Provider", names, **form.field("provider", index=index))
        if chosen != NO_LLM:
            llm = make_llm(chosen)
            typed = Form(f"model-{chosen}", {"model": (chosen == saved["provider"] and saved["model"]) or llm.model})
            st.text_input("Model", **typed.field("model"))
            judging = form.field("judging", index=modes.index(saved["judging"]))
            mode = st.radio("Use it to find contradictions", modes, format_func=JUDGING.__getitem__, **judging)
            if variable := KEY_VARIABLES.get(chosen):
                status = "set" if os.environ.get(variable) else "not set"
                note(f"The key comes from {variable}, which is {status}. It is never stored or shown.", "muted")
            listed = "\n".join(f"• {what}" for what in sent_to_llm(mode))
            note(f"This will be sent to {llm.destination}:\n{listed}", "warning")
            st.button("Agree and save", type="primary", on_click=_save, args=(workspace, "provider", agreed))
        elif workspace.settings.llm:
            note("That is not in force until you press Stop using the LLM.", "warning")
        show_error("provider")


def _price_fields(pricing: Pricing) -> dict[str, Any]:
    lines = [
        f"{name} = {price.input:g}, {price.cache_read:g}, {price.cache_write:g}, {price.output:g}".removesuffix(", 0")
        for name, price in pricing.prices.items()
    ]
    return {**asdict(pricing), "model": pricing.model or "", "prices": "\n".join(lines)}


def _own_prices(text: str) -> dict[str, Price]:
    own = {}
    for line in filter(str.strip, text.splitlines()):
        name, equals, price = line.rpartition("=")
        if not equals or not name.strip():
            raise SpecError(f"The line {line!r} should read MODEL = PRICES.")
        own[name.strip()] = parse_price(price)
    return own


def prices(workspace: Workspace) -> None:
    def changed(old: Settings) -> Settings:
        changes = form.changes(_price_fields(old.pricing))
        if "model" in changes:
            changes["model"] = changes["model"].strip() or None
        if "prices" in changes:
            changes["prices"] = _own_prices(changes["prices"])
        return replace(old, pricing=replace(old.pricing, **changes))

    form = Form("prices", _price_fields(workspace.settings.pricing))
    heading("Prices and caching")
    with st.form("prices"):
        st.text_input("Price every turn as (in replays)", placeholder="the recorded model", **form.field("model"))
        note("It covers Compare and Prune. Cost keeps to the record, and uses it only for unpriced models.", "muted")
        st.text_area(
            "Your own prices, in dollars per million tokens",
            placeholder="my-model = input, cache read, cache write, output",
            height=80,
            help="One model a line. Without an output price, the listed one applies. Others come from genai-prices.",
            **form.field("prices"),
        )
        with st.container(horizontal=True):
            st.number_input(
                "Cache lifetime, seconds",
                min_value=0,
                max_value=LARGEST,
                step=60,
                placeholder="as in each log",
                help="Another lifetime than a log's makes its replay a simulation. From 3,600, writes cost more.",
                width=230,
                **form.field("cache_seconds", value=None),
            )
            least = form.field("min_cached_tokens")
            st.number_input("Shortest cached prefix, tokens", 0, LARGEST, step=512, width=230, **least)
        st.checkbox("Start replays from the recorded usage", **form.field("calibrate"))
        st.form_submit_button("Save prices", type="primary", on_click=_save, args=(workspace, "prices", changed, form))
        show_error("prices")
    _price_list(workspace)


def _price_list(workspace: Workspace) -> None:
    def download() -> None:
        st.session_state["price-list"] = workspace.costs.refresh_prices_job()

    about = "Fetches genai-prices' list from its makers. Nothing about your sessions is sent."
    st.button("Download current prices", icon=":material/download:", help=about, on_click=download)
    if (job := st.session_state.get("price-list")) and (models := progress.outcome(job, "prices", on_retry=download)):
        note(f"The price list now has {models:,} models.", "info")
