"""`load`, `replay`, `facts`, `drift` and `trouble`: one call each from what a user has to what they want to know."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ctxlab.core.billing.prices import Price, Pricing
from ctxlab.core.facts import is_chat
from ctxlab.core.model import Session
from ctxlab.core.pruning.inputs import Messages, Pins, as_session, check_thinking, offset_of, pinned_ids
from ctxlab.core.pruning.strategy import Services
from ctxlab.core.pruning.thinking import ThinkingMode
from ctxlab.core.replay.chats import chat_facts, last_history
from ctxlab.core.replay.results import Replay, shifted
from ctxlab.core.replay.run import Replayer
from ctxlab.core.strategies.spec import parse_spec

if TYPE_CHECKING:
    from ctxlab.core.backends.llm import LLM
    from ctxlab.core.drift import DriftReport, DriftSettings
    from ctxlab.core.facts import Fact
    from ctxlab.core.trouble import Trouble


def load(path: str | os.PathLike[str]) -> list[Session]:
    """The sessions in a file, a zip, a folder or a store. What had to be skipped or guessed is a warning."""
    from ctxlab.core.formats import ReadReport
    from ctxlab.storage.sources import read_path

    report = ReadReport()
    sessions = list(read_path(Path(path), report))
    if problems := [*(f"Skipped {problem}" for problem in report.skipped), *map(str, report.notes)]:
        warnings.warn("\n".join(problems), stacklevel=2)
    return sessions


def replay(
    messages: Messages,
    spec: str,
    *,
    system: Any = None,
    tools: Iterable[Any] | None = None,
    pins: Pins = None,
    model: str | None = None,
    price: Price | None = None,
    cache_seconds: int | None = None,
    min_cached_tokens: int = 1024,
    calibrate: bool = True,
    thinking: ThinkingMode = "auto",
    llm: LLM | None = None,
    outdated: bool = True,
) -> Replay:
    """Run a strategy before every recorded turn, and measure what it would have cost and lost.

    Args:
        messages: A list of messages in any provider's form, or a `Session`.
        spec: The strategy.
        system: The system prompt, if it is not among the messages.
        tools: The tool definitions.
        pins: The messages that no strategy may cut.
        model: Price every turn as this model.
        price: Use this price, whatever the model.
        cache_seconds: How long the prompt cache lasts.
        min_cached_tokens: The shortest prefix that the provider caches.
        calibrate: Whether sizes follow the recorded usage.
        thinking: How edits treat thinking that is signed for what precedes it.
        llm: Writes the summaries of `summarize`.
        outdated: Whether to look for a chat's outdated facts, which loads the local models.
    """
    chain = parse_spec(spec)
    session = as_session(messages, system, tools)
    offset = offset_of(session, messages)
    ids = pinned_ids(pins, len(session.messages) - offset, session if isinstance(messages, Session) else None)
    pricing = Pricing(model, {"*": price} if price else {}, cache_seconds, min_cached_tokens, calibrate)
    replayer, services = Replayer(session, pricing, check_thinking(thinking)), Services(llm=llm)
    facts = chat_facts(last_history(session), services if outdated else None) if is_chat(session.messages) else None
    result = replayer.run(chain, services, ids, facts=facts)
    return shifted(result, -offset) if offset else result


def facts(messages: Messages) -> list[Fact]:
    """What a conversation has established, in order, each with what replaced it. It loads the local models.

    Args:
        messages: A list of messages in any provider's form, or a `Session`. Each fact's `index` counts these.
    """
    from ctxlab.core.conflicts import ConflictFinder
    from ctxlab.core.facts import find_facts

    return find_facts(as_session(messages).messages, ConflictFinder(cache=Services().cache))


def drift(
    messages: Messages,
    *,
    system: Any = None,
    anchors: Mapping[str, str] | None = None,
    settings: DriftSettings | None = None,
    llm: LLM | None = None,
) -> DriftReport:
    """How far each reply is from the opening and from any named `anchors`, and where lasting departures begin.

    An `llm` is sent excerpts around each onset, and words its explanation.
    """
    from ctxlab.core.billing.attribution import price_finished_tasks
    from ctxlab.core.drift import analyze, explain_with_llm
    from ctxlab.core.drift.report import shifted_report

    session = as_session(messages, system)
    report = analyze(session, anchors={**session.meta.get("anchors", {}), **(anchors or {})}, settings=settings)
    report = replace(report, tasks=price_finished_tasks(report.tasks, session, Pricing()))
    if llm is not None:
        worded = [replace(each, explanation=explain_with_llm(session, each, llm)) for each in report.departures]
        report = replace(report, departures=worded)
    offset = offset_of(session, messages)
    return shifted_report(report, -offset) if offset else report


def trouble(messages: Messages, *, system: Any = None, model: str | None = None) -> list[Trouble]:
    """Loops, streaks of failed calls, interruptions, files read again, and what compactions lost. No model is loaded.

    Costs are as recorded. Where the messages have no usage they are estimated, at the price of `model` if it is given.
    """
    from ctxlab.core.trouble import find_trouble
    from ctxlab.core.trouble.finding import shifted_trouble

    session = as_session(messages, system)
    return [shifted_trouble(one, -offset_of(session, messages)) for one in find_trouble(session, Pricing(model))]
