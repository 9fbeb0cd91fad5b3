"""`cost`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctxlab.cli.choosing import Branch, Project, Since, Sources, Tag, Until, UsedModel, filter_of, open_books
from ctxlab.cli.common import (
    AsJson,
    Db,
    OwnPrice,
    open_workspace,
    pricing_of,
    print_table,
    progress_bar,
    say,
    warn,
    warn_if_no_store,
)
from ctxlab.core.text.wording import count, dollars, first_few, percent

if TYPE_CHECKING:
    from ctxlab.core.billing.ledger import Spend
    from ctxlab.core.billing.report import CostReport

ROWS = 10
NAME_LENGTH = 70


def cost(
    paths: Sources = None,
    model: Annotated[
        str | None, typer.Option(help="Price as this model the turns that name none with a known price.")
    ] = None,
    price: OwnPrice = None,
    since: Since = None,
    until: Until = None,
    project: Project = None,
    branch: Branch = None,
    used_model: UsedModel = None,
    tag: Tag = None,
    replay: Annotated[bool, typer.Option(help="Also find what pruning would save, which takes longest.")] = True,
    bare: Annotated[bool, typer.Option("--figures-only", help="Quote no title, path or text of any session.")] = False,
    csv: Annotated[Path | None, typer.Option(help="Also write the tables of spend to this new CSV file.")] = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Show what sessions cost as recorded, where the money went, and what would save most."""
    from ctxlab.core.formats.export.writing import check_new, write_new
    from ctxlab.workspace import exports

    chosen = filter_of(since, until, project, branch, used_model, tag)
    if csv is not None:
        check_new(csv)
    if not paths and warn_if_no_store(db):
        raise typer.Exit(1)
    with open_workspace(db) as workspace, progress_bar() as progress:
        pricing = pricing_of(workspace.settings.pricing, model, price)
        with open_books(workspace, paths or (), chosen, pricing, progress) as (books, ids):
            report = books.report(chosen, ids, progress)
            report = report.with_savings(books.savings(report, progress) if replay else ())
    report = report.figures_only() if bare else report
    if csv is not None:
        write_new(csv, exports.spend_csv(report))
    if as_json:
        print(exports.as_json(_record(report)), end="")
    else:
        _print(report)
    for note in report.notes:
        warn(str(note))


def prices(
    url: Annotated[str | None, typer.Option(help="Where the list is. Default: genai-prices' own address.")] = None,
) -> None:
    """Download the current price list. Nothing about your sessions is sent."""
    from ctxlab.core.billing import price_list

    say(f"The price list now has {count(price_list.refresh(url), 'model')}. Bills are worked out again with it.")


def _record(report: CostReport) -> dict[str, Any]:
    from msgspec import to_builtins

    from ctxlab.workspace.exports import spend_record, spend_tables

    details = to_builtins(report)
    details |= {f"by_{name}": list(map(spend_record, spends)) for name, spends in spend_tables(report).items()}
    total = spend_record(report.total)
    del total["name"], details["total"]
    for group in (*details["by_kind"], *details["by_tool"], *details["by_file"]):
        for place in group["places"]:
            del place["opening"]  # a password can stand there with nothing to mark it as one
    return {
        **total,
        "sessions": len(report.by_session),
        "summary": report.sentence,
        **details,
        "whole_usd": report.whole_usd,
        "notes": list(map(str, report.notes)),
    }


def _print(report: CostReport) -> None:
    say(report.sentence)
    if not report.total.usd:
        return
    say("\nWhat would save most, each alone:" if report.savings else "\nNo change that was tried would save much.")
    for rank, saving in enumerate(report.savings, 1):
        share = percent(saving.usd / report.total.usd)
        say(f"  {rank}. {dollars(saving.usd, 'estimated')} ({share} of the bill). {saving.action}. {saving.evidence}")
        say(f"     {saving.how}")
    for reason in report.passed_over:
        say(f"  {reason}")
    if report.has_projects:
        _print_spend("Project", report.by_project, {})
    if len(report.by_month) > 1:
        _print_spend("Month", report.by_month[::-1], {})
    _print_spend("Day", report.by_day[::-1], {})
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
                    m.shown_usd,
                )
                for m in report.misses[:ROWS]
            ),
            left=2,
        )
    input_usd = sum(group.usd for group in report.by_kind)
    for label, groups in (
        ("Paid to carry", report.by_kind),
        ("The output of", report.by_tool),
        ("File", report.by_file),
        ("In the opening prompt", report.opening),
    ):
        if groups and input_usd:
            say()
            rows = ((_end(one.name), report.marked(one.usd), percent(one.usd / input_usd)) for one in groups[:ROWS])
            print_table((label, "Cost", "Of the input"), rows)
    if report.unused_tools:
        say(f"Never called: {', '.join(first_few(report.unused_tools, ROWS))}.")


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
