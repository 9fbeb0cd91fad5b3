"""`compare` and `tune`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.choosing import Branch, Project, Since, Sources, Tag, Until, UsedModel, chosen_sessions, filter_of
from ctxlab.cli.common import (
    AsJson,
    CacheSeconds,
    Db,
    Model,
    OwnPrice,
    Questions,
    open_workspace,
    pricing_of,
    print_table,
    progress_bar,
    questions_for,
    say,
    warn,
    warn_if_no_store,
)
from ctxlab.core.errors import SpecError
from ctxlab.core.text.wording import count, first_few

if TYPE_CHECKING:
    from ctxlab.core.replay.comparison import Comparison
    from ctxlab.core.replay.measures import Limits
    from ctxlab.core.replay.results import Summary

Jobs = Annotated[int, typer.Option(min=1, help="How many processes replay sessions.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send the sessions to this Dask scheduler.")]

MISSES_SHOWN = 3
PAST_LIMITS = 3  # the exit status; 1 is an error, and 2 a wrong command line


def compare(
    paths: Sources = None,
    specs: Annotated[
        list[str] | None,
        typer.Option("--strategy", "-s", help="A spec; repeat it. Default: four that suit."),
    ] = None,
    questions: Questions = None,
    model: Model = None,
    price: OwnPrice = None,
    cache_seconds: CacheSeconds = None,
    jobs: Jobs = 1,
    dask: Dask = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the figures to this new CSV file.")] = None,
    bare: Annotated[bool, typer.Option("--figures-only", help="Quote no title, path or text of any session.")] = False,
    max_cost: Annotated[
        float | None, typer.Option(help="Fail if a net cost is over this ratio to no pruning, such as 0.8.")
    ] = None,
    min_recall: Annotated[
        float | None, typer.Option(help="Fail if a recall, or the share of instructions kept, is under this.")
    ] = None,
    max_invalid_turns: Annotated[int | None, typer.Option(min=0, help="Fail on more invalid turns than this.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="Show the change since this saved output of --json.")] = None,
    since: Since = None,
    until: Until = None,
    project: Project = None,
    branch: Branch = None,
    used_model: UsedModel = None,
    tag: Tag = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Replay strategies over recorded sessions: what each would have cost and lost."""
    from ctxlab.core.formats import write_new
    from ctxlab.core.pruning.strategy import format_spec
    from ctxlab.core.replay.comparison import figures_only, usual_specs
    from ctxlab.core.replay.measures import Limits, change, read_baseline
    from ctxlab.core.strategies.spec import parse_spec
    from ctxlab.workspace import exports

    given = {spec: format_spec(parse_spec(spec)) for spec in specs or ()}
    limits = Limits(max_cost, min_recall, max_invalid_turns)
    earlier = {summary.strategy: summary for summary in read_baseline(baseline)} if baseline else {}
    if not paths and warn_if_no_store(db):
        raise typer.Exit(1)
    with open_workspace(db) as workspace:
        pricing = pricing_of(workspace.settings.pricing, model, price, cache_seconds)
        sessions = chosen_sessions(workspace, paths, filter_of(since, until, project, branch, used_model, tag))
        runner = workspace.replays.runner(pricing, jobs, dask, questions_for(sessions, questions))
        given = given or {spec: format_spec(parse_spec(spec)) for spec in usual_specs(sessions)}
        with progress_bar() as progress:
            comparison = runner.compare(sessions, list(given), progress)
    comparison = figures_only(comparison) if bare else comparison
    for failure in comparison.failures:
        warn(f"Left out {failure}")
    if not comparison.summaries:
        raise SpecError("No session could be replayed.")
    _warn_of_notes(comparison.summaries)
    if csv is not None:
        write_new(csv, exports.comparison_csv(comparison))
    summaries = {summary.strategy: summary for summary in comparison.summaries}
    ran = {typed: summaries[spec] for typed, spec in given.items() if spec in summaries}
    before = {typed: old for typed, now in ran.items() if (old := earlier.get(typed) or earlier.get(now.strategy))}
    broken = _broken(limits, comparison)
    if as_json:
        records = {record["strategy"]: record for record in exports.comparison_records(comparison)}
        # Each is named as it was typed, so that a script finds its own spec again.
        as_typed = [
            {
                **records[now.strategy],
                "strategy": typed,
                "limits_broken": broken[now.strategy],
                "change": change(before[typed], now) if typed in before else None,
            }
            for typed, now in ran.items()
        ]
        print(exports.as_json(as_typed), end="")
    else:
        _print_comparison(comparison)
        if before:
            _print_change(before, ran)
    for typed, now in ran.items() if baseline else ():
        if typed not in before:
            warn(f"The baseline has no {typed}.")
        elif (before[typed].sessions, before[typed].turns) != (now.sessions, now.turns):
            warn(f"The baseline of {typed} covers other sessions or turns, which may explain a change.")
    for spec, reasons in broken.items():
        for reason in reasons:
            warn(f"{spec} fails: {reason}.")
    if len(summaries) < len(set(given.values())):
        raise typer.Exit(1)
    if any(broken.values()):
        raise typer.Exit(PAST_LIMITS)


def _broken(limits: Limits, comparison: Comparison) -> dict[str, list[str]]:
    """By spec. Beside others, `none` is only the reference. A replay that failed has not kept the limits."""
    broken: dict[str, list[str]] = {summary.strategy: [] for summary in comparison.summaries}
    for summary in comparison.summaries if limits != type(limits)() else ():
        if summary.strategy != "none" or len(broken) == 1:
            broken[summary.strategy] += limits.broken_by(summary)
            if failed := sum(failure.strategy == summary.strategy for failure in comparison.failures):
                broken[summary.strategy].append(f"it could not be replayed on {count(failed, 'session')}")
    return broken


def _print_change(before: dict[str, Summary], after: dict[str, Summary]) -> None:
    from ctxlab.core.replay.measures import TRACKED, change, measures_for

    def shown(name: str, by: float | None) -> str:
        if by is None:
            return "n/a"
        return (
            f"{by:+.0f}" if name == "invalid_turns" else f"{by:+.3f}×" if "cost" in name else f"{100 * by:+.1f} points"
        )

    say("\nThe change since the baseline:\n")
    labels = {measure.label for measure in measures_for(list(after.values()))}
    names = [name for name, label in TRACKED.items() if label in labels]
    print_table(
        ("Strategy", *(TRACKED[name] for name in names)),
        ((spec, *(shown(name, change(old, after[spec])[name]) for name in names)) for spec, old in before.items()),
    )


def tune(
    paths: Sources = None,
    min_recall: Annotated[
        float | None,
        typer.Option(help="The least recall, and share of instructions kept. Default: as the verdict."),
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The most tokens in any one turn.")] = None,
    route: Annotated[
        str | None,
        typer.Option(
            help="How you will ship it: python, langchain, pydantic-ai, openai-agents, claude-code, "
            "claude-code-proxy, codex, sdk or context-editing. Default: python, and what most logs need."
        ),
    ] = None,
    questions: Questions = None,
    model: Model = None,
    price: OwnPrice = None,
    cache_seconds: CacheSeconds = None,
    jobs: Jobs = 1,
    dask: Dask = None,
    since: Since = None,
    until: Until = None,
    project: Project = None,
    branch: Branch = None,
    used_model: UsedModel = None,
    tag: Tag = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Search strategies and parameters over your sessions, and recommend a spec."""
    from msgspec.structs import asdict

    from ctxlab.core.replay import tuning
    from ctxlab.core.text.tokens import message_tokens
    from ctxlab.workspace import exports
    from ctxlab.workspace.recipes import ROUTES, recipes, typical

    if route not in (None, *ROUTES):
        raise SpecError(f"Unknown route {route!r}. Choose from: {', '.join(ROUTES)}.")
    goal = tuning.Goal(min_recall, max_tokens)
    if not paths and warn_if_no_store(db):
        raise typer.Exit(1)
    with open_workspace(db) as workspace:
        pricing = pricing_of(workspace.settings.pricing, model, price, cache_seconds)
        sessions = chosen_sessions(workspace, paths, filter_of(since, until, project, branch, used_model, tag))
        runner = workspace.replays.runner(pricing, jobs, dask, questions_for(sessions, questions))
        with progress_bar() as progress:
            result = tuning.tune(sessions, goal, runner, progress)
        best = result.recommended
        sessions.sort(key=lambda session: -sum(map(message_tokens, session.messages)))
        largest = sessions[typical([session.format for session in sessions])]
        choice = workspace.replays.choice(best.strategy, largest, model=model) if best else None
        offered = recipes(choice) if choice else {}
        shown = [] if choice is None else [route] if route and route in offered else ["python", choice.route]
        with progress_bar() as progress:
            figures = {
                name: workspace.replays.on_route(choice, sessions, offered[name].sees, pricing, progress)
                for name in dict.fromkeys(shown)
                if choice and choice.spec != "none"
            }
    for failure in result.failures:
        warn(f"Left out {failure}")
    _warn_of_notes([best] if best else [])
    if choice and route and route not in offered:
        warn(f"The route {route} is for mask alone, so here is the Python.")
    if as_json:
        extra = {
            "spec": best.strategy if best else None,
            "code": offered[shown[0]].code if shown else None,
            "routes": {name: recipe._asdict() for name, recipe in offered.items()},
            "route_figures": figures,
            "advice": result.advice,
            "doubt": result.doubt,
        }
        print(exports.as_json({**extra, **asdict(result)}), end="")
    else:
        say(f"{result.scope}\n")
        _print_summaries(result.table)
        say(f"\n{result.advice}")
        for name in dict.fromkeys(shown):
            recipe = offered[name]
            lines = [f"\nUse this strategy: {recipe.label}\n", recipe.code, figures.get(name), *recipe.notes]
            say("\n".join(filter(None, lines)).rstrip())
        if shown and route is None:
            say(f"\nFor another way to ship it, give --route {'|'.join(offered)}.")
    if best is None:
        raise typer.Exit(1)


def _warn_of_notes(summaries: Sequence[Summary]) -> None:
    from ctxlab.core.replay.verdict import notes

    for note in notes(summaries):
        warn(note)


def _print_summaries(summaries: Sequence[Summary]) -> None:
    from ctxlab.core.replay.measures import measures_for

    measures = measures_for(summaries)
    print_table(
        ("Strategy", *(measure.label for measure in measures)),
        ((summary.strategy, *(measure.show(summary) for measure in measures)) for summary in summaries),
    )


def _print_comparison(comparison: Comparison) -> None:
    from ctxlab.core.replay.measures import measures_for, shown_median
    from ctxlab.core.replay.verdict import CAVEAT, verdict

    judged, first = verdict(comparison), comparison.summaries[0]
    say("\n".join([judged.headline, *(f"Warning: {warning}" for warning in judged.warnings)]))
    say(f"\n{comparison.scope}\n")
    _print_summaries(comparison.summaries)
    if first.sessions > 1:
        say("\nMedians over the sessions:\n")
        measures = [measure for measure in measures_for(comparison.summaries) if measure.field]
        print_table(
            ("Strategy", *(measure.label for measure in measures)),
            (
                (summary.strategy, *(shown_median(m, comparison.median(summary.strategy, m.field)) for m in measures))
                for summary in comparison.summaries
            ),
        )
    for summary in comparison.summaries:
        lost = [answer for outcome in comparison.of(summary.strategy) for answer in outcome.answers if answer.lost]
        if lost:
            say(f"\n{summary.strategy} could no longer answer:")
            say("\n".join(f"  {line}" for line in first_few([one.question[:100] for one in lost], MISSES_SHOWN)))
    for summary in () if first.on_chats else comparison.summaries:
        if pins := comparison.pin_suggestions(summary.strategy)[:MISSES_SHOWN]:
            say(f"\nWorth pinning with {summary.strategy}:")
        for outcome, pin in pins:
            where = f" of “{outcome.title[:40]}”" if first.sessions > 1 else ""
            examples = "; ".join(" ".join(example.split())[:40] for example in pin.examples)
            say(f"  message {pin.index}{where}: {pin.misses:,} missed, such as {examples}")
    say(f"\n{CAVEAT}")
