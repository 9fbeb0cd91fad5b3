"""`cost`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctxlab.cli.common import (
    AsJson,
    Db,
    OwnPrice,
    open_workspace,
    pricing_of,
    print_table,
    progress_bar,
    read_sessions,
    say,
    warn,
    warn_if_no_store,
)
from ctxlab.core.errors import SpecError
from ctxlab.core.text.wording import dollars, percent

if TYPE_CHECKING:
    from ctxlab.core.billing.ledger import Spend
    from ctxlab.core.billing.prices import Pricing
    from ctxlab.core.billing.report import CostReport
    from ctxlab.core.model import Session
    from ctxlab.core.progress import Progress

ROWS = 10
NAME_LENGTH = 70


def cost(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Transcripts, zips, folders or stores. Default: the library.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Price as this model the turns that name none with a known price.")
    ] = None,
    price: OwnPrice = None,
    replay: Annotated[bool, typer.Option(help="Also find what pruning would save, which takes longest.")] = True,
    bare: Annotated[bool, typer.Option("--figures-only", help="Quote no title, path or text of any session.")] = False,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Show what sessions cost as recorded, where the money went, and what would save most."""
    from ctxlab.workspace import exports

    if not paths and warn_if_no_store(db):
        raise typer.Exit(1)
    with open_workspace(db) as workspace, progress_bar() as progress:
        pricing = pricing_of(workspace.settings.pricing, model, price)
        if not paths and not workspace.store.count():
            raise SpecError("The library is empty. Name a path, or add sessions with `ctxlab import`.")
        if paths or pricing != workspace.settings.pricing:
            report = _report(read_sessions(paths or [workspace.store.path]), pricing, replay, progress)
        else:
            report = workspace.costs.report(progress)
            report = report.with_savings(workspace.costs.savings(report, progress) if replay else ())
    report = report.figures_only() if bare else report
    if as_json:
        print(exports.as_json(_record(report)), end="")
    else:
        _print(report)
    for note in report.notes:
        warn(str(note))


def _report(sessions: Sequence[Session], pricing: Pricing, replay: bool, progress: Progress) -> CostReport:
    from ctxlab.core.billing.copies import billed_once
    from ctxlab.core.billing.ledger import ledger
    from ctxlab.core.billing.report import cost_report
    from ctxlab.core.replay.corpus import Runner
    from ctxlab.core.replay.savings import pruning_savings

    own = {session.id: session for session in billed_once(sessions)}
    ledgers = []
    for done, session in enumerate(own.values()):
        progress("Adding up the bills", done, len(own))
        ledgers.append(ledger(session, pricing))
    report = cost_report(ledgers, sum(len(session.turns) - len(own[session.id].turns) for session in sessions))
    return report.with_savings(pruning_savings(report, own.__getitem__, Runner(pricing), progress) if replay else ())


def _record(report: CostReport) -> dict[str, Any]:
    from msgspec import to_builtins

    details = to_builtins(report)
    total = details.pop("total")
    del total["name"]
    for load in (*details["by_kind"], *details["by_tool"], *details["by_file"]):
        for place in load["places"]:
            del place["opening"]  # a password can stand there with nothing to mark it as one
    return {
        **total,
        "hit_rate": report.total.hit_rate,
        "sessions": len(report.by_session),
        "summary": report.sentence,
        **details,
        "notes": list(map(str, report.notes)),
    }


def _print(report: CostReport) -> None:
    say(report.sentence)
    if not report.total.usd:
        return
    say("\nWhat would save most, each alone:" if report.savings else "\nNo change that was tried would save much.")
    for rank, saving in enumerate(report.savings, 1):
        share = percent(saving.usd / report.total.usd)
        say(f"  {rank}. {dollars(saving.usd)} ({share} of the bill). {saving.action}. {saving.evidence}")
    for reason in report.passed_over:
        say(f"  {reason}")
    _print_spend("Day (UTC)", report.by_day[::-1], {})
    _print_spend("Model", report.by_model, {})
    if len(report.by_session) > 1:
        _print_spend("Session", report.by_session, report.titles)
    if report.total.prompt_tokens:
        say(f"\n{report.misses_in_words}")
    if report.misses:
        say()
        print_table(
            ("Session", "Likely cause", "Turn", "Tokens", "Cost"),
            (
                (
                    report.titles[m.session_id][:40],
                    f"{m.cause} {m.detail}",
                    f"{m.turn:,}",
                    f"{m.tokens:,}",
                    dollars(m.usd),
                )
                for m in report.misses[:ROWS]
            ),
            left=2,
        )
    input_usd = sum(load.usd for load in report.by_kind)
    for label, loads in (
        ("Paid to carry", report.by_kind),
        ("The output of", report.by_tool),
        ("File", report.by_file),
    ):
        if loads:
            say()
            rows = ((_end(load.name), dollars(load.usd), percent(load.usd / input_usd)) for load in loads[:ROWS])
            print_table((label, "Cost", "Of the input"), rows)


def _print_spend(label: str, spends: Sequence[Spend], titles: dict[str, str]) -> None:
    say()
    print_table(
        (label, "Turns", "Hit rate", "Cost"),
        (
            (titles.get(one.name, one.name)[:60], f"{one.turns:,}", percent(one.hit_rate), one.shown_usd)
            for one in spends[:ROWS]
        ),
    )
    if len(spends) > ROWS:
        say(f"and {len(spends) - ROWS:,} more, which --json lists")


def _end(name: str) -> str:
    return name if len(name) <= NAME_LENGTH else f"…{name[1 - NAME_LENGTH :]}"
