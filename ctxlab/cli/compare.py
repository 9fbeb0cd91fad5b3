"""`compare` and `tune`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.common import AsJson, Db, Paths, open_workspace, print_table, progress_bar, read_sessions, say, warn
from ctxlab.core.errors import SpecError
from ctxlab.core.text.wording import count, percent, times

if TYPE_CHECKING:
    from ctxlab.core.billing.prices import Pricing
    from ctxlab.core.replay.comparison import Comparison
    from ctxlab.core.replay.results import Summary

Model = Annotated[str | None, typer.Option(help="Price every turn as this model. Default: the recorded one.")]
OwnPrice = Annotated[
    str | None, typer.Option(help="INPUT[,CACHE_READ[,CACHE_WRITE[,OUTPUT]]] in $ per million tokens.")
]
CacheSeconds = Annotated[int | None, typer.Option(min=0, help="How long the prompt cache lasts. Default: 300.")]
Jobs = Annotated[int, typer.Option(min=1, help="How many processes replay sessions.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send the sessions to this Dask scheduler.")]

MISSES_SHOWN = 3


def compare(
    paths: Paths,
    specs: Annotated[
        list[str] | None, typer.Option("--strategy", "-s", help="A spec; repeat it. Default: four common ones.")
    ] = None,
    model: Model = None,
    price: OwnPrice = None,
    cache_seconds: CacheSeconds = None,
    jobs: Jobs = 1,
    dask: Dask = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the figures to this new CSV file.")] = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Replay strategies over recorded sessions: what each would have cost and lost."""
    from ctxlab.core.formats import write_new
    from ctxlab.core.pruning.strategy import format_spec
    from ctxlab.core.replay.comparison import USUAL_SPECS
    from ctxlab.core.strategies.spec import parse_spec
    from ctxlab.workspace import exports

    given = {spec: format_spec(parse_spec(spec)) for spec in specs or USUAL_SPECS}
    with open_workspace(db) as workspace:
        runner = workspace.replays.runner(_pricing(workspace.settings.pricing, model, price, cache_seconds), jobs, dask)
        sessions = read_sessions(paths)
        with progress_bar() as progress:
            comparison = runner.compare(sessions, list(given), progress)
    for failure in comparison.failures:
        warn(f"Left out {failure}")
    if not comparison.summaries:
        raise SpecError("No session could be replayed.")
    _warn_of_notes(comparison.summaries)
    if csv is not None:
        write_new(csv, exports.comparison_csv(comparison))
    if as_json:
        records = {record["strategy"]: record for record in exports.comparison_records(comparison)}
        # Each is named as it was typed, so that a script finds its own spec again.
        as_typed = [{**records[spec], "strategy": typed} for typed, spec in given.items() if spec in records]
        print(exports.as_json(as_typed), end="")
    else:
        _print_comparison(comparison)
    if len(comparison.summaries) < len(set(given.values())):
        raise typer.Exit(1)


def tune(
    paths: Paths,
    min_recall: Annotated[
        float | None, typer.Option(help="The least literal recall, line recall and instructions kept. Default: 0.95.")
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The most tokens in any one turn.")] = None,
    model: Model = None,
    price: OwnPrice = None,
    cache_seconds: CacheSeconds = None,
    jobs: Jobs = 1,
    dask: Dask = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Search strategies and parameters over your sessions, and recommend a spec."""
    from msgspec.structs import asdict

    from ctxlab.core.replay import tuning
    from ctxlab.core.strategies.spec import as_code
    from ctxlab.workspace import exports

    goal = tuning.Goal(min_recall, max_tokens)
    with open_workspace(db) as workspace:
        runner = workspace.replays.runner(_pricing(workspace.settings.pricing, model, price, cache_seconds), jobs, dask)
        sessions = read_sessions(paths)
        with progress_bar() as progress:
            result = tuning.tune(sessions, goal, runner, progress)
    for failure in result.failures:
        warn(f"Left out {failure}")
    best = result.recommended
    _warn_of_notes([best] if best else [])
    code = as_code(best.strategy) if best else None
    if as_json:
        extra = {"spec": best.strategy if best else None, "code": code, "advice": result.advice}
        print(exports.as_json({**extra, **asdict(result)}), end="")
    else:
        say(f"The frontier of cost against recall, from {count(len(result.candidates), 'spec')}:\n")
        _print_summaries(result.frontier)
        say(f"\n{result.advice}" + (f"\n\n{code}" if code else ""))
    if best is None:
        raise typer.Exit(1)


def _pricing(stored: Pricing, model: str | None, price: str | None, cache_seconds: int | None) -> Pricing:
    from msgspec.structs import replace

    from ctxlab.core.billing.prices import check_pricing, parse_price

    pricing = replace(
        stored,
        model=model or stored.model,
        prices={"*": parse_price(price)} if price else stored.prices,
        cache_seconds=stored.cache_seconds if cache_seconds is None else cache_seconds,
    )
    check_pricing(pricing)
    return pricing


def _warn_of_notes(summaries: Sequence[Summary]) -> None:
    from ctxlab.core.replay.verdict import notes

    for note in notes(summaries):
        warn(note)


def _print_summaries(summaries: Sequence[Summary]) -> None:
    from ctxlab.core.replay.measures import MEASURES

    print_table(
        ("Strategy", *(measure.label for measure in MEASURES)),
        ((summary.strategy, *(measure.show(summary) for measure in MEASURES)) for summary in summaries),
    )


def _print_comparison(comparison: Comparison) -> None:
    from ctxlab.core.replay.verdict import CAVEAT, verdict

    judged, first = verdict(comparison.summaries), comparison.summaries[0]
    say("\n".join([judged.headline, *(f"Warning: {warning}" for warning in judged.warnings)]))
    say(f"\n{comparison.scope}\n")
    _print_summaries(comparison.summaries)
    if first.sessions > 1:
        say("\nMedians over the sessions:\n")
        columns = (
            ("relative_tokens", times),
            ("relative_cost", times),
            ("literal_recall", percent),
            ("line_recall", percent),
        )
        print_table(
            ("Strategy", "Tokens", "Cost", "Literal recall", "Line recall"),
            (
                (summary.strategy, *(show(comparison.median(summary.strategy, name)) for name, show in columns))
                for summary in comparison.summaries
            ),
        )
    for summary in comparison.summaries:
        if pins := comparison.pin_suggestions(summary.strategy)[:MISSES_SHOWN]:
            say(f"\nWorth pinning with {summary.strategy}:")
        for outcome, pin in pins:
            where = f" of “{outcome.title[:40]}”" if first.sessions > 1 else ""
            examples = "; ".join(" ".join(example.split())[:40] for example in pin.examples)
            say(f"  message {pin.index}{where}: {pin.misses:,} missed, such as {examples}")
    say(f"\n{CAVEAT}")
